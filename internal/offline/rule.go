package offline

import (
	"cmp"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// A rule is a flow as it stands in a switch's table.
type rule struct {
	*ofctl.Flow
	place Place
	table *table
	// may holds every packet that the flow might match. It is wider than the
	// match where a port could go by another name.
	may fs.Box
	// conjunction is the one that the flow's conj_id names.
	conjunction *conjunction
	// replaces lists the earlier lines with its table, priority and match.
	replaces []*rule

	// standsForClause marks a copy of a conj_id flow that is narrowed to one flow of a clause.
	// Its place is that of the clause's flow.
	standsForClause bool

	// A flow that is not understood is not judged, and proves nothing about others.
	understood bool
	// An absent flow takes no packet in the switch.
	absent bool
	// An excused flow has an error. It counts as hit, so that the flows that
	// wait for its packets are not reported too.
	excused bool
	reached bool // a walker has found a packet that hits it
	dead    bool // never hit
	gone    bool // replaced or deleted
}

func newRule(f *ofctl.Flow, at Place) *rule {
	r := &rule{Flow: f, place: at, may: f.Match.Box, understood: true}
	for _, p := range f.Problems {
		r.understood = r.understood && p.Fault == ofctl.Surprising
		r.absent = r.absent || p.Fault == ofctl.Malformed || p.Fault == ofctl.Impossible || p.Fault == ofctl.Inert
	}
	return r
}

func (r *rule) isClause() bool { return len(r.Actions.Clauses) > 0 }

// isJudged reports whether the flow is one that packets are meant to hit.
func (r *rule) isJudged() bool { return r.understood && !r.isClause() }

// isSafetyNet reports whether the flow only catches the packets that no other flow takes,
// either in its table or in a logical table that metadata selects.
func (r *rule) isSafetyNet() bool {
	return r.Priority == 0 && r.conjunction == nil && r.Match.Box.Fields()&^fs.FieldsOf(ofctl.Metadata) == 0
}

// rank returns the priority with which the flow competes against ordinary flows. A conj_id
// flow wins only if both its clauses and the flow itself have a higher one.
func (r *rule) rank() int {
	if r.conjunction != nil {
		return min(r.Priority, r.conjunction.priority)
	}
	return r.Priority
}

// compare is positive if r wins a packet that both match, and zero if either may.
func (r *rule) compare(other *rule) int {
	switch {
	case r.conjunction == nil || other.conjunction == nil:
		return cmp.Compare(r.rank(), other.rank())
	case r.conjunction == other.conjunction:
		return cmp.Compare(r.Priority, other.Priority)
	}
	return cmp.Compare(r.conjunction.priority, other.conjunction.priority)
}

func (r *rule) sameActions(other *rule) bool { return r.Actions.Key == other.Actions.Key }

// box returns the packets that may hit the flow, for a walker of the given certainty.
func (r *rule) box(want certainty) (fs.Box, bool) {
	if want == perhaps {
		return r.may, true
	}
	return r.Match.Box, r.understood
}

// stops returns the box with which the flow keeps p from the flows below it. To get past the
// flow for certain, p must avoid everything that the flow may match.
func (r *rule) stops(p *fs.Packet, want certainty) (fs.Box, bool) {
	if want == surely {
		return r.may, !r.absent
	}
	return r.Match.Box, r.understood && r.Match.Box.Has(p)
}

// hull returns one box around the flow and its conjunction.
func (r *rule) hull() (fs.Box, bool) {
	if r.conjunction == nil {
		return r.may, true
	}
	if !r.conjunction.possible {
		return nil, false
	}
	return r.may.Intersect(r.conjunction.hull)
}

// widenPorts lets each port name stand for any port number in use, and the reverse.
func widenPorts(rules []*rule) {
	var ports [ofctl.ReservedPort + 1][]fs.Span
	widened := map[fs.Value]fs.Set{}
	for _, r := range rules {
		if v, ok := r.may.Get(fs.InPort).Single(); ok {
			if _, seen := widened[v]; !seen {
				kind := ofctl.KindOfPort(v)
				ports[kind], widened[v] = append(ports[kind], fs.Span{Lo: v, Hi: v}), fs.Only(v)
			}
		}
	}
	names, numbers := ports[ofctl.NamedPort], ports[ofctl.NumberedPort]
	if len(names) == 0 || len(numbers) == 0 {
		return
	}
	for _, pair := range [][2][]fs.Span{{names, numbers}, {numbers, names}} {
		for _, port := range pair[0] {
			widened[port.Lo] = fs.InPort.Domain()
			if len(names)*len(numbers) < 1<<18 {
				widened[port.Lo] = fs.FromSpans(append(slices.Clone(pair[1]), port))
			}
		}
	}
	for _, r := range rules {
		if v, ok := r.may.Get(fs.InPort).Single(); ok {
			r.may = r.may.Set(fs.InPort, widened[v])
		}
	}
}
