package trace

import (
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// egress runs the second half on a copy of a packet, and reports whether that leaves. Only the rules that it hits make hops.
func (tr *tracer) egress(c *inFlight, port fs.Value, switched bool) (out *inFlight, leaves bool) {
	out = c.copy()
	p := &out.packet
	if p[fs.OutPort] = port; len(tr.Egress) == 0 {
		return out, true
	}
	lang.EnterEgress(switched, c.isAnswer).Apply(p)
	defer func() { p[fs.CtState], p[fs.CtMark] = c.packet[fs.CtState], c.packet[fs.CtMark] }()
	for _, t := range tr.Egress {
		hit := t.First(tr.lookUp(t, p))
		if hit == nil {
			continue
		}
		before, does := *p, hit.Actions
		does.Edits.Apply(p)
		hop := Hop{Switch: tr.Name, Txn: t.Header, Stage: t.Stage, Egress: true, Rule: tr.Ref(hit).Rule}
		if !tr.terse {
			hop.Edits = lang.FormatChanges(&before, p)
		}
		out.hops = append(out.hops, hop)
		if expired := does.Expired.Has(&before); expired || hit.Ends() {
			return out, !expired && does.Forwards()
		}
	}
	return out, true
}

// leave takes a packet through the second half and out of its outport.
func (tr *tracer) leave(c *inFlight, switched bool) {
	port := c.packet[fs.OutPort]
	out, leaves := tr.egress(c, port, switched)
	switch beyond, goesOn := tr.Beyond(port, out.packet[fs.TunDst]); {
	case !leaves:
		tr.finish(out, lang.Drop, "")
	case goesOn:
		tr.cross(out, beyond)
	default:
		tr.finish(out, lang.Output, "")
	}
}

func (tr *tracer) toLearnt(c *inFlight, port fs.Value) {
	if c.note("its destination has been learnt on %s", lang.Quote(fs.PortName(port))); port == c.inPort {
		tr.finish(c, lang.Drop, "its destination is behind the input port")
		return
	}
	c.packet[fs.OutPort] = port
	tr.leave(c, true)
}

// flood ends a path for the ports that egress does not name, and one for each rule that treats other copies otherwise.
func (tr *tracer) flood(c *inFlight, switched bool) {
	if tr.terse {
		tr.finish(c, lang.Flood, "")
		return
	}
	if switched && tr.Learnt != nil {
		if port, known := tr.Learnt.Port(&c.packet); known {
			tr.toLearnt(c.copy(), port)
			return
		}
	}
	gets := func(port fs.Value) bool { return port != c.inPort || c.packet[fs.Flags].Lo&lang.FlagLoopback != 0 }
	rest, floods := tr.egress(c, fs.PortValue("\x01"), switched)
	if floods {
		tr.finish(rest, lang.Flood, "")
	} else {
		tr.finish(rest, lang.Drop, "")
	}
	var dropped []*inFlight
	droppedAt := map[*ruleset.Rule][]string{}
	for _, port := range tr.EgressPorts() {
		switch out, leaves := tr.egress(c, port, switched); {
		case !gets(port) || leaves == floods:
		case leaves:
			tr.finish(out, lang.Output, "")
		default:
			by := out.hops[len(out.hops)-1].Rule
			if droppedAt[by] = append(droppedAt[by], lang.Quote(fs.PortName(port))); len(droppedAt[by]) == 1 {
				dropped = append(dropped, out)
			}
		}
	}
	for _, out := range dropped {
		out.note("on the way to %s", wording.List(droppedAt[out.hops[len(out.hops)-1].Rule]))
		tr.finish(out, lang.Drop, "")
	}
	for _, port := range tr.LinkPorts() {
		if out, leaves := tr.egress(c, port, switched); leaves && gets(port) {
			link, _ := tr.Beyond(port, fs.Value{})
			tr.cross(out, link)
		}
	}
}
