package logical_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// Packets, matches and edits draw on a few values, so that they meet.
var (
	macs        = []string{"02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:01:03", "ff:ff:ff:ff:ff:ff"}
	ip4s        = []string{"10.0.0.1", "10.0.0.2", "10.0.1.3", "192.0.2.4"}
	ip6s        = []string{"fd00::1", "fd00::2", "fd00:1::3"}
	l4s         = []string{"53", "80", "443", "8080"}
	ttls        = []string{"1", "2", "3", "64", "64", "64"}
	addressSets = map[string][]string{
		"near": {"10.0.0.0/24"}, "odd": {"10.0.0.1", "10.0.1.3"}, "six": {"fd00::/64"},
		// Large enough to become a conjunction.
		"many": strings.Fields("10.0.0.2 192.0.2.4 10.1.0.1 10.2.0.1 10.3.0.1 10.4.0.1 10.5.0.1 10.6.0.1 10.7.0.1 10.8.0.1"),
	}
)

const (
	ingressTables = 4
	egressTables  = 3
	// deliver stands for "output;" in the egress pipeline.
	deliver   = "DELIVER;"
	decrement = "ip.ttl--; "
)

// A generator makes networks whose every packet has a defined and finite way:
// no two flows of a table share a priority, "next" only leads forward, the
// datapaths form a line, and no packet turns back into a peer.
type generator struct {
	*rand.Rand
	// forOVN keeps to what ovn-trace can follow: a decrement comes first in its flow,
	// nothing makes a reset, and no ICMP error is made for another.
	forOVN bool

	datapath *module.Datapath
	egress   bool
	table    int
}

func newGenerator(seed uint64) *generator { return &generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// switchPort is the port that a logical port is bound to.
func switchPort(datapath, port int) module.PortName {
	return module.PortName(fmt.Sprintf("p%d%d", datapath, port))
}

const maxDatapaths, boundPorts = 3, 3

// network makes datapaths whose names, and those of their ports, have a prefix.
func (g *generator) network(prefix string) *module.Transaction {
	txn := &module.Transaction{Sets: addressSets, PortGroups: map[string][]string{}}
	txn.Datapaths = make([]module.Datapath, 1+g.IntN(maxDatapaths))
	for i := range txn.Datapaths {
		d := &txn.Datapaths[i]
		d.Name, d.Router = fmt.Sprintf("%s_dp%d", prefix, i), g.IntN(2) == 0
		for j := range boundPorts {
			d.Ports = append(d.Ports, module.LogicalPort{Name: fmt.Sprintf("%s-a-long-name-%d", d.Name, j), Bind: switchPort(i, j)})
		}
		if i > 0 {
			d.Ports = append(d.Ports, module.LogicalPort{Name: d.Name + "-left", Peer: txn.Datapaths[i-1].Name + "-right"})
		}
		if i < len(txn.Datapaths)-1 {
			d.Ports = append(d.Ports, module.LogicalPort{Name: d.Name + "-right"})
		}
		g.datapath = d
		d.Groups = []module.MulticastGroup{{Name: "all", Ports: g.somePorts(len(d.Ports))}, {Name: "some", Ports: g.somePorts(2)}}
		txn.PortGroups[d.Name] = g.somePorts(2)
		g.pipeline(module.Ingress, ingressTables)
		g.pipeline(module.Egress, egressTables)
	}
	return txn
}

func (g *generator) somePorts(n int) (names []string) {
	for _, i := range g.Perm(len(g.datapath.Ports))[:n] {
		names = append(names, g.datapath.Ports[i].Name)
	}
	return names
}

func (g *generator) port() string { return fmt.Sprintf("%q", g.somePorts(1)[0]) }
func (g *generator) boundPort() string {
	return fmt.Sprintf("%q", g.datapath.Ports[g.IntN(boundPorts)].Name)
}

func (g *generator) pipeline(pipeline module.Pipeline, tables int) {
	g.egress = pipeline == module.Egress
	for g.table = range tables {
		add := func(priority int, match, actions string) {
			g.datapath.Flows = append(g.datapath.Flows, module.LogicalFlow{
				Pipeline: pipeline, Table: g.table, Stage: fmt.Sprint(pipeline, "_", g.table), Priority: priority,
				Match: module.Match(match), Actions: module.Actions(actions),
			})
		}
		for _, priority := range g.Perm(20)[:1+g.IntN(4)] {
			match, actions := g.flow(tables - 1 - g.table)
			add(priority+1, match, actions)
		}
		if g.IntN(12) > 0 {
			add(0, "1", g.onward(tables-1-g.table))
		}
	}
}

// A protocol is what a flow is about.
type protocol struct {
	name         string
	tests, edits []string
}

// In these, MAC, IP4, IP6 and L4 stand for random values, and OP for any comparison.
var (
	everyPacket = protocol{
		tests: []string{
			"eth.dst == MAC", "eth.src != MAC", "eth.mcast", "eth.bcast", "eth.dst[0..7] OP 2", "eth.src == {MAC, MAC}",
			"eth.dst == 02:00:00:00:00:00/ff:ff:ff:ff:ff:00", "reg0 OP 1", "reg0[1]", "reg1[0..15] == L4", "reg3[0..7] OP 2",
			"xxreg0[96..97] == 2", "xxreg0[0..47] == MAC", "reg9 == IP4",
		},
		edits: []string{
			"eth.dst = MAC", "eth.src = MAC", "eth.dst[40] = 1", "eth.src <-> eth.dst", "eth.dst = eth.src",
			"eth.src = 00:00:00:00:01:00/00:00:00:00:ff:00", "reg0 = 1", "reg0[1] = 1", "reg0 = 2/3", "reg0 <-> reg9",
			"xxreg0[0..47] = eth.src", "eth.dst = xxreg0[0..47]", "eth.src[0..7] = reg0[0..7]", "reg1[0..7] <-> eth.dst[0..7]",
			"reg9 = IP4", "xxreg0[24..39] = L4",
		},
	}
	protocols = []protocol{
		{name: "icmp4.type == 8", edits: []string{"icmp4.type = 0", "ip4.src <-> ip4.dst"}},
		{name: "1"},
		{name: "1"},
		{
			name: "ip4",
			tests: []string{
				"ip4.dst == IP4", "ip4.src == $near", "ip4.dst != $odd", "ip4.src == {$odd, IP4}", "ip4.dst == 10.0.0.0/23",
				"ip4.dst[0]", "ip4.src == $many", "(ip4.src == $many && ip4.dst == {$many, IP4})",
				"ip4.src OP IP4", "tcp.dst OP L4", "udp.src == L4", "80 <= tcp.src <= 443",
			},
			edits: []string{
				"ip4.dst = IP4", "ip4.src <-> ip4.dst", "ip4.src = 10.0.1.0/24", "reg9 = ip4.dst", "ip4.src = reg9", "ip.ttl--",
				"ip.ttl = 2", "ip.dscp = 10", "ip.ecn = 1", "ip4.dst[0..7] = ip4.src[8..15]",
			},
		},
		{
			name:  "ip6",
			tests: []string{"ip6.dst == IP6", "ip6.src == $six", "ip6.dst[0..15] OP 2", "udp.dst == {L4, L4}", "xxreg1 == IP6"},
			edits: []string{"ip6.dst = IP6", "ip6.src <-> ip6.dst", "xxreg1 = ip6.src", "ip6.dst[0..31] = reg7", "ip.ttl--"},
		},
		{
			name:  "tcp",
			tests: []string{"tcp.dst == L4", "L4 OP tcp.src", "tcp.flags == 0x2/0x12", "tcp.dst != {L4, L4}"},
			edits: []string{"tcp.dst = L4", "tcp.src <-> tcp.dst", "reg1[0..15] = tcp.dst", "tcp.src[0..3] = 5", "ip.ttl--"},
		},
		{
			name:  "udp",
			tests: []string{"udp.dst OP L4", "udp.src[4]"},
			edits: []string{"udp.src = L4", "udp.dst = udp.src", "udp.dst <-> reg1[0..15]"},
		},
		{
			name:  "arp",
			tests: []string{"arp.tpa == IP4", "arp.spa == $near", "arp.sha != MAC"},
			edits: []string{"arp.op = 2", "arp.tha = arp.sha", "arp.spa <-> arp.tpa", "arp.sha = MAC", "arp.tpa = reg9"},
		},
	}
)

func (g *generator) fill(text string) string {
	for _, hole := range []struct {
		name   string
		values []string
	}{{"MAC", macs}, {"IP4", ip4s}, {"IP6", ip6s}, {"L4", l4s}, {"OP", []string{"==", "!=", "<", "<=", ">", ">="}}} {
		for strings.Contains(text, hole.name) {
			text = strings.Replace(text, hole.name, g.pick(hole.values...), 1)
		}
	}
	return text
}

func (g *generator) expression(p protocol, depth int) string {
	switch n := g.IntN(8); {
	case depth > 0 && n < 3:
		return "(" + g.expression(p, depth-1) + g.pick(" && ", " || ", " || ") + g.expression(p, depth-1) + ")"
	case depth > 0 && n == 3:
		return "!(" + g.expression(p, depth-1) + ")"
	case n > 5 || p.tests == nil:
		return g.fill(g.pick(everyPacket.tests...))
	}
	return g.fill(g.pick(p.tests...))
}

func (g *generator) edits(p protocol) (text string) {
	for range g.IntN(4) {
		if edit := g.fill(g.pick(slices.Concat(everyPacket.edits, p.edits, p.edits)...)) + "; "; edit != decrement || !g.forOVN {
			text += edit
		}
	}
	return text
}

// flow makes one for a table that has some more after it.
func (g *generator) flow(more int) (match, actions string) {
	p := protocols[g.IntN(len(protocols))]
	match = p.name
	if g.IntN(4) > 0 {
		match += " && " + g.expression(p, 2)
	}
	switch g.IntN(8) {
	case 0:
		match += " && " + g.pick("inport", "outport") + " == " + g.port()
	case 1:
		match += " && " + g.pick("inport", "outport") + " == @" + g.datapath.Name
	case 2:
		if !g.egress {
			return match + " && inport == " + g.boundPort(),
				g.edits(p) + g.pick("flags.loopback = 1; ", "outport = inport; flags.loopback = 1; ", "outport = inport; ") + g.pick("output;", g.onward(more))
		}
	}

	if actions = g.edits(p); slices.Contains(p.edits, "ip.ttl--") && g.IntN(3) == 0 {
		actions = decrement + actions
	}
	switch n := g.IntN(16); {
	case n == 0:
		return match, g.pick("drop;", actions)
	case n < 3:
		actions += g.onward(more) + " " + g.edits(p)
	case n < 5:
		actions += "clone { " + g.edits(p) + g.onward(more) + " }; "
	case n < 9 && p.name == "ip4":
		actions += g.pick("arp { arp.op = 2; ", "arp { ", "icmp4 { ", "icmp4 { icmp4.type = 11; ip4.dst <-> ip4.src; ") + g.exit() + " }; "
	case n < 7 && p.name == "ip6":
		actions += "icmp6 { " + g.exit() + " }; "
	case n < 8 && p.name == "tcp" && !g.forOVN:
		actions += "tcp_reset { " + g.exit() + " }; "
	}
	if g.forOVN && strings.Contains(actions, "icmp") && strings.HasPrefix(p.name, "ip") {
		match += " && (tcp || udp)"
	}
	return match, actions + g.onward(more)
}

// onward is a way on from a table that has some more after it.
func (g *generator) onward(more int) string {
	switch n := g.IntN(12); {
	case more == 0 || n == 0:
		return g.exit()
	case n == 1:
		return fmt.Sprintf("next(%d);", g.table+1+g.IntN(more))
	case n == 2 && !g.egress:
		return fmt.Sprintf("outport = %s; next;", g.port())
	}
	return "next;"
}

func (g *generator) exit() string {
	if g.egress {
		return deliver
	}
	switch g.IntN(10) {
	case 0:
		return "output;"
	case 4:
		return "outport = " + g.boundPort() + "; next(pipeline=egress, table=1);"
	case 1, 2, 3:
		return "outport = " + g.pick(`"all"`, `"some"`) + "; output;"
	}
	return "outport = " + g.port() + "; output;"
}

// document writes a network as an operator would.
func document(txn *module.Transaction) string {
	type object = map[string]any
	var datapaths []object
	for _, d := range txn.Datapaths {
		var ports, groups, flows []object
		for _, p := range d.Ports {
			port := object{"name": p.Name}
			if p.Bind != "" {
				port["bind"] = p.Bind
			} else if p.Peer != "" {
				port["peer"] = p.Peer
			}
			ports = append(ports, port)
		}
		for _, group := range d.Groups {
			groups = append(groups, object{"name": group.Name, "ports": group.Ports})
		}
		for _, f := range d.Flows {
			flows = append(flows, object{
				"pipeline": f.Pipeline, "table": f.Table, "stage": f.Stage, "priority": f.Priority,
				"match": f.Match, "actions": strings.ReplaceAll(string(f.Actions), deliver, "output;"),
			})
		}
		kind := map[bool]string{false: "switch", true: "router"}[d.Router]
		datapaths = append(datapaths, object{"name": d.Name, "kind": kind, "ports": ports, "multicast_groups": groups, "flows": flows})
	}
	text, err := json.Marshal(object{"name": "net", "module": "logical", "priority": 1, "spec": object{
		"datapaths": datapaths, "address_sets": txn.Sets, "port_groups": txn.PortGroups,
	}})
	if err != nil {
		panic(err)
	}
	return string(text)
}
