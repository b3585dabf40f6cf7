package modules_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/module/moduletest"
)

func expecting(keys string) string {
	return "--- {name: policy, module: flows, priority: 1, rules: [], expect: {id: x, " + keys + "}}\n"
}

// verdictOn returns the message of the finding on an expectation, or "" if it holds.
func verdictOn(t *testing.T, keys string, documents ...string) string {
	t.Helper()
	report, err := moduletest.Check(expecting(keys) + strings.Join(documents, ""))
	require.NoError(t, err)
	for _, f := range report.Findings {
		if f.Rule == "policy/x" {
			assert.False(t, report.Accepted)
			return f.Message + " | " + f.Witness
		}
	}
	return ""
}

func TestReaches(t *testing.T) {
	const (
		web     = "in_port: h1, to: 10.0.9.9, protocol: tcp, ports: 80, reaches: [10.0.1.1, 10.0.1.2]"
		gateway = `gateway: {uplink: wan, address: 192.0.2.2/24}, routes: {to: default, via: 192.0.2.1}, floating_ips: {address: 192.0.2.10, to: 10.0.1.1}`
		open    = "default: deny, rules: {action: allow, to: 10.0.9.9, protocol: tcp, ports: 80}"
	)
	balancer, router, outward := lbDoc(200, "hash", "nat", "10.0.1.1, 10.0.1.2"), routerDoc(""), routerDoc(gateway)
	groups := func(port int) string {
		return doc("sg", "secgroup", 150, fmt.Sprintf(`groups: {web: {ingress: {protocol: tcp, ports: %d}}}, ports: [
			{name: rs1, mac: "02:00:00:00:01:01", addresses: 10.0.1.1, groups: web}, {name: rs2, mac: "02:00:00:00:01:02", addresses: 10.0.1.2, groups: web}]`, port))
	}
	for name, tt := range map[string]struct {
		keys      string
		documents []string
		want      string
	}{
		"learnt neighbours":    {web, []string{balancer, router, l2Doc}, ""},
		"fixed neighbours":     {web, []string{balancer, routerDoc(fixedNeighbors())}, ""},
		"a stateful firewall":  {web, []string{firewallDoc(open), balancer, router}, ""},
		"a stateless firewall": {web, []string{firewallDoc("stateful: false, " + open), balancer, router}, "fw/default drops the reply to a request"},
		"one client denied":    {web, []string{firewallDoc("default: allow, rules: {id: d, action: deny, from: 10.0.0.77}"), balancer, router}, "ip4.src == 10.0.0.77"},
		"one client's replies denied": {
			web, []string{firewallDoc("default: allow, stateful: false, rules: {id: d, action: deny, to: 10.0.0.77, protocol: tcp, ports: 5000}"), balancer, router},
			"ip4.src == 10.0.0.77 && ip4.dst == 10.0.9.9 && tcp.src == 5000",
		},
		"no balancer":           {web, []string{router}, "dr has no route for a request"},
		"no router":             {web, []string{balancer}, "nothing delivers a request"},
		"only a switch":         {web, []string{balancer, l2Doc}, ""},
		"another backend":       {web, []string{lbDoc(200, "hash", "nat", "10.0.1.1, 10.0.1.3"), router}, "sends a request elsewhere"},
		"an open group":         {web, []string{balancer, groups(80), router}, ""},
		"a closed group":        {web, []string{balancer, groups(22), router}, "the ingress filter of the security groups of sg drops a request"},
		"replies skip it":       {web, []string{rawDoc("fast", 250, `override: true, match: 'inport == "rs1" && ip4', actions: 'outport = "h1"; output;'`), balancer, router}, "fast/rule sends back a reply that is not from"},
		"replies go astray":     {web, []string{balancer, rawDoc("astray", 150, `override: true, match: 'inport == "rs1" && ip4', actions: 'outport = "h2"; output;'`), router}, "astray/rule sends the reply to a request elsewhere"},
		"a forward to the VIP":  {"in_port: h1, to: 10.0.8.8, protocol: tcp, ports: 8080, reaches: 10.0.1.0/24", []string{doc("pf", "portforward", 250, "address: 10.0.8.8, forwardings: {ports: 8080, to: 10.0.9.9, to_ports: 80}"), strings.Replace(balancer, "spec:", "after: pf, spec:", 1), router}, ""},
		"direct return":         {web, []string{lbDoc(200, "hash", "direct", "10.0.1.1, 10.0.1.2"), router}, ""},
		"a VIP with ARP":        {"in_port: h1, to: 10.0.0.80, protocol: tcp, ports: 80, reaches: 10.0.1.0/24", []string{strings.Replace(balancer, "10.0.9.9", "10.0.0.80", 1), router, l2Doc}, ""},
		"a VIP without":         {"in_port: h1, to: 10.0.0.81, protocol: tcp, ports: 80, reaches: 10.0.1.0/24", []string{strings.Replace(balancer, "10.0.9.9", "10.0.0.81", 1), router, l2Doc}, "request"},
		"subnet to subnet":      {"from: 10.0.0.0/24, to: 10.0.1.0/24, reaches: 10.0.1.0/24", []string{router}, ""},
		"IPv6":                  {`in_port: h1, to: "fd01::/64", reaches: "fd01::/64"`, []string{router}, ""},
		"IPv6 denied":           {`in_port: h1, to: "fd01::/64", reaches: "fd01::/64"`, []string{firewallDoc(`default: allow, rules: {action: deny, to: "fd01::7"}`), router}, "ip6.dst == fd01::7"},
		"ports as targets":      {"in_port: h1, to: 10.0.1.1, reaches: [rs1, rs2]", []string{router}, ""},
		"the wrong port":        {"in_port: h1, to: 10.0.1.1, reaches: rs2", []string{routerDoc(fixedNeighbors())}, "elsewhere"},
		"out by SNAT":           {"in_port: h1, to: 198.51.100.0/24, protocol: [tcp, udp], reaches: wan", []string{outward}, ""},
		"in by a floating IP":   {"in_port: wan, to: 192.0.2.10, protocol: tcp, reaches: 10.0.1.1", []string{outward}, ""},
		"an outsider denied":    {"in_port: wan, to: 192.0.2.10, protocol: tcp, reaches: 10.0.1.1", []string{firewallDoc("default: allow, rules: {action: deny, from: 203.0.113.5}"), outward}, "203.0.113.5"},
		"a hairpin":             {"in_port: h1, to: 192.0.2.10, protocol: tcp, reaches: 10.0.1.1", []string{outward}, ""},
		"never: denied":         {"in_port: h2, never_reaches: 10.0.1.0/24", []string{firewallDoc("default: allow, rules: {action: deny, in_port: h2, to: 10.0.1.0/24}"), router, l2Doc}, ""},
		"never: not denied":     {"in_port: h2, never_reaches: 10.0.1.0/24", []string{router}, "delivers a connection there"},
		"never: by a VIP":       {"in_port: h2, never_reaches: 10.0.1.0/24", []string{firewallDoc("default: allow, rules: {action: deny, in_port: h2, to: 10.0.1.0/24}"), balancer, router}, "by way of web/http"},
		"never: direct return":  {"in_port: h2, never_reaches: 10.0.1.0/24", []string{firewallDoc("default: allow, rules: {action: deny, in_port: h2, to: 10.0.1.0/24}"), lbDoc(200, "hash", "direct", "10.0.1.1"), router}, "by way of web/http"},
		"never: by a group":     {"protocol: tcp, ports: 80, never_reaches: [10.0.1.1, 10.0.1.2]", []string{balancer, groups(22), router, l2Doc}, ""},
		"never: a port":         {"in_port: h2, never_reaches: rs1", []string{firewallDoc("default: allow, rules: {action: deny, in_port: h2, to: 10.0.1.0/24}"), router}, "ip6"},
		"never: a flood":        {"in_port: h2, never_reaches: rs1", []string{l2Doc}, "switch/switch delivers"},
		"never: another router": {"in_port: p9, never_reaches: [10.0.1.0/24, rs1]", []string{router}, ""},
		"never: a mirror":       {"in_port: h2, never_reaches: rs1", []string{rawDoc("tap", 400, `match: ip4, actions: 'outport = "rs1"; output; next;'`)}, "tap/rule delivers a connection there"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := verdictOn(t, tt.keys, tt.documents...); tt.want == "" {
				assert.Empty(t, got)
			} else {
				assert.Contains(t, got, tt.want)
			}
		})
	}
}

func TestAReachRefusesLaterChanges(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(expecting("in_port: h1, to: 10.0.1.1, protocol: tcp, ports: 80, reaches: 10.0.1.1"), routerDoc(""))
	report, _ := c.Try(rawDoc("cut", 400, "override: true, match: ip4.src == 10.0.1.1 && tcp.src == 80, actions: drop;"))
	assert.False(t, report.Accepted, "it touches only the replies")
	assert.Equal(t, []string{"error expectation policy/x rejected"}, moduletest.Problems(report))
	c.Apply(rawDoc("cut", 400, "override: true, match: ip4.src == 10.0.1.1 && tcp.src == 81, actions: drop;"))
}

// Random firewalls and groups stand before a balancer and a router. A connection must do on the switch what the engine has said of it.
func TestTrafficAgreesWithReaches(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()))
	random := rand.New(rand.NewPCG(16, 1))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	seen := map[string]int{}
	for round := range 24 {
		var rules []string
		for i := range 3 {
			rules = append(rules, fmt.Sprintf("{id: r%d, action: %s, %s}", i, pick("allow", "allow", "deny"), pick(
				"from: 10.0.0.1", "from: 10.0.1.0/24", "from: 10.0.9.9", "to: 10.0.9.9", "to: 10.0.0.2", "to: 10.0.1.1", "in_port: h2", "in_port: rs1",
				"protocol: tcp, ports: 80", "protocol: tcp, source_ports: 80")))
		}
		documents := []string{
			firewallDoc(fmt.Sprintf("default: %s, stateful: %s, rules: [%s]", pick("allow", "deny"), pick("true", "false"), strings.Join(rules, ", "))),
			lbDoc(200, "hash", "nat", "10.0.1.1"),
			doc("sg", "secgroup", 150, fmt.Sprintf(`groups: {g: {ingress: {protocol: tcp, ports: %s, remote: %s}}},
				ports: {name: rs1, mac: "02:00:00:00:01:01", addresses: 10.0.1.1, groups: g}`, pick("80", "80", "80", "22"), pick("10.0.0.0/24", "10.0.0.0/24", "10.0.0.1"))),
			routerDoc(fixedNeighbors()),
		}
		r.apply(documents...)
		for i, from := range []host{h1, h2, h1, h2} {
			to, port := []netip.Addr{vip, rs1.IP}[i/2], uint16(2000+4*round+i)
			arrives := r.tcp(from, port, to, 80, syn) != ""
			works := arrives && r.tcp(rs1, 80, from.IP, port, syn|ack) == fmt.Sprintf("%s: %v:80 > %v:%d", from.port, to, from.IP, port)
			keys := fmt.Sprintf("in_port: %s, from: %v, to: %v, protocol: tcp, source_ports: %d, ports: 80, ", from.port, from.IP, to, port)
			assert.Equal(t, works, verdictOn(t, keys+"reaches: 10.0.1.1", documents...) == "", "%sreaches\n%s", keys, documents)
			assert.Equal(t, !arrives, verdictOn(t, keys+"never_reaches: 10.0.1.1", documents...) == "", "%snever_reaches\n%s", keys, documents)
			seen[fmt.Sprint(arrives, works)]++
		}
	}
	assert.Len(t, seen, 3, "some connections work, some lose their request and some their reply: %v", seen)
}
