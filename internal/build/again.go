package build

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/module"
)

// Parsed is a transaction that is ready to be judged, with what its module submitted.
type Parsed struct {
	Built
	Submitted *module.Transaction
	// Extends is the transaction that this one is with more rules at its end, if any.
	Extends *conflict.Transaction

	onWatchdog *watchdog
}

// Parse is [Registry.Build], keeping what the module submitted.
func (r *Registry) Parse(doc *document.Document) (*Parsed, error) {
	b := &builder{doc: doc, spec: doc.Spec()}
	m := r.modules[doc.Module]
	if m == nil {
		message := fmt.Sprintf("unknown module %q; %s", doc.Module, document.Suggest(doc.Module, r.Names()))
		return nil, document.Errors{b.spec.BlameHeader("module", 0, message)}
	}
	submitted, err := m.run(doc.Module, func() (*module.Transaction, error) { return m.Build(b.spec) })
	return b.parse(submitted, err, nil)
}

// Again parses another transaction of a document, such as the next of a service.
// What it has in common with like, earlier ones of the same document, is shared
// with them and not parsed.
func Again(doc *document.Document, submit func() (*module.Transaction, error), like ...*Parsed) (*Parsed, error) {
	return again(doc, newOnWatchdog(), submit, like)
}

// On is [Again] for the transaction that p has for one switch.
func (p *Parsed) On(here module.Host, fabric module.Fabric, like ...*Parsed) (*Parsed, error) {
	return again(p.Document, p.onWatchdog, func() (*module.Transaction, error) { return p.Submitted.On(here, fabric) }, like)
}

func again(doc *document.Document, w *watchdog, submit func() (*module.Transaction, error), like []*Parsed) (*Parsed, error) {
	b := &builder{doc: doc, spec: doc.Spec(), varies: true}
	submitted, err := w.run(doc.Module, submit)
	return b.parse(submitted, err, slices.DeleteFunc(slices.Clone(like), func(p *Parsed) bool { return p == nil || p.Document != doc }))
}

// parse takes what a module returned.
func (b *builder) parse(submitted *module.Transaction, err error, like []*Parsed) (*Parsed, error) {
	if decoding, ok := err.(document.Errors); ok { //nolint:errorlint // a joined error has more to report
		return nil, decoding
	} else if err != nil {
		b.blameModuleError(err)
		return nil, b.mistakes.Err()
	}
	parsed := &Parsed{Built: Built{Document: b.doc, React: submitted.React}, Submitted: submitted}
	if submitted.React != nil {
		parsed.ReactsAs = b.reactsAs(submitted)
	}
	if submitted.On != nil {
		parsed.onWatchdog = newOnWatchdog()
	}
	if at := slices.IndexFunc(like, func(p *Parsed) bool { return sameRules(p.Submitted, submitted) }); at >= 0 {
		parsed.Transaction = like[at].Transaction
		return parsed, nil
	}
	if len(like) > 0 {
		parsed.Transaction = b.reusing(like[0], submitted)
	} else {
		parsed.Transaction = b.transaction(submitted)
	}
	if err := b.mistakes.Err(); err != nil {
		return nil, err
	}
	parsed.Transaction.Reacts = submitted.React != nil
	return parsed, nil
}

// reactsAs digests all that a reactor may depend on.
func (b *builder) reactsAs(submitted *module.Transaction) (sum [sha256.Size]byte) {
	digest := sha256.New()
	digest.Write([]byte(b.doc.Module + "/" + submitted.ReactKey))
	if submitted.ReactKey == "" {
		digest.Write(b.spec.JSON())
		if b.varies {
			// These types always encode.
			_ = json.NewEncoder(digest).Encode([]any{submitted.Rules, submitted.Sets, submitted.PortGroups})
		}
	}
	digest.Sum(sum[:0])
	return sum
}

// sameRules reports whether the engine would be given the same.
func sameRules(a, b *module.Transaction) bool {
	rest := func(t module.Transaction) module.Transaction {
		t.Rules, t.React, t.ReactKey, t.On, t.Status = nil, nil, "", nil, nil
		return t
	}
	return (a.React == nil) == (b.React == nil) && slices.Equal(a.Rules, b.Rules) && reflect.DeepEqual(rest(*a), rest(*b))
}

// reusing parses only the rules that old does not have, or whose sets have changed.
func (b *builder) reusing(old *Parsed, submitted *module.Transaction) *conflict.Transaction {
	position := make(map[string]int, len(old.Submitted.Rules))
	for i := range old.Submitted.Rules {
		position[old.Transaction.Rules[i].ID] = i
	}
	changed := changedSets(old.Submitted, submitted)
	rules, ids := make([]*conflict.Rule, len(submitted.Rules)), make(map[string]bool, len(submitted.Rules))
	fresh := *submitted
	fresh.Rules = nil
	for i, rule := range submitted.Rules {
		id := cmp.Or(rule.ID, strconv.Itoa(i+1))
		if ids[id] {
			return b.transaction(submitted) // It reports the duplicate.
		}
		ids[id] = true
		if at, had := position[id]; had && old.Submitted.Rules[at] == rule && !namesAny(rule, changed) {
			rules[i] = old.Transaction.Rules[at]
		} else {
			rule.ID = id
			fresh.Rules = append(fresh.Rules, rule)
		}
	}
	// A set that has been parsed before holds no mistake.
	fresh.Sets = maps.Clone(fresh.Sets)
	maps.DeleteFunc(fresh.Sets, func(name string, members []string) bool {
		return len(fresh.Datapaths)+len(b.doc.Expect) == 0 && slices.Equal(members, old.Submitted.Sets[name]) && len(members) > 0 && !usesSet(&fresh, name)
	})
	transaction := b.transaction(&fresh)
	if b.mistakes.Err() != nil {
		return nil
	}
	for i := range rules {
		if rules[i] == nil {
			rules[i], transaction.Rules = transaction.Rules[0], transaction.Rules[1:]
		}
	}
	transaction.Rules = append(rules, transaction.Rules...)
	return transaction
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
	return changed
}

// usesSet may say so wrongly, and does not look among many rules.
func usesSet(t *module.Transaction, name string) bool {
	const many = 64
	name = "$" + name
	return len(t.Rules) > many || slices.ContainsFunc(t.Rules, func(r module.Rule) bool { return namesAny(r, []string{name}) }) ||
		slices.ContainsFunc(t.Zones, func(z module.Zone) bool { return strings.Contains(string(z.Match), name) })
}

// namesAny may also say so of a longer name, which costs only a parse.
func namesAny(rule module.Rule, sets []string) bool {
	return slices.ContainsFunc(sets, func(set string) bool {
		return strings.Contains(string(rule.Match), set) || strings.Contains(string(rule.Actions), set)
	})
}
