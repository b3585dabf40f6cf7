// Package wording has the message and the advice of every finding of the engine.
package wording

import (
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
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
	DropUnproved
	Copied
	Unguarded
	Escaped
	RewrittenFirst
)

// A Conflict is what is said of one rule and the others that cause its finding.
type Conflict struct {
	Rule  ruleset.Ref
	By    []ruleset.Ref
	Cause Cause
	// First is the first transaction of the module of By, for one that has several.
	First  *ruleset.Header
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
	DropUnproved:   "{rule} could not be judged within the work budget, and a drop must be sure to hold",
	Copied:         "{rule} comes too late: {by} has sent out a copy of its packets",
	Unguarded:      "{txn} no longer guards its ports: {by} forwards packets that {rule} is there to drop",
	Escaped:        "{rule} does not stop the packets that {by} forwards first",
	RewrittenFirst: "{rule} is never hit: {by} changes the {field} of its packets first",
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
			text.WriteString(Name(w.Rule))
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

// Name returns what a message calls a rule. Plumbing goes by what it stands for, if its module says.
func Name(r ruleset.Ref) string {
	if r.Rule != nil && r.Rule.Quiet && r.Txn.Plumbing != nil {
		if part := r.Txn.Plumbing(r.Rule.ID); part != "" {
			return part + " of " + r.Txn.Name
		}
	}
	return r.String()
}

func listRefs(refs []ruleset.Ref) string {
	const named = 3
	var names []string
	for _, r := range refs[:min(len(refs), named)] {
		names = append(names, Name(r))
	}
	if len(refs) > named {
		names = append(names, "others")
	}
	return List(slices.Compact(names))
}

// List joins words as a sentence would.
func List(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}
