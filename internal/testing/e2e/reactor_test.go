package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// A probe is a module whose reactors do what a test tells them to.
type probe struct {
	// switches has each switch that a reactor was started for.
	switches chan module.Switch
	events   chan string
}

type probeSpec struct {
	Version int `json:"version"`
}

func (p *probe) build(probeSpec) (*module.Transaction, error) {
	return &module.Transaction{
		Rules: []module.Rule{{ID: "ask", Match: "ip4", Actions: "controller;", Learns: true}},
		React: func(sw module.Switch) module.Reactor {
			p.switches <- sw
			return p
		},
	}, nil
}

func (p *probe) PacketIn(packet module.Packet) {
	if packet.InPort == "p3" {
		panic("no packets from p3, please")
	}
	p.events <- "packet " + packet.Rule + " " + packet.InPort
}
func (p *probe) Expired(key string)   { p.events <- "expired " + key }
func (p *probe) PortDown(name string) { p.events <- "down " + name }

func probeDocument(version int) string {
	return fmt.Sprintf("{name: probe, module: probe, priority: 10, spec: {version: %d}}", version)
}

func startProbe(t *testing.T) (*e2e.Controller, *ovstest.Bridge, *probe, module.Switch) {
	t.Helper()
	p := &probe{switches: make(chan module.Switch, 10), events: make(chan string, 10)}
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
	c := e2e.Start(t, module.New("probe", p.build))
	c.Attach(bridge)
	c.Apply(probeDocument(1))
	return c, bridge, p, receive(t, p.switches)
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	ovstest.WaitFor(t, "the reactor", func() bool { return len(from) > 0 })
	return <-from
}

var toH2 = module.Learnt{Key: "h2", Refines: "ask", Match: "ip4.dst == 10.0.0.2", Actions: `outport = "p2"; output;`}

func TestReactorHearsLearnsAndSends(t *testing.T) {
	c, bridge, p, sw := startProbe(t)
	require.Empty(t, send(bridge, "p1", h1, h2))
	require.Equal(t, "packet ask p1", receive(t, p.events))

	require.NoError(t, sw.Learn(toH2))
	c.WaitForLearnt("probe", 1)
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	sw.Forget("h2")
	c.WaitForLearnt("probe", 0)
	require.Empty(t, send(bridge, "p1", h1, h2))
	require.Equal(t, "packet ask p1", receive(t, p.events))

	require.NoError(t, sw.Send("p3", ovstest.ARPReply(h1, h3)))
	require.Equal(t, []string{"p3"}, ovstest.Ports(bridge.Wait(1)))
	require.ErrorContains(t, sw.Send("p9", nil), `no port "p9"`)
	require.Error(t, sw.Learn(module.Learnt{Key: "bad", Refines: "ask", Match: "nonsense", Actions: "drop;"}))

	bridge.DelPort("p3")
	require.Equal(t, "down p3", receive(t, p.events))
	_, revision := transactions(t, c)
	require.Equal(t, uint64(1), revision)
}

func TestLearntRuleExpires(t *testing.T) {
	c, _, p, sw := startProbe(t)
	brief := toH2
	brief.Life = time.Millisecond
	require.NoError(t, sw.Learn(brief))
	require.Equal(t, "expired h2", receive(t, p.events))
	c.WaitForLearnt("probe", 0)
}

func TestLearntRulesLiveAsLongAsTheirDocument(t *testing.T) {
	c, bridge, p, sw := startProbe(t)
	fresh := bridge.Flows()
	require.NoError(t, sw.Learn(toH2))
	c.WaitForLearnt("probe", 1)

	c.Apply(probeDocument(1), block("fw", "priority: 20", "10.0.0.3"))
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	require.Empty(t, send(bridge, "p1", h3, h2))
	c.Delete("fw")
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	require.Empty(t, p.switches, "the reactor was not started again")

	c.Apply(probeDocument(2))
	require.Equal(t, fresh, bridge.Flows())
	require.Error(t, sw.Learn(toH2), "the old reactor has no say")
	require.NoError(t, receive(t, p.switches).Learn(toH2))
	c.WaitForLearnt("probe", 1)

	c.Delete("probe")
	require.Len(t, bridge.Flows(), len(c.Flows("")))
	require.NotContains(t, strings.Join(bridge.Flows(), "\n"), "10.0.0.2")
}

func TestLearntRulesOutliveEditsThatLeaveTheSpecAlone(t *testing.T) {
	c, bridge, p, sw := startProbe(t)
	require.NoError(t, sw.Learn(toH2))
	c.WaitForLearnt("probe", 1)
	for _, sameSpec := range []string{
		"# A comment.\n" + probeDocument(1),
		"name: probe\nmodule: probe\npriority: 30\nspec:\n  version: 1 # Unchanged.\n",
		probeDocument(1),
	} {
		c.Apply(sameSpec, block("fw", "priority: 20", "10.0.0.3")+"  fallback: true\n")
		require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2), sameSpec)
		require.Len(t, bridge.Flows(), len(c.Flows("")))
	}
	require.Empty(t, p.switches, "the reactor was not started again")
}

func TestReactorSurvivesItsPanic(t *testing.T) {
	c, bridge, p, _ := startProbe(t)
	send(bridge, "p3", h3, h2)
	send(bridge, "p1", h1, h2)
	require.Equal(t, "packet ask p1", receive(t, p.events))
	require.Contains(t, c.Log(), "no packets from p3, please")
}

func TestRoundRobinTakesTurns(t *testing.T) {
	c, bridge := oneSwitch(t)
	c.Apply(strings.Replace(balancer, "hash", "round-robin", 1), routes+"after: [lb]\n")
	vip := ovstest.NewHost("02:00:00:00:00:09", "10.0.9.9")
	var ports []string
	for _, source := range []uint16{1001, 1002, 1003, 1004, 1001} {
		ports = append(ports, ovstest.Ports(bridge.SendAndWait("p1", ovstest.UDP(h1, vip, source, 2000, nil), 1))...)
	}
	require.Equal(t, []string{"p2", "p3", "p2", "p3", "p2"}, ports)
}

func TestLearntRulesOutliveARestartButNotAChangeMadeMeanwhile(t *testing.T) {
	t.Parallel()
	c, bridge, p, sw := startProbe(t)
	require.NoError(t, sw.Learn(toH2))
	ovstest.WaitFor(t, "the rule", func() bool { return send(bridge, "p1", h1, h2) != nil })
	c.Restart()
	require.Zero(t, c.Metric(flowMods))
	sw = receive(t, p.switches)
	sw.Forget(toH2.Key)
	ovstest.WaitFor(t, "the rule to go", func() bool { return len(bridge.Flows()) == len(c.Flows("")) && send(bridge, "p1", h1, h2) == nil })

	require.NoError(t, sw.Learn(toH2))
	ovstest.WaitFor(t, "the rule", func() bool { return send(bridge, "p1", h1, h2) != nil })
	bridge.Disconnect()
	c.WaitForSwitch(bridge, "leave", func(sw client.Switch) bool { return !sw.Connected })
	c.Apply(probeDocument(2))
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	c.Attach(bridge)
	ovstest.WaitFor(t, "the rule to go", func() bool { return send(bridge, "p1", h1, h2) == nil })
}

// A sleeper is an heir that never returns from a packet that comes by p3.
type sleeper struct {
	*probe
	wake <-chan struct{}
}

func (s sleeper) Inherit(module.Reactor) {}

func (s sleeper) PacketIn(packet module.Packet) {
	if packet.InPort == "p3" {
		<-s.wake
		return
	}
	s.probe.PacketIn(packet)
}

func TestHangingReactorHarmsNothingElse(t *testing.T) {
	t.Parallel()
	p := &probe{switches: make(chan module.Switch, 10), events: make(chan string, 10)}
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
	c := e2e.Start(t, e2e.Learner(), module.New("probe", func(spec probeSpec) (*module.Transaction, error) {
		txn, err := p.build(spec)
		txn.React = func(sw module.Switch) module.Reactor {
			p.switches <- sw
			return sleeper{p, t.Context().Done()}
		}
		return txn, err
	}))
	c.Attach(bridge)
	c.Apply(probeDocument(1))
	require.NoError(t, receive(t, p.switches).Learn(toH2))
	ovstest.WaitFor(t, "the complaint", func() bool {
		send(bridge, "p3", h3, h1)
		return strings.Contains(c.Log(), "module hangs")
	})
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2), "its rules stay")

	c.Apply("{name: l2, module: learner, priority: 1}")
	bridge.Send("p1", ovstest.ARPRequest(h1, h2.IP))
	c.WaitForLearnt("l2", 2)

	c.Apply(probeDocument(2))
	receive(t, p.switches)
	send(bridge, "p1", h1, h3)
	require.Equal(t, "packet ask p1", receive(t, p.events))
}
