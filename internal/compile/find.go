package compile

import (
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// Find returns those of [Program.Flows] that have some keys. It encodes only the
// rules that could have such a flow.
func (p *Program) Find(keys map[wire.FlowKey]bool) (found []wire.Flow) {
	type level struct {
		table    uint8
		priority uint16
	}
	tables, levels := map[uint8]bool{}, map[level]bool{}
	for key := range keys {
		tables[key.Table], levels[level{key.Table, key.Priority}] = true, true
		if s := p.stageAt(key.Table); s != nil {
			if c, ok := s.clauses.Get(clause{priority: key.Priority, match: key.Match}); ok {
				found = append(found, s.clauseFlow(c))
			}
		}
	}
	sift := func(flows []wire.Flow) {
		for _, f := range flows {
			if keys[f.Key()] {
				found = append(found, f)
			}
		}
	}
	if sift(p.coreFlows()); tables[tableDeliver] {
		sift(p.backends.flows())
	}
	for _, s := range p.stages {
		if !tables[s.number] && !tables[tableChoose] && !tables[tableMark] && !tables[tableRoutines] {
			continue
		}
		enc := p.encoder(s)
		for sl := range cow.All(s.slots) {
			if levels[level{s.number, sl.priority}] || tables[tableChoose] && sl.Does.Choice != nil || tables[tableMark] && sl.Does.Commit.Marks() ||
				tables[tableRoutines] && sl.Does.Script.Has(lang.OpMake) {
				sift(enc.encode(sl).flows)
			}
		}
	}
	return found
}

// Owns reports whether a flow with some cookie belongs to a transaction.
func Owns(txn string, cookie uint64) bool { return cookie>>32<<32 == cookieOf(txn) }
