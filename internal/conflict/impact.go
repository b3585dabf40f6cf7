package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// An impact lists the rules that some packets may meet, each with those packets.
type impact struct {
	order  []*Entry
	scopes map[*Entry]scope
	// left counts down the pairs that it is worth listing.
	left int
}

func newImpact(rules int) *impact { return &impact{scopes: map[*Entry]scope{}, left: 4*rules + 64} }

// add notes that the entering packets in origin may be in b when they reach t.
func (im *impact) add(t *Table, classes fs.Class, b, origin fs.Box) {
	if t == nil || t.Undo {
		return
	}
	t.Rules.Overlapping(b, classes, func(found *fs.Entry[*Entry]) bool {
		const widest = 256
		e := found.Item
		switch s, listed := im.scopes[e]; {
		case !listed:
			im.order, im.scopes[e] = append(im.order, e), scope{origin}
		case len(s) == widest:
			im.scopes[e] = nil
		case s != nil && !s[len(s)-1].Contains(origin):
			im.scopes[e] = append(s, origin)
		}
		im.left--
		return !im.overflowed()
	})
}

func (im *impact) overflowed() bool { return im.left < 0 }

// follow adds the rules of txn's later stages that packets of the changed rules
// may meet, going by the tables of one version of it.
func (im *impact) follow(signal halt.Signal, txn, version *transaction, place *Place, changed []*Entry) {
	alone := walk.Pipeline{Tables: version.indexes}
	at := slices.IndexFunc(alone.Tables, func(t *ruleset.Table) bool { return *t.Place == *place })
	for _, e := range changed {
		signal.Check()
		for _, origin := range alone.Origins(e.Match, at) {
			walk.Spread(alone.Tables, origin, false, func(t *ruleset.Table, b fs.Box) {
				if t.Stage >= place.Stage && t != alone.Tables[0] {
					im.add(txn.table(t.Stage, t.Undo), fs.AnyClass, b, origin)
				}
			})
		}
	}
}

// A scope is where a rule's facts may have changed. The nil scope is everywhere.
type scope = fs.Match

// within returns the part of m that is in s.
func within(m fs.Match, s scope) fs.Match {
	if s == nil {
		return m
	}
	return m.Intersect(s)
}

// stale reports whether a change within s may have invalidated a witness.
func stale(w fs.Witness, s scope) bool {
	if s == nil {
		return true
	}
	p := w.Packet()
	return s.Has(&p)
}
