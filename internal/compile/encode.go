package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/parallel"
)

// An encoder makes the flows of one stage's rules.
type encoder struct {
	matcher
	*stage
	program *Program
	needs   needs
	// plain holds the actions that do not depend on which rule has them.
	plain map[actionsKey]instructions
}

type actionsKey struct {
	*lang.Actions
	protocol
}

type instructions struct {
	actions wire.Actions
	next    uint8
	meter   uint16
}

// encodingNeeds are the needs of the chain that show in the flows of every rule.
const encodingNeeds = needAdmission | needSecondZone | needEgress | needHelper | needLabel | needReassembly

func (p *Program) encoder(s *stage) *encoder {
	return &encoder{matcher{p.ports.id, s.Egress, s.memberPattern}, s, p, p.needs & encodingNeeds, map[actionsKey]instructions{}}
}

// encoded is what one rule puts in the switch.
type encoded struct {
	flows []wire.Flow
	parts []clausePart
	owner conflict.Ref // set by encodeAll
}

func (p *Program) encodeAll(signal halt.Signal, s *stage, slots []*slot) []encoded {
	all := make([]encoded, len(slots))
	parallel.Each(len(slots), 1024, func() func(int) {
		enc := p.encoder(s)
		return func(i int) {
			signal.Check()
			all[i] = enc.encode(slots[i])
			all[i].owner = p.chain.Ref(slots[i].Entry)
		}
	})
	return all
}

func (enc *encoder) flow(sl *slot, table uint8, priority uint16, m wire.Match, in instructions) wire.Flow {
	return wire.Flow{
		Table: table, Priority: priority, Match: m, Cookie: enc.cookie | uint64(sl.serial),
		Meter: uint32(in.meter), Actions: in.actions, Goto: in.next,
	}
}

func (enc *encoder) encode(sl *slot) (out encoded) {
	var conjunctions uint32
	piece := sl
	encodeProduct := func(p *product) bool { //nolint:unparam // an iterator's yield
		in := enc.instructions(piece, p.protocol)
		if in.meter = sl.meter; sl.Logs {
			in.actions = logCall(sl) + in.actions
		}
		if enc.Stage == lang.ZoneStage && sl.Fallback {
			p.common = append(p.common, wire.Exact(regArgument, wire.Value{})) // No later transaction has selected a zone.
		}
		emit := func(m wire.Match) { out.flows = append(out.flows, enc.flow(sl, enc.number, sl.priority, m, in)) }
		if _, conjoined := p.size(); !conjoined || conjunctions == maxConjunctions {
			p.each(emit)
			return true
		}
		id := conjunctions<<serialBits | sl.serial
		conjunctions++
		emit(wire.NewMatch(append(p.common, wire.Exact(wire.ConjID, wire.Uint(uint64(id))))...))
		clauses := p.clauses()
		for i, matches := range clauses {
			for _, m := range matches {
				out.parts = append(out.parts, clausePart{m, member{id, uint8(i + 1), uint8(len(clauses))}})
			}
		}
		return true
	}
	for piece = range enc.portByPort(sl) {
		enc.products(piece.Settled, encodeProduct)
	}
	if len(sl.Match) > 1 || sl.Match.Fields().Has(fs.VlanTCI) {
		out.dropRepeats()
	}
	out.flows = append(splitByDepth(sl, out.flows), enc.markFlows(sl)...)
	out.flows = slices.Concat(out.flows, enc.choiceFlows(sl), enc.currentFlows(sl), enc.mtuFlows(sl))
	return out
}

// dropRepeats leaves one flow for each match, as a rule's boxes may overlap. A
// flow with actions makes a clause with its match needless: it takes those
// packets whatever the other clauses say.
func (e *encoded) dropRepeats() {
	seen := make(map[wire.Match]bool, len(e.flows))
	e.flows = slices.DeleteFunc(e.flows, func(f wire.Flow) bool {
		repeated := seen[f.Match]
		seen[f.Match] = true
		return repeated
	})
	parts := make(map[clausePart]bool, len(e.parts))
	e.parts = slices.DeleteFunc(e.parts, func(p clausePart) bool {
		repeated := seen[p.match] || parts[p]
		parts[p] = true
		return repeated
	})
}

func (enc *encoder) instructions(sl *slot, p protocol) instructions {
	a := sl.Does
	if a.Script != nil {
		return enc.scripted(sl, p)
	}
	ruleSpecific := a.Choice != nil || a.Commit.Marks() || callsController(a)
	if in, ok := enc.plain[actionsKey{a, p}]; ok {
		return in
	}
	in := instructions{actions: enc.edits(a.Edits, p)}
	if a.Notify {
		in.actions += call(sl.serial, callModule)
	}
	in.actions += deferCommit(sl)
	switch a.End {
	case lang.Next:
		in.next = enc.number + 1
	case lang.Output:
		in.actions, in.next = in.actions+enc.markAnswer(a.Edits), tableDeliver
	case lang.Flood:
		in.actions, in.next = in.actions+toAllPorts, tableDeliver
	case lang.Normal:
		in.actions += enc.normal()
	case lang.Controller:
		in.actions += wire.Resubmit(tableAdmit) + call(sl.serial, callModule)
	case lang.Drop:
		in = enc.drop(a, in.actions)
	case lang.Branch: // always has a script
	}
	if a.Choice != nil {
		choose := enc.choose(sl)
		in = instructions{actions: in.actions + choose.actions, next: choose.next}
	}
	if !ruleSpecific {
		enc.plain[actionsKey{a, p}] = in
	}
	return in
}

var toAllPorts = wire.Set(regOutPort, wire.Uint(uint64(wire.PortFlood&0xffff)))

// deferCommit notes a rule's commit, for when the packet leaves the chain.
func deferCommit(sl *slot) (actions wire.Actions) {
	c := sl.Does.Commit
	if c != nil && c.Helper != 0 {
		actions = load(regNetwork, uint64(c.Helper)<<helperAt, helperBits)
	}
	switch {
	case c.Marks():
		return actions + wire.Push(regMark, 0, 32) + wire.Set(regMark, wire.Uint(uint64(sl.serial)))
	case c != nil:
		return actions + raise(flagCommit)
	}
	return ""
}

// drop ends some actions. The packet never reaches the exit, so a commit that the rule itself asks for is made here.
func (enc *encoder) drop(a *lang.Actions, actions wire.Actions) instructions {
	if enc.IsInner() || a.Untracks {
		return instructions{actions: actions}
	}
	if a.Commit != nil {
		actions += wire.Clone(commit(0, "")) + wire.Resubmit(tableMark)
	}
	return instructions{actions: actions, next: enc.needs.denyTable()}
}

func (enc *encoder) edits(edits fs.Edits, p protocol) (actions wire.Actions) {
	if p.laterFragment {
		edits = withoutTransport(edits)
	}
	for _, e := range edits {
		dst, src := p.field(e.Dst.Field), p.field(e.Src.Field)
		bits := min(e.Dst.Bits, e.Src.Bits)
		if isPort(e.Dst.Field) || isPort(e.Src.Field) && e.Op == fs.Copy {
			bits = portIDBits
		}
		low := lowestBit[e.Dst.Field]
		to, from := e.Dst.Offset-low, e.Src.Offset-lowestBit[e.Src.Field]
		switch {
		case e.Op == fs.Decrement:
			actions += wire.DecTTL()
		case e.Op == fs.Assign && isPort(e.Dst.Field):
			actions += load(dst, uint64(enc.portID(e.To.Value)), idMask(dst))
		case e.Op == fs.Assign && e.Dst.Field != fs.Flags && e.To.Mask == e.Dst.Mask():
			actions += wire.Set(dst, wire.Value(e.To.Value))
		case e.Op == fs.Assign:
			actions += wire.Load(dst, wire.Value(e.To.Value.Shr(low)), wire.Value(e.To.Mask.Shr(low)))
		case e.Dst.Field == fs.Scratch:
			actions += wire.Push(src, from, bits)
		case e.Src.Field == fs.Scratch:
			actions += wire.Pop(dst, to, bits)
		default:
			actions += wire.Move(src, from, dst, to, bits)
		}
	}
	return actions
}

const transportFields fs.Fields = 1<<fs.SrcPort | 1<<fs.DstPort | 1<<fs.TCPFlags | 1<<fs.ICMPType | 1<<fs.ICMPCode

// withoutTransport leaves out the edits that name a transport field. The switch
// skips them on a later fragment, but refuses them on a flow that only takes those.
func withoutTransport(edits fs.Edits) (kept fs.Edits) {
	for len(edits) > 0 {
		n := 1
		if edits[0].Dst.Field == fs.Scratch {
			n = 3 // a swap goes or stays whole, to keep the stack level
		}
		if (edits[:n].Written()|edits[:n].Read())&transportFields == 0 {
			kept = append(kept, edits[:n]...)
		}
		edits = edits[n:]
	}
	return kept
}

// families returns a term for each IP version that a match allows.
func families(m fs.Match) (terms []wire.Term) {
	for _, family := range []wire.Term{ip4, ip6} {
		if slices.ContainsFunc(m, func(b fs.Box) bool { return b.Get(fs.EthType).Has(fs.Value(family.Value)) }) {
			terms = append(terms, family)
		}
	}
	return terms
}

// markFlows returns the flows that do a rule's ct_commit when the packet leaves
// the chain, after those of the rules before it.
func (enc *encoder) markFlows(sl *slot) (flows []wire.Flow) {
	c := sl.Does.Commit
	if !c.Marks() {
		return nil
	}
	// The stack does not survive a trip to the controller, and then the pop leaves the 0.
	actions := wire.Set(regMark, wire.Value{}) + wire.Pop(regMark, 0, 32) + wire.Resubmit(tableMark) + wire.Clone(commit(0, writes(c)))
	for _, family := range families(sl.Match) {
		m := wire.NewMatch(family, wire.Exact(regMark, wire.Uint(uint64(sl.serial))))
		flows = append(flows, enc.flow(sl, tableMark, 1, m, instructions{actions: actions}))
	}
	return flows
}

func writes(c *lang.Commit) wire.Actions {
	return wire.Load(wire.CTMark, wire.Value(c.Mark.Value), wire.Value(c.Mark.Mask)) +
		wire.Load(wire.CTLabel, wire.Value(c.Label.Value), wire.Value(c.Label.Mask))
}
