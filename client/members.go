package client

import (
	"context"
	"encoding/json"
	"net/netip"
	"time"
)

// A MemberChange adds members to one dynamic set, or removes some.
type MemberChange struct {
	Set        string   `json:"set" example:"fw/banned" doc:"The document and the set."`
	Add        []string `json:"add,omitempty" doc:"Addresses or prefixes. One that is a member already gets the new time."`
	TTLSeconds int      `json:"ttl_seconds,omitempty" minimum:"0" maximum:"315360000" doc:"How long those that are added stay. The default is for good."`
	Remove     []string `json:"remove,omitempty" doc:"Addresses or prefixes, as they were added."`
}

// A Member is an address or a prefix in a dynamic set.
type Member struct {
	// Set is "document/set".
	Set    string       `json:"set"`
	Prefix netip.Prefix `json:"prefix"`
	// Expires is zero for a member that stays.
	Expires time.Time `json:"expires,omitzero"`
}

// ChangeMembers returns once the connected switches have followed. Members that would break an expectation are no error: see [Report.Accepted].
func (c *Client) ChangeMembers(ctx context.Context, change MemberChange) (*Report, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	return c.submit(ctx, "members", nil, body)
}

// Members lists those of the set named "document/set", or of all sets if that is empty.
func (c *Client) Members(ctx context.Context, set string, f LiveFilter) (*LiveList[Member], error) {
	query := f.query()
	query.Set("set", set)
	return get[LiveList[Member]](ctx, c, "members", query)
}
