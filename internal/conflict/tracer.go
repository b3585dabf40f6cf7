package conflict

import (
	"slices"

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
	*Node           // the switch that the packet is on
	given fs.Packet // it says what tracking finds
	ways  []Way
	left  int
	halt  halt.Signal
}

// A course is a packet, or a copy of one, on its way.
type course struct {
	packet   fs.Packet
	inPort   fs.Value // the switch port that needs flags.loopback
	steps    []Step
	depth    int
	arrivals []arrival
}

func (c *course) copy() *course {
	other := *c
	other.steps = slices.Clone(c.steps)
	return &other
}

// follow takes a packet through the chain from a table on.
func (tr *tracer) follow(c *course, at int) {
	defer func(steps []Step) { c.steps = steps }(c.steps)
	for _, t := range tr.Chain.tables[at:] {
		if hit := t.first(&c.packet); hit != nil {
			tr.visit(c, t, hit)
			return
		}
		if !t.undo {
			c.steps = append(slices.Clip(c.steps), Step{Switch: tr.Name, Txn: t.txn.Header, Stage: t.Stage})
		}
	}
	tr.finish(c, lang.Drop, "end of the chain")
}

// call runs one of a transaction's stages. In the chain, a stage that it lacks stands for the next.
func (tr *tracer) call(c *course, txn *transaction, stage int) {
	if stage >= 0 {
		earlier := slices.IndexFunc(txn.tables, func(t *Table) bool { return t.Stage >= stage })
		if earlier < 0 {
			earlier = len(txn.tables)
		}
		tr.follow(c, txn.tables[0].at+earlier)
		return
	}
	if t := txn.table(stage, false); t != nil {
		if hit := t.first(&c.packet); hit != nil {
			tr.visit(c, t, hit)
			return
		}
	}
	missed, reason := c.copy(), "no flow matches"
	if stage == lang.OutputStage || stage == lang.DeliveryStage {
		reason = "outport leads nowhere"
	} else {
		missed.steps = append(missed.steps, tr.step(c, txn, stage))
	}
	tr.finish(missed, lang.Drop, reason)
}

func (tr *tracer) step(c *course, txn *transaction, stage int) Step {
	step := Step{Switch: tr.Name, Txn: txn.Header, Stage: stage}
	if datapath := c.packet[fs.Datapath]; stage < 0 && txn.Logical != nil {
		step.Datapath, step.StageName = txn.names().Of(datapath), txn.Logical.Stages[LogicalTable{datapath, stage}]
	}
	return step
}

// visit runs the rule that a packet has hit.
func (tr *tracer) visit(c *course, t *Table, hit *Entry) {
	tr.halt.Check()
	if tr.left--; tr.left < 0 {
		return
	}
	step := tr.step(c, t.txn, t.Stage)
	step.Rule = tr.Chain.Ref(hit).Rule
	switch {
	case t.undo:
		step.Note = "a reply, translated back"
	case hit.Learns:
		step.Note = "unless a learnt rule takes it"
	case hit.Actions.Meter.Rate != 0:
		step.Note = "unless it is over the meter's rate"
	}
	outer, ways := c.steps, len(tr.ways)
	c.steps = append(slices.Clone(outer), step)
	v := visit{tracer: tr, table: t, from: c.packet}
	if v.run(c, hit.Actions.Steps()); len(tr.ways) == ways {
		v.show(c)
		tr.finish(c, lang.Drop, "")
	}
	c.steps = outer
}

// output ends a course at the port in outport, or takes it round the loop.
func (tr *tracer) output(c *course) {
	switch port := c.packet[fs.OutPort]; {
	case port.IsZero():
		tr.finish(c, lang.Drop, "output with no outport")
	case port == c.inPort && c.packet[fs.Flags].Lo&lang.FlagLoopback == 0:
		tr.finish(c, lang.Drop, "output to the input port, without flags.loopback")
	case tr.Links[fs.PortName(port)].To != nil:
		tr.overLink(c, tr.Links[fs.PortName(port)])
	case port != loop:
		tr.finish(c, lang.Output, "")
	case c.depth >= maxDepth:
		tr.finish(c, lang.Drop, "it goes round in a loop")
	default:
		again := tr.entering(c, loop)
		again.note("and it enters the chain again")
		again.depth += maxDepth / 8 // each pass takes several
		tr.follow(again, 0)
	}
}

func (tr *tracer) flood(c *course) {
	tr.finish(c, lang.Flood, "")
	for _, port := range tr.ports() {
		if fs.PortValue(port) != c.inPort || c.packet[fs.Flags].Lo&lang.FlagLoopback != 0 {
			tr.overLink(c, tr.Links[port])
		}
	}
}

// entering returns a copy of the packet as it enters a chain by a port.
func (tr *tracer) entering(c *course, port fs.Value) *course {
	again := c.copy()
	for f := range (pipelineFields | 1<<fs.TunSrc | 1<<fs.TunDst).All() {
		again.packet[f] = fs.Value{}
	}
	again.packet[fs.CtState], again.packet[fs.InPort], again.inPort = tr.given[fs.CtState], port, port
	return again
}

func (tr *tracer) finish(c *course, end lang.End, reason string) {
	const maxWays = 1024
	if len(tr.ways) == maxWays {
		tr.left = 0
		return
	}
	way := Way{Switch: tr.Name, Steps: slices.Clone(c.steps), End: string(end), Reason: reason}
	if end == lang.Output {
		way.Port = fs.PortName(c.packet[fs.OutPort])
	} else if end == lang.Flood && c.packet[fs.Flags].Lo&lang.FlagLoopback != 0 {
		way.Steps[len(way.Steps)-1].Note = "to the input port too"
	}
	// What lived only inside the chain does not leave with it.
	left := c.packet
	for f := range pipelineFields.All() {
		left[f] = fs.Value{}
	}
	if !lang.IsSwitchPort(left[fs.InPort]) {
		left[fs.InPort] = c.inPort
	}
	way.Packet = lang.FormatPacket(&left, 0)
	tr.ways = append(tr.ways, way)
}
