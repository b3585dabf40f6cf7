package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Change creates, replaces and deletes documents, or the transactions of one owner.
type Change struct {
	// Put holds the entries to create or replace. The policy keeps and modifies them.
	Put []*Entry
	// Delete names entries, or else switches to forget.
	Delete []string
	// Preconditions must all hold, or the change fails with a [StaleError].
	Preconditions []Precondition
	Time          time.Time
	// Owner is the service that makes the change. It is empty for an operator's.
	Owner string
	// Limits is nil unless a limited token makes the change.
	Limits *Limits
	// Force lets a removal break the expectations of other documents, and a set take over those of another.
	Force bool
	// Confirms makes a revision of a change that alters no document.
	Confirms bool
	// Undoes is set for the end of a trial, which goes ahead whatever conflicts with it.
	Undoes bool
	// Restores is set for a rollback. Its documents, like those of an undoing, go back to their sets of then.
	Restores bool
	// Connected lists the switches that cannot be forgotten.
	Connected []uint64
	// Halt stops the judging, and any later work on the proposal.
	Halt halt.Signal
	// Earlier may be a proposal of the same change to another policy. Its work is not done again.
	Earlier *Proposal
}

// edit returns p with the change made to its entries and switches, and without chains.
func (p *Policy) edit(change Change) (*Policy, error) {
	if err := p.checkRevisions(change); err != nil {
		return nil, err
	}
	next := &Policy{Revision: p.Revision, entries: maps.Clone(p.entries), switches: maps.Clone(p.switches), zones: p.zones}
	if len(change.Delete) > 0 || change.Owner != "" || change.Confirms || change.Undoes {
		next.Revision++
	}
	for _, name := range change.Delete {
		if err := p.deleteFrom(next, name, change); err != nil {
			return nil, err
		}
	}
	for _, entry := range change.Put {
		if slices.Contains(change.Delete, entry.Name()) {
			return nil, errorAt(entry.Document, "name", "the same change also deletes %q", entry.Name())
		}
		old := p.entries[entry.Name()]
		if old != nil && !change.Undoes && !change.Restores {
			entry.Set = cmp.Or(entry.Set, old.Set)
		}
		switch {
		case old != nil && old.Owner != entry.Owner:
			return nil, errorAt(entry.Document, "name", "%s", old.ownedByOther())
		case old != nil && old.Same(entry):
			entry.Revision, entry.Updated, entry.Token = old.Revision, old.Updated, old.Token
		default:
			next.Revision = p.Revision + 1
			entry.Revision, entry.Updated = next.Revision, change.Time
			if old != nil && old.SameText(entry) {
				entry.Token = old.Token
			} else if change.Limits != nil {
				entry.Token = change.Limits.Token
			}
		}
		next.entries[entry.Name()] = entry
	}
	return next, nil
}

func (p *Policy) deleteFrom(next *Policy, name string, change Change) error {
	entry := p.entries[name]
	if entry != nil && entry.Owner != change.Owner {
		return &document.Error{Message: entry.ownedByOther()}
	}
	delete(next.entries, name)

	named := false
	for _, sw := range p.switches {
		if entry != nil && p.roles[sw.ID] == entry || entry == nil && name != "" && ParseSelector(name).Chooses(sw) {
			if named = true; !slices.Contains(change.Connected, sw.ID) {
				delete(next.switches, sw.ID)
				if entry == nil {
					return nil
				}
			}
		}
	}
	switch {
	case entry != nil:
		return nil
	case named:
		return &document.Error{Message: fmt.Sprintf("switch %s is connected, so it cannot be forgotten", name)}
	}
	_, err := p.FindDocument(name)
	return err
}

func (e *Entry) ownedByOther() string {
	if e.Owner == "" {
		return fmt.Sprintf("the name %s is taken by the document at %s:%d; delete that, or give it another name",
			e.Name(), e.Document.File, e.Document.Line)
	}
	return fmt.Sprintf("transaction %s belongs to %s, and changes only with the resources of that API", e.Name(), e.Owner)
}

// onlyLosesSwitches reports whether the change only removes switches and switch documents.
func (p *Policy) onlyLosesSwitches(change Change) bool {
	return len(change.Put) == 0 && !slices.ContainsFunc(change.Delete, func(name string) bool {
		return p.entries[name] != nil && p.entries[name].Role == nil
	})
}

// checkPriorities refuses a submitted transaction that shares its priority and
// a switch with another.
func (p *Policy) checkPriorities(submitted []*Entry) error {
	var errs []error
	for i, entry := range submitted {
		clashes := func(other *Entry) bool {
			// Of two submitted ones, the error goes to the later.
			return other.Document.Priority == entry.Document.Priority && !slices.Contains(submitted[i:], p.entries[other.Name()])
		}
		for _, chain := range p.chains {
			if at := slices.IndexFunc(chain.Entries, clashes); at >= 0 && chain.Runs(entry.Name()) {
				errs = append(errs, duplicatePriority(entry, chain.Entries[at], chain.Scopes[0]))
				break
			}
		}
	}
	return errors.Join(errs...)
}

func duplicatePriority(entry, other *Entry, scope Scope) error {
	where := ""
	if scope != (Scope{}) {
		where = " on switch " + scope.String()
	}
	movable := entry
	if entry.Owner != "" {
		movable = other
	}
	return errorAt(entry.Document, "priority", "duplicate priority %d: transaction %s (%s) has it too%s; give %s another",
		entry.Document.Priority, other.Name(), other.origin(), where, movable.Name())
}
