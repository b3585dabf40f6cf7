package oracle_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// maxUniverse bounds the product of the sizes of a case's themes.
const maxUniverse = 150

// names are those that a transaction may have.
var names = []string{"a", "b", "c", "d"}

// A generator writes the documents of one case. It likes to use a match or a
// list of actions again, since that is where rules meet.
type generator struct {
	t *rapid.T
	theme
	matches, actions []string
	// polite documents use override, fallback and after so freely that most are accepted.
	polite bool
	// pipelined documents mostly edit and go on, so that later rules feel the edits.
	pipelined bool
}

// generate draws a whole case at once, so that a failure prints it and nothing else.
func generate[T fmt.GoStringer](t *rapid.T, write func(*generator) T) T {
	return rapid.Custom(func(t *rapid.T) T { return write(newGenerator(t)) }).Draw(t, "case")
}

// several returns a list from which shrinking can take any element.
func several[T any](g *generator, least, most int, one func() T) []T {
	outer := g.t
	defer func() { g.t = outer }()
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) T { g.t = t; return one() }), least, most).Draw(outer, "")
}

func newGenerator(t *rapid.T) *generator {
	g := &generator{t: t}
	size := 1
	for range 1 + g.below(3) {
		if chosen := pick(g, themes...); size*chosen.size <= maxUniverse {
			size *= chosen.size
			g.tests, g.edits = append(g.tests, chosen.tests...), append(g.edits, chosen.edits...)
		}
	}
	g.polite, g.pipelined = g.oneIn(3), g.oneIn(2)
	return g
}

// below returns a number under n. Rapid's own favour the small ones, which would
// starve the end of every list; this is even, and still shrinks to zero.
func (g *generator) below(n int) int { return evenly.Draw(g.t, "") % n }

var evenly = rapid.Custom(func(t *rapid.T) (n int) {
	for range 7 {
		if n *= 2; rapid.Bool().Draw(t, "") {
			n++
		}
	}
	return n
})

func (g *generator) oneIn(n int) bool { return g.below(n) == n-1 }

func pick[T any](g *generator, choices ...T) T { return choices[g.below(len(choices))] }

func (g *generator) match() string {
	if len(g.matches) > 0 && g.oneIn(4) {
		return pick(g, g.matches...)
	}
	var terms []any
	shape := pick(g, "%s", "%s", "%s", "%s", "%s && %s", "%s && %s", "1", "!(%s)", "%s || %s",
		"%s && !(%s)", "!(%s && %s)", "(%s && %s) || %s")
	for range strings.Count(shape, "%s") {
		terms = append(terms, pick(g, g.tests...))
	}
	g.matches = append(g.matches, fmt.Sprintf(shape, terms...))
	return g.matches[len(g.matches)-1]
}

func (g *generator) actionList() string {
	if len(g.actions) > 0 && g.oneIn(3) {
		return pick(g, g.actions...)
	}
	list, edits := pick(g, ends...), pick(g, 0, 0, 0, 1, 1, 2)
	if list == "next;" || g.pipelined && g.oneIn(2) {
		list, edits = "next;", pick(g, 0, 1, 1, 1, 2)
	}
	for range edits {
		list = g.withEdit(list)
	}
	g.actions = append(g.actions, list)
	return list
}

func (g *generator) withEdit(actions string) string {
	longer := pick(g, g.edits...) + "; " + actions
	if strings.Contains(longer, "tcp") && strings.Contains(longer, "udp") {
		return actions // no packet is both, so the language refuses that
	}
	return longer
}

func (g *generator) rule(id string, stages int) oracle.RuleText {
	r := oracle.RuleText{
		ID: id, Stage: g.below(stages), Priority: pick(g, 0, 0, 0, 0, 5, 9),
		Match: g.match(), Actions: g.actionList(), Override: g.oneIn(6), Fallback: g.oneIn(6),
	}
	if g.polite {
		r.Fallback = !g.oneIn(6)
	}
	return r
}

// header sets what is not a rule. Priorities differ in their last digit, so they never clash.
func (g *generator) header(d *oracle.Document) {
	d.Priority = 10*(4-g.below(4)) + len(names) - slices.Index(names, d.Name)
	d.Shadowed = pick(g, "", oracle.Keep, oracle.Promote, oracle.Reject)
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == d.Name })
	d.After = pick(g, nil, nil, nil, []string{"*"}, others[:1], others[1:], []string{pick(g, others...), "absent"})
	if g.polite {
		d.Shadowed = pick(g, oracle.Keep, oracle.Promote)
		d.After = pick(g, []string{"*"}, []string{"*"}, d.After)
	}
	d.Expect = nil
	if g.oneIn(8) {
		d.Expect = []oracle.ExpectationText{{ID: "e", Match: g.match(), Output: pick(g, "", "", "p1", "p2")}}
	}
}

// pin has d expect what one of its rules does to packets from p3, which is
// likely to hold until something changes.
func pin(d *oracle.Document) {
	for _, r := range d.Rules {
		if output := finalOutput.FindStringSubmatch(r.Actions); output != nil {
			d.Expect = append(d.Expect, oracle.ExpectationText{ID: "pin", Match: `inport == "p3" && (` + r.Match + ")", Output: output[1]})
			return
		}
	}
}

var finalOutput = regexp.MustCompile(`outport = "(p[12])"; output;`)

func (g *generator) document(name string) oracle.Document {
	d := oracle.Document{Name: name}
	g.header(&d)
	stages := pick(g, 1, 1, 2, 2, 3)
	rule := func() oracle.RuleText { return g.rule("", stages) }
	rules := several(g, 1, 4+stages, rule)
	switch g.below(10) {
	case 7: // deep enough for promotions to build on each other
		rules = append(rules, several(g, 0, 20, rule)...)
	case 8, 9:
		rules = append(g.funnel(), rules[:min(len(rules), 2)]...)
	}
	for _, r := range rules {
		r.ID = unusedID(d)
		d.Rules = append(d.Rules, r)
	}
	if g.oneIn(4) {
		pin(&d)
	}
	return finished(d)
}

// funnel returns rules that are likely to merge: only edited packets reach the
// second stage, which looks for the edit.
func (g *generator) funnel() []oracle.RuleText {
	edit, first, second := pick(g, g.edits...), g.rule("", 1), g.rule("", 1)
	first.Actions, second.Stage = edit+"; next;", 1
	second.Match = g.resultOf(edit)
	return []oracle.RuleText{first, {Priority: -1, Match: "1", Actions: "drop;", Override: g.polite, Fallback: g.polite}, second}
}

// resultOf returns a match for what an edit assigns, if that is a constant.
func (g *generator) resultOf(edit string) string {
	if field, value, ok := strings.Cut(edit, " = "); ok && strings.ContainsAny(value[:1], `"0123456789`) {
		return field + " == " + value
	}
	return g.match()
}

// entangle has one transaction make an edit, and another drop what comes of it.
// Their order and "after" decide which dependency that is.
func (g *generator) entangle(editor, dropper *oracle.Document) {
	edit, first, second := pick(g, g.edits...), g.rule(unusedID(*editor), 1), g.rule(unusedID(*dropper), 1)
	first.Priority, first.Actions = 9, edit+"; next;"
	second.Priority, second.Match, second.Actions = 9, g.resultOf(edit), "drop;"
	editor.Rules, dropper.Rules = slices.Insert(editor.Rules, 0, first), slices.Insert(dropper.Rules, 0, second)
	*editor, *dropper = finished(*editor), finished(*dropper)
}

// finished makes a document valid: it defines the sets in use, and takes the
// edits from a rule that could not make them.
func finished(d oracle.Document) oracle.Document {
	for i, r := range d.Rules {
		if !r.Usable(sets) {
			d.Rules[i].Actions = r.Actions[strings.LastIndex(r.Actions, " ")+1:]
		}
	}
	return withSets(d)
}

func withSets(d oracle.Document) oracle.Document {
	if d.Sets = nil; strings.Contains(oracle.YAML(d), "$") {
		d.Sets = sets
	}
	return d
}

// documents are the transactions of one chain.
type documents []oracle.Document

func (docs documents) GoString() string { return "\n" + oracle.YAML(docs...) }

func (docs documents) index(name string) int {
	return slices.IndexFunc(docs, func(d oracle.Document) bool { return d.Name == name })
}

// chain lets any of the names be absent, which is also how shrinking drops one.
func (g *generator) chain() (docs documents) {
	for _, name := range names {
		if d := g.document(name); g.below(3) > 0 || name == names[len(names)-1] && docs == nil {
			docs = append(docs, d)
		}
	}
	if len(docs) > 1 && g.oneIn(4) {
		g.entangle(&docs[0], &docs[1])
	}
	return docs
}

func unusedID(d oracle.Document) string {
	for n := 0; ; n++ {
		id := fmt.Sprint("r", n)
		if !slices.ContainsFunc(d.Rules, func(r oracle.RuleText) bool { return r.ID == id }) {
			return id
		}
	}
}
