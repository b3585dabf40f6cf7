// Package policy works out which transactions each switch runs, and judges and
// compiles every distinct chain once.
//
// It is pure and a [Policy] never changes, so readers need no lock, and check,
// plan and apply share one path.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// A Policy is the live transactions, the known switches and their chains.
//
// It has a chain for the zero scope, for each selector in a document, and for
// each known switch that is named both by id and by description. A switch with
// variants has a chain to itself, so that its layout never depends on another's;
// equal ones share their rules.
type Policy struct {
	// Revision counts the changes to the transactions.
	Revision uint64

	entries  map[string]*Entry
	switches map[uint64]Switch
	chains   []*Chain
	byScope  map[Scope]*Chain
	zones    ZoneRange

	// These follow from the entries and switches.
	roles    map[uint64]*Entry
	newIDs   map[Scope]Scope
	fabric   module.Fabric
	variants map[variantKey]*Entry
	graph    linkGraph
}

// A Chain is a set of transactions and the switches that run exactly that set.
type Chain struct {
	// Scopes is sorted and never empty.
	Scopes []Scope
	// Entries run in this order.
	Entries []*Entry
	Rules   *conflict.Chain
	// Program is nil in a proposal that has not been compiled.
	Program *compile.Program

	// Zones and Tunnel are the named conntrack zones and the tunnel address of one
	// switch. Only [Policy.ChainFor] sets them.
	Zones  map[string]uint16
	Tunnel netip.Addr

	// own is set if the chain belongs to one switch and has its variants. The field of is that switch's id.
	own bool
	of  uint64
	// followed and alone are those of [conflict.Node].
	followed, alone bool
}

// Name is what the chain's layout is stored under. It follows from the
// documents and the known switches, so it is the same after a restart.
func (c *Chain) Name() string {
	return fmt.Sprintf("id=%s,desc=%s", c.Scopes[0].ID, c.Scopes[0].Description)
}

// Runs reports whether the chain has a transaction.
func (c *Chain) Runs(name string) bool {
	return slices.ContainsFunc(c.Entries, func(e *Entry) bool { return e.Name() == name })
}

// Empty returns the policy that has no transaction and knows no switch.
func Empty() *Policy {
	program := compile.Empty()
	chain := &Chain{Scopes: []Scope{{}}, Rules: program.Chain(), Program: program, alone: true}
	return &Policy{
		entries:  map[string]*Entry{},
		switches: map[uint64]Switch{},
		chains:   []*Chain{chain},
		byScope:  map[Scope]*Chain{{}: chain},
	}
}

// Entry returns the named transaction, or nil.
func (p *Policy) Entry(name string) *Entry { return p.entries[name] }

// Entries returns every transaction, highest priority first.
func (p *Policy) Entries() []*Entry {
	return slices.DeleteFunc(p.Documents(), func(e *Entry) bool { return e.Role != nil })
}

// Documents is [Policy.Entries] with the switch documents.
func (p *Policy) Documents() []*Entry {
	return slices.SortedFunc(maps.Values(p.entries), func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(b.Document.Priority, a.Document.Priority), strings.Compare(a.Name(), b.Name()))
	})
}

// Chains returns the distinct chains; the first is that of the zero scope.
func (p *Policy) Chains() []*Chain { return p.chains }

// ChainOf returns the chain that a known switch runs.
func (p *Policy) ChainOf(sw Switch) *Chain { return p.nearest(sw.scope()) }

// ChainFor returns the chain of a switch, with that switch's zones and tunnel address.
func (p *Policy) ChainFor(sw Switch) *Chain {
	chain := *p.ChainOf(sw)
	chain.Zones = sw.Zones
	if entry := p.roles[sw.ID]; entry != nil {
		chain.Tunnel = entry.Role.Tunnel.Address
	}
	return &chain
}

// RunsLike reports whether a switch that goes from one chain to the other has nothing to do.
func (c *Chain) RunsLike(other *Chain) bool {
	return c.Program == other.Program && maps.Equal(c.Zones, other.Zones) && c.Tunnel == other.Tunnel &&
		slices.EqualFunc(c.Entries, other.Entries, func(a, b *Entry) bool { return a.ReactsAs == b.ReactsAs }) &&
		c.MACTable() == other.MACTable()
}

// MACTable returns what the chain asks of the bridge's own table of addresses.
func (c *Chain) MACTable() (table module.MACTable) {
	for _, entry := range c.Entries {
		table = cmp.Or(table, entry.Submitted.MACTable)
	}
	return table
}

func (c *Chain) sameRules(other *Chain) bool {
	return slices.EqualFunc(c.Entries, other.Entries, func(a, b *Entry) bool { return a.Transaction == b.Transaction })
}

// nearest returns the chain of the narrowest scope that holds the given one.
func (p *Policy) nearest(scope Scope) *Chain {
	for _, wider := range append([]Scope{scope}, scope.selectors()...) {
		if chain := p.byScope[wider]; chain != nil {
			return chain
		}
	}
	return p.chains[0]
}

// scopes returns, in order, the scopes that need a chain.
func (p *Policy) scopes(own map[Scope]uint64) []Scope {
	needed := map[Scope]bool{{}: true}
	for _, entry := range p.entries {
		for _, selector := range entry.Selectors {
			needed[p.resolve(selector)] = true
		}
	}
	for scope := range own {
		needed[scope] = true
	}
	for _, sw := range p.switches {
		scope := sw.scope()
		if scope.Description != "" && needed[Scope{ID: scope.ID}] && needed[Scope{Description: scope.Description}] {
			needed[scope] = true
		}
	}
	return slices.SortedFunc(maps.Keys(needed), Scope.compare)
}

// makeChains groups the scopes by their transactions, into chains without rules.
// It takes over from old what has not changed. It makes them all even if it returns the results of [Policy.allot] with an error.
func (p *Policy) makeChains(signal halt.Signal, old *Policy, overLimit map[uint64]error) (moved bool, err error) {
	p.describeFabric(old)
	p.makeVariants(signal, old, overLimit)
	if moved, err = p.allot(signal, old); moved {
		p.makeVariants(signal, old, overLimit)
	}
	own := map[Scope]uint64{}
	for at := range p.variants {
		own[p.switches[at.sw].scope()] = at.sw
	}
	entries := p.Entries()
	bySet := map[string]*Chain{}
	p.chains, p.byScope = nil, map[Scope]*Chain{}
	for _, scope := range p.scopes(own) {
		var members []*Entry
		var set strings.Builder
		id, isOwn := own[scope]
		if isOwn {
			set.WriteString("/" + scope.ID)
		}
		for _, entry := range entries {
			if p.runs(entry, scope) {
				if isOwn {
					entry = cmp.Or(p.Variant(id, entry.Name()), entry)
				}
				members = append(members, entry)
				set.WriteString(entry.Name() + "/") // No name has a slash.
			}
		}
		chain := bySet[set.String()]
		if chain == nil {
			chain = &Chain{Entries: members, own: isOwn, of: id}
			bySet[set.String()] = chain
			p.chains = append(p.chains, chain)
		}
		chain.Scopes = append(chain.Scopes, scope)
		p.byScope[scope] = chain
	}
	p.markFollowed()
	return moved, err
}

// changeFrom returns what turns the rules of old into those of c.
func (c *Chain) changeFrom(old *Chain) conflict.Change {
	change := conflict.Change{Brief: true} // Notes are wanted only if a document is among the changed transactions.
	for _, entry := range c.Entries {
		has := func(t *conflict.Transaction) bool {
			return slices.ContainsFunc(old.Entries, func(e *Entry) bool { return e.Transaction == t })
		}
		switch {
		case has(entry.Transaction):
		case has(entry.Extends):
			edit := conflict.Edit{Txn: entry.Name()}
			for _, rule := range entry.Appended() {
				edit.Insert = append(edit.Insert, conflict.Insertion{Rule: rule})
			}
			change.Edits = append(change.Edits, edit)
		default:
			change.Put, change.Brief = append(change.Put, entry.Transaction), change.Brief && entry.Owner != ""
		}
	}
	for _, entry := range old.Entries {
		if !c.Runs(entry.Name()) {
			change.Delete = append(change.Delete, entry.Name())
		}
	}
	return change
}
