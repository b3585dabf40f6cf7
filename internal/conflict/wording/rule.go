// Package wording has the message and the advice of every finding of the engine.
package wording

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Cause is one row of the tables in docs/conflicts.md.
type Cause uint8

// The causes. Each has its sentence in messages.
const (
	Contradicts Cause = iota
	Repeats
	Hidden
	MatchesNothing
	CutOff
	Crosses
	Promoted
	DivertedAway
	RewrittenAway
	AllTaken
	SomeTaken
	NoneServed
	AllShared
	SomeCeded
	LostAll
	LostSome
	LedByRegister
	Led
	Bypass
	Merged
	GaveUp
	Ties
	Strays
)

// A Conflict is what is said of one rule and the others that cause its finding.
type Conflict struct {
	Rule   ruleset.Ref
	By     []ruleset.Ref
	Cause  Cause
	Edited []string // the fields that carry a dependency
}

// messages has {rule} for the rule, {by} for the others, {txn} for the rule's
// transaction and {field} for what was edited.
var messages = [...]string{
	Contradicts:    "{rule} has the same match as {by} and other actions",
	Repeats:        "{rule} is not needed: its packets get the same actions from {by}",
	Hidden:         "{rule} is never hit: its packets go to {by}",
	MatchesNothing: "{rule} matches no packet",
	CutOff:         "{rule} is never hit: the earlier stages of {txn} keep every packet from it",
	Crosses:        "{rule} overlaps {by}, which has its priority and other actions; the common packets go to {by}",
	Promoted:       "{rule} was moved above {by}, which contains it",
	DivertedAway:   "{rule} misses packets because {by} changed their {field} first",
	RewrittenAway:  "{rule} misses packets that were rewritten and forwarded first, by {by}",
	AllTaken:       "{rule} is never hit: all of its packets end earlier, at {by}",
	SomeTaken:      "{rule} loses packets to {by}, which forwards them first",
	NoneServed:     "{rule} is not hit while its packets end earlier, at {by}",
	AllShared:      "{rule} is already done by {by}",
	SomeCeded:      "{rule} leaves some of its packets to {by}",
	LostAll:        "{rule} is never hit: {txn} runs after {by}, which has changed the {field} of all its packets",
	LostSome:       "{rule} lets packets pass because {by} changes their {field} first",
	LedByRegister:  "{rule} is hit because of what {by} left in {field}: both use that register",
	Led:            "{rule} also takes packets that match it only once {by} has changed their {field}",
	Bypass:         "{rule} can be bypassed: {by} changes the {field} of other packets to what it forbids",
	Merged:         "{rule} gets all of its packets from {by}, so one flow does the work of both",
	GaveUp:         "{rule} could not be judged within the work budget, and is installed as written",
	Ties:           "{rule} overlaps {by}, which has its priority and other actions; OVN leaves open which wins, and here it is {by}",
	Strays:         "{rule} sends packets on by a way that is not followed, so the rules that they meet are not checked against them, and are all installed",
}

// Message says what is wrong.
func (w Conflict) Message() string {
	field := "headers"
	if len(w.Edited) > 0 {
		field = List(w.Edited)
	}
	var text strings.Builder
	for rest := messages[w.Cause]; rest != ""; {
		literal, after, _ := strings.Cut(rest, "{")
		var name string
		name, rest, _ = strings.Cut(after, "}")
		text.WriteString(literal)
		switch name {
		case "rule":
			text.WriteString(w.Rule.String())
		case "by":
			text.WriteString(listRefs(w.By))
		case "txn":
			text.WriteString(w.Rule.Txn.Name)
		case "field":
			text.WriteString(field)
		}
	}
	return text.String()
}

func listRefs(refs []ruleset.Ref) string {
	const named = 3
	var names []string
	for _, r := range refs[:min(len(refs), named)] {
		names = append(names, r.String())
	}
	if len(refs) > named {
		names = append(names, "others")
	}
	return List(names)
}

// List joins words as a sentence would.
func List(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// isRaw reports whether the operator wrote the rule itself, and so can add a key to it.
func isRaw(r ruleset.Ref) bool { return r.Txn.Module == "flows" }

// Advice returns ways out. Nothing that it offers for a drop lets a packet through.
func (w Conflict) Advice() (paths []string) {
	if len(w.By) == 0 {
		return nil
	}
	offer := func(format string, args ...any) { paths = append(paths, fmt.Sprintf(format, args...)) }
	rule, other := w.Rule, w.By[0]
	isDrop := rule.Rule.Actions.End == lang.Drop
	runFirst := func() {
		top := slices.MaxFunc(w.By, func(a, b ruleset.Ref) int { return a.Txn.Priority - b.Txn.Priority }).Txn
		offer("give %s a priority above %d, so that it runs before %s", rule.Txn.Name, top.Priority, top.Name)
	}
	expect := func() {
		// To a filter, a pass is as much part of the policy as a drop.
		if !isDrop && !rule.Rule.Actions.IsPass() && !rule.Txn.Expects(other.Txn.Name) {
			offer(`add "after: [%s]" to %s if it is meant to see the packets as edited`, other.Txn.Name, rule.Txn.Name)
		}
	}
	cede := func() {
		if !isDrop && isRaw(rule) {
			offer(`add "fallback: true" to %s so that it takes only what %s leaves`, rule, other.Txn.Name)
		}
		if !isDrop && len(w.By) == 1 && isRaw(other) {
			offer(`add "override: true" to %s if it is meant to win`, other)
		}
	}

	switch w.Cause {
	case Contradicts:
		offer("remove one of the two, or narrow its match")
	case Hidden:
		offer("put %s ahead of %s, or remove it", rule, listRefs(w.By))
	case Crosses, Ties:
		offer("give one of the two a higher priority, to say which is meant to win")
	case Promoted:
		offer(`set "shadowed: keep" on %s if the priorities are meant as written`, rule.Txn.Name)
	case DivertedAway, Led:
		expect()
		runFirst()
	case RewrittenAway, LostAll, LostSome:
		runFirst()
	case AllTaken, SomeTaken:
		cede()
		runFirst()
		offer("narrow one of the matches")
	case LedByRegister:
		offer("use another register in one of the two")
		expect()
	case Bypass:
		offer("also drop what %s takes from this source, if it is not meant to get through", other)
	}
	return paths
}
