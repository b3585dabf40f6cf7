package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
)

// targetsOf returns where a local bridge finds the controller.
func targetsOf(ctx context.Context, c *client.Client, runDir string) ([]string, error) {
	self, err := c.Controller(ctx)
	if err != nil {
		return nil, err
	}
	if self.Clustered {
		return nil, problem(http.StatusBadRequest, "the controller is one of a cluster: give --controller for each of them, such as "+self.OpenFlow)
	}
	kind, address, _ := strings.Cut(self.OpenFlow, ":")
	if kind == "unix" {
		return socketTarget(address, runDir)
	}
	bound, err := netip.ParseAddrPort(address)
	if err != nil || !bound.Addr().IsUnspecified() {
		return []string{self.OpenFlow}, err
	}
	// It listens on every address, and so on that of its API. The switch looks up no names.
	hosts, err := net.DefaultResolver.LookupNetIP(ctx, "ip", c.Host())
	if err != nil {
		return nil, err
	}
	return []string{kind + ":" + netip.AddrPortFrom(hosts[0].Unmap(), bound.Port()).String()}, nil
}

// socketTarget spells a path as the switch demands it. That compares texts, so it
// takes /var/run/openvswitch but not /run/openvswitch, which is the same place.
func socketTarget(path, runDir string) ([]string, error) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	realRunDir, err2 := filepath.EvalSymlinks(runDir)
	below, err3 := filepath.Rel(realRunDir, dir)
	if errors.Join(err, err2, err3) != nil || !filepath.IsLocal(below) {
		return nil, problem(http.StatusBadRequest, fmt.Sprintf(
			"the controller listens on unix:%s, but Open vSwitch connects only to sockets under %s; serve with another --openflow", path, runDir))
	}
	return []string{"unix:" + filepath.Join(runDir, below, filepath.Base(path))}, nil
}

// findSwitch returns nil for one that the controller does not know.
func findSwitch(ctx context.Context, c *client.Client, id string) (*client.Switch, error) {
	list, err := c.Switches(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(list.Switches, func(sw client.Switch) bool { return sw.ID == id }); i >= 0 {
		return &list.Switches[i], nil
	}
	return nil, nil
}

const pollInterval = 20 * time.Millisecond

// awaitChain returns once the bridge runs its chain. It has it adopted if need be.
func (b *bridge) awaitChain(ctx context.Context, c *client.Client, timeout time.Duration) (*client.Switch, error) {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reason := ""
	for ; waiting.Err() == nil; time.Sleep(pollInterval) {
		sw, err := findSwitch(waiting, c, b.id())
		if sw != nil && sw.ForeignFlows > 0 {
			sw, err = c.Adopt(waiting, b.id())
		}
		switch {
		case err != nil && waiting.Err() == nil:
			return nil, err
		case sw != nil && sw.InSync:
			return sw, nil
		case sw != nil && sw.Connected:
			reason = sw.Reason
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("the controller has not taken %s in %v: %s", b.Name, timeout, cmp.Or(reason, b.whyAway(ctx)))
}

func (b *bridge) whyAway(ctx context.Context) string {
	reason := "the switch has not connected to " + strings.Join(b.settings().targets(), " or ")
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if b.read(ctx) == nil {
		for _, c := range b.controllers {
			if last := c.Status["last_error"]; last != "" && c.isPrimary() {
				return reason + " (" + last + ")"
			}
		}
	}
	return reason + "; the logs of ovs-vswitchd and of the controller may say why"
}

// leftovers returns what the controller holds only because the bridge was attached:
// its l2, and the switch itself unless that was known before.
func leftovers(ctx context.Context, c *client.Client, id string, known bool) (names []string, err error) {
	if names, err = ownL2(ctx, c, id); err != nil || known {
		return names, err
	}
	sw, err := findSwitch(ctx, c, id)
	if sw != nil && sw.ForeignFlows == 0 && sw.Name == "" {
		names = append(names, id)
	}
	return names, err
}

// remove deletes leftovers, once the controller has seen the switch go.
func remove(ctx context.Context, c *client.Client, id string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if slices.Contains(names, id) {
		if err := awaitGone(ctx, c, id); err != nil {
			return err
		}
	}
	_, err := c.Delete(ctx, names...)
	return err
}

// awaitGone returns once the controller has no connection from a switch.
func awaitGone(ctx context.Context, c *client.Client, id string) error {
	for ; ; time.Sleep(pollInterval) {
		if sw, err := findSwitch(ctx, c, id); err != nil || sw == nil || !sw.Connected {
			return err
		}
	}
}

func problem(status int, detail string) error {
	return &client.Error{Status: status, Title: http.StatusText(status), Detail: detail}
}
