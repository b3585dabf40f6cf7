package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dnat(priority int, from, action string) string {
	return flows(fmt.Sprint("dnat", priority), priority, "IP.dst == "+from+" => "+action+";")
}

func masquerade(priority int) string {
	return flows("snat", priority, "IP.src == CLIENT => ct_snat(MASK);")
}

var toServer = dnat(200, "FRONT", "ct_dnat(SERVER)")

const allowClient = `{action: allow, from: "CLIENT"}`

func firewall(rules ...string) string {
	return "{name: fw, module: firewall, priority: 300, spec: {default: deny, rules: [" + strings.Join(rules, ", ") + "]}}"
}

// A translation says how a connection looks to the client, and to the server.
type translation struct {
	name       string
	chain      []string
	to         string
	seenAsFrom string
	seenAsTo   string
}

var translations = []translation{
	{"DNAT", []string{toServer}, "FRONT:80", "CLIENT:1", "SERVER:80"},
	{"DNAT with a port", []string{dnat(200, "FRONT", "ct_dnat(SERVER:8080)")}, "FRONT:80", "CLIENT:1", "SERVER:8080"},
	{"DNAT after a commit", []string{marker("commit", 250, "ct_commit"), toServer}, "FRONT:80", "CLIENT:1", "SERVER:80"},
	{"SNAT", []string{masquerade(200)}, "SERVER:80", "MASK:1", "SERVER:80"},
	{"SNAT with a port", []string{flows("snat", 200, "IP.src == CLIENT => ct_snat(MASK:7);")}, "SERVER:80", "MASK:7", "SERVER:80"},
	{"DNAT, SNAT", []string{toServer, masquerade(100)}, "FRONT:80", "MASK:1", "SERVER:80"},
	{"SNAT, DNAT", []string{masquerade(250), toServer}, "FRONT:80", "MASK:1", "SERVER:80"},
	{"DNAT with a port, SNAT", []string{dnat(200, "FRONT", "ct_dnat(SERVER:8080)"), masquerade(100)}, "FRONT:80", "MASK:1", "SERVER:8080"},
	{"DNAT, DNAT", []string{dnat(250, "FRONT", "ct_dnat(INNER)"), dnat(200, "INNER", "ct_dnat(SERVER)")}, "FRONT:80", "CLIENT:1", "SERVER:80"},
	{"one of two translations", []string{toServer, masquerade(100)}, "SERVER:80", "MASK:1", "SERVER:80"},

	// Both backends are the same, so that the outcome is known. Each of these takes all 6 recirculations.
	{"hash, SNAT", []string{dnat(200, "FRONT", hashed), masquerade(100)}, "FRONT:80", "MASK:1", "SERVER:80"},
	{"SNAT, hash", []string{masquerade(250), dnat(200, "FRONT", hashed)}, "FRONT:80", "MASK:1", "SERVER:80"},

	{"turn, SNAT", []string{dnat(200, "FRONT", inTurn), masquerade(100)}, "FRONT:80", "MASK:1", "SERVER:80"},
	{"SNAT, turn", []string{masquerade(250), dnat(200, "FRONT", inTurn)}, "FRONT:80", "MASK:1", "SERVER:80"},
}

const (
	hashed = "ct_lb(SERVER, SERVER)"
	inTurn = "ct_lb(SERVER, SERVER; round_robin)"
)

func (x translation) forth(kind string) step {
	return step(fmt.Sprintf("p1 %s CLIENT:1 > %s => p2 %s > %s", kind, x.to, x.seenAsFrom, x.seenAsTo))
}

func (x translation) back(kind string) step {
	return step(fmt.Sprintf("p2 %s %s > %s => p1 %s > CLIENT:1", kind, x.seenAsTo, x.seenAsFrom, x.to))
}

func (x translation) conversation(f family) []step {
	steps := []step{x.forth("syn"), x.forth("syn"), x.back("synack"), x.forth("ack")}
	// The userspace datapath of Open vSwitch 3.1.0 damages an ICMPv6 error as it translates it.
	if f.name == "ip4" {
		steps = append(steps, x.back("error"), x.forth("error"))
	}
	return append(steps, x.back("ack"), x.forth("ack"))
}

func (s step) cut() step {
	sent, _, _ := strings.Cut(string(s), " => ")
	return step(sent + " => " + dropped)
}

func TestTranslations(t *testing.T) {
	r := newRig(t)
	for _, x := range translations {
		for _, f := range families {
			r.run(f.spell(append([]string{routes}, x.chain...)...)...)
			r.play(x.name, f, x.conversation(f)...)
		}
	}
	r.requireQuietRestart()
}

func TestTranslationsBehindTheFirewall(t *testing.T) {
	r := newRig(t)
	for _, x := range translations {
		for _, f := range families {
			r.run(f.spell(append([]string{firewall(allowClient), routes}, x.chain...)...)...)
			r.play(x.name+", unasked", f, x.back("syn").cut(), x.back("synack").cut())
			r.play(x.name, f, x.conversation(f)...)
			r.Apply(f.spell(firewall(`{action: deny, from: "CLIENT", protocol: tcp}`, allowClient))...)
			r.play(x.name+", denied", f, x.forth("ack").cut(), x.back("ack").cut(), x.back("error").cut())
			if f.name == "ip4" {
				r.play(x.name+", not revived by an error", f, x.forth("error"), x.back("ack").cut())
			}
			r.Apply(f.spell(firewall(allowClient))...)
			r.play(x.name+", allowed again", f, x.forth("ack"), x.back("ack"))
		}
	}
	r.requireQuietRestart()
}

func TestAFirewallAfterTranslations(t *testing.T) {
	r := newRig(t)
	x := translation{to: "FRONT:80", seenAsFrom: "MASK:1", seenAsTo: "SERVER:80"}
	for _, priority := range []string{"150", "50"} {
		placed := func(rules ...string) string {
			return strings.Replace(firewall(rules...), "priority: 300", "after: '*', priority: "+priority, 1)
		}
		allowing, denying := placed(`{action: allow, to: "SERVER"}`), placed(`{action: allow, to: "SPARE"}`)
		for _, f := range families {
			r.run(f.spell(toServer, masquerade(100), denying, routes)...)
			r.play(priority+", never allowed", f, x.forth("syn").cut(), x.back("synack").cut())
			r.Apply(f.spell(allowing)...)
			r.play(priority, f, x.conversation(f)...)
			r.Apply(f.spell(denying)...)
			r.play(priority+", denied", f, x.forth("ack").cut(), x.back("ack").cut())
		}
	}
}

func TestWhereRepliesAreTranslatedBack(t *testing.T) {
	only := func(name string, priority int, match string) string {
		return flows(name, priority, match+" => next;", "ct.rpl => drop;")
	}
	newRig(t).playAll([]scenario{{
		"one translation", []string{
			only("before", 250, "IP.src == SERVER && !ct.dnat && !ct.snat"), toServer, only("behind", 150, "IP.src == FRONT"), routes,
		},
		[]step{"p1 syn CLIENT:1 > FRONT:80 => p2 CLIENT:1 > SERVER:80", "p2 synack SERVER:80 > CLIENT:1 => p1 FRONT:80 > CLIENT:1"},
	}, {
		"the second of two is undone first", []string{
			only("before", 250, "IP.src == SERVER && IP.dst == CLIENT"), toServer, masquerade(100), routes,
		},
		[]step{"p1 syn CLIENT:1 > FRONT:80 => p2 MASK:1 > SERVER:80", "p2 synack SERVER:80 > MASK:1 => p1 FRONT:80 > CLIENT:1"},
	}, {
		"ct.dnat and ct.snat", []string{toServer, flows("snat", 150, "IP.dst == SPARE => ct_snat(MASK);"),
			flows("show", 10, "ct.dnat => "+out("p2"), "ct.snat => "+out("p3"))},
		[]step{
			"p1 syn CLIENT:1 > FRONT:80 => p2 CLIENT:1 > SERVER:80",
			"p1 syn CLIENT:2 > SPARE:80 => p3 MASK:2 > SPARE:80",
			"p1 syn CLIENT:3 > SERVER:80 => dropped",
		},
	}})
}

func TestAConnectionKeepsItsChoice(t *testing.T) {
	r := newRig(t)
	for _, f := range families {
		r.run(f.spell(dnat(200, "FRONT", "ct_lb(backends=SERVER:81=2, SPARE:82; round_robin)"), routes)...)
		r.play("in turn", f,
			"p1 syn CLIENT:1 > FRONT:80 => p2 CLIENT:1 > SERVER:81",
			"p1 syn CLIENT:2 > FRONT:80 => p2 CLIENT:2 > SPARE:82",
			"p1 syn CLIENT:3 > FRONT:80 => p2 CLIENT:3 > SERVER:81",
			"p1 syn CLIENT:4 > FRONT:80 => p2 CLIENT:4 > SERVER:81")
		for i, action := range []string{"ct_lb(SERVER:83, SERVER:83, SPARE:82=0)", "ct_lb(SERVER:83, SPARE:82=0; round_robin)"} {
			r.Apply(f.spell(dnat(200, "FRONT", action))...)
			r.play(action, f,
				"p2 synack SPARE:82 > CLIENT:2 => p1 FRONT:80 > CLIENT:2",
				"p1 ack CLIENT:2 > FRONT:80 => p2 CLIENT:2 > SPARE:82",
				step(fmt.Sprintf("p1 syn CLIENT:%d > FRONT:80 => p2 CLIENT:%[1]d > SERVER:83", 5+i)))
		}

		r.run(f.spell(flows("pick", 200, "ip => reg1 = ct_select(1, 2; round_robin);",
			nextStage, "reg1 == 1 => "+out("p2"), "reg1 == 2 => "+out("p3")))...)
		r.play("select", f,
			"p1 syn CLIENT:1 > FRONT:80 => p2", "p1 syn CLIENT:2 > FRONT:80 => p3", "p1 syn CLIENT:2 > FRONT:80 => p3", "p1 syn CLIENT:1 > FRONT:80 => p2")
	}
}

func TestTooManyRecirculationsAreRefused(t *testing.T) {
	r := newRig(t)
	for name, chain := range map[string][]string{
		"two hashes":         {dnat(250, "FRONT", "ct_lb(INNER:1, INNER:2)"), dnat(200, "INNER", hashed)},
		"three translations": {dnat(250, "FRONT", "ct_dnat(INNER)"), dnat(200, "INNER", "ct_dnat(SERVER)"), masquerade(100)},
	} {
		report, err := r.Try(families[0].spell(append(chain, routes)...)...)
		require.NoError(t, err)
		require.False(t, report.Accepted, name)
		assert.Contains(t, report.Findings[0].Message, "more recirculations than the 6 that the switch allows", name)
		assert.Empty(t, r.Bridge.Flows())
	}
}
