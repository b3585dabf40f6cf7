package ruleset

import (
	"cmp"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Place names a table in every version of a chain.
type Place struct {
	Txn    string
	Stage  int
	Egress bool // it is in the chain's second half
	Undo   bool // the table before a stage, where replies are translated back
}

// IsInner reports whether the table is outside the order of the chain, and run only when called.
func (p *Place) IsInner() bool { return p.Stage < 0 }

// A Position is where a rule is listed in its stage, before any promotion.
type Position struct {
	Priority int
	Seq      uint64 // sparse, so that an insertion moves no other rule
}

// Compare orders positions as listed.
func (p Position) Compare(q Position) int {
	if p.Priority != q.Priority {
		return cmp.Compare(q.Priority, p.Priority)
	}
	return cmp.Compare(p.Seq, q.Seq)
}

// Rank returns a number that never falls along the list, so that a search for
// earlier rules can skip most later ones unseen.
func (p Position) Rank() uint32 {
	const seqBits, top = 20, 1 << 11
	switch {
	case p.Priority >= top:
		return 0
	case p.Priority <= -top:
		return fs.AnyRank
	}
	return uint32(top-p.Priority)<<seqBits | uint32(min(p.Seq/SeqStep, 1<<seqBits-1))
}

// An Entry is a rule at its place in the order. It stays the same value from
// one chain to the next until the rule's meaning or place changes.
type Entry struct {
	Position
	Place   *Place
	Match   fs.Match
	Actions *lang.Actions
	// Digest covers all that the rule means. It is the same in every run.
	Digest uint64

	Parent                    *Entry // the rule that it was promoted above
	Depth                     int32
	override, Fallback, Quiet bool
	Learns, Logs, Audits      bool
}

// NewEntry returns a rule as it stands in a table, with its number among those of its priority.
func NewEntry(place *Place, r *Rule, seq uint64) *Entry {
	return &Entry{
		Position: Position{r.Priority, seq}, Place: place, Match: r.Match, Actions: r.Actions, Digest: r.Digest(),
		override: r.Override, Fallback: r.Fallback, Quiet: r.Quiet, Learns: r.Learns, Logs: r.Logs, Audits: r.Audits,
	}
}

// Digest covers all that the rule means, and so leaves out its id and spelling.
func (r *Rule) Digest() uint64 {
	var flags uint64
	for i, set := range [...]bool{r.Override, r.Fallback, r.Learns, r.Logs, r.Audits} {
		if set {
			flags |= 1 << i
		}
	}
	return uint64(r.Match.Digest().Add(r.Actions.Digest()).Add(uint64(r.Priority)).Add(flags))
}

// Means reports whether a rule has the same meaning as the entry.
func (e *Entry) Means(r *Rule) bool {
	return e.Priority == r.Priority && e.override == r.Override && e.Fallback == r.Fallback && e.Learns == r.Learns && e.Quiet == r.Quiet &&
		e.Logs == r.Logs && e.Audits == r.Audits &&
		e.Actions.Same(r.Actions) && e.Match.Same(r.Match)
}

// StandsFor reports whether e differs from another entry only in its match.
func (e *Entry) StandsFor(f *Entry) bool {
	return e.Position == f.Position && e.Parent == nil && f.Parent == nil && e.Actions.Same(f.Actions) &&
		e.override == f.override && e.Fallback == f.Fallback && e.Learns == f.Learns && e.Quiet == f.Quiet && e.Logs == f.Logs && e.Audits == f.Audits
}

// Before reports whether e comes before f in the final order of their stage.
// Promotion makes a forest, and the order is its post-order.
func (e *Entry) Before(f *Entry) bool {
	deeper := e.Depth > f.Depth
	for e.Depth > f.Depth {
		e = e.Parent
	}
	for f.Depth > e.Depth {
		f = f.Parent
	}
	if e == f {
		return deeper
	}
	for e.Parent != f.Parent {
		e, f = e.Parent, f.Parent
	}
	return e.Compare(f.Position) < 0
}

// Order compares two rules of one stage by their final order.
func (e *Entry) Order(f *Entry) int {
	switch {
	case e == f:
		return 0
	case e.Before(f):
		return -1
	}
	return 1
}

// The classes of the index, so that a query skips the rules it has no use for.
const (
	Passes fs.Class = 1 << iota
	Edits
	ExpiringEdits // with a TTL decrement, which may drop
	Drops
	OverridingDrops
	Forwards
	OverridingForwards

	AnyEdit    = Edits | ExpiringEdits
	AnyDrop    = Drops | OverridingDrops
	AnyForward = Forwards | OverridingForwards
	AnyEnd     = AnyDrop | AnyForward
	// AnyStop holds the rules at which a packet may leave the chain.
	AnyStop = AnyEnd | ExpiringEdits
)

// Class returns the class under which the entry is indexed.
func (e *Entry) Class() fs.Class {
	switch a := e.Actions; {
	case a.IsPass():
		return Passes
	case a.End == lang.Next && a.Expired == nil:
		return Edits
	case a.End == lang.Next:
		return ExpiringEdits
	case a.End == lang.Drop && e.override:
		return OverridingDrops
	case a.End == lang.Drop:
		return Drops
	case e.Overrides():
		return OverridingForwards
	}
	return Forwards
}

// Overrides reports whether later rules have no complaint about the packets that e ends.
func (e *Entry) Overrides() bool { return e.override }

// Scripted reports whether the rule sends its packets more ways than its edits and its end say.
func (e *Entry) Scripted() bool { return e.Actions.Forks || e.Actions.Script.Has(lang.OpEach) }

// Ends reports whether packets leave the chain at this rule.
func (e *Entry) Ends() bool { return e.Actions.End != lang.Next }

// PipelineFields live only while a packet crosses the chain, and start at zero.
const PipelineFields = fs.Registers | 1<<fs.OutPort | 1<<fs.Flags | 1<<fs.Datapath

// HeaderFields are those that leave with the packet.
const HeaderFields = ^(PipelineFields | lang.ConnectionFields | 1<<fs.InPort | 1<<fs.Lookups)

// SeqStep is the distance between rules that have had nothing put between them.
const SeqStep = 1 << 36
