package policy

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// allot gives the registers and dynamic sets that transactions have named bits that nobody else
// uses, and reports whether any has moved. The outcome follows from the documents and switches alone.
//
// An entry for which there is no room gets bits that only its own rules leave free, and makes the error.
func (p *Policy) allot(signal halt.Signal, old *Policy) (moved bool, err error) {
	var asking []string
	for name, entry := range p.entries {
		if entry.Role == nil && entry.Transaction.Declared != nil {
			asking = append(asking, name)
		}
	}
	if asking == nil {
		return false, nil
	}
	slices.Sort(asking)
	used, lookups := p.numberedBits(asking), uint64(0)
	p.entries = maps.Clone(p.entries)
	for _, name := range asking {
		entry := p.entries[name]
		allotted, lacking := build.Allot(entry.Transaction.Declared, &used, &lookups)
		if lacking != "" {
			err = errors.Join(err, errorAt(entry.Document, "module", "%s", lacking))
			allotted, _ = build.Allot(entry.Transaction.Declared, new(entry.Numbered()), new(uint64)) // Its build has tried this.
		}
		if reflect.DeepEqual(allotted, entry.Transaction.Declared) {
			continue
		}
		parsed, failure := entry.With(signal, allotted)
		if failure != nil {
			return moved, failure
		}
		if old.entries[name] == entry {
			entry = new(*entry)
		}
		entry.Parsed, p.entries[name], moved = parsed, entry, true
	}
	return moved, err
}

// numberedBits returns the register bits that rules name by number. That takes a pass over all rules, so it is done only if one of some entries names a register.
func (p *Policy) numberedBits(asking []string) (used lang.RegisterBits) {
	if !slices.ContainsFunc(asking, func(name string) bool { return p.entries[name].Transaction.Declared.Registers != nil }) {
		return used
	}
	for _, entry := range slices.AppendSeq(p.Entries(), maps.Values(p.variants)) {
		for i, bits := range entry.Numbered() {
			used[i] |= bits
		}
	}
	return used
}
