package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var bothWays = flows("routes", "priority: 100", `out: inport == "e1" => outport = "e2"; output;`, `back: inport == "e2" => outport = "e1"; output;`)

// watch returns what gives the next events, as "rule verdict ports port", up to the one for a destination port.
func watch(t *testing.T, c *e2e.Controller) func(last uint16) []string {
	t.Helper()
	list, err := c.Client.Events(t.Context(), client.EventFilter{})
	require.NoError(t, err)
	return func(last uint16) (seen []string) {
		t.Helper()
		for {
			list, err = c.Client.Events(t.Context(), client.EventFilter{After: list.Next, WaitSeconds: 30})
			require.NoError(t, err)
			require.NotEmpty(t, list.Events, "after %v", seen)
			for _, e := range list.Events {
				_, err := c.Client.Trace(t.Context(), e.Packet, e.Switch)
				require.NoError(t, err)
				if seen = append(seen, fmt.Sprintf("%s %s %s>%s %d", e.Rule, e.Verdict, e.InPort, e.OutPort, e.DestinationPort)); e.DestinationPort == last {
					return seen
				}
			}
		}
	}
}

func startEdge(t *testing.T) (*e2e.Controller, *ovstest.Bridge, func(port uint16) []string) {
	t.Helper()
	_, edge, _ := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(edge)
	return c, edge, func(port uint16) []string {
		return ovstest.Ports(edge.Send("e1", ovstest.UDP(h1, h2, 1000, port, nil)))
	}
}

func TestEventsNameTheRuleThatDecided(t *testing.T) {
	t.Parallel()
	c, edge, sendTo := startEdge(t)
	const firewall = `
name: fw
module: firewall
priority: 300
mode: %s
spec:
  default: deny
  log: true
  rules:
  - {id: seen, action: allow, protocol: udp, ports: 1, log: true}
  - {id: unseen, action: allow, protocol: udp, ports: 2}
  - {id: like-default, action: deny, protocol: udp, ports: 3, log: true}
  - {id: quiet, action: deny, protocol: udp, ports: 4}
  - {id: told, action: reject, protocol: udp, ports: 5, log: true}
  - {id: late, action: deny, out_port: e2, protocol: udp, ports: 6, log: true}
  - {action: allow, protocol: udp, ports: 6}
`
	c.Apply(bothWays, fmt.Sprintf(firewall, "enforce"))
	next := watch(t, c)
	require.Equal(t, []string{"e2"}, sendTo(1))
	require.Len(t, edge.Send("e2", ovstest.UDP(h2, h1, 1, 1000, nil)), 1)
	for port := uint16(1); port <= 7; port++ {
		require.Equal(t, port <= 2, slices.Contains(sendTo(port), "e2"), port)
	}
	require.Equal(t, []string{"fw/seen pass e1> 1", "fw/like-default drop e1> 3", "fw/told reject e1> 5", "fw/late drop e1>e2 6", "fw/default drop e1> 7"}, next(7))

	c.Apply(fmt.Sprintf(firewall, "audit"))
	for port := uint16(2); port <= 7; port++ {
		require.Contains(t, sendTo(port), "e2", port)
	}
	require.Equal(t, []string{"fw/like-default audit e1> 3", "fw/quiet audit e1> 4", "fw/told audit e1> 5", "fw/late audit e1>e2 6", "fw/default audit e1> 7"}, next(7))

	plan, err := c.Client.Plan(t.Context(), e2e.Change(strings.Replace(fmt.Sprintf(firewall, "enforce"), "ports: 2}", "ports: [2, 7]}", 1)))
	require.NoError(t, err)
	var dropped []string
	for _, kind := range plan.Enforced.Dropped {
		dropped = append(dropped, kind.Rule)
	}
	require.ElementsMatch(t, []string{"fw/like-default", "fw/quiet", "fw/told", "fw/late"}, dropped)

	c.Apply(fmt.Sprintf(firewall, "enforce"))
	for port := uint16(3); port <= 7; port++ {
		require.NotContains(t, sendTo(port), "e2", port)
	}
}

func TestAuditedDropProtectsNothing(t *testing.T) {
	t.Parallel()
	c, _, sendTo := startEdge(t)
	guard := flows("guard", "priority: 300\nmode: audit", "telnet: udp.dst == 23 => drop;")
	report, err := c.Try(bothWays, guard+"expect: {match: udp.dst == 23, drop: true}\n")
	require.NoError(t, err)
	require.False(t, report.Accepted)

	c.Apply(bothWays, guard)
	next := watch(t, c)
	_, err = c.Client.Append(t.Context(), "guard", client.File{Content: "{id: more, match: udp.dst == 24, actions: drop;}"})
	require.NoError(t, err)
	require.Equal(t, []string{"e2", "e2"}, append(sendTo(23), sendTo(24)...))
	require.Equal(t, []string{"guard/telnet audit e1> 23", "guard/more audit e1> 24"}, next(24))

	c.Apply(bothWays + "  log: true\n")
	c.Restart()
	next = watch(t, c)
	require.Equal(t, []string{"e2"}, sendTo(23))
	require.Equal(t, []string{"guard/telnet audit e1> 23"}, next(23))
}

func TestEventsOfSecurityGroups(t *testing.T) {
	t.Parallel()
	c, _, sendTo := startEdge(t)
	groups := fmt.Sprintf(`
name: sg
module: secgroup
priority: 300
spec:
  log: true
  groups: {web: {ingress: {protocol: udp, ports: 80, family: ipv4, log: true}}}
  ports: {name: e2, mac: "%v", addresses: %v, groups: web}
`, h2.MAC, h2.IP)
	c.Apply(bothWays, groups)
	next := watch(t, c)
	require.Equal(t, []string{"e2"}, append(sendTo(80), sendTo(81)...))
	require.Equal(t, []string{"sg/web:ingress:ipv4:udp:80 pass e1>e2 80", "sg/ingress:default drop e1>e2 81"}, next(81))

	c.Apply(groups + "mode: audit\n")
	require.Equal(t, []string{"e2"}, sendTo(82))
	require.Equal(t, []string{"sg/ingress:default audit e1>e2 82"}, next(82))
}

func TestFloodOfEventsIsCountedAndForwarded(t *testing.T) {
	t.Parallel()
	c, edge, _ := startEdge(t)
	c.Apply(bothWays, flows("guard", "priority: 300\nmode: audit", "all: udp => drop;"))
	const burst = 64
	sent := 0
	var list *client.EventList
	read := func() {
		var err error
		list, err = c.Client.Events(t.Context(), client.EventFilter{Limit: 10_000})
		require.NoError(t, err)
	}
	ovstest.WaitFor(t, "the meter to drop", func() bool {
		require.Len(t, edge.SendMany("e1", ovstest.UDP(h1, h2, 1000, 9, nil), burst), burst)
		sent += burst
		read()
		return list.Metered > 0
	})
	ovstest.WaitFor(t, "every packet to be an event, or counted", func() bool {
		read()
		return len(list.Events)+int(list.Metered) == sent
	})
}

func TestConditionsOfAFirewall(t *testing.T) {
	t.Parallel()
	c, edge, _ := startEdge(t)
	stranger, v6, to6 := ovstest.NewHost("02:00:00:00:00:09", "10.9.0.1"), ovstest.NewHost("02:00:00:00:00:09", "fd00::1"), ovstest.NewHost("02:00:00:00:00:02", "fd00::2")
	udp := func(from ovstest.Host, port uint16) []byte { return ovstest.UDP(from, h2, 1000, port, nil) }
	for conditions, frames := range map[string][2][][]byte{
		"service: [dns, ssh], comment: two":              {{udp(h1, 53), ovstest.TCP(h1, h2, 1000, 22, ovstest.SYN)}, {udp(h1, 22)}},
		"protocol: icmp, icmp_type: echo-request":        {{ovstest.ICMP(h1, h2, 8, 0), ovstest.ICMP(v6, to6, 128, 0)}, {ovstest.ICMP(h1, h2, 13, 0), udp(h1, 8)}},
		"protocol: icmp, icmp_type: 13":                  {{ovstest.ICMP(h1, h2, 13, 0)}, {ovstest.ICMP(h1, h2, 8, 0)}},
		"protocol: [tcp, udp], not_ports: [5-9, 1]":      {{udp(h1, 4), udp(h1, 10)}, {udp(h1, 1), udp(h1, 5), udp(h1, 9), ovstest.ICMP(h1, h2, 8, 0)}},
		"not_from: $strangers":                           {{udp(h1, 1), ovstest.UDP(v6, to6, 1, 1, nil)}, {udp(stranger, 1)}},
		"from: 10.0.0.0/8, not_to: [10.9.0.1, 10.9.0.2]": {{udp(h1, 1)}, {ovstest.UDP(h1, stranger, 1, 1, nil), ovstest.UDP(v6, to6, 1, 1, nil)}},
		`from_mac: "02:00:00:00:00:09"`:                  {{udp(stranger, 1)}, {udp(h1, 1)}},
		`to_mac: "02:00:00:00:00:09"`:                    {{ovstest.UDP(h1, stranger, 1, 1, nil)}, {udp(h1, 1)}},
	} {
		for action, otherwise := range map[string]string{"allow": "deny", "deny": "allow"} {
			c.Apply(bothWays, fmt.Sprintf("{name: fw, module: firewall, priority: 300, spec: {default: %s, stateful: false, sets: {strangers: 10.9.0.0/16}, rules: {action: %s, %s}}}",
				otherwise, action, conditions))
			for side, fits := range []bool{true, false} {
				for i, frame := range frames[side] {
					require.Equal(t, fits == (action == "allow"), len(edge.Send("e1", frame)) == 1, "%s %s: fits %v, frame %d", action, conditions, fits, i)
				}
			}
		}
	}

	c.Apply("{name: fw, module: firewall, priority: 300, spec: {default: deny, rules: {action: allow, protocol: udp, rate: 5}}}")
	passed := len(edge.SendMany("e1", udp(h1, 1), 60))
	require.True(t, passed > 0 && passed < 60, "%d passed", passed)
}
