package oracle

import (
	"net/netip"
	"slices"
)

// A Network is switches that links join, and that track connections.
type Network struct {
	// Chains holds each switch's stages in order, by its name. The first rule of a stage that fits takes a segment.
	Chains map[string][][]Step
	Links  map[Socket]Socket
}

// A Socket is a port of a switch.
type Socket struct{ Switch, Port string }

// A Tuple is the ends of a TCP segment.
type Tuple struct{ From, To netip.AddrPort }

func (t Tuple) reversed() Tuple { return Tuple{t.To, t.From} }

// A Step is a rule. A condition that is zero fits anything, and a rule without an action passes.
type Step struct {
	InPort     string
	From, To   netip.Prefix
	Port       uint16
	State      State
	Drop       bool
	Output     string
	DNAT, SNAT netip.Addr
}

// A State is what conntrack says of a segment.
type State string

// The states, as the rule language has them.
const (
	New     State = "ct.new"
	Reply   State = "ct.rpl"
	Invalid State = "ct.inv"
)

func (s Step) fits(inPort string, t Tuple, state State) bool {
	holds := func(prefix netip.Prefix, end netip.AddrPort) bool {
		return !prefix.IsValid() || prefix.Contains(end.Addr())
	}
	return (s.InPort == "" || s.InPort == inPort) && holds(s.From, t.From) && holds(s.To, t.To) &&
		(s.Port == 0 || s.Port == t.To.Port()) && (s.State == "" || s.State == state)
}

// A tracked is a connection that a switch has forwarded: as it came, after each translation, and the stage of the first.
type tracked struct {
	tuples []Tuple
	stage  int
}

// Connect sends a SYN into a port, and the answer into the port that it is delivered to. It returns that one, or zero
// if the SYN is lost, and whether the answer gets back from the address that was called.
func (n Network) Connect(client Socket, syn Tuple) (server Socket, answered bool) {
	known := map[string]tracked{}
	server, arrived := n.carry(client, syn, known, New)
	if server == (Socket{}) {
		return server, false
	}
	back, answer := n.carry(server, arrived.reversed(), known, Invalid)
	return server, back == client && answer == syn.reversed()
}

// Stray returns where a segment is delivered that conntrack calls invalid, and so does not translate.
func (n Network) Stray(client Socket, t Tuple) Socket {
	server, _ := n.carry(client, t, nil, Invalid)
	return server
}

// carry takes a segment from switch to switch. state is what it has where it is no reply. No test's network has a cycle.
func (n Network) carry(in Socket, t Tuple, known map[string]tracked, state State) (Socket, Tuple) {
	for {
		out := Socket{Switch: in.Switch}
		if out.Port, t = n.cross(in, t, known, state); out.Port == "" {
			return Socket{}, t
		}
		far, linked := n.Links[out]
		if !linked {
			return out, t
		}
		in = far
	}
}

// cross takes a segment through one chain, and returns the port that it leaves by, if any.
func (n Network) cross(in Socket, t Tuple, known map[string]tracked, state State) (string, Tuple) {
	connection := tracked{tuples: []Tuple{t}}
	if was, ok := known[in.Switch]; ok && was.tuples[len(was.tuples)-1] == t.reversed() {
		// A second translation is undone as the reply enters.
		state, connection, t = Reply, was, was.tuples[min(1, len(was.tuples)-1)].reversed()
	}
	for stage, steps := range n.Chains[in.Switch] {
		if state == Reply && len(connection.tuples) > 1 && stage == connection.stage {
			t = connection.tuples[0].reversed()
		}
		at := slices.IndexFunc(steps, func(s Step) bool { return s.fits(in.Port, t, state) })
		if at < 0 {
			continue
		}
		switch s := steps[at]; {
		case s.Drop, s.Output == in.Port:
			return "", t
		case s.Output != "":
			if state == New {
				known[in.Switch] = connection
			}
			return s.Output, t
		case state != New:
		case s.DNAT.IsValid():
			t.To = netip.AddrPortFrom(s.DNAT, t.To.Port())
			connection.note(stage, t)
		case s.SNAT.IsValid():
			t.From = netip.AddrPortFrom(s.SNAT, t.From.Port())
			connection.note(stage, t)
		}
	}
	return "", t
}

func (c *tracked) note(stage int, translated Tuple) {
	if c.tuples = append(c.tuples, translated); len(c.tuples) == 2 {
		c.stage = stage
	}
}
