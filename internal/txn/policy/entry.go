package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/build"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/module"
)

// An Entry is a transaction and the switches that it is for.
type Entry struct {
	*build.Built
	// Selectors is empty for a transaction that runs on every switch.
	Selectors []Scope
	// Revision and Updated are those of the last change to its text.
	Revision uint64
	Updated  time.Time
}

// NewEntry builds a document.
func NewEntry(registry *build.Registry, doc *document.Document) (*Entry, error) {
	built, err := registry.Build(doc)
	if err != nil {
		return nil, err
	}
	entry := &Entry{Built: built}
	for _, text := range doc.Switches {
		if selector := ParseSelector(text); !slices.Contains(entry.Selectors, selector) {
			entry.Selectors = append(entry.Selectors, selector)
		}
	}
	return entry, nil
}

// A File is the name and content of a transaction file.
type File struct {
	Name    string
	Content []byte
}

// Read builds the documents of several files. Its error joins the mistakes of all.
func Read(registry *build.Registry, files []File) ([]*Entry, error) {
	var entries []*Entry
	var errs []error
	named := map[string]*document.Document{}
	for _, file := range files {
		docs, err := document.Read(file.Name, file.Content)
		errs = append(errs, err)
		for _, doc := range docs {
			if first := named[doc.Name]; first != nil {
				errs = append(errs, blame(doc, "name", "duplicate name %q: also at %s:%d", doc.Name, first.File, first.Line))
				continue
			}
			named[doc.Name] = doc
			entry, err := NewEntry(registry, doc)
			entries, errs = append(entries, entry), append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return entries, nil
}

// Name is the name of the transaction.
func (e *Entry) Name() string { return e.Document.Name }

// SameText reports whether the two documents say the same, wherever they were written.
func (e *Entry) SameText(other *Entry) bool {
	return bytes.Equal(bytes.TrimSpace(e.Document.Source.Text), bytes.TrimSpace(other.Document.Source.Text))
}

func (e *Entry) runsIn(scope Scope) bool {
	return len(e.Selectors) == 0 || slices.ContainsFunc(e.Selectors, scope.within)
}

// blame places a mistake at a key of a document's header.
func blame(doc *document.Document, key module.Path, format string, args ...any) error {
	return doc.Spec().BlameHeader(key, 0, fmt.Sprintf(format, args...))
}
