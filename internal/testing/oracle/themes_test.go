package oracle_test

// A theme is some tests and edits that bear on one another. A chain draws on a
// few, so that its rules overlap often and its universe stays small.
type theme struct {
	tests, edits []string
	// size is about how many times larger the theme makes the universe.
	size int
}

// sets are the named sets of every document that uses one.
var sets = map[string][]string{
	"servers": {"10.1.0.1", "10.2.0.0/16"},
	"halves":  {"10.1.0.0/17", "10.1.128.0/17"},
}

var themes = []theme{
	{ // routes and address translation
		size: 10,
		tests: []string{
			"ip4.dst == 10.1.0.0/16", "ip4.dst == 10.1.0.1", "ip4.dst == 10.0.0.0/8", "ip4.dst == 10.2.0.1",
			"ip4.dst == 10.1.0.0/17", "ip4.dst == 10.1.128.0/17", "ip4.dst == $halves", "ip4.dst == $servers",
			"ip4.dst != 10.1.0.0/16", "ip4.dst == {10.1.0.1, 10.2.0.1}", "ip4",
		},
		edits: []string{"ip4.dst = 10.1.0.1", "ip4.dst = 10.2.0.1", "ip4.dst = 192.0.2.1"},
	},
	{ // registers
		size:  4,
		tests: []string{"reg0 == 1", "reg0 == 0", "reg0 != 0", "reg0[0]", "reg1 == 1", "reg0[0..1] == 2", "reg1[1] == 0"},
		edits: []string{
			"reg0 = 1", "reg0[0] = 1", "reg0[1] = 1", "reg1 = 1", "reg0 = 0", "reg0 = 3",
			"reg1 = reg0", "reg0 <-> reg1", "reg1[1] = reg0[0]",
		},
	},
	{ // services
		size: 12,
		tests: []string{
			"tcp.dst == 80", "tcp", "80 <= tcp.dst <= 443", "tcp.dst == {80, 443}", "udp", "udp.dst == 80",
			"tcp.dst >= 443", "tcp.dst < 443", "tcp.dst != 80", "ip",
		},
		edits: []string{"tcp.dst = 80", "tcp.dst = 8080", "udp.dst = 80"},
	},
	{ // sources
		size:  6,
		tests: []string{"ip4.src == 10.1.0.1", "ip4.src == 10.1.0.0/16", "ip4.src == $servers", "ip4.src != 10.1.0.1"},
		edits: []string{"ip4.src = 10.1.0.1", "ip4.src = 192.0.2.1"},
	},
	{ // ports of the switch
		size: 2,
		tests: []string{
			`inport == "p1"`, `inport == {"p1", "p2"}`, `inport != "p2"`, `inport == "p3"`,
			`outport == "p1"`, `outport != "p2"`, "flags.loopback",
		},
		edits: []string{`outport = "p1"`, `outport = "p2"`, "flags.loopback = 1", "outport = inport"},
	},
	{ // the time to live
		size:  4,
		tests: []string{"ip", "ip.ttl == 2", "ip.ttl < 2", "ip.ttl >= 3", "ip6"},
		edits: []string{"ip.ttl--"},
	},
	{ // addresses that move between fields
		size:  25,
		tests: []string{"ip4.dst == 10.1.0.1", "ip4.src == 10.1.0.1", "ip4.dst == 10.1.0.0/16", "reg2 == 10.1.0.1"},
		edits: []string{
			"ip4.src <-> ip4.dst", "ip4.dst = ip4.src", "reg2 = ip4.dst", "ip4.src = reg2", "ip4.dst = 10.1.0.1",
		},
	},
	{ // transport ports that do, and masks that are no prefix
		size:  25,
		tests: []string{"tcp.src == 80", "tcp.dst == 80", "tcp.dst[0]", "80 <= tcp.dst <= 443"},
		edits: []string{"tcp.src <-> tcp.dst", "tcp.dst[0] = 1", "tcp.src = 80"},
	},
	{ // products large enough to compile to conjunctions, with clauses in common
		size: 25,
		tests: []string{
			"(ip4.src != 10.1.0.1 && ip4.dst != 10.1.0.0/16)", "(ip4.src != 10.1.0.1 && tcp.dst != 80)",
			"(ip4.dst != 10.1.0.0/16 && 80 <= tcp.dst <= 443)", "(ip4.src != 10.1.0.1 && udp.dst != 80)",
			"ip4.src == 10.1.0.0/17", "tcp.dst == 80",
		},
		edits: []string{"ip4.src = 10.1.0.1", "tcp.dst = 80"},
	},
}

// ends finish a list of actions. Repeats make an end more likely.
var ends = []string{
	"next;", "drop;", `outport = "p1"; output;`, "next;", `outport = "p2"; output;`, "next;", "drop;", "output;",
	`outport = "p1"; flags.loopback = 1; output;`, "next;", "flood;", `outport = "p3"; output;`, "controller;",
	"flags.loopback = 1; flood;",
}
