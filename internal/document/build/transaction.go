package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/support/parallel"
	"github.com/flowpact/flowpact/module"
)

var policies = map[module.Shadowed]ruleset.Policy{
	module.Promote: ruleset.Promote,
	module.Keep:    ruleset.Keep,
	module.Reject:  ruleset.Reject,
}

// A builder is the state of one build.
type builder struct {
	halt     halt.Signal
	doc      *document.Document
	spec     *document.Spec
	mistakes document.Collector
	lines    map[string]int // of the rules so far, by id
	// varies is set if the rules do not follow from the spec alone.
	varies bool
	// old, if not nil, is an earlier transaction whose rules need not be parsed again.
	old *Parsed
	// declared is set from the start if the transaction has been given its bits.
	declared *lang.Declared
}

func (b *builder) blame(path module.Path, column int, format string, args ...any) {
	b.mistakes.Add(func() *document.Error {
		b.halt.Afford(b.doc.TreeSize())
		return b.spec.Blame(path, column, fmt.Sprintf(format, args...))
	})
}

func (b *builder) transaction(submitted *module.Transaction) *conflict.Transaction {
	rules := len(submitted.Rules)
	for _, d := range submitted.Datapaths {
		rules += len(d.Flows) + len(d.Ports)
	}
	b.halt.Take(rules * memory.Rule)
	known := b.knownRules(submitted)
	sets := b.setsToParse(submitted, known)
	if dynamic := b.declared.DynamicSets(); dynamic != nil {
		sets = maps.Collect(maps.All(sets))
		for _, set := range dynamic {
			sets[set.Name] = set.Within
		}
	}
	parser, err := lang.NewParser(sets)
	if err != nil {
		b.blameSets(submitted.Sets, cmp.Or(submitted.SetsOrigin, "sets"), err)
		return nil
	}
	parser.SetHalt(b.halt)
	parser.Declare(b.declared)
	parser.SetPortGroups(submitted.PortGroups)
	b.lines = make(map[string]int, len(submitted.Rules))
	t := &conflict.Transaction{
		Header: b.header(submitted),
		Rules:  b.rules(parser, submitted.Rules, known),
		Expect: b.expectations(parser),
	}
	pacts := submitted.Pacts
	pacts.Guard = pacts.Guard && !b.doc.Audit
	t.Pacts = b.pacts(parser, pacts)
	b.addZones(t, parser, submitted)
	b.addDatapaths(t, parser, submitted.Datapaths)
	if b.declared != nil && b.mistakes.Err() == nil {
		b.checkLookups(t, submitted.Rules)
	}
	return t
}

// blameSets finds the members that the parser refused, by trying each alone.
func (b *builder) blameSets(sets map[string][]string, origin module.Path, whole error) {
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		path := origin.Key(name)
		if _, err := lang.NewParser(map[string][]string{name: nil}); err != nil {
			b.blame(path, 0, "%v", err)
			continue
		}
		for i, member := range sets[name] {
			if _, err := lang.NewParser(map[string][]string{name: {member}}); err != nil {
				b.blame(path.Index(i), 0, "%v", err)
			}
		}
	}
	if b.mistakes.Err() == nil {
		b.blame(origin, 0, "%v", whole)
	}
}

func (b *builder) header(submitted *module.Transaction) conflict.Header {
	shadowed := cmp.Or(b.doc.Shadowed, submitted.Shadowed, module.Promote)
	if shadowed == module.Promote && len(submitted.DynamicSets) > 0 { // Which rule contains another would depend on the members.
		if shadowed = module.Keep; b.doc.Shadowed == module.Promote {
			b.mistakes.Add(func() *document.Error {
				return b.spec.BlameHeader("shadowed", 0, "shadowed: the rules of a document with dynamic sets keep their order; write keep or reject")
			})
		}
	}
	policy, ok := policies[shadowed]
	if !ok {
		b.blame("", 0, "module %s asks for the unknown shadowed policy %q", b.doc.Module, shadowed)
	}
	after := slices.Concat(submitted.After, b.doc.After)
	slices.Sort(after)
	return conflict.Header{
		Name: b.doc.Name, Module: b.doc.Module, File: b.doc.File, Line: b.doc.Line,
		Priority: b.doc.Priority, After: slices.Compact(after), Shadowed: policy, Acknowledged: b.doc.Acknowledge, Plumbing: submitted.Plumbing,
		Declared: b.declared, Reacts: submitted.React != nil,
	}
}

func (b *builder) rules(parser *lang.Parser, submitted []module.Rule, known []*conflict.Rule) []*conflict.Rule {
	rules := make([]*conflict.Rule, len(submitted))
	errs := make([]error, len(submitted))
	parallel.Each(len(submitted), 256, func() func(int) {
		parser := parser.Fork()
		return func(i int) {
			b.halt.Check()
			from := &submitted[i]
			rule := &conflict.Rule{
				ID: from.ID, Egress: from.Pipeline == module.Egress, Stage: from.Stage, Priority: from.Priority, MatchText: string(from.Match), ActionsText: string(from.Actions),
				Override: from.Override, Fallback: from.Fallback, Quiet: from.Quiet, Learns: from.Learns, Logs: from.Log,
				Named: from.ID != "" && !from.Unnamed && !from.Quiet,
			}
			if parser.SetEgress(rule.Egress); known[i] != nil {
				rule.Match, rule.Actions = known[i].Match, known[i].Actions
			} else {
				rule.Match, rule.Actions, errs[i] = parser.Rule(rule.MatchText, rule.ActionsText)
			}
			if rule.Egress && errs[i] == nil {
				errs[i] = rule.Actions.CheckEgress()
			}
			if b.doc.Audit && errs[i] == nil {
				errs[i] = audit(rule)
			}
			rules[i] = rule
		}
	})
	for i, rule := range rules {
		b.halt.Check()
		from := &submitted[i]
		if rule.Line = b.spec.Line(from.Origin); rule.ID == "" {
			rule.ID = strconv.Itoa(i + 1)
		}
		b.claimID(rule, from.Origin)
		if rule.Stage < 0 {
			b.blame(from.Origin, 0, "rule %s has a negative stage", rule.ID)
		}
		if !rule.Egress && cmp.Or(from.Pipeline, module.Ingress) != module.Ingress {
			b.blame(from.Origin, 0, `rule %s: a pipeline is "ingress" or "egress"`, rule.ID)
		}
		if errs[i] != nil {
			b.blameRule(rule, from.Origin, errs[i])
		}
	}
	return rules
}

func (b *builder) claimID(rule *conflict.Rule, origin module.Path) {
	if err := document.CheckID(rule.ID); err != nil {
		b.blame(origin, 0, "id: %v", err)
	} else if line, taken := b.lines[rule.ID]; taken {
		b.blame(origin, 0, "duplicate id %q: also on line %d", rule.ID, line)
	} else {
		b.lines[rule.ID] = rule.Line
	}
}

func (b *builder) blameRule(rule *conflict.Rule, origin module.Path, err error) {
	syntax, ok := errors.AsType[*lang.Error](err)
	switch {
	case errors.Is(err, errNoFilter):
		if b.mistakes.Err() == nil {
			b.blame(origin, 0, "rule %s %v", rule.ID, err)
		}
	case !ok:
		b.blame(origin, 0, "rule %s: %v", rule.ID, err)
	case b.doc.Module == document.RawModule || rule.Stage < 0 && rule.Stage != lang.ZoneStage:
		text := rule.MatchText
		if syntax.Part == "actions" {
			text = rule.ActionsText
		}
		b.blame(origin.Key(syntax.Part), syntax.Column, "%s: %s", syntax.Part, Describe(syntax, text))
	default: // the operator has not seen this text, so show it
		b.blame(origin, 0, "module %s made the invalid rule %s: %s: %s, in: %.200s => %.200s",
			b.doc.Module, rule.ID, syntax.Part, syntax.Message, rule.MatchText, rule.ActionsText)
	}
}

func (b *builder) addZones(t *conflict.Transaction, parser *lang.Parser, submitted *module.Transaction) {
	seen, known := map[string]int{}, b.knownZones(submitted)
	for _, z := range submitted.Zones {
		seen[z.Name]++
		if was := known[z]; was != nil && strings.HasSuffix(was.ID, ":"+strconv.Itoa(seen[z.Name])) && was.Line == b.spec.Line(z.Origin) {
			t.Rules = append(t.Rules, was)
			continue
		}
		rule := &conflict.Rule{
			ID: fmt.Sprintf("zone:%s:%d", z.Name, seen[z.Name]), Stage: lang.ZoneStage, Line: b.spec.Line(z.Origin), Quiet: true, Fallback: z.Fallback,
			MatchText: string(z.Match), ActionsText: "track in zone " + strconv.Quote(z.Name),
			Actions: lang.Scripted(lang.Script{{Op: lang.OpUseZone, Zone: lang.NamedZone(z.Name)}}),
		}
		var err error
		if rule.Match, err = parser.Match(rule.MatchText); err != nil {
			b.blameRule(rule, z.Origin, err)
		} else if rule.Match.Fields()&lang.ConnectionFields != 0 {
			b.blame(z.Origin, 0, "zone %s is chosen before tracking, so its match cannot name a connection's state", z.Name)
		}
		t.Rules = append(t.Rules, rule)
	}
}
