package offline

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// judgeClause reports a flow of a conjunction's clause if higher flows take every packet
// that it would complete. The conjunction may well be hit through the clause's other flows.
func (j *judge) judgeClause(r *rule) {
	var parts []*rule
	for _, m := range r.table.members[r] {
		for _, flow := range m.of.flows {
			switch {
			case !flow.understood:
				return
			case !flow.dead: // A dead flow has been reported already.
				parts = append(parts, flow.through(r, m.clause))
			}
		}
	}
	w := j.perhaps
	for _, part := range parts {
		switch j.inTable.Ask(&w.Search, func() bool { return w.hits(part, goal{}, w.anyPacket(r.table)) }) {
		case fs.Yes:
			return
		case fs.Unknown:
			j.leaveUndecided(r, "within the work budget whether higher flows hide this one")
			return
		case fs.No:
		}
	}
	for _, part := range parts {
		if j.reportHidden(part, true) {
			return
		}
	}
}

// through returns a conj_id flow as it would be if one of its clauses had only a given flow.
func (r *rule) through(flow *rule, clause int) *rule {
	whole := r.conjunction
	part := &conjunction{priority: whole.priority, clauses: slices.Concat([][]*rule{{flow}}, whole.clauses[:clause], whole.clauses[clause+1:])}
	part.hull, part.possible = whole.hull.Intersect(flow.may)
	return &rule{Flow: r.Flow, place: flow.place, table: r.table, may: r.may, conjunction: part, understood: true, standsForClause: true}
}
