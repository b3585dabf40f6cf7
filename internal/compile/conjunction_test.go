package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// evens returns the set of n even numbers from first, each put in a format. No two merge into a prefix.
func evens(format string, first, n int) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(format, first+2*i)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

var (
	sources      = "ip4.src == " + evens("10.1.0.%d", 0, 40)
	destinations = "ip4.dst == " + evens("10.2.0.%d", 0, 40)
	lowPorts     = "tcp.dst == " + evens("%d", 100, 30)
	highPorts    = "tcp.dst == " + evens("%d", 200, 30)
)

// exits gives the port that each packet must leave by, or "".
type exits map[packet]string

func (r *rig) assertExits(want exits) {
	r.t.Helper()
	got := exits{}
	for p := range want {
		got[p] = strings.Join(ovstest.Ports(r.Send("p1", p.frame())), " ")
	}
	assert.Equal(r.t, want, got)
}

func TestLargeSetsCostTheirSum(t *testing.T) {
	r := newRig(t)
	r.Apply(flows("acl", 100,
		sources+" && "+destinations+" && "+lowPorts+" => "+out("p2"),
		"ip6.src == "+evens("fd01::%x", 0, 40)+" && udp.dst == "+evens("%d", 100, 30)+" => "+out("p3")))
	assert.Equal(t, 40+40+30+40+30, r.count("conjunction("))
	assert.Equal(t, 2, r.count("conj_id"))
	r.assertExits(exits{
		"tcp src=10.1.0.0 dst=10.2.0.0 dport=100":   "p2",
		"tcp src=10.1.0.78 dst=10.2.0.40 dport=158": "p2",
		"tcp src=10.1.0.1 dst=10.2.0.0 dport=100":   "",
		"tcp src=10.1.0.0 dst=10.2.0.80 dport=100":  "",
		"tcp src=10.1.0.0 dst=10.2.0.0 dport=101":   "",
		"udp src=10.1.0.0 dst=10.2.0.0 dport=100":   "",
		"ip6 udp src=fd01::4e dport=102":            "p3",
		"ip6 udp src=fd01::4f dport=102":            "",
		"ip6 tcp src=fd01::4e dport=102":            "",
	})
	r.requireQuietRestart()
}

func TestNegationsAndRangesConjoin(t *testing.T) {
	r := newRig(t)
	r.Apply(flows("acl", 100,
		`inport != "p2" && ip.proto != {6, 17} && `+sources+" => "+out("p2"),
		"ip.ttl > 1 && 1 <= tcp.dst <= 1000 && vlan.tci[13..15] != 3 && !ip.first_frag && (ct.new || ct.inv) => "+out("p3")))
	assert.NotZero(t, r.count("conj_id"))
	r.assertExits(exits{
		"icmp4 src=10.1.0.2": "p2", "icmp4 src=10.1.0.3": "", "udp src=10.1.0.2": "",
		"tcp": "p3", "ip6 tcp vid=1 pcp=2": "p3", "tcp ttl=1": "", "tcp dport=1001": "", "tcp vid=1 pcp=3": "",
	})
	r.requireQuietRestart()
}

func TestRulesShareClauses(t *testing.T) {
	r := newRig(t)
	low, high := sources+" && "+lowPorts+" => "+out("p2"), sources+" && "+highPorts+" => "+out("p3")
	expect := func(clauses int, lowExit, highExit string) {
		t.Helper()
		assert.Equal(t, clauses, r.count("conjunction("))
		r.assertExits(exits{
			"tcp src=10.1.0.2 dport=100": lowExit, "tcp src=10.1.0.2 dport=200": highExit,
			"tcp src=10.1.0.2 dport=300": "", "tcp src=10.1.0.3 dport=200": "",
		})
	}
	r.Apply(flows("acl", 100, low, high))
	expect(40+30+30, "p2", "p3")
	r.requireQuietRestart()
	r.Apply(flows("acl", 100, high))
	expect(40+30, "", "p3")
	r.Apply(flows("acl", 100, low, high))
	expect(40+30+30, "p2", "p3")
}

func TestRulesShareOneLargeSet(t *testing.T) {
	r := newRig(t)
	many := "ip4.src == " + evens("10.1.0.%d", 0, 100)
	r.Apply(flows("acl", 100,
		many+" && tcp.dst == 80 => "+out("p2"),
		many+" && tcp.dst == 81 && !ip.is_frag => "+out("p3"),
		"ip4 && tcp.dst == 80 => flood;"))
	assert.Equal(t, 100+1+1, r.count("conjunction("))
	r.assertExits(exits{
		"tcp src=10.1.0.2": "p2", "tcp src=10.1.0.3": "p2 p3 p4", "tcp src=10.1.0.2 dport=82": "",
		"tcp src=10.1.0.2 dport=81": "p3", "tcp src=10.1.0.2 dport=81 frag=first": "",
	})
	r.requireQuietRestart()
}

func TestAConjunctionKeepsItsPlaceInTheList(t *testing.T) {
	r := newRig(t)
	// The plain rules have the very matches of the conjunctions' clauses.
	r.Apply(flows("acl", 100,
		"tcp && ip4.src == 10.1.0.2 => drop;",
		sources+" && "+lowPorts+" => "+out("p2"),
		"tcp && ip4.src == 10.1.0.4 => flags.loopback = 1; "+out("p1"),
		"tcp && "+sources+" && "+destinations+" => "+out("p3"),
		"ip4 && tcp.dst == 100 => flood;"))
	assert.Equal(t, 2, r.count("conj_id"))
	r.assertExits(exits{
		"tcp src=10.1.0.2 dport=100":              "",
		"tcp src=10.1.0.4 dport=100":              "p2",
		"tcp src=10.1.0.4 dport=101":              "p1",
		"tcp src=10.1.0.4 dport=101 dst=10.2.0.0": "p1",
		"tcp src=10.1.0.6 dport=100 dst=10.2.0.0": "p2",
		"tcp src=10.1.0.6 dport=101 dst=10.2.0.0": "p3",
		"tcp src=10.1.0.6 dport=101":              "",
		"tcp src=10.1.0.7 dport=100 dst=10.2.0.0": "p2 p3 p4",
	})
	r.requireQuietRestart()
}

func TestTheBoxesOfOneRuleMayOverlap(t *testing.T) {
	r := newRig(t)
	r.Apply(flows("acl", 100, fmt.Sprintf(
		"(%[1]s && %[2]s) || (tcp && %[1]s && %[3]s) || (%[3]s && %[4]s) || (tcp && ip4.src == 10.1.0.2) => %[5]s",
		sources, lowPorts, destinations, highPorts, out("p2"))))
	assert.Equal(t, 3, r.count("conj_id"))
	r.assertExits(exits{
		"tcp src=10.1.0.4 dport=100":              "p2",
		"tcp src=10.1.0.4 dst=10.2.0.4":           "p2",
		"tcp dst=10.2.0.4 dport=200":              "p2",
		"tcp src=10.1.0.4 dst=10.2.0.4 dport=100": "p2",
		"tcp src=10.1.0.2":                        "p2",
		"tcp src=10.1.0.2 dport=100":              "p2",
		"tcp src=10.1.0.4 dport=200":              "",
		"tcp dst=10.2.0.4 dport=100":              "",
	})
	r.requireQuietRestart()
}

func TestAMemberCostsOneFlow(t *testing.T) {
	r := newRig(t)
	withMembers := func(n int) (flowMods float64) {
		before := r.Metric("flowpact_flow_mods_total")
		r.Apply(flows("acl", 100, "ip4.src == "+evens("10.1.0.%d", 0, n)+" && "+lowPorts+" => "+out("p2")))
		return r.Metric("flowpact_flow_mods_total") - before
	}
	const first, last packet = "tcp src=10.1.0.0 dport=100", "tcp src=10.1.0.80 dport=100"
	withMembers(40)
	assert.Equal(t, 1.0, withMembers(41))
	r.assertExits(exits{first: "p2", last: "p2"})
	assert.Equal(t, 1.0, withMembers(40))
	r.assertExits(exits{first: "p2", last: ""})

	withMembers(1)
	assert.Zero(t, r.count("conj"), "so small a product is multiplied out")
	r.assertExits(exits{first: "p2", last: ""})
	withMembers(41)
	r.assertExits(exits{first: "p2", last: "p2"})
}
