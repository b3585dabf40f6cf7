package build

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// Parsed is a transaction that is ready to be judged, with what its module submitted.
type Parsed struct {
	Built
	Submitted *module.Transaction
	// Extends is the transaction that this one is with more rules at its end, if any.
	Extends *conflict.Transaction

	// Numbered returns the register bits that its rules name by number.
	Numbered func() lang.RegisterBits

	onWatchdog *watchdog
}

// Parse is [Registry.Build], keeping what the module submitted.
func (r *Registry) Parse(doc *document.Document) (*Parsed, error) { return r.Revise(doc, nil) }

// Revise is [Registry.Parse] for a document that replaces old, if that is not nil.
// The matches and actions that they have in common are shared, and not parsed.
func (r *Registry) Revise(doc *document.Document, old *Parsed) (*Parsed, error) {
	r.halt.Check()
	spec := doc.Spec()
	b := &builder{halt: r.halt, doc: doc, spec: spec, old: old}
	m := r.modules[doc.Module]
	if m == nil {
		message := fmt.Sprintf("unknown module %q; %s", doc.Module, document.Suggest(doc.Module, r.Names()))
		return nil, document.Errors{b.spec.BlameHeader("module", 0, message)}
	}
	if doc.Module != document.RawModule {
		r.halt.Afford(doc.TreeSize())
	}
	submitted, err := m.run(r.halt, doc.Module, func() (*module.Transaction, error) { return m.Build(spec) })
	if err != nil {
		b.spec = doc.Spec() // The module may still be reading its own.
	}
	parsed, err := b.parse(submitted, err, nil)
	if err != nil {
		return nil, spec.Secrets().Scrub(err)
	}
	parsed.Secrets, parsed.Unfilled = spec.Secrets(), spec.Unfilled()
	return parsed, nil
}

// Again parses another transaction of a document, such as the next of a service.
// What it has in common with like, earlier ones of the same document, is shared
// with them and not parsed.
func Again(signal halt.Signal, doc *document.Document, submit func() (*module.Transaction, error), like ...*Parsed) (*Parsed, error) {
	submitted, err := newOnWatchdog().run(signal, doc.Module, submit)
	return again(signal, doc, nil, submitted, err, like)
}

// On is [Again] for the transaction that p has for one switch. That may be p's own.
func (p *Parsed) On(here module.Host, fabric module.Fabric, like ...*Parsed) (*Parsed, error) {
	submitted, err := p.onWatchdog.run(halt.Signal{}, p.Document.Module, func() (*module.Transaction, error) { return p.Submitted.On(here, fabric) })
	if err == nil && submitted == p.Submitted {
		return p, nil
	}
	parsed, err := again(halt.Signal{}, p.Document, p.Transaction.Declared, submitted, err, like)
	return parsed, p.Secrets.Scrub(err)
}

func again(signal halt.Signal, doc *document.Document, declared *lang.Declared, submitted *module.Transaction, err error, like []*Parsed) (*Parsed, error) {
	b := &builder{halt: signal, doc: doc, spec: doc.Spec(), varies: true, declared: declared}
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
	if submitted.Source != nil {
		parsed.RunsAs = sha256.Sum256(append([]byte(b.doc.Module+"/"), b.spec.JSON()...))
	}
	if b.declared == nil {
		b.declared = b.declare(submitted)
	}
	if at := slices.IndexFunc(like, func(p *Parsed) bool { return p.Transaction.Declared == b.declared && sameRules(p.Submitted, submitted) }); at >= 0 {
		parsed.Transaction, parsed.Numbered = like[at].Transaction, like[at].Numbered
		return parsed, nil
	}
	if len(like) > 0 {
		b.old = like[0]
	}
	parsed.Transaction = b.transaction(submitted)
	if err := b.mistakes.Err(); err != nil {
		return nil, err
	}
	if parsed.Numbered = numberedIn(parsed.Transaction); b.declared.NamedRegisters() != nil {
		if _, lacking := Allot(b.declared, new(parsed.Numbered()), new(uint64)); lacking != "" {
			b.blame("", 0, "%s", lacking)
			return nil, b.mistakes.Err()
		}
	}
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
		t.Rules, t.React, t.ReactKey, t.On, t.Status, t.Plumbing, t.Source = nil, nil, "", nil, nil, nil, nil
		return t
	}
	return (a.React == nil) == (b.React == nil) && slices.Equal(a.Rules, b.Rules) && reflect.DeepEqual(rest(*a), rest(*b))
}
