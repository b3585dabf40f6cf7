package build

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// Append returns a transaction of raw rules with those of a file at its end. Only
// they are read. taken tells whether it has a rule with an id.
func (p *Parsed) Append(signal halt.Signal, file string, data []byte, taken func(id string) bool) (*Parsed, error) {
	doc, added, err := p.Document.Append(signal, file, data)
	if err != nil {
		return nil, err
	}
	added.Audit = doc.Audit
	more, all := rawRules(added), rawRules(doc)
	// Of the old transaction, only the sets are of use.
	b := &builder{halt: signal, doc: added, spec: added.Spec(), old: &Parsed{Built: Built{Document: doc}, Submitted: &module.Transaction{Sets: all.Sets}}}
	for _, rule := range more.Rules {
		if taken(rule.ID) {
			b.blame(rule.Origin.Key("id"), 0, "duplicate id %q: %s already has it", rule.ID, doc.Name)
		}
	}
	parsed := b.transaction(more)
	if err := b.mistakes.Err(); err != nil {
		return nil, err
	}
	spec, had := doc.Spec(), len(p.Transaction.Rules)
	for i, rule := range parsed.Rules {
		rule.Line = spec.Line(all.Rules[had+i].Origin)
	}
	transaction := &conflict.Transaction{Header: p.Transaction.Header, Rules: slices.Concat(p.Transaction.Rules, parsed.Rules)}
	for i, was := range p.Transaction.Expect {
		transaction.Expect = append(transaction.Expect, new(*was))
		transaction.Expect[i].Line = doc.Expect[i].Line
	}
	return &Parsed{Built: Built{Document: doc, Transaction: transaction}, Submitted: all, Extends: p.Transaction, Numbered: numberedIn(transaction)}, nil
}

// Appended returns the rules that p has beyond those of p.Extends.
func (p *Parsed) Appended() []*conflict.Rule { return p.Transaction.Rules[len(p.Extends.Rules):] }

func rawRules(doc *document.Document) *module.Transaction {
	var list module.RuleList
	_ = doc.Spec().Decode(&list) // They were decoded as the document was read.
	return &module.Transaction{Rules: list.Rules, Sets: list.Sets, PortGroups: list.PortGroups}
}
