package build

import (
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/module"
)

// few is the most rules, or sets, that are worth searching for each of the others.
const few = 64

// knownRules returns, for each submitted rule, an old one that is spelt alike and
// names no set that has changed, or nil.
func (b *builder) knownRules(submitted *module.Transaction) []*conflict.Rule {
	known := make([]*conflict.Rule, len(submitted.Rules))
	if b.old == nil || b.old.Document.Audit && !b.doc.Audit {
		return known
	}
	type spelling struct {
		match   module.Match
		actions module.Actions
	}
	old, changed := b.old.Submitted.Rules, changedSets(b.old.Submitted, submitted)
	if len(old) > 0 && b.old.Transaction.Declared != nil { // What it has named may have other bits now.
		changed = append(changed, lang.RegisterPrefix)
		for _, set := range b.old.Transaction.Declared.Sets {
			changed = append(changed, "$"+set.Name)
		}
	}
	var position map[spelling]int
	next := 0 // Most rules follow the one that they followed before.
	for i, rule := range submitted.Rules {
		at, had := next, next < len(old) && old[next].Match == rule.Match && old[next].Actions == rule.Actions
		if !had && position == nil {
			position = make(map[spelling]int, len(old))
			for at := range old {
				position[spelling{old[at].Match, old[at].Actions}] = at
			}
		}
		if !had {
			at, had = position[spelling{rule.Match, rule.Actions}]
		}
		if !had {
			continue
		}
		if next = at + 1; !namesAny(rule, changed) && !b.old.Transaction.Rules[at].Audits {
			known[i] = b.old.Transaction.Rules[at]
		}
	}
	return known
}

// changedSets returns, as "$name" and "@name", the sets of old that differ in now.
func changedSets(old, now *module.Transaction) (changed []string) {
	compare := func(sigil string, old, now map[string][]string) {
		for name, members := range old {
			if others, stays := now[name]; !stays || !slices.Equal(members, others) {
				changed = append(changed, sigil+name)
			}
		}
	}
	compare("$", old.Sets, now.Sets)
	compare("@", old.PortGroups, now.PortGroups)
	if len(changed) > few {
		return []string{"$", "@"}
	}
	return changed
}

// namesAny may also say so of a longer name, which costs only a parse.
func namesAny(rule module.Rule, sets []string) bool {
	return slices.ContainsFunc(sets, func(set string) bool {
		return strings.Contains(string(rule.Match), set) || strings.Contains(string(rule.Actions), set)
	})
}

// setsToParse leaves out the sets that have been found right before, and that nothing new names.
func (b *builder) setsToParse(submitted *module.Transaction, known []*conflict.Rule) map[string][]string {
	var fresh []module.Rule
	for i := 0; i < len(known) && len(fresh) <= few; i++ {
		if known[i] == nil {
			fresh = append(fresh, submitted.Rules[i])
		}
	}
	for _, zone := range submitted.Zones {
		fresh = append(fresh, module.Rule{Match: zone.Match})
	}
	for _, vital := range submitted.Pacts.Vitals {
		fresh = append(fresh, module.Rule{Match: vital.Match})
	}
	for _, owned := range submitted.Pacts.Owns {
		fresh = append(fresh, module.Rule{Match: owned.Translated})
	}
	if b.old == nil || len(fresh) > few || len(submitted.Datapaths)+len(b.doc.Expect) > 0 {
		return submitted.Sets
	}
	sets := maps.Clone(submitted.Sets)
	for name, members := range sets {
		old, had := b.old.Submitted.Sets[name]
		if had && slices.Equal(members, old) && !slices.ContainsFunc(fresh, func(r module.Rule) bool { return namesAny(r, []string{"$" + name}) }) {
			sets[name] = nil // Its name stays, to be suggested for a misspelt one.
		}
	}
	return sets
}

// knownZones returns the rules of the old zones whose matches name nothing that could have changed.
func (b *builder) knownZones(submitted *module.Transaction) map[module.Zone]*conflict.Rule {
	if b.old == nil || len(b.old.Submitted.Zones) == 0 || b.old.Transaction.Declared != nil {
		return nil
	}
	zones, changed := b.old.Submitted.Zones, changedSets(b.old.Submitted, submitted)
	rules, known := b.old.Transaction.Rules[len(b.old.Submitted.Rules):], make(map[module.Zone]*conflict.Rule, len(zones))
	for i, z := range zones {
		if !namesAny(module.Rule{Match: z.Match}, changed) {
			known[z] = rules[i]
		}
	}
	return known
}
