package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// CompactSync returns the security groups of some devices: ids of ports, or names of their interfaces.
func (c *Client) CompactSync(ctx context.Context, devices ...string) (*CompactSync, error) {
	body, err := c.sync(ctx, "security_group_rules_for_devices_compact", devices)
	if err != nil {
		return nil, err
	}
	return decode[CompactSync](c, body)
}

// ExpandedSync yields some devices as they arrive. An error is the last thing that it yields.
// [Client.CompactSync] tells the same in far fewer bytes.
func (c *Client) ExpandedSync(ctx context.Context, devices ...string) iter.Seq2[ExpandedDevice, error] {
	return func(yield func(ExpandedDevice, error) bool) {
		body, err := c.sync(ctx, "security_group_rules_for_devices", devices)
		if err != nil {
			yield(ExpandedDevice{}, err)
			return
		}
		defer func() { _ = body.Close() }()
		in := json.NewDecoder(body)
		for _, err = in.Token(); err == nil; {
			var token json.Token
			var device ExpandedDevice
			if token, err = in.Token(); token == json.Delim('}') {
				return
			} else if err == nil {
				err = in.Decode(&device)
			}
			if len(device.AddressPairs) == 0 {
				device.AddressPairs = nil // as in the compact reply, which leaves them out
			}
			if err == nil && !yield(device, nil) {
				return
			}
		}
		yield(ExpandedDevice{}, c.unreadable(err))
	}
}

// WatchGroups yields the changes to some groups after a revision, as they are made.
// It ends after a call for a resync, or with an error, such as that the server has
// stopped. A new watch can go on from the last revision that it yielded.
func (c *Client) WatchGroups(ctx context.Context, revision uint64, groups ...string) iter.Seq2[GroupChange, error] {
	query := url.Values{"groups": {strings.Join(groups, ",")}, "revision": {strconv.FormatUint(revision, 10)}}
	return func(yield func(GroupChange, error) bool) {
		response, err := c.send(ctx, http.MethodGet, "sync/watch", query, nil)
		if err != nil {
			yield(GroupChange{}, err)
			return
		}
		defer func() { _ = response.Body.Close() }()
		for in := json.NewDecoder(response.Body); ; {
			var change GroupChange
			if err := in.Decode(&change); err != nil {
				yield(GroupChange{}, fmt.Errorf("the watch at %s has ended: %w", c.server.Redacted(), err))
				return
			}
			if !yield(change, nil) || change.Resync {
				return
			}
		}
	}
}

func (c *Client) sync(ctx context.Context, call string, devices []string) (io.ReadCloser, error) {
	request, err := json.Marshal(SyncRequest{Devices: append([]string{}, devices...)})
	if err != nil {
		return nil, err
	}
	response, err := c.send(ctx, http.MethodPost, "sync/"+call, nil, request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
