package lang

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/packet"
)

// A Script is a list of actions in the order in which they run. It is the one model of
// actions: rules, logical flows and the flows of a dump are all read into it.
type Script []Step

// A Step is one action. Its Op says which other fields count.
type Step struct {
	Op Op
	// OneWay is set on the commit of a dumped flow that matches one direction only, so that
	// replies do not hit it.
	OneWay bool
	Edits  fs.Edits
	// Unknown holds the fields that get values which cannot be told from a dumped flow.
	Unknown fs.Fields
	Stage   int
	Body    Script
	// Passes is set on the clone that serves a large multicast group: how often each copy may recirculate.
	Passes int

	Commit *Commit
	Choice *Choice
	Copies []fs.Edits
	Kind   packet.Kind
	// MTU is set for [packet.TooBig], which is made only of a larger packet, and ends that.
	MTU  uint16
	Zone Zone

	// Port, Address and MAC are the fields of a binding, in pieces from the lowest bit up.
	Port, Address, MAC []fs.Slice

	Result  fs.Slice
	Offer   netip.Addr
	Options string // encoded
}

// Written returns the fields that the step itself may change, without its body or the stage
// that it calls.
func (s *Step) Written() fs.Fields { return s.Edits.Written() | s.Unknown }

// An Op is a kind of [Step].
type Op uint8

// The kinds of step.
const (
	OpEdit       Op = iota // makes Edits
	OpNext                 // runs the rest of the chain
	OpCall                 // runs the transaction from Stage on
	OpOutput               // to the switch port in outport
	OpFlood                // to every other port
	OpController           // to the module, as an output
	OpNotify               // a copy to the module
	OpDrop                 // ends the script
	OpCommit               // stores the connection with Commit's marks; in a dump, makes Edits to its first packet
	OpChoose               // makes Choice, and goes on
	OpEach                 // goes on with a copy for each of Copies
	OpSelect               // goes on with one of Copies, by a hash of the packet
	OpClone                // runs Body on a copy
	OpMake                 // runs Body on a new packet of a Kind
	OpLookUp               // sets eth.dst to what Port and Address are bound to
	OpBind                 // binds Port and Address to MAC
	OpDHCP                 // answers a request, sets Result, and then runs Body

	// Rules of the chain do not have these.

	OpTrack     // calls Stage with a copy that is tracked in Zone; in a dump, the steps after it see that copy
	OpTranslate // likewise, translated as before or, if it is new, by Choice
	OpUntrack   // forgets what tracking found
	OpUseZone   // makes Zone that of the port, or of the chain
	OpAdmit     // counts the packet as forwarded by the chain
	OpOpaque    // is not understood; Options holds its text, or Unknown what it may write

	OpNormal // to the bridge's own switching; it comes last because stored digests hold these numbers
)

// A Zone names one of a pair of conntrack zones. The zero Zone is the logical port's.
type Zone struct {
	Name   fs.Value
	Second bool
}

// All yields every step, each before those of its body.
func (s Script) All() iter.Seq[*Step] {
	return func(yield func(*Step) bool) { s.walk(yield) }
}

func (s Script) walk(yield func(*Step) bool) bool {
	for i := range s {
		if !yield(&s[i]) || !s[i].Body.walk(yield) {
			return false
		}
	}
	return true
}

// Written returns the fields that any step may change, however deep.
func (s Script) Written() (fields fs.Fields) {
	for step := range s.All() {
		fields |= step.Written() | slices.Concat(step.Alternatives()...).Written()
		if step.Op == OpLookUp {
			fields = fields.With(fs.EthDst)
		}
	}
	return fields
}

// Alternatives returns the edits of each option of the step's choice, or of each of its copies.
func (s *Step) Alternatives() []fs.Edits {
	if s.Choice == nil {
		return s.Copies
	}
	all := make([]fs.Edits, len(s.Choice.Options))
	for i, o := range s.Choice.Options {
		all[i] = s.Choice.Edits(o)
	}
	return all
}

// LookUp is what a step of [OpLookUp] does to a packet.
var LookUp = fs.Edits{fs.CopyOf(fs.EthDst.Whole(), boundMAC)}

// Has reports whether any step, however deep, is of one of the given kinds.
func (s Script) Has(ops ...Op) bool {
	return !s.walk(func(step *Step) bool { return !slices.Contains(ops, step.Op) })
}

// Edit appends edits to s, as part of its last step if that is an edit. Like append, it may
// change s in place.
func (s Script) Edit(edits ...fs.Edit) Script {
	if n := len(s) - 1; n >= 0 && s[n].Op == OpEdit {
		s[n].Edits = s[n].Edits.Then(edits)
		return s
	}
	return append(s, Step{Op: OpEdit, Edits: edits})
}

var (
	endOfOp = map[Op]End{OpNext: Next, OpChoose: Next, OpEach: Next, OpSelect: Next, OpOutput: Output, OpFlood: Flood, OpNormal: Normal, OpController: Controller, OpDrop: Drop}
	opOfEnd = map[End]Op{Next: OpNext, Output: OpOutput, Flood: OpFlood, Normal: OpNormal, Controller: OpController, Drop: OpDrop}
)

// Steps returns the actions as a script, whether or not they need one.
func (a *Actions) Steps() (s Script) {
	if a.Script != nil {
		return a.Script
	}
	if a.Edits != nil {
		s = s.Edit(a.Edits...)
	}
	if a.Notify {
		s = append(s, Step{Op: OpNotify})
	}
	if a.Commit != nil {
		s = append(s, Step{Op: OpCommit, Commit: a.Commit})
	}
	if a.Choice != nil {
		return append(s, Step{Op: OpChoose, Choice: a.Choice})
	}
	return append(s, Step{Op: opOfEnd[a.End]})
}

// summarise says what a script of the chain does to the packet itself, which is
// what the engine follows. Most scripts say no more than that, and are let go.
func (a *Actions) summarise(s Script) {
	simple := true
	a.End = Drop
	var before fs.Edits // the edits ahead of a DHCP answer
	var answered *Step
	for course := s; len(course) > 0; {
		step := &course[0]
		course = course[1:]
		switch end, ends := endOfOp[step.Op]; {
		case ends && len(course) == 0:
			a.End, a.Choice, a.Copies = end, step.Choice, step.Copies
			simple = simple && step.Copies == nil
			continue
		case step.Op == OpEdit:
			a.Edits = a.Edits.Then(step.Edits)
			continue
		case step.Op == OpNotify:
			a.Notify = true
			continue
		case step.Op == OpUntrack:
			a.Untracks = true
			continue
		case step.Op == OpCommit:
			a.Commit = a.Commit.with(step.Commit)
			continue
		case step.Op == OpLookUp:
			a.Edits = a.Edits.Then(LookUp)
		case step.Op == OpDHCP && answered == nil:
			before, answered, course = a.Edits, step, step.Body
			a.Edits = a.Edits.Then(step.Answered(true))
		case step.Op == OpMake:
			a.Strays = a.Strays || step.Body.Has(OpNext, OpCall, OpEach, OpSelect)
		default:
			side := Script{*step}
			a.Strays = a.Strays || side.Has(OpNext, OpCall, OpEach, OpSelect)
			a.Forks = a.Forks || side.Has(OpNext, OpCall, OpEach, OpSelect, OpOutput, OpFlood, OpNormal, OpController)
		}
		simple = false
	}
	if simple {
		return
	}
	a.Script = s
	switch {
	case a.Forks && (a.Strays || a.End != Next):
		a.End, a.Edits, a.Copies = Branch, nil, nil
	case answered != nil && a.End == Next && a.Choice == nil && a.Copies == nil:
		after := NormaliseEdits(a.Edits[len(before)+1:])
		a.Edits, a.Copies = before, []fs.Edits{answered.Answered(true).Then(after), answered.Answered(false).Then(after)}
	}
}

// Answered returns the edit that tells whether a DHCP step had a request to answer.
func (s *Step) Answered(valid bool) fs.Edits {
	bit := fs.Pattern{Mask: s.Result.Mask()}
	if valid {
		bit.Value = bit.Mask
	}
	return fs.Edits{fs.SetBits(s.Result.Field, bit)}
}

// normalise spells alike the scripts that differ only in how their edits are listed.
func (s Script) normalise() Script {
	for step := range s.All() {
		step.Edits = NormaliseEdits(step.Edits)
	}
	return s
}

// with returns the commit that makes c's writes and then more's. c may be nil.
func (c *Commit) with(more *Commit) *Commit {
	if c == nil {
		return more
	}
	return &Commit{c.Mark.Overwrite(more.Mark), c.Label.Overwrite(more.Label), cmp.Or(more.Helper, c.Helper)}
}
