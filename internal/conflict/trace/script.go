package trace

import (
	"fmt"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A visit is one rule running on a traced packet.
type visit struct {
	*tracer
	table *ruleset.Table
	from  fs.Packet // what its edits are shown against
}

// show puts the edits so far in the rule's step.
func (v *visit) show(c *inFlight) {
	step := &c.hops[len(c.hops)-1]
	if step.Edits = nil; v.terse || v.table.Stage == lang.OutputStage || v.table.Stage == lang.DeliveryStage || step.Rule.Actions.Script.Has(lang.OpAdmit) {
		return
	}
	for _, change := range lang.FormatChanges(&v.from, &c.packet) {
		step.Edits = append(step.Edits, v.table.Header.Names().Spell(change))
	}
}

func (c *inFlight) note(format string, args ...any) {
	c.hops[len(c.hops)-1].Note = fmt.Sprintf(format, args...)
}

func (v *visit) run(c *inFlight, script lang.Script) {
	for i := range script {
		step := &script[i]
		if step.Op == lang.OpEdit && !v.edit(c, step.Edits) {
			return
		}
		if step.Op == lang.OpEdit {
			c.isAnswer = lang.SendsBack(step.Edits)
		}
		v.show(c)
		v.runLogical(c, step)
		v.runStep(c, step)
	}
}

// give notes the packet as the rule's module gets it.
func (v *visit) give(c *inFlight) {
	if !v.terse {
		c.hops[len(c.hops)-1].ToModule = new(c.packet)
	}
}

// edit reports whether the packet lives through the edits.
func (v *visit) edit(c *inFlight, edits fs.Edits) bool {
	for i, e := range edits {
		if e.Op != fs.Decrement {
			continue
		}
		edits[:i].Apply(&c.packet)
		if c.packet[fs.IPTTL].Lo <= 1 {
			v.finish(c, lang.Drop, "the TTL has run out")
			return false
		}
		edits[i : i+1].Apply(&c.packet)
		return v.edit(c, edits[i+1:])
	}
	edits.Apply(&c.packet)
	return true
}

func (v *visit) runStep(c *inFlight, step *lang.Step) {
	next := func(c *inFlight) { v.follow(c, v.table.Index+1) }
	switch step.Op {
	case lang.OpNext:
		next(c)
	case lang.OpCall:
		v.callStage(c, step.Stage)
	case lang.OpOutput:
		v.output(c)
	case lang.OpFlood:
		v.flood(c, false)
	case lang.OpNormal:
		c.packet[fs.Flags].Lo &^= lang.FlagLoopback
		v.flood(c, true)
	case lang.OpNotify:
		v.give(c)
	case lang.OpController:
		v.give(c)
		v.finish(c, lang.Controller, "")
	case lang.OpChoose:
		v.each(c, "choice", step.Alternatives(), func(c *inFlight) {
			if step.Choice.Kind != lang.Select {
				if c.pass.translations++; c.pass.translations == 1 {
					c.pass.first = tupleOf(&c.packet)
				}
			}
			next(c)
		})
	case lang.OpSelect:
		v.each(c, "choice", step.Copies, next)
	case lang.OpEach:
		v.each(c, "copy", step.Copies, next)
	case lang.OpClone:
		v.run(c.copy(), step.Body)
	case lang.OpMake:
		if step.MTU != 0 {
			c.note("unless it has more than %d bytes, and is answered with \"too big\"", step.MTU)
			return
		}
		if v.terse && isRefusal(step.Kind) {
			return // Whoever judges a connection must see its packet dropped, not the refusal delivered.
		}
		if getsNoAnswer(step.Kind, &c.packet) {
			c.note("nothing is made for such a packet")
			return
		}
		made := c.copy()
		made.isRefusal = isRefusal(step.Kind)
		made.note("on a new packet: %s", makePacket(step.Kind, &made.packet))
		(&visit{v.tracer, v.table, made.packet}).run(made, step.Body)
	case lang.OpLookUp:
		c.packet[fs.EthDst] = c.packet[fs.Lookups].Shr(128 - 48)
		if c.packet[fs.EthDst].IsZero() {
			c.note("if the neighbour is not known; give bound.mac for one that is")
		}
	case lang.OpDHCP:
		answered := c.copy()
		isRequest := dhcpRequests.Has(&c.packet)
		if isRequest {
			answered.note("if it is a valid DHCP request, which becomes the offer of %s", step.Offer)
		}
		step.Answered(isRequest).Apply(&answered.packet)
		v.run(answered, step.Body)
	default:
	}
}

var dhcpRequests = lang.MustMatch("ip4 && udp.dst == 67")

func (v *visit) callStage(c *inFlight, stage int) {
	depth := c.depth
	if stage <= v.table.Stage {
		c.depth++
	}
	if c.depth > maxDepth {
		v.finish(c, lang.Drop, "it goes round in a loop")
		v.left = 0
		return
	}
	v.call(c, v.table.Header, stage)
	c.depth = depth
}

// each goes on with a copy of the packet for each list of edits.
func (v *visit) each(c *inFlight, what string, alternatives []fs.Edits, then func(*inFlight)) {
	for i, edits := range alternatives {
		one := c.copy()
		edits.Apply(&one.packet)
		one.hops[len(one.hops)-1].Option = i
		if v.show(one); len(alternatives) > 1 && !v.terse {
			one.note("%s %d of %d", what, i+1, len(alternatives))
		}
		then(one)
	}
}

// runLogical runs the steps by which a logical flow tracks connections.
func (v *visit) runLogical(c *inFlight, step *lang.Step) {
	tracked := fs.V(lang.FlagTracked)
	switch step.Op {
	case lang.OpUntrack:
		c.packet[fs.Flags] = c.packet[fs.Flags].AndNot(tracked)
		c.packet[fs.CtMark], c.packet[fs.CtLabel] = fs.Value{}, fs.Value{}
	case lang.OpTrack, lang.OpTranslate:
		forked := c.copy()
		forked.packet[fs.Flags] = forked.packet[fs.Flags].Or(tracked)
		for f := range lang.ConnectionFields.All() {
			forked.packet[f] = v.given[f]
		}
		shown := visit{v.tracer, v.table, v.from}
		for f := range (lang.ConnectionFields | 1<<fs.Flags).All() {
			shown.from[f] = forked.packet[f]
		}
		alternatives := []fs.Edits{nil}
		if step.Choice != nil {
			alternatives, forked.opaque = step.Alternatives(), true
		} else if step.Op == lang.OpTranslate {
			forked.note("a known connection would be translated here")
		}
		shown.each(forked, "choice", alternatives, func(c *inFlight) { v.callStage(c, step.Stage) })
		c.packet[fs.Flags] = c.packet[fs.Flags].AndNot(tracked)
	default:
	}
}
