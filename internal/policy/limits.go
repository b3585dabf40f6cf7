package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
)

// Limits are those of the token that makes a change.
type Limits struct {
	Token string
	// Include reports whether the token may change a document.
	Include func(*document.Document) bool
}

func (l *Limits) exclude(entry *Entry) bool {
	return l != nil && (entry.Owner != "" || !l.Include(entry.Document))
}

// bounds tells the engine which transactions of p, the outcome of a change, lie outside the
// author's limits, and which a limited token wrote and so cannot reject the change.
func (p *Policy) bounds(limits *Limits, submitted []*Entry) conflict.Bounds {
	bounds := conflict.Bounds{Outside: map[string]bool{}, Delegated: map[string]bool{}}
	for name, entry := range p.entries {
		outside := limits.exclude(entry)
		if outside {
			bounds.Outside[name] = true
		}
		// Rules that an admin appends are the admin's own, whoever wrote the document.
		appended := entry.Extends != nil && slices.Contains(submitted, entry)
		if entry.Token != "" && (outside || limits == nil && !appended) {
			bounds.Delegated[name] = true
		}
	}
	return bounds
}

// upstream returns the rules, before the change, of the switches that links lead from. It returns
// nil if no link leads to this chain. The old rules will do, as a token cannot change those that bind it.
func (p *Policy) upstream(old *Policy, chain *Chain) (rules []*conflict.Chain) {
	links := p.links()
	if !slices.ContainsFunc(links, func(l link) bool { return p.nearest(l.to.Switch).sameRules(chain) }) {
		return nil
	}
	for _, l := range links {
		if from := old.nearest(l.from.Switch).Rules; !slices.Contains(rules, from) {
			rules = append(rules, from)
		}
	}
	return rules
}

// refusingPath reports whether a new finding on the paths over links refuses the change.
func refusingPath(f conflict.Finding, change Change, bounds conflict.Bounds) bool {
	name := f.Rule.Txn.Name
	// A pure removal is refused only for an expectation, or if it undoes what its author could not change.
	expected := (f.Kind == conflict.Unmet || f.Kind == conflict.Undecided) && !change.Force
	return f.Severity == conflict.Error && (bounds.Outside[name] || (len(change.Put) > 0 || expected) && !bounds.Delegated[name])
}

// checkPlacement refuses a change to switch documents that takes a transaction
// outside its author's limits off a switch.
func (p *Policy) checkPlacement(old *Policy, limits *Limits) error {
	if limits == nil {
		return nil
	}
	var errs []error
	for _, entry := range old.Entries() {
		if len(entry.Selectors) == 0 || !limits.exclude(entry) {
			continue
		}
		var scopes []Scope
		for _, selector := range entry.Selectors {
			if named := old.resolve(selector); named != selector {
				scopes = append(scopes, named) // It may not have connected yet.
			}
		}
		for _, sw := range old.Switches() {
			scopes = append(scopes, sw.scope())
		}
		if at := slices.IndexFunc(scopes, func(s Scope) bool { return old.runs(entry, s) && !p.runs(entry, s) }); at >= 0 {
			errs = append(errs, &document.Error{Message: fmt.Sprintf(
				"the change would take %s off switch %s, and that transaction lies outside the limits of token %s", entry.Name(), scopes[at], limits.Token)})
		}
	}
	return errors.Join(errs...)
}
