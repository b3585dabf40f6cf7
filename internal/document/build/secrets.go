package build

import (
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/module"
)

// Redacted returns the text of the document as those see it who may not change it.
func (b *Built) Redacted() []byte { return b.Document.Redacted(b.Secrets) }

// Redact is [Built.Redacted] for a document that has not been built. Only its module knows
// which keys are secret, so one that the module no longer takes is withheld whole.
func (r *Registry) Redact(doc *document.Document) []byte {
	spec := doc.Spec()
	if doc.Module != document.RawModule && doc.Module != document.SwitchModule {
		m := r.modules[doc.Module]
		if m == nil {
			return []byte(document.Withheld)
		}
		if _, err := m.run(r.halt, doc.Module, func() (*module.Transaction, error) { return m.Build(spec) }); err != nil {
			return []byte(document.Withheld)
		}
	}
	return doc.Redacted(spec.Secrets())
}
