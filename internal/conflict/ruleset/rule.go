// Package ruleset holds what the engine judges: rules, their order, and the tables that
// index them. It knows no verdict.
package ruleset

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Policy says what happens to a rule that earlier rules of its stage hide.
type Policy uint8

// The policies.
const (
	Promote Policy = iota
	Keep
	Reject
	// Strict is Keep where the order within a priority means nothing, as in a logical table.
	Strict
)

func (p Policy) String() string { return [...]string{"promote", "keep", "reject"}[p] }

// A Header is what a transaction says of itself.
type Header struct {
	Name, Module string
	File         string
	Line         int
	Priority     int
	// After names the transactions whose edits it expects, or "*".
	After    []string
	Shadowed Policy
	// Reacts says that a module reads what the rules send to the controller, so
	// that no other transaction can do that in their place.
	Reacts bool
	// Pacts is nil if it has none.
	Pacts *Pacts
	// Plumbing is that of package module, and may be nil.
	Plumbing func(id string) string
	// Acknowledged holds the keys of the warnings that are meant.
	Acknowledged []string
	// Declared is nil unless it has named registers or dynamic sets.
	Declared *lang.Declared
	// Logical is nil unless it has logical datapaths.
	Logical *Network
}

// A Network is what traces and findings need to know of a transaction's datapaths.
type Network struct {
	Names lang.Names
	Ports map[fs.Value]LogicalPort
	// Stages names the logical tables.
	Stages map[LogicalTable]string
}

// NewNetwork returns a network with no port yet.
func NewNetwork(names lang.Names) *Network {
	return &Network{names, map[fs.Value]LogicalPort{}, map[LogicalTable]string{}}
}

// A LogicalPort belongs to a datapath, and may be bound to a switch port.
type LogicalPort struct{ Datapath, Bind fs.Value }

// A LogicalTable is one datapath's share of a stage.
type LogicalTable struct {
	Datapath fs.Value
	Stage    int
}

// Names returns the names of its logical ports and datapaths, if it has any.
func (h *Header) Names() lang.Names {
	if h.Logical == nil {
		return nil
	}
	return h.Logical.Names
}

// RunsLike reports whether two versions of a transaction have the same place in the chain, and expect the same.
func (h *Header) RunsLike(other *Header) bool {
	return h.Priority == other.Priority && slices.Equal(h.After, other.After) && h.Reacts == other.Reacts
}

// Guards reports whether nothing may take packets past the transaction's drops.
func (h *Header) Guards() bool { return h.Pacts != nil && h.Pacts.Guard }

// Expects reports whether the transaction is meant to see the edits of another.
func (h *Header) Expects(name string) bool {
	return slices.Contains(h.After, name) || slices.Contains(h.After, "*")
}

// A Rule runs its actions on the packets that it matches.
type Rule struct {
	ID string
	// A Stage below zero is outside the order of the chain: see [lang.LogicalStage]. Its rules
	// are judged only against each other.
	Stage, Priority, Line  int
	Match                  fs.Match
	Actions                *lang.Actions
	MatchText, ActionsText string

	// Egress puts the rule in the chain's second half.
	Egress             bool
	Override, Fallback bool
	// Quiet keeps all but errors out of the findings, and so the search for anything else is spared.
	Quiet bool
	// Learns keeps room above the rule for learnt ones.
	Learns bool
	// Logs says that its packets become events, and Audits that it passes them in place of a drop.
	Logs, Audits bool
	// Named says that the operator has chosen its id.
	Named bool
}

// A Ref names a rule of a chain. The zero Ref names none.
type Ref struct {
	Txn  *Header
	Rule *Rule
}

func (r Ref) String() string {
	if r.Rule == nil {
		return ""
	}
	return r.Txn.Name + "/" + r.Rule.ID
}
