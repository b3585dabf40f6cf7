package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/document"
)

// AsSet returns a change that makes its documents the whole of a set: it also deletes the others that are in it.
func (p *Policy) AsSet(change Change, set string) (Change, error) {
	if err := document.CheckID(set); err != nil {
		return change, &document.Error{Message: "the name of the set: " + err.Error()}
	}
	if len(change.Put) == 0 {
		return change, &document.Error{Message: fmt.Sprintf("the files have no document; to empty the set %s, delete its documents by name", set)}
	}
	var errs []error
	named := map[string]bool{}
	for _, entry := range change.Put {
		if live := p.entries[entry.Name()]; live != nil && live.Set != "" && live.Set != set && !change.Force {
			errs = append(errs, errorAt(entry.Document, "name", "%s is in the set %s; give it another name, or move it with --force", entry.Name(), live.Set))
		}
		entry.Set, named[entry.Name()] = set, true
	}
	change.Delete = slices.Clone(change.Delete)
	for _, live := range p.Documents() {
		if live.Set == set && !named[live.Name()] && !slices.Contains(change.Delete, live.Name()) {
			change.Delete = append(change.Delete, live.Name())
		}
	}
	return change, errors.Join(errs...)
}
