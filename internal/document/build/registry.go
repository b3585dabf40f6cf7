// Package build runs a document through its module and parses the rules that
// come out. Whatever goes wrong, a module's panic or hang included, is returned
// as [document.Errors] with the file and line to blame.
package build

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// A Registry holds the modules of a controller. It is safe for concurrent use.
type Registry struct {
	modules map[string]*watched
	halt    halt.Signal
}

// Until returns the same registry, whose builds stop at a signal.
func (r *Registry) Until(signal halt.Signal) *Registry { return &Registry{r.modules, signal} }

type watched struct {
	module.Module
	watchdog
}

// NewRegistry fails if two modules have one name.
func NewRegistry(modules ...module.Module) (*Registry, error) {
	r := &Registry{modules: map[string]*watched{}}
	for _, m := range modules {
		if r.modules[m.Name()] != nil {
			return nil, fmt.Errorf("two modules are named %q", m.Name())
		}
		r.modules[m.Name()] = &watched{m, watchdog{limit: BuildLimit, maxStuck: maxStuckBuilds}}
	}
	return r, nil
}

// Read is [document.Read], and stops as the registry's builds do.
func (r *Registry) Read(file string, data []byte) ([]*document.Document, error) {
	return document.ReadUntil(r.halt, file, data)
}

// Names lists the modules in alphabetical order.
func (r *Registry) Names() []string { return slices.Sorted(maps.Keys(r.modules)) }

// Built is a document that is ready to be judged.
type Built struct {
	Document    *document.Document
	Transaction *conflict.Transaction
	// React is nil unless the module reacts to packets.
	React func(module.Switch) module.Reactor
	// ReactsAs is equal for documents that give one module the same spec, and
	// whose reactors can therefore stand in for each other.
	ReactsAs [sha256.Size]byte
	// RunsAs is likewise for a source, and follows the spec alone.
	RunsAs [sha256.Size]byte
	// Secrets are those that the module has read from the document.
	Secrets *document.Secrets
	// Unfilled is set if the document was shown without its secrets, and still lacks one.
	Unfilled *document.Error
}

// Build turns doc into a transaction, or returns [document.Errors].
func (r *Registry) Build(doc *document.Document) (*Built, error) {
	parsed, err := r.Parse(doc)
	if err != nil {
		return nil, err
	}
	return &parsed.Built, nil
}

// blameModuleError gives each of the errors joined in err its place in the file.
func (b *builder) blameModuleError(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			b.blameModuleError(err)
		}
	} else if placed, ok := errors.AsType[*document.Error](err); ok {
		b.mistakes.Add(func() *document.Error { return placed })
	} else if inSpec, ok := errors.AsType[*module.SpecError](err); ok {
		b.blame(inSpec.Path, 0, "%v", inSpec)
	} else {
		b.blame("", 0, "%v", err)
	}
}
