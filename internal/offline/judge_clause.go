package offline

import "slices"

// judgeClause reports a flow of a conjunction's clause if higher flows take every packet
// that it would complete. The conjunction may well be hit through the clause's other flows.
func (j *judge) judgeClause(r *rule) {
	var parts []*rule
	for _, m := range r.table.members[r] {
		for _, flow := range m.of.flows {
			switch {
			case !flow.understood:
				return
			case !flow.dead: // Else the whole conjunction has been reported.
				parts = append(parts, flow.through(r, m.clause))
			}
		}
	}
	s := j.perhaps
	for _, part := range parts {
		switch j.inTable.ask(s, func() bool { return s.hits(part, goal{}, s.anyPacket(r.table)) }) {
		case yes:
			return
		case unknown:
			j.leaveUndecided(r, "within the work budget whether higher flows hide this one")
			return
		case no:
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
