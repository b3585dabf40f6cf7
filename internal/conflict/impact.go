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
	tables []*tableImpact
	of     map[*Table]*tableImpact
}

// A tableImpact is one table's share. Once it has many rules it takes in the whole
// table, whose records are quicker to go through than to look up.
type tableImpact struct {
	table  *Table
	order  []*Entry
	scopes map[*Entry]scope
	// all holds every packet that has come to the table.
	all scope
	// left counts down the pairs that it is worth listing.
	left int
}

// add notes that the entering packets in origin may be in b when they reach t.
func (im *impact) add(t *Table, classes fs.Class, b, origin fs.Box) {
	if t == nil || t.Undo {
		return
	}
	ti := im.of[t]
	if ti == nil {
		ti = &tableImpact{table: t, scopes: map[*Entry]scope{}, all: scope{origin}, left: t.records.Len()/16 + 64}
		im.tables, im.of[t] = append(im.tables, ti), ti
	}
	if ti.all = widened(ti.all, origin); ti.left < 0 {
		return
	}
	t.Rules.Overlapping(b, classes, func(found *fs.Entry[*Entry]) bool {
		e := found.Item
		if s, listed := ti.scopes[e]; listed {
			ti.scopes[e] = widened(s, origin)
		} else {
			ti.order, ti.scopes[e] = append(ti.order, e), scope{origin}
		}
		ti.left--
		return ti.left >= 0
	})
}

func newImpact() *impact { return &impact{of: map[*Table]*tableImpact{}} }

// widened returns a scope with a box added. One of too many boxes becomes everywhere.
func widened(s scope, b fs.Box) scope {
	const widest = 256
	switch {
	case s == nil || s[len(s)-1].Contains(b):
		return s
	case len(s) == widest:
		return nil
	}
	return append(s, b)
}

// each visits the rules, with their scopes.
func (im *impact) each(visit func(*Table, *record, scope)) {
	for _, ti := range im.tables {
		if ti.left < 0 {
			for _, rec := range slices.Collect(ti.table.all()) {
				visit(ti.table, rec, ti.all)
			}
			continue
		}
		for _, e := range ti.order {
			if rec := ti.table.record(e); rec != nil {
				visit(ti.table, rec, ti.scopes[e])
			}
		}
	}
}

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
