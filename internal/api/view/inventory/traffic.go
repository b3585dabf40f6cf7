package inventory

import (
	"time"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// A traffic is one reading of a switch's counters, summed by rule and by table.
// It never changes. The zero traffic is that of a switch that is away.
type traffic struct {
	read time.Time
	// edgeFlows are those that are this switch's alone, and not learnt.
	edgeFlows int
	// rules is in the order of the listing.
	rules  []ruleTraffic
	tables [256]tableTraffic
}

type ruleTraffic struct {
	report.Counters
	// held is set if the switch has a flow of the rule, so that zero means something.
	held bool
}

type tableTraffic struct{ packets, hits, drops uint64 }

// neverHit passes over plumbing, which nobody can take out.
func (t *traffic) neverHit(r *rule) bool {
	return t.of(r).held && t.of(r).Packets == 0 && !r.Rule.Quiet
}

func (t *traffic) of(r *rule) ruleTraffic {
	if t.rules == nil {
		return ruleTraffic{}
	}
	return t.rules[r.at]
}

func sum(l *listing, tables report.Tables) *traffic {
	t := &traffic{read: time.Now().UTC(), edgeFlows: len(tables.Edge), rules: make([]ruleTraffic, len(l.rules))}
	for key, counters := range tables.Counters {
		t.tables[key.Table].packets += counters.Packets
	}
	// A rule's flows in the core's tables see the packets that its stage has counted.
	isStage := [256]bool{}
	for _, table := range l.program.Tables() {
		isStage[table.Number] = table.Txn != ""
	}
	add := func(r *rule, table uint8, counters report.Counters) {
		if !isStage[table] {
			return
		}
		own := &t.rules[r.at]
		own.Packets, own.Bytes, own.held = own.Packets+counters.Packets, own.Bytes+counters.Bytes, true
		t.tables[table].hits += counters.Packets
		if r.Rule.Actions.End == lang.Drop {
			t.tables[table].drops += counters.Packets
		}
	}
	for _, r := range l.rules {
		for _, key := range r.flows {
			if counters, held := tables.Counters[key]; held {
				add(r, key.Table, counters)
			}
		}
	}
	for _, learnt := range tables.Learnt {
		if r := l.byName[learnt.Rule]; r != nil {
			add(r, learnt.Flow.Table, tables.Counters[learnt.Flow.Key()])
		}
	}
	return t
}
