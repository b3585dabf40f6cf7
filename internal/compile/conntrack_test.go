package compile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// establishedOnly lets the client send anything, with some actions, and the server only replies.
func establishedOnly(actions string) string {
	return flows("filter", 100, `inport == "p1" => `+actions, `!(ct.est && ct.rpl) => drop;`)
}

func TestConnectionState(t *testing.T) {
	newRig(t).playAll([]scenario{{
		"each state", []string{flows("states", 100,
			"ct.inv => flags.loopback = 1; outport = inport; output;",
			"ct.rel => "+out("p3"),
			"ct.new && !ct.snat && !ct.dnat => ct_commit; "+out("p2"),
			"ct.est && ct.rpl => "+out("p1"),
			"ct_state == 0x22 => "+out("p3"))},
		[]step{
			"p4 invalid CLIENT:1 > SERVER:80 => p4",
			"p4 error SERVER:80 > CLIENT:1 => p4",
			"p4 syn CLIENT:1 > SERVER:80 => p2",
			"p4 synack SERVER:80 > CLIENT:1 => p1",
			"p4 ack CLIENT:1 > SERVER:80 => p3",
			"p4 error SERVER:80 > CLIENT:1 => p3",
		},
	}, {
		"no commit", []string{establishedOnly("ct_next;"), routes},
		[]step{"p1 syn CLIENT:1 > SERVER:80 => p2", "p2 synack SERVER:80 > CLIENT:1 => dropped"},
	}, {
		"commit", []string{establishedOnly("ct_commit; next;"), routes},
		[]step{
			"p1 syn CLIENT:1 > SERVER:80 => p2",
			"p2 synack SERVER:80 > CLIENT:1 => p1",
			"p2 synack SERVER:80 > CLIENT:2 => dropped",
		},
	}, {
		"commit before a later drop", []string{
			establishedOnly("ct_commit; next;"), flows("block", 50, "IP.src == CLIENT && tcp.dst == 22 => drop;"), routes,
		},
		[]step{"p1 syn CLIENT:1 > SERVER:22 => dropped", "p2 synack SERVER:22 > CLIENT:1 => dropped"},
	}, {
		"commit and drop", []string{establishedOnly("ct_commit; drop;"), routes},
		[]step{"p1 syn CLIENT:1 > SERVER:80 => dropped", "p2 synack SERVER:80 > CLIENT:1 => p1"},
	}, {
		"a copy of the state", []string{
			flows("copy", 100, "1 => reg0[0] = ct.admitted; next;", nextStage, `inport == "p2" && reg0 == 0 => drop;`), routes,
		},
		[]step{
			"p2 synack SERVER:80 > CLIENT:1 => dropped",
			"p1 syn CLIENT:1 > SERVER:80 => p2",
			"p2 synack SERVER:80 > CLIENT:1 => p1",
		},
	}})
}

// marker commits the first packet of each connection with some writes.
func marker(name string, priority int, commit string) string {
	return flows(name, priority, "ct.new => "+commit+"; next;")
}

// showing routes the packets that fit a match to p3, and the others as usual.
func showing(match string) string {
	return flows("routes", 10, match+" => "+out("p3"), "IP.dst == CLIENT => "+out("p1"), "IP.dst == {SERVER, SPARE} => "+out("p2"))
}

func TestMarksAndLabels(t *testing.T) {
	marked := []step{
		"p1 syn CLIENT:1 > SERVER:80 => p2", "p2 synack SERVER:80 > CLIENT:1 => p3", "p1 ack CLIENT:1 > SERVER:80 => p3",
	}
	markedAndTranslated := []step{
		"p1 syn CLIENT:1 > FRONT:80 => p2 CLIENT:1 > SERVER:80",
		"p2 synack SERVER:80 > CLIENT:1 => p3 FRONT:80 > CLIENT:1",
		"p1 ack CLIENT:1 > FRONT:80 => p3 CLIENT:1 > SERVER:80",
	}
	markedAndTranslatedTwice := []step{
		"p1 syn CLIENT:1 > FRONT:80 => p2 MASK:1 > SERVER:80",
		"p2 synack SERVER:80 > MASK:1 => p3 FRONT:80 > CLIENT:1",
		"p1 ack CLIENT:1 > FRONT:80 => p3 MASK:1 > SERVER:80",
	}
	const wideLabel = "0x80000000000000010000000000000002"
	later := func(priority int) string { return marker("second", priority, "ct_commit(ct_mark=0x20/0xf0)") }
	first, second := marker("first", 400, "ct_commit(ct_mark=0x11, ct_label=1)"), later(350)
	both := showing("ct_mark == 0x21 && ct_label == 1")
	newRig(t).playAll([]scenario{
		{"in parentheses", []string{
			marker("mark", 400, "ct_commit(ct_mark=0xffffff, ct_label="+wideLabel+")"), showing("ct_mark == 0xffffff && ct_label == " + wideLabel),
		}, marked},
		{"in braces", []string{
			marker("mark", 400, "ct_commit { ct_mark[4] = 1; ct_label[60..67] = 0xff; }"), showing("ct_mark > 15 && ct_label[64] && ct_label != 0"),
		}, marked},
		{"two commits, in order", []string{first, second, both}, marked},
		{"behind the firewall", []string{first, second, firewall(allowClient), both}, marked},
		{"before a translation", []string{first, second, toServer, both}, markedAndTranslated},
		{"before a hash", []string{first, second, dnat(200, "FRONT", hashed), both}, markedAndTranslated},
		{"before a turn", []string{first, dnat(200, "FRONT", inTurn), later(150), both}, markedAndTranslated},
		{"after a translation", []string{first, toServer, later(150), both}, markedAndTranslated},
		{"before two translations", []string{first, second, toServer, masquerade(100), both}, markedAndTranslatedTwice},
		{"between two translations", []string{
			first, toServer, later(150), masquerade(100), both,
		}, markedAndTranslatedTwice},
		{"after two translations", []string{
			first, toServer, masquerade(100), later(50), both,
		}, []step{
			"p1 syn CLIENT:1 > FRONT:80 => p2 MASK:1 > SERVER:80",
			"p2 synack SERVER:80 > MASK:1 => p1 FRONT:80 > CLIENT:1", // it reads the first zone, which the packet had left
			"p1 ack CLIENT:1 > FRONT:80 => p3 MASK:1 > SERVER:80",
		}},
		{"in the rule that translates", []string{
			dnat(200, "FRONT", "ct_commit(ct_mark=7); ct_dnat(SERVER)"), showing("ct_mark == 7"),
		}, markedAndTranslated},
		{"by a translated reply", []string{
			toServer, flows("mark", 150, "ct.rpl => ct_commit(ct_mark=7); next;"), showing("ct_mark == 7"),
		}, []step{
			"p1 syn CLIENT:1 > FRONT:80 => p2 CLIENT:1 > SERVER:80",
			"p2 synack SERVER:80 > CLIENT:1 => p1 FRONT:80 > CLIENT:1",
			"p1 ack CLIENT:1 > FRONT:80 => p3 CLIENT:1 > SERVER:80",
		}},
		{"beside an edit that a later stage reads", []string{
			flows("mark", 400, "ct.new => reg0 = 1; ct_commit(ct_mark=7); next;", nextStage, "reg0 == 1 => "+out("p2"), "ct_mark == 7 => "+out("p3")),
		}, marked},
		{"and drop", []string{
			flows("mark", 400, `inport == "p1" => ct_commit(ct_mark=7); drop;`), showing("ct_mark == 7"),
		}, []step{"p1 syn CLIENT:1 > SERVER:80 => dropped", "p2 synack SERVER:80 > CLIENT:1 => p3"}},
	})
}

func TestBridgesDoNotShareConnections(t *testing.T) {
	r := newRig(t)
	other := *r
	other.Bridge = r.lab.Bridge("br1", ovstest.BridgeOptions{Ports: []string{"q1", "q2"}})
	r.Attach(other.Bridge)
	f := families[0]
	r.Apply(flows("filter", 100,
		`inport == "p1" => ct_commit; `+out("p2"), `inport == "p2" && ct.est => `+out("p1"),
		`inport == "q1" => ct_commit; `+out("q2"), `inport == "q2" && ct.est => `+out("q1")))
	r.play("br0", f, "p1 syn CLIENT:1 > SERVER:80 => p2", "p2 synack SERVER:80 > CLIENT:1 => p1")
	other.play("br1", f,
		"q2 synack SERVER:80 > CLIENT:1 => dropped", "q1 syn CLIENT:1 > SERVER:80 => q2", "q2 synack SERVER:80 > CLIENT:1 => q1")
}

func TestOnlyStatefulChainsTrack(t *testing.T) {
	r := newRig(t)
	r.Apply(families[0].spell(routes)...)
	stateless := r.Bridge.Flows()
	assert.Zero(t, r.count("ct("))
	r.Apply(establishedOnly("ct_commit; next;"))
	assert.NotZero(t, r.count("ct("))
	r.Delete("filter")
	assert.Zero(t, r.count("ct("))
	assert.Len(t, r.Bridge.Flows(), len(stateless))
}
