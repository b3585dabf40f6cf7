package compile

import (
	"cmp"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A member says that a flow satisfies one clause of a conjunction.
type member struct {
	id              uint32
	clause, clauses uint8
}

func (m member) serial() uint32 { return m.id & (1<<serialBits - 1) }

func (m member) compare(n member) int {
	return cmp.Or(cmp.Compare(m.id, n.id), cmp.Compare(m.clause, n.clause))
}

// A clausePart is a clause flow that one rule needs.
type clausePart struct {
	match wire.Match
	member
}

// A clause is a flow that serves conjunctions. Rules of one priority that need
// the same match have to share it, so these are the only flows that are kept.
type clause struct {
	priority uint16
	match    wire.Match
	members  []member
}

func (c clause) compare(d clause) int {
	return cmp.Or(cmp.Compare(c.priority, d.priority), cmp.Compare(c.match, d.match))
}

func (s *stage) clauseFlow(c clause) wire.Flow {
	var actions []byte
	for _, m := range c.members {
		actions = append(actions, wire.Conjunction(m.id, int(m.clause), int(m.clauses))...)
	}
	return wire.Flow{Table: s.number, Priority: c.priority, Match: c.match, Cookie: s.cookie, Actions: wire.Actions(actions)}
}
