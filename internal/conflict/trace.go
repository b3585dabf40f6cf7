package conflict

import (
	"fmt"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Trace is what a chain does with one packet.
type Trace struct {
	// Packet is the packet as it was understood.
	Packet string
	// Ways has one element, unless a rule chooses among backends.
	Ways []Way
}

// A Way is a packet's course through the chain.
type Way struct {
	Steps []Step
	// End is "drop", "output", "flood" or "controller".
	End  string
	Port string // of an output
	// Reason says why it is dropped, if no rule says drop.
	Reason string
	// Packet is the packet as it ends.
	Packet string
}

// A Step is one stage on a way.
type Step struct {
	Txn   *Header
	Stage int
	Rule  *Rule // nil if none matched
	Edits []string
	Note  string
}

// Trace follows the packet that a match describes.
func (c *Chain) Trace(packet string) (Trace, error) {
	p, err := lang.ParsePacket(packet)
	if err != nil {
		return Trace{}, err
	}
	return Trace{lang.FormatPacket(&p, 0), c.ways(p)}, nil
}

// maxWays bounds a trace through several choices.
const maxWays = 1024

func (c *Chain) ways(p fs.Packet) []Way {
	t := tracer{chain: c, inPort: p[fs.InPort]}
	t.follow(p, 0, nil)
	return t.ways
}

type tracer struct {
	chain  *Chain
	inPort fs.Value
	ways   []Way
}

func (tr *tracer) follow(p fs.Packet, at int, steps []Step) {
	if len(tr.ways) == maxWays {
		return
	}
	if at == len(tr.chain.tables) {
		tr.finish(&p, steps, lang.Drop, "end of the chain")
		return
	}
	t := tr.chain.tables[at]
	step, hit := Step{Txn: t.txn.Header, Stage: t.Stage}, t.first(&p)
	if hit == nil {
		if !t.undo {
			steps = append(slices.Clip(steps), step)
		}
		tr.follow(p, at+1, steps)
		return
	}
	a := hit.Actions
	step.Rule = tr.chain.Ref(hit).Rule
	if a.Expired.Has(&p) {
		tr.finish(&p, append(slices.Clip(steps), step), lang.Drop, "the TTL has run out")
		return
	}
	for i, outcome := range a.Outcomes {
		edited := p
		outcome.Apply(&edited)
		step.Edits = lang.FormatChanges(&p, &edited)
		switch {
		case t.undo:
			step.Note = "a reply, translated back"
		case len(a.Outcomes) > 1:
			step.Note = fmt.Sprintf("choice %d of %d", i+1, len(a.Outcomes))
		case hit.Learns:
			step.Note = "unless a learnt rule takes it"
		}
		if steps := append(slices.Clip(steps), step); a.End == lang.Next {
			tr.follow(edited, at+1, steps)
		} else {
			tr.finish(&edited, steps, a.End, "")
		}
	}
}

func (tr *tracer) finish(p *fs.Packet, steps []Step, end lang.End, reason string) {
	way := Way{Steps: steps, End: string(end), Reason: reason}
	switch port := p[fs.OutPort]; {
	case end == lang.Flood && p[fs.Flags].Lo&lang.FlagLoopback != 0:
		steps[len(steps)-1].Note = "to the input port too"
	case end != lang.Output:
	case port == tr.inPort && p[fs.Flags].Lo&lang.FlagLoopback == 0 && !port.IsZero():
		way.End, way.Reason = string(lang.Drop), "output to the input port, without flags.loopback"
	case port.IsZero():
		way.End, way.Reason = string(lang.Drop), "output with no outport"
	default:
		way.Port = fs.PortName(port)
	}
	// What lived only inside the chain does not leave with it.
	left := *p
	for f := range pipelineFields.All() {
		left[f] = fs.Value{}
	}
	way.Packet = lang.FormatPacket(&left, 0)
	tr.ways = append(tr.ways, way)
}

func (w *Way) outcome() string {
	if w.End == string(lang.Output) {
		return "output to " + lang.Quote(w.Port)
	}
	return w.End
}

// causes returns the rule that ended the way, if one did, and then those that edited the packet.
func (w *Way) causes() (refs []Ref) {
	for _, s := range slices.Backward(w.Steps) {
		if s.Rule != nil && !s.Rule.Actions.IsPass() {
			refs = append(refs, Ref{s.Txn, s.Rule})
		}
	}
	return refs
}
