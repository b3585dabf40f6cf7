package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// An Entry is a transaction and the switches that it is for, or a switch document.
type Entry struct {
	*build.Parsed
	// Selectors is empty for a transaction that runs on every switch.
	Selectors []Scope
	// Revision and Updated are those of the last change to its text, or by its owner.
	Revision uint64
	Updated  time.Time
	// Owner is the service that made it, and is empty for a document.
	Owner string
	// Token names the limited token that wrote the text, and is empty for an admin's.
	Token string
	// Set names the set of documents that it is in, if any.
	Set string
	// Role is set for a switch document, which has no rules and is in no chain.
	Role *Role

	// base is set in the variant for one switch.
	base *Entry
	// Fault says why a variant could not follow the fabric, and has its old rules.
	Fault error
}

// An Owned transaction is made by a service in the controller, out of its resources.
type Owned struct {
	// Module is what reports and metrics attribute its rules to.
	Name, Module string
	Priority     int
	Transaction  *module.Transaction
}

// Own builds an owner's transaction, to take the place of p's with its name.
func (p *Policy) Own(signal halt.Signal, owner string, owned Owned) (*Entry, error) {
	doc := &document.Document{Name: owned.Name, Module: owned.Module, Priority: owned.Priority, File: owner}
	var like *build.Parsed
	if old := p.entries[doc.Name]; old != nil && old.Owner == owner && old.Document.Module == doc.Module && old.Document.Priority == doc.Priority {
		doc, like = old.Document, old.Parsed
	}
	parsed, err := build.Again(signal, doc, func() (*module.Transaction, error) { return owned.Transaction, nil }, like)
	if err != nil {
		return nil, err
	}
	return &Entry{Parsed: parsed, Owner: owner}, nil
}

// NewEntry builds a document.
func NewEntry(registry *build.Registry, doc *document.Document) (*Entry, error) {
	return newEntry(registry, doc, nil)
}

func newEntry(registry *build.Registry, doc *document.Document, replaced *Entry) (*Entry, error) {
	if doc.Module == document.SwitchModule {
		return newSwitchEntry(doc)
	}
	var old *build.Parsed
	if replaced != nil {
		old = replaced.Parsed
	}
	parsed, err := registry.Revise(doc, old)
	if err != nil {
		return nil, err
	}
	entry := &Entry{Parsed: parsed}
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
	return new(Policy).Read(registry, files)
}

// Read does what the function [Read] does, and reuses the work of the documents of p that are replaced.
func (p *Policy) Read(registry *build.Registry, files []File) ([]*Entry, error) {
	var entries []*Entry
	var errs []error
	named := map[string]*document.Document{}
	for _, file := range files {
		docs, err := registry.Read(file.Name, file.Content)
		errs = append(errs, err)
		for _, doc := range docs {
			if first := named[doc.Name]; first != nil {
				errs = append(errs, errorAt(doc, "name", "duplicate name %q: also at %s:%d", doc.Name, first.File, first.Line))
				continue
			}
			named[doc.Name] = doc
			entry, err := newEntry(registry, doc, p.entries[doc.Name])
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
	return e.Owner == "" && other.Extends != e.Transaction &&
		bytes.Equal(bytes.TrimSpace(e.Document.Whole().Text), bytes.TrimSpace(other.Document.Whole().Text))
}

// Same reports whether an entry changes neither e's text nor its set.
func (e *Entry) Same(other *Entry) bool { return e.Set == other.Set && e.SameText(other) }

func (e *Entry) origin() string {
	if e.Owner != "" {
		return "owned by " + e.Owner
	}
	return fmt.Sprintf("%s:%d", e.Document.File, e.Document.Line)
}

// errorAt places a mistake at a key of a document's header.
func errorAt(doc *document.Document, key module.Path, format string, args ...any) error {
	return doc.Spec().BlameHeader(key, 0, fmt.Sprintf(format, args...))
}

// errorInSpec places a mistake inside a document's spec.
func errorInSpec(doc *document.Document, path module.Path, format string, args ...any) error {
	return doc.Spec().Blame(path, 0, fmt.Sprintf(format, args...))
}

// Append returns a transaction of raw rules with those of a file at its end.
func (p *Policy) Append(signal halt.Signal, name string, file File) (*Entry, error) {
	entry, err := p.Find(name)
	if err != nil {
		return nil, err
	}
	if entry.Owner != "" {
		return nil, &document.Error{Message: entry.ownedByOther()}
	}
	// Every transaction is in a chain, whether or not a switch runs it.
	rules := p.chains[slices.IndexFunc(p.chains, func(c *Chain) bool { return c.Runs(name) })].Rules
	parsed, err := entry.Append(signal, file.Name, file.Content, func(id string) bool { return rules.Find(name, id) != nil })
	if err != nil {
		return nil, err
	}
	return &Entry{Parsed: parsed, Selectors: entry.Selectors, Token: entry.Token}, nil
}
