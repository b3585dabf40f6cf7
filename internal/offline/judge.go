package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// A budget holds the work that one file may take, for questions inside a table and across tables.
type budget struct{ inTable, acrossTables fs.Pool }

var defaultBudget = budget{
	inTable:      fs.Pool{Share: 16, Most: 200_000, Reserve: 1_000_000},
	acrossTables: fs.Pool{Share: 12, Most: 20_000, Reserve: 500_000},
}

// A judge makes the findings on one switch.
type judge struct {
	*pipeline
	*budget
	parser                 *ofctl.Parser
	bridge                 string
	perhaps, shown, surely *walker
	result                 *client.Report
	undecided              map[*rule]bool
}

func judgeSwitch(file string, s *paste.Switch, work *budget, into *client.Report) error {
	parser := ofctl.NewParser()
	rules, err := install(file, parser, s.Entries)
	if err != nil {
		return err
	}
	p, err := newPipeline(rules, parser)
	if err != nil {
		return err
	}
	j := judge{
		pipeline: p, budget: work, parser: parser, bridge: cmp.Or(s.Bridge, "BRIDGE"),
		perhaps: newWalker(p, perhaps), undecided: map[*rule]bool{}, result: into,
	}
	j.shown, j.surely = newShownWalkers(p)
	for _, r := range rules {
		j.judgeAlone(r)
		j.judgeReplaced(r)
		if r.isJudged() {
			j.judgeHidden(r)
		}
	}
	for _, t := range p.tables {
		j.judgeWaiting(t)
		j.judgeTies(t)
	}
	j.judgeReach()
	for _, r := range rules {
		if r.understood && r.isClause() {
			j.judgeClause(r)
		}
	}
	return nil
}

// report adds a finding on r. The witness may be nil.
func (j *judge) report(r *rule, f client.Finding, witness *path, by ...*rule) {
	places, also := make([]Place, len(by)), r.Match.Box.Fields()
	for i, other := range by {
		places[i], also = other.place, also|other.Match.Box.Fields()
	}
	if witness != nil {
		f.Witness = j.witness(witness, also)
		f.Advice = append(f.Advice, "see it with: "+j.traceCommand(witness, r.table, also))
	}
	if len(by) > 0 {
		f.Relation = relation(r, by[0])
	}
	j.result.Findings = append(j.result.Findings, r.place.Finding(f, places...))
}

func relation(a, b *rule) string {
	x, _ := a.hull()
	y, _ := b.hull()
	s := fs.Search{Budget: 1000}
	return string(s.Relate(fs.Match{x}, fs.Match{y}))
}

// leaveUndecided warns that a question on a flow has no answer. A flow gets one such warning
// at most.
func (j *judge) leaveUndecided(r *rule, question string, by ...*rule) {
	if !j.undecided[r] {
		j.undecided[r] = true
		j.report(r, client.Finding{Severity: client.SeverityWarning, Kind: Undecided, Message: "could not decide " + question}, nil, by...)
	}
}

// unlessAlias lowers an error to a warning if the actions of a and b differ only in two ports,
// or two tables, that may be the same one.
func unlessAlias(f client.Finding, a, b *rule) client.Finding {
	if x, y, ok := a.Actions.Alias(b.Actions); ok && f.Severity == client.SeverityError {
		f.Severity, f.Message = client.SeverityWarning, fmt.Sprintf("%s, unless %s and %s are the same", f.Message, x, y)
	}
	return f
}

// lines names flows for a message: "line 4", "lines 4, 7 and 9".
func lines(rules ...*rule) string {
	numbers := make([]string, len(rules))
	for i, r := range rules {
		numbers[i] = strconv.Itoa(r.place.Line)
	}
	if len(rules) == 1 {
		return "line " + numbers[0]
	}
	return "lines " + strings.Join(numbers[:len(rules)-1], ", ") + " and " + numbers[len(rules)-1]
}

// judgeAlone reports what is wrong with a flow by itself. It makes one finding for all that is
// invalid, and one for all that is unknown.
func (j *judge) judgeAlone(r *rule) {
	problems := slices.SortedStableFunc(slices.Values(r.Problems), func(a, b ofctl.Problem) int { return cmp.Compare(a.Fault, b.Fault) })
	var invalid, opaque, advice []string
	for _, p := range problems {
		switch {
		case p.Fault == ofctl.Unknown:
			opaque = append(opaque, p.Message)
		case !slices.Contains(invalid, p.Message):
			invalid = append(invalid, p.Message)
		}
		if p.Advice != "" && !slices.Contains(advice, p.Advice) {
			advice = append(advice, p.Advice)
		}
	}
	if opaque != nil {
		j.undecided[r] = true
		j.result.Unread++
		j.report(r, client.Finding{Severity: client.SeverityWarning, Kind: Undecided, Message: strings.Join(opaque, "; ") + notJudged}, nil)
	}
	if invalid == nil {
		return
	}
	f := client.Finding{Severity: client.SeverityError, Kind: Invalid, Message: strings.Join(invalid, "; "), Advice: advice}
	var witness *path
	switch worst := problems[0]; worst.Fault {
	case ofctl.Malformed:
		f.Message = "the switch refuses this flow: " + f.Message
	case ofctl.Dropped:
		witness = j.caughtByMistake(r, worst.Meant)
	case ofctl.Impossible:
	default:
		f.Severity = client.SeverityWarning
	}
	j.report(r, f, witness)
}

// caughtByMistake finds a packet that hits r although it is not what r was meant for.
func (j *judge) caughtByMistake(r *rule, meant fs.Box) *path {
	if meant == nil || r.Match.Conjunction != 0 || r.isClause() {
		return nil
	}
	above := func(other *rule) bool { return other != r && other.compare(r) >= 0 }
	outside := func(from source) bool {
		return !r.Match.Box.Minus(meant, func(b fs.Box) bool { return !j.surely.passes(r.table, above, goal{box: b}, from) })
	}
	return j.example(r.table, outside)
}

// example finds a packet that comes through the pipeline, or else one that starts in t.
func (j *judge) example(t *table, find func(from source) bool) *path {
	w := j.surely
	if j.acrossTables.Ask(&w.Search, func() bool { return find(w.arrivals(t)) }) == fs.Yes ||
		j.inTable.Ask(&w.Search, func() bool { return find(w.anyPacket(t)) }) == fs.Yes {
		return &w.path
	}
	return nil
}

// judgeReplaced reports the earlier lines that r has replaced in the switch.
func (j *judge) judgeReplaced(r *rule) {
	var first *rule // the first line that has r's actions
	for _, old := range append(slices.Clip(r.replaces), r) {
		old.table, old.conjunction = r.table, r.conjunction
		switch {
		case old.sameActions(r) && first == nil:
			first = old
		case old.sameActions(r):
			j.report(old, client.Finding{Severity: client.SeverityNote, Kind: Redundancy, Message: "repeats " + lines(first)}, nil, first)
		case old.isClause() && !slices.ContainsFunc(old.Actions.Clauses, func(c ofctl.Clause) bool { return !slices.Contains(r.Actions.Clauses, c) }):
			j.report(old, client.Finding{Severity: client.SeverityNote, Kind: Redundancy, Message: "replaced by " + lines(r) + ", which keeps its conjunctions"}, nil, r)
		default:
			j.reportReplaced(old, r)
		}
	}
}

func (j *judge) reportReplaced(old, r *rule) {
	f := client.Finding{
		Severity: client.SeverityError, Kind: Shadowing,
		Message: "replaced by " + lines(r) + ", which has the same table, priority and match, and other actions",
		Advice:  []string{"remove one of the two, or change its priority or match"},
	}
	if old.isClause() && r.isClause() {
		f.Advice = []string{"put the conjunction actions of both lines in one flow"}
	}
	w := j.surely
	lost := func(from source) bool { return w.hits(old, goal{}, from) }
	if old.isClause() {
		// The packet to show is one that the lost clause would have completed.
		lost = func(from source) bool {
			return slices.ContainsFunc(old.Actions.Clauses, func(c ofctl.Clause) bool {
				return !slices.Contains(r.Actions.Clauses, c) && j.completes(old, c, from)
			}) || from(goal{box: old.Match.Box})
		}
	}
	witness := j.example(r.table, lost)
	if witness == nil {
		witness = j.example(r.table, func(from source) bool { return from(goal{box: old.Match.Box}) })
	}
	j.report(old, unlessAlias(f, old, r), witness, r)
}

// completes looks for a packet of r that is in the other clauses of a conjunction.
func (j *judge) completes(r *rule, clause ofctl.Clause, from source) bool {
	for _, c := range r.table.conjunctions[clause.ID] {
		if c.priority == r.Priority && len(c.clauses) == clause.Count {
			others := slices.Delete(slices.Clone(c.clauses), clause.Index-1, clause.Index)
			return j.surely.insideClauses(others, r.Match.Box, func(b fs.Box) bool { return from(goal{box: b}) })
		}
	}
	return false
}

// judgeWaiting reports the conj_id flows whose conjunction lacks a clause. That is normal
// while a set of addresses is empty, but it is a mistake if the clauses exist at different
// priorities.
func (j *judge) judgeWaiting(t *table) {
	for _, r := range t.waiting {
		id := r.Match.Conjunction
		f := client.Finding{Severity: client.SeverityNote, Kind: Shadowing, Message: fmt.Sprintf("never hit: some clause of conjunction %d has no flow", id)}
		var by []*rule
		var present uint64
		for _, c := range t.conjunctions[id] {
			for i, flows := range c.clauses {
				if flows != nil && present>>i&1 == 0 {
					by, present = append(by, flows[0]), present|1<<i
				}
			}
		}
		if parts := t.conjunctions[id]; len(parts) > 1 && len(by) >= len(parts[0].clauses) {
			f.Severity, f.Kind = client.SeverityWarning, Invalid
			f.Message = fmt.Sprintf("never hit: the clauses of conjunction %d differ in priority, or in how many there are", id)
			f.Advice = []string{"give all the clause flows of a conjunction one priority"}
		}
		if len(r.Problems) == 0 {
			j.report(r, f, nil, by...)
		}
	}
}
