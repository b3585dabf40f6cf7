package moduletest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

func TestAConnectionSaysWhereItArrives(t *testing.T) {
	moduletest.Run(t, func(t *testing.T, c *moduletest.Controller) {
		c.MustApply(`
- {name: fw, module: firewall, priority: 300, spec: {default: deny, rules: {action: allow, service: http}}}
- {name: web, module: lb, priority: 200, spec: {services: {vip: 10.0.9.9, port: 80, backends: ["10.0.1.1:8080", "10.0.1.2:8080"]}}}
- {name: r, module: router, priority: 100, spec: {interfaces: [{name: a, address: 10.0.0.254/24, ports: lan}, {name: b, address: 10.0.1.254/24, ports: dmz}]}}`)
		const to = `inport == "lan" && ip4.src == 10.0.0.7 && tcp.src == 999 && ip4.dst == 10.0.9.9 && tcp.dst == `
		arrival := func(backend string) moduletest.Arrival {
			return moduletest.Arrival{Delivered: true, Port: "dmz", From: netip.MustParseAddrPort("10.0.0.7:999"), To: netip.MustParseAddrPort(backend), Answered: true}
		}
		assert.Equal(t, []moduletest.Arrival{arrival("10.0.1.1:8080"), arrival("10.0.1.2:8080")}, c.ConnectAll(to+"80"))
		assert.Equal(t, moduletest.Arrival{DroppedBy: "fw/default"}, c.Connect(to+"22"))

		report, err := c.Apply(`{name: past, module: flows, priority: 400, rules: {match: tcp, actions: 'outport = "dmz"; output;'}}`)
		require.NoError(t, err)
		assert.False(t, report.Accepted, "it is judged against what is live")
	})
}

// A tripwire drops, for a minute, whoever has sent a datagram.
type tripwire struct {
	module.Ignore
	sw module.Switch
}

func (w tripwire) PacketIn(p module.Packet) {
	_ = w.sw.Learn(module.Learnt{Key: "k", Refines: "all", Match: module.And(module.IP4Src.Is(p.Headers().Src), module.TCP.DstPort().Is(22)), Actions: module.Drop, Idle: time.Minute})
}

func TestTheClockDrivesSourcesAndExpiry(t *testing.T) {
	starts := 0
	m := module.New("m", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{
			Rules: []module.Rule{
				{ID: "trip", Match: module.UDP.Match(), Actions: module.Do(module.Notify, module.Next)},
				{ID: "all", Match: module.TCP.Match(), Actions: module.Next, Learns: true},
			},
			React: func(sw module.Switch) module.Reactor { return tripwire{sw: sw} },
			Source: func(context.Context, module.Runtime) error {
				starts++
				return errors.New("no feed")
			},
		}, nil
	})
	moduletest.Run(t, func(t *testing.T, c *moduletest.Controller) {
		c.MustApply("[{name: m, module: m, priority: 2}, {name: s, module: l2, priority: 1}]")
		const ssh = "ip4.src == 10.0.0.7 && tcp.dst == 22"
		assert.True(t, c.Connect(ssh).Delivered)
		c.Connect("ip4.src == 10.0.0.7 && udp")
		for range 3 {
			c.Advance(50 * time.Second)
			assert.Equal(t, "m/all", c.Connect(ssh).DroppedBy, "it is not idle")
		}
		c.Advance(time.Minute)
		assert.True(t, c.Connect(ssh).Delivered)
		assert.Equal(t, 9, starts, "after 0, 1, 3, 7, 15, 31, 63, 123 and 183 seconds")
		assert.Equal(t, []string{"its source has failed, and will be started again: no feed"}, c.Report("m").Status)

		c.Connect("ip4.src == 10.0.0.7 && udp")
		assert.False(t, c.Connect(ssh).Delivered)
		c.MustApply("{name: s, module: l2, priority: 1, expect: {from: 10.0.0.7, to: 10.0.0.8, protocol: tcp, ports: 22, reaches: 10.0.0.8}}")
		assert.True(t, c.Connect(ssh).Delivered, "a learnt drop yields to an expectation")
	}, m)
}

type recorder struct {
	module.Ignore
	seen *[]string
}

func (r recorder) PacketIn(p module.Packet) {
	h := p.Headers()
	*r.seen = append(*r.seen, fmt.Sprint(h.VLAN, " ", h.Src))
}

func TestAReactorSeesTagsAndReplies(t *testing.T) {
	var seen []string
	moduletest.Run(t, func(t *testing.T, c *moduletest.Controller) {
		c.MustApply("[{name: m, module: m, priority: 2}, {name: s, module: l2, priority: 1}]")
		c.Connect("vlan.vid == 5 && ip4.src == 10.0.0.1 && ip4.dst == 10.0.0.2 && udp.dst == 81")
		assert.Equal(t, []string{"5 10.0.0.1", "5 10.0.0.2"}, seen)
	}, module.New("m", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{
			Rules: []module.Rule{{Match: module.IP4, Actions: module.Do(module.Notify, module.Next)}},
			React: func(module.Switch) module.Reactor { return recorder{seen: &seen} },
		}, nil
	}))
}

func TestHoweverASourceEndsItHarmsOnlyItself(t *testing.T) {
	for status, source := range map[string]func(context.Context, module.Runtime) error{
		"nil pointer": func(context.Context, module.Runtime) error { return (*fs.PathError)(nil) },
		"it panicked": func(context.Context, module.Runtime) error { runtime.Goexit(); return nil },
		"goes on": func(ctx context.Context, r module.Runtime) error {
			r.Go(func() {
				time.Sleep(time.Second)
				r.SetStatus("goes on")
				<-ctx.Done()
			})
			return ctx.Err() // nil
		},
	} {
		moduletest.Run(t, func(t *testing.T, c *moduletest.Controller) {
			c.MustApply("{name: m, module: m, priority: 2}")
			c.Advance(2 * time.Second)
			assert.Contains(t, fmt.Sprint(c.Report("m").Status), status)
		}, module.New("m", func(struct{}) (*module.Transaction, error) { return &module.Transaction{Source: source}, nil }))
	}
}
