package trace

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// The limits of the switch on one packet, which end a loop: table look-ups, and
// how deep calls that do not go forwards may nest. The first also bounds a trace
// through many choices.
const (
	maxVisits = 1 << 16
	maxDepth  = 64
)

// A tracer runs the rules on one packet as the switch would: going on to a table
// is a call, whose edits the caller sees when it returns.
type tracer struct {
	*Switch           // the switch that the packet is on
	given   fs.Packet // it says what tracking finds
	// anySource says that its source address was left out.
	anySource bool
	terse     bool
	entered   func(*fs.Packet)
	// known is set for a reply, to the passes of its request.
	known []pass
	paths []Path
	left  int
	halt  halt.Signal
}

// An inFlight is a packet, or a copy of one, with the hops that it has taken.
type inFlight struct {
	packet   fs.Packet
	inPort   fs.Value // the switch port that needs flags.loopback
	hops     []Hop
	depth    int
	arrivals []arrival
	// isAnswer says that the rule which it has hit sends it back.
	isAnswer  bool
	opaque    bool
	isRefusal bool
	// pass is the crossing of a chain that it is in, and passes are those before.
	pass   pass
	passes []pass
}

func (c *inFlight) copy() *inFlight {
	other := *c
	other.hops = slices.Clone(c.hops)
	return &other
}

// follow takes a packet through the chain from a table on.
func (tr *tracer) follow(c *inFlight, at int) {
	defer func(steps []Hop) { c.hops = steps }(c.hops)
	for _, t := range tr.Tables[at:] {
		if hit := tr.first(t, &c.packet); hit != nil {
			tr.visit(c, t, hit)
			return
		}
		if !t.Undo && (!tr.terse || t == tr.Tables[len(tr.Tables)-1]) {
			c.hops = append(slices.Clip(c.hops), Hop{Switch: tr.Name, Txn: t.Header, Stage: t.Stage})
		}
	}
	tr.finish(c, lang.Drop, "end of the chain")
}

// first returns the rule that takes a packet. A source that was left out stands for any host's, so
// plumbing does not drop the packet for having none.
func (tr *tracer) first(t *ruleset.Table, p *fs.Packet) *ruleset.Entry {
	hit := t.First(tr.lookUp(t, p))
	if hit == nil || !tr.anySource || !hit.Quiet || hit.Actions.End != lang.Drop || !p[fs.IP4Src].Or(p[fs.IP6Src]).IsZero() {
		return hit
	}
	fromAHost := *p
	if fromAHost[fs.IP4Src], fromAHost[fs.IP6Src] = fs.V(0xc0000201), (fs.Value{Hi: 0x20010db8 << 32, Lo: 1}); hit.Match.Has(&fromAHost) {
		return hit
	}
	return t.First(tr.lookUp(t, &fromAHost))
}

// lookUp returns the packet as a table sees it. One that is given as a member of a dynamic set stays one.
func (tr *tracer) lookUp(t *ruleset.Table, p *fs.Packet) *fs.Packet {
	if tr.Members == nil || !t.Tested.Has(fs.Lookups) {
		return p
	}
	seen := *p
	src, dst := Addresses(p)
	for _, set := range t.Header.Declared.DynamicSets() {
		for _, end := range []fs.Field{src, dst} {
			bytes := p[end].Bytes()
			address, _ := netip.AddrFromSlice(bytes[len(bytes)-end.Width()/8:])
			if tr.Members(t.Header.Name, set.Name, address) {
				seen[fs.Lookups].Lo |= 1 << set.BitOf(end == dst, t.Egress)
			}
		}
	}
	return &seen
}

// call runs one of a transaction's stages. In the chain, a stage that it lacks stands for the next.
func (tr *tracer) call(c *inFlight, txn *ruleset.Header, stage int) {
	own := tr.Transactions[slices.IndexFunc(tr.Transactions, func(t Transaction) bool { return t.Header == txn })]
	if stage >= 0 {
		earlier := slices.IndexFunc(own.Tables, func(t *ruleset.Table) bool { return t.Stage >= stage })
		if earlier < 0 {
			earlier = len(own.Tables)
		}
		tr.follow(c, own.Tables[0].Index+earlier)
		return
	}
	if at := slices.IndexFunc(own.Inner, func(t *ruleset.Table) bool { return t.Stage == stage }); at >= 0 {
		if hit := own.Inner[at].First(&c.packet); hit != nil {
			tr.visit(c, own.Inner[at], hit)
			return
		}
	}
	missed, reason := c.copy(), "no flow matches"
	if stage == lang.OutputStage || stage == lang.DeliveryStage {
		reason = "outport leads nowhere"
	} else {
		missed.hops = append(missed.hops, tr.hop(c, txn, stage))
	}
	tr.finish(missed, lang.Drop, reason)
}

func (tr *tracer) hop(c *inFlight, txn *ruleset.Header, stage int) Hop {
	step := Hop{Switch: tr.Name, Txn: txn, Stage: stage}
	if datapath := c.packet[fs.Datapath]; stage < 0 && txn.Logical != nil {
		step.Datapath, step.StageName = txn.Names().Of(datapath), txn.Logical.Stages[ruleset.LogicalTable{Datapath: datapath, Stage: stage}]
	}
	return step
}

// visit runs the rule that a packet has hit.
func (tr *tracer) visit(c *inFlight, t *ruleset.Table, hit *ruleset.Entry) {
	tr.halt.Check()
	if tr.left--; tr.left < 0 {
		return
	}
	step := tr.hop(c, t.Header, t.Stage)
	step.Rule = tr.Ref(hit).Rule
	does := hit.Actions
	var learnt *ruleset.Rule
	if hit.Learns && tr.Learnt != nil {
		learnt = tr.Learnt.Rule(tr.Ref(hit), &c.packet)
	}
	switch {
	case learnt != nil:
		step.Note, does = "learnt: "+learnt.MatchText+"  =>  "+learnt.ActionsText, learnt.Actions
	case t.Undo:
		step.Note = "a reply, translated back"
	case hit.Learns && tr.Learnt != nil:
		step.Note = "nothing has been learnt for it"
	case hit.Learns:
		step.Note = "unless a learnt rule takes it"
	case hit.Actions.Meter.Rate != 0:
		step.Note = "unless it is over the meter's rate"
	}
	outer, paths := c.hops, len(tr.paths)
	c.hops, c.isAnswer = append(slices.Clip(outer), step), false
	v := visit{tracer: tr, table: t, from: c.packet}
	if v.run(c, does.Steps()); len(tr.paths) == paths {
		v.show(c)
		tr.finish(c, lang.Drop, "")
	}
	c.hops = outer
}

// output ends a path at the port in outport, or takes it round the loop.
func (tr *tracer) output(c *inFlight) {
	switch port := c.packet[fs.OutPort]; {
	case port.IsZero():
		tr.finish(c, lang.Drop, "output with no outport")
	case port == c.inPort && c.packet[fs.Flags].Lo&lang.FlagLoopback == 0:
		tr.finish(c, lang.Drop, "output to the input port, without flags.loopback")
	case port != ruleset.Loop:
		tr.leave(c, false)
	case c.depth >= maxDepth:
		tr.finish(c, lang.Drop, "it goes round in a loop")
	default:
		loop, _ := tr.Beyond(port, fs.Value{})
		tr.cross(c, loop)
	}
}

func (tr *tracer) finish(c *inFlight, end lang.End, reason string) {
	const maxPaths = 1024
	if len(tr.paths) == maxPaths {
		tr.left = 0
		return
	}
	traced := Path{Switch: tr.Name, Hops: slices.Clone(c.hops), End: string(end), Reason: reason, At: tr.Switch, Last: new(c.packet), IsAnswer: c.isAnswer, Opaque: c.opaque, IsRefusal: c.isRefusal, known: tr.known}
	traced.passes = append(slices.Clip(c.passes), c.pass)
	traced.passes[len(c.passes)].left = tupleOf(&c.packet)
	if end == lang.Output {
		traced.Port = fs.PortName(c.packet[fs.OutPort])
	} else if end == lang.Flood && c.packet[fs.Flags].Lo&lang.FlagLoopback != 0 {
		traced.Hops[len(traced.Hops)-1].Note = "to the input port too"
	}
	if tr.terse {
		tr.paths = append(tr.paths, traced)
		return
	}
	// What lived only inside the chain does not leave with it.
	left := c.packet
	for f := range ruleset.PipelineFields.All() {
		left[f] = fs.Value{}
	}
	if !lang.IsSwitchPort(left[fs.InPort]) {
		left[fs.InPort] = c.inPort
	}
	traced.Packet = lang.FormatPacket(&left, 0)
	tr.paths = append(tr.paths, traced)
}
