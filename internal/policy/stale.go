package policy

import (
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/document"
)

// A Precondition lets a change go ahead only while a document is as its author saw it.
type Precondition struct {
	// Name may be empty in a change to a single document.
	Name string
	// Revisions are those that the document may be at. Zero means that there is no such document.
	Revisions []uint64
	// Any takes every revision but zero.
	Any bool
}

// PreconditionsOf returns those that submitted documents state with their key "revision".
func PreconditionsOf(submitted []*Entry) (conditions []Precondition) {
	for _, entry := range submitted {
		if seen := entry.Document.Revision; seen != nil {
			conditions = append(conditions, Precondition{Name: entry.Name(), Revisions: []uint64{*seen}})
		}
	}
	return conditions
}

// A StaleError is a change that would erase what its author has not seen.
type StaleError struct{ Documents []Stale }

// Stale is a document that has changed since the revision Seen. Live is zero if there is none.
type Stale struct {
	Name       string
	Seen, Live uint64
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("%s is no longer at revision %d", e.Documents[0].Name, e.Documents[0].Seen)
}

// checkRevisions fails unless the preconditions of a change hold.
func (p *Policy) checkRevisions(change Change) error {
	put := map[string]*Entry{}
	for _, entry := range change.Put {
		put[entry.Name()] = entry
	}
	var stale []Stale
	for _, c := range change.Preconditions {
		found := Stale{Name: c.Name}
		if found.Name == "" {
			var err error
			if found.Name, err = change.onlyName(); err != nil {
				return err
			}
		}
		live := p.entries[found.Name]
		if live != nil {
			found.Live = live.Revision
		}
		// Submitting the live text again erases nothing, so a change can be repeated when its answer was lost.
		repeats := live != nil && put[found.Name] != nil && live.SameText(put[found.Name])
		if repeats || c.Any && live != nil || slices.Contains(c.Revisions, found.Live) {
			continue
		}
		if len(c.Revisions) > 0 {
			found.Seen = slices.Max(c.Revisions)
		}
		if !slices.Contains(stale, found) {
			stale = append(stale, found)
		}
	}
	if stale != nil {
		return &StaleError{stale}
	}
	return nil
}

func (c Change) onlyName() (string, error) {
	switch count := len(c.Put) + len(c.Delete); {
	case count != 1:
		return "", &document.Error{Message: fmt.Sprintf(`one revision cannot stand for the %d documents of this change; give each its own "revision"`, count)}
	case len(c.Put) == 1:
		return c.Put[0].Name(), nil
	}
	return c.Delete[0], nil
}
