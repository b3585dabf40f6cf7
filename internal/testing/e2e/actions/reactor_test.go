package actions_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// An heir is a reactor that tells the test what happens to it.
type heir struct {
	module.Ignore
	module.Switch
	version int
	events  chan<- string
}

func (h *heir) tell(format string, args ...any) {
	h.events <- fmt.Sprint(h.version, ": ") + fmt.Sprintf(format, args...)
}

func (h *heir) Inherit(previous module.Reactor) { h.tell("inherits from %d", previous.(*heir).version) }
func (h *heir) Expired(key string)              { h.tell("expired %s", key) }
func (h *heir) PacketIn(p module.Packet) {
	h.tell("packet by %s, tunnel %d", p.InPort, p.TunnelID)
}

type heirs struct {
	*rig
	started chan *heir
	events  chan string
}

// startHeirs runs a module whose version N has a rule that learns for UDP port 1, and another for port N.
func startHeirs(t *testing.T) (*heirs, *heir) {
	t.Helper()
	h := &heirs{started: make(chan *heir, 10), events: make(chan string, 10)}
	type spec struct {
		Version int `json:"version"`
	}
	h.rig = newRig(t, module.New("heir", func(s spec) (*module.Transaction, error) {
		transaction := &module.Transaction{
			Zones: []module.Zone{{Name: "red", Match: module.InPort.Is("p1")}},
			React: func(sw module.Switch) module.Reactor {
				r := &heir{Switch: sw, version: s.Version, events: h.events}
				h.started <- r
				return r
			},
		}
		for _, port := range []uint32{1, uint32(s.Version)} {
			transaction.Rules = append(transaction.Rules, module.Rule{
				ID: fmt.Sprint(port), Match: module.UDP.DstPort().Is(port), Actions: module.Controller, Learns: true,
			})
		}
		transaction.Rules = append(transaction.Rules, module.Rule{ID: "rest", Match: "tcp && tun.id == 0", Actions: "ct_commit; " + toP2})
		return transaction, nil
	}))
	return h, h.change(2)
}

func (h *heirs) change(version int) *heir {
	h.t.Helper()
	h.apply(fmt.Sprintf("{name: h, module: heir, priority: 1, spec: {version: %d}}", version))
	return receive(h.t, h.started)
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	ovstest.WaitFor(t, "the reactor", func() bool { return len(from) > 0 })
	return <-from
}

func TestAnHeirKeepsLearntRulesAndLosesTimers(t *testing.T) {
	h, first := startHeirs(t)
	for _, rule := range []string{"1", "2"} {
		require.NoError(t, first.Learn(module.Learnt{Key: "of " + rule, Refines: rule, Match: module.IP4, Actions: toP3}))
	}
	h.WaitForLearnt("h", 2)
	// This call holds up the next until the change is made.
	changed := make(chan struct{})
	first.After(0, func() {
		first.After(0, func() { first.tell("too late") })
		first.tell("on time")
		<-changed
	})
	require.Equal(t, "2: on time", receive(t, h.events))
	h.apply("{name: h, module: heir, priority: 1, spec: {version: 3}}")
	require.Equal(t, []string{"p3"}, ovstest.Ports(h.Send("p1", udp(h1, h2, 1))))
	close(changed)

	second := receive(t, h.started)
	require.Equal(t, "3: inherits from 2", receive(t, h.events))
	require.Equal(t, "3: expired of 2", receive(t, h.events))
	second.After(0, func() {
		cancel := second.After(0, func() { second.tell("cancelled") })
		cancel()
		second.After(10*time.Millisecond, func() { second.tell("later") })
	})
	require.Equal(t, "3: later", receive(t, h.events))

	require.NoError(t, first.Context().Err())
	h.Delete("h")
	require.Error(t, second.Context().Err())
}

func TestAReactorReentersAndDisconnects(t *testing.T) {
	h, reactor := startHeirs(t)
	require.NoError(t, reactor.Reenter(77, udp(h1, h2, 1)))
	require.Equal(t, "2: packet by @loop, tunnel 77", receive(t, h.events))

	for _, port := range []string{"p1", "p3"} {
		require.Len(t, h.Send(port, ovstest.TCP(h1, h2, 1000, 80, ovstest.SYN)), 1)
	}
	left := func(zone string, address netip.Addr) int {
		require.NoError(t, reactor.Disconnect(zone, address))
		return strings.Count(h.lab.Appctl("dpctl/dump-conntrack"), "tcp,")
	}
	require.Equal(t, 2, left("red", h3.IP))
	require.Equal(t, 1, left("red", h2.IP))
	require.Equal(t, 0, left("", h1.IP))
	require.ErrorContains(t, reactor.Disconnect("blue", h1.IP), `no zone "blue"`)
}
