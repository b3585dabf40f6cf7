package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/support/spell"
)

// A NotFoundError says that nothing has a given name.
type NotFoundError struct{ Message string }

func (e *NotFoundError) Error() string { return e.Message }

// NotFound reports an unknown name with the choices that exist.
func NotFound(what, name string, choices []string) error {
	const listable = 10
	message := fmt.Sprintf("no %s is named %q", what, name)
	switch nearest := spell.Nearest(name, choices); {
	case nearest != "":
		message += fmt.Sprintf("; did you mean %q?", nearest)
	case len(choices) == 1:
		message += "; there is only " + choices[0]
	case len(choices) > 1 && len(choices) <= listable:
		message += "; there are " + strings.Join(choices, ", ")
	}
	return &NotFoundError{message}
}

// Find returns the named transaction.
func (p *Policy) Find(name string) (*Entry, error) {
	entry, err := p.FindDocument(name)
	if err == nil && entry.Role != nil {
		return nil, &NotFoundError{name + " is a switch document, which has no rules"}
	}
	return entry, err
}

// FindDocument returns the named transaction or switch document.
func (p *Policy) FindDocument(name string) (*Entry, error) {
	if entry := p.entries[name]; entry != nil {
		return entry, nil
	}
	return nil, NotFound("transaction", name, slices.Sorted(maps.Keys(p.entries)))
}

// FindSwitches returns the known switches that a selector or a switch document names, at least one.
// The empty selector names all, of which there may be none.
func (p *Policy) FindSwitches(selector string) ([]Switch, error) {
	switches := p.Switches()
	if selector == "" {
		return switches, nil
	}
	wanted := p.resolve(ParseSelector(selector))
	if entry := p.entries[selector]; entry != nil && entry.Role != nil {
		if sw, found := p.described(entry); found {
			return []Switch{sw}, nil
		}
	}
	switches = slices.DeleteFunc(switches, func(sw Switch) bool { return !wanted.Chooses(sw) })
	if len(switches) == 0 {
		var names []string
		for _, sw := range p.Switches() {
			names = append(names, cmp.Or(sw.Description, FormatID(sw.ID)))
		}
		return nil, NotFound("switch", selector, names)
	}
	return switches, nil
}

// FindChain returns the chain of the switches that a selector names, known or
// not. Without a selector it returns the only chain that can be meant.
func (p *Policy) FindChain(selector string) (*Chain, error) {
	switches, err := p.FindSwitches(selector)
	if err != nil {
		if chain := p.byScope[p.resolve(ParseSelector(selector))]; chain != nil {
			return chain, nil
		}
		return nil, err
	}
	var candidates []*Chain
	for _, sw := range switches {
		if chain := p.ChainOf(sw); !slices.ContainsFunc(candidates, chain.sameRules) {
			candidates = append(candidates, chain)
		}
	}
	if len(candidates) == 0 {
		// Only the first chain can be empty. If there are others, it is not the one meant.
		if candidates = p.chains; len(candidates) > 1 && len(candidates[0].Entries) == 0 {
			candidates = candidates[1:]
		}
	}
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case selector == "" && candidates[0] == p.chains[0] && len(switches) == 0:
		return p.chains[0], nil
	}
	example := candidates[len(candidates)-1].Scopes[0]
	if len(switches) > 0 {
		example = switches[0].scope()
	}
	return nil, &document.Error{Message: fmt.Sprintf(
		"the switches run different chains: name one switch, such as %s", example.selectors()[0])}
}

// SwitchWith returns the id of the first switch whose own variant of a
// transaction has a rule, or "".
func (p *Policy) SwitchWith(txn, rule string) string {
	for _, sw := range p.Switches() {
		if p.Variant(sw.ID, txn) != nil && p.ChainOf(sw).Rules.Find(txn, rule) != nil {
			return FormatID(sw.ID)
		}
	}
	return ""
}

// NoSuchRevision is the error for a revision that has not been made.
func (p *Policy) NoSuchRevision(revision uint64) error {
	return &NotFoundError{fmt.Sprintf("no change has the revision %d; the latest is %d", revision, p.Revision)}
}
