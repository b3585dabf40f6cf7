package policy

import (
	"errors"
	"slices"

	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// A variantKey names a transaction on a known switch.
type variantKey struct {
	sw  uint64
	txn string
}

// compared is how many other switches' variants a new one is compared with.
// Most fabrics have few kinds of host, or else all hosts differ.
const compared = 4

// makeVariants gives each known switch its own variant of the transactions that have
// On. The switches in overLimit keep what they had in old, with that fault.
func (p *Policy) makeVariants(signal halt.Signal, old *Policy, overLimit map[uint64]error) {
	p.variants = map[variantKey]*Entry{}
	varying := slices.DeleteFunc(p.Entries(), func(e *Entry) bool { return e.Submitted.On == nil })
	recent := map[*Entry][]*build.Parsed{}
	fabrics := map[*Entry]module.Fabric{}
	for _, entry := range varying {
		fabrics[entry] = p.fabricOf(entry)
	}
	for i, sw := range p.Switches() {
		for _, entry := range varying {
			if !p.runs(entry, sw.scope()) {
				continue
			}
			at := variantKey{sw.ID, entry.Name()}
			was := old.variants[at]
			if was != nil && was.base == entry && p.fabric.Same(old.fabric) && overLimit[sw.ID] == nil {
				p.variants[at] = was
				continue
			}
			signal.Check()
			variant := *entry
			variant.base, variant.Fault = entry, overLimit[sw.ID]
			if was != nil && was.Document == entry.Document {
				variant.Parsed = was.Parsed
			}
			if variant.Fault == nil {
				variant.runOn(p.fabric.Hosts[i], fabrics[entry], recent[entry])
			}
			if variant.Fault == nil && variant.Submitted == entry.Submitted {
				continue // The switch shares the chain of those that are not known.
			}
			p.variants[at] = &variant
			if seen := recent[entry]; !slices.ContainsFunc(seen, func(r *build.Parsed) bool { return r.Transaction == variant.Transaction }) {
				recent[entry] = append(seen[max(0, len(seen)+1-compared):], variant.Parsed)
			}
		}
	}
}

// fabricOf returns the hosts that run a transaction.
func (p *Policy) fabricOf(entry *Entry) module.Fabric {
	if len(entry.Selectors) == 0 {
		return p.fabric
	}
	var hosts []module.Host
	for i, sw := range p.Switches() {
		if p.runs(entry, sw.scope()) {
			hosts = append(hosts, p.fabric.Hosts[i])
		}
	}
	return module.NewFabric(hosts)
}

// runOn gives a variant the rules for its host, or else a fault.
func (e *Entry) runOn(here module.Host, fabric module.Fabric, others []*build.Parsed) {
	parsed, err := e.base.On(here, fabric, append([]*build.Parsed{e.Parsed, e.base.Parsed}, others...)...)
	if e.Fault = err; err == nil {
		e.Parsed = parsed
	}
}

// newFaults returns the faults that a change causes: those of what it
// puts, and those that were not there before it. It reports one switch for each
// transaction. A fault in a delegated transaction does not refuse the change.
func (p *Policy) newFaults(old *Policy, submitted []*Entry, delegated map[string]bool) error {
	var errs []error
	switches := p.Switches()
	for _, entry := range p.Entries() {
		for _, sw := range switches {
			at := variantKey{sw.ID, entry.Name()}
			now, was := p.variants[at], old.variants[at]
			if now != nil && now.Fault != nil && !delegated[entry.Name()] && (was == nil || was.Fault == nil || slices.Contains(submitted, entry)) {
				errs = append(errs, now.Fault)
				break
			}
		}
	}
	return errors.Join(errs...)
}

// Variant returns a transaction as a known switch runs it, or nil if the switch
// has no variant of its own.
func (p *Policy) Variant(id uint64, name string) *Entry { return p.variants[variantKey{id, name}] }
