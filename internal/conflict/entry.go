package conflict

import (
	"cmp"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Place names a table in every version of a chain.
type Place struct {
	Txn   string
	Stage int
	undo  bool // the table before a stage, where replies are translated back
}

// IsInner reports whether the table is off the chain's way, and run only when called.
func (p *Place) IsInner() bool { return p.Stage < 0 }

// A Position is where a rule is listed in its stage, before any promotion.
type Position struct {
	priority int
	seq      uint64 // sparse, so that an insertion moves no other rule
}

// Compare orders positions as listed.
func (p Position) Compare(q Position) int {
	if p.priority != q.priority {
		return cmp.Compare(q.priority, p.priority)
	}
	return cmp.Compare(p.seq, q.seq)
}

// rank returns a number that never falls along the list, so that a search for
// earlier rules can skip most later ones unseen.
func (p Position) rank() uint32 {
	const seqBits, top = 20, 1 << 11
	switch {
	case p.priority >= top:
		return 0
	case p.priority <= -top:
		return fs.AnyRank
	}
	return uint32(top-p.priority)<<seqBits | uint32(min(p.seq/seqStep, 1<<seqBits-1))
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

	parent                    *Entry // the rule that it was promoted above
	depth                     int32
	override, fallback, quiet bool
	Learns                    bool
}

func newEntry(place *Place, r *Rule, seq uint64) *Entry {
	return &Entry{
		Position: Position{r.Priority, seq}, Place: place, Match: r.Match, Actions: r.Actions, Digest: r.digest(),
		override: r.Override, fallback: r.Fallback, quiet: r.Quiet, Learns: r.Learns,
	}
}

func (r *Rule) digest() uint64 {
	var flags uint64
	for i, set := range [...]bool{r.Override, r.Fallback, r.Learns} {
		if set {
			flags |= 1 << i
		}
	}
	return uint64(r.Match.Digest().Add(r.Actions.Digest()).Add(uint64(r.Priority)).Add(flags))
}

func (e *Entry) means(r *Rule) bool {
	return e.priority == r.Priority && e.override == r.Override && e.fallback == r.Fallback && e.Learns == r.Learns && e.quiet == r.Quiet &&
		e.Actions.Same(r.Actions) && e.Match.Same(r.Match)
}

// Before reports whether e comes before f in the final order of their stage.
// Promotion makes a forest, and the order is its post-order.
func (e *Entry) Before(f *Entry) bool {
	deeper := e.depth > f.depth
	for e.depth > f.depth {
		e = e.parent
	}
	for f.depth > e.depth {
		f = f.parent
	}
	if e == f {
		return deeper
	}
	for e.parent != f.parent {
		e, f = e.parent, f.parent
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
	passes fs.Class = 1 << iota
	edits
	expiringEdits // with a TTL decrement, which may drop
	drops
	overridingDrops
	forwards
	overridingForwards

	anyEdit    = edits | expiringEdits
	anyDrop    = drops | overridingDrops
	anyForward = forwards | overridingForwards
	anyEnd     = anyDrop | anyForward
)

func (e *Entry) class() fs.Class {
	switch a := e.Actions; {
	case a.IsPass():
		return passes
	case a.End == lang.Next && a.Expired == nil:
		return edits
	case a.End == lang.Next:
		return expiringEdits
	case a.End == lang.Drop && e.override:
		return overridingDrops
	case a.End == lang.Drop:
		return drops
	case e.overrides():
		return overridingForwards
	}
	return forwards
}

// overrides reports whether later rules have no complaint about the packets that
// e ends. Those that stray may well reach them.
func (e *Entry) overrides() bool {
	return e.override || e.Actions.End == lang.Branch && e.Actions.Strays
}

func (e *Entry) ends() bool { return e.Actions.End != lang.Next }

// pipelineFields live only while a packet crosses the chain, and start at zero.
const pipelineFields = fs.Registers | 1<<fs.OutPort | 1<<fs.Flags | 1<<fs.Datapath

// headerFields are those that leave with the packet.
const headerFields = ^(pipelineFields | lang.ConnectionFields | 1<<fs.InPort | 1<<fs.Bound)

// images yields boxes that hold what e makes of its packets, if a later rule or
// an earlier drop could care.
func (e *Entry) images(yield func(fs.Box) bool) {
	if a := e.Actions; a.Written == 0 || a.End == lang.Drop || e.ends() && a.Written&headerFields == 0 {
		return
	}
	for _, outcome := range e.Actions.Outcomes {
		for _, b := range e.Match {
			if !yield(outcome.Image(b)) {
				return
			}
		}
	}
}
