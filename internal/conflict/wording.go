package conflict

import (
	"fmt"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A wording puts one finding in words.
type wording struct {
	*Finding
	cause  cause
	edited []string // the fields that carry a dependency
}

// messages has {rule} for the rule, {by} for the others, {txn} for the rule's
// transaction and {field} for what was edited.
var messages = [...]string{
	contradicts:    "{rule} has the same match as {by} and other actions",
	repeats:        "{rule} is not needed: its packets get the same actions from {by}",
	hidden:         "{rule} is never hit: its packets go to {by}",
	matchesNothing: "{rule} matches no packet",
	cutOff:         "{rule} is never hit: the earlier stages of {txn} keep every packet from it",
	crosses:        "{rule} overlaps {by}, which has its priority and other actions; the common packets go to {by}",
	promoted:       "{rule} was moved above {by}, which contains it",
	divertedAway:   "{rule} misses packets because {by} changed their {field} first",
	rewrittenAway:  "{rule} misses packets that were rewritten and forwarded first, by {by}",
	allTaken:       "{rule} is never hit: all of its packets end earlier, at {by}",
	someTaken:      "{rule} loses packets to {by}, which forwards them first",
	noneServed:     "{rule} is not hit while its packets end earlier, at {by}",
	allShared:      "{rule} is already done by {by}",
	someCeded:      "{rule} leaves some of its packets to {by}",
	lostAll:        "{rule} is never hit: {txn} runs after {by}, which has changed the {field} of all its packets",
	lostSome:       "{rule} lets packets pass because {by} changes their {field} first",
	ledByRegister:  "{rule} is hit because of what {by} left in {field}: both use that register",
	led:            "{rule} also takes packets that match it only once {by} has changed their {field}",
	bypass:         "{rule} can be bypassed: {by} changes the {field} of other packets to what it forbids",
	merged:         "{rule} gets all of its packets from {by}, so one flow does the work of both",
	gaveUp:         "{rule} could not be judged within the work budget, and is installed as written",
	ties:           "{rule} overlaps {by}, which has its priority and other actions; OVN leaves open which wins, and here it is {by}",
	strays:         "{rule} sends packets on by a way that is not followed, so the rules that they meet are not checked against them, and are all installed",
}

func (w wording) message() string {
	field := "headers"
	if len(w.edited) > 0 {
		field = list(w.edited)
	}
	var text strings.Builder
	for rest := messages[w.cause]; rest != ""; {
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

func listRefs(refs []Ref) string {
	const named = 3
	var names []string
	for _, r := range refs[:min(len(refs), named)] {
		names = append(names, r.String())
	}
	if len(refs) > named {
		names = append(names, "others")
	}
	return list(names)
}

func list(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// isRaw reports whether the operator wrote the rule itself, and so can add a key to it.
func (r Ref) isRaw() bool { return r.Txn.Module == "flows" }

// advice returns ways out. Nothing that it offers for a drop lets a packet through.
func (w wording) advice() (ways []string) {
	if w.Severity == Note || len(w.By) == 0 {
		return nil
	}
	offer := func(format string, args ...any) { ways = append(ways, fmt.Sprintf(format, args...)) }
	rule, other := w.Rule, w.By[0]
	isDrop := rule.Rule.Actions.End == lang.Drop
	runFirst := func() {
		top := slices.MaxFunc(w.By, func(a, b Ref) int { return a.Txn.Priority - b.Txn.Priority }).Txn
		offer("give %s a priority above %d, so that it runs before %s", rule.Txn.Name, top.Priority, top.Name)
	}
	expect := func() {
		// To a filter, a pass is as much part of the policy as a drop.
		if !isDrop && !rule.Rule.Actions.IsPass() && !rule.Txn.expects(other.Txn.Name) {
			offer(`add "after: [%s]" to %s if it is meant to see the packets as edited`, other.Txn.Name, rule.Txn.Name)
		}
	}
	cede := func() {
		if !isDrop && rule.isRaw() {
			offer(`add "fallback: true" to %s so that it takes only what %s leaves`, rule, other.Txn.Name)
		}
		if !isDrop && len(w.By) == 1 && other.isRaw() {
			offer(`add "override: true" to %s if it is meant to win`, other)
		}
	}

	switch w.cause {
	case contradicts:
		offer("remove one of the two, or narrow its match")
	case hidden:
		offer("put %s ahead of %s, or remove it", rule, listRefs(w.By))
	case crosses, ties:
		offer("give one of the two a higher priority, to say which is meant to win")
	case promoted:
		offer(`set "shadowed: keep" on %s if the priorities are meant as written`, rule.Txn.Name)
	case divertedAway, led:
		expect()
		runFirst()
	case rewrittenAway, lostAll, lostSome:
		runFirst()
	case allTaken, someTaken:
		cede()
		runFirst()
		offer("narrow one of the matches")
	case ledByRegister:
		offer("use another register in one of the two")
		expect()
	case bypass:
		offer("also drop what %s takes from this source, if it is not meant to get through", other)
	}
	return ways
}

// appendUnmet adds the finding for an expectation, if it has one.
func (c *Chain) appendUnmet(findings []Finding, txn *transaction, x *expectation, p proof) []Finding {
	f := Finding{Severity: Error, Kind: Unmet, Resolution: Rejected, Rule: Ref{txn.Header, x.rule}}
	switch {
	case p.unfollowed:
		f.Severity, f.Kind, f.Resolution = Warning, Undecided, Kept
		f.Message = f.Rule.String() + ` cannot be proved: its packets meet a logical datapath, or a rule with several ways on; "trace" follows one packet`
		return append(findings, f)
	case p.undecided:
		f.Severity, f.Kind, f.Resolution = Warning, Undecided, Kept
		f.Message = f.Rule.String() + " could not be proved within the work budget"
		return append(findings, f)
	case p.packet == "":
		return findings
	}
	packet := p.packet.Packet()
	f.Witness = lang.FormatPacket(&packet, x.Match.Fields()&headerFields)
	ways := (&Node{Chain: c}).ways(packet)
	way := ways[max(0, slices.IndexFunc(ways, func(w Way) bool { return w.outcome() != x.outcome() }))]
	f.By = way.causes()
	f.Message = fmt.Sprintf("%s expects %s, but ", f.Rule, x.outcome())
	switch {
	case way.Reason != "":
		f.Message += "a packet is dropped: " + way.Reason
	case way.End == string(lang.Drop):
		f.Message += f.By[0].String() + " drops a packet"
	default:
		f.Message += fmt.Sprintf("%s ends a packet with %s", f.By[0], way.outcome())
	}
	f.Advice = []string{"change the rules that this packet meets, or narrow the expectation if it is not meant for such packets"}
	return append(findings, f)
}

// appendLimit adds the finding for a packet that recirculates too often.
func (c *Chain) appendLimit(findings []Finding) []Finding {
	if c.tooDeep.packet == "" {
		return findings
	}
	packet, rules := c.tooDeep.packet.Packet(), c.refs(c.tooDeep.by)
	slices.Reverse(rules[1:])
	return append(findings, Finding{
		Severity: Error, Kind: Limit, Resolution: Rejected, Rule: rules[0], By: rules[1:],
		Witness: lang.FormatPacket(&packet, fs.Fields(0)),
		Message: fmt.Sprintf("%s translates a connection again after %s, which needs more recirculations than the 6 that the switch allows",
			rules[0], listRefs(rules[1:])),
		Advice: []string{"translate straight to the final address in one of them"},
	})
}
