// Package conflict judges a change to a chain of transactions, and settles
// which rules a switch needs. docs/conflicts.md gives the semantics.
//
// It does no I/O and reads no clock, and a [Chain] is immutable: [Chain.Admit]
// returns a new one that shares what did not change.
//
// Invariant: whatever a chain records as true of a rule, it holds a packet that
// proves. A change can alter the fate of some packets only, so a fact needs
// another look only if its packet is one of those, and a new fact can only be
// found among them. That is why cost follows the change.
package conflict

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
	// strict is Keep where the order within a priority means nothing, as in a logical table.
	strict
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

func (h *Header) names() lang.Names {
	if h.Logical == nil {
		return nil
	}
	return h.Logical.Names
}

// runsLike reports whether two versions of a transaction have the same place in the chain, and expect the same.
func (h *Header) runsLike(other *Header) bool {
	return h.Priority == other.Priority && slices.Equal(h.After, other.After) && h.Reacts == other.Reacts
}

func (h *Header) expects(name string) bool {
	return slices.Contains(h.After, name) || slices.Contains(h.After, "*")
}

// A Transaction is rules that take effect together or not at all.
type Transaction struct {
	Header
	Rules  []*Rule
	Expect []*Expectation
}

// A Rule runs its actions on the packets that it matches.
type Rule struct {
	ID string
	// A Stage below zero is off the chain's way: see [lang.LogicalStage]. Its rules
	// are judged only against each other.
	Stage, Priority, Line  int
	Match                  fs.Match
	Actions                *lang.Actions
	MatchText, ActionsText string

	Override, Fallback bool
	// Quiet keeps all but errors out of the findings, and so the search for anything else is spared.
	Quiet bool
	// Learns keeps room above the rule for learnt ones.
	Learns bool
}

// An Expectation says what the whole chain must do with every packet of a match.
type Expectation struct {
	ID        string
	Match     fs.Match
	MatchText string
	// Port is where they must leave, or "" if they must be dropped.
	Port string
	Line int
}

// A Change is judged and takes effect as a whole.
type Change struct {
	// Put creates transactions, or replaces those with their names.
	Put    []*Transaction
	Delete []string
	// Edits change live transactions without listing the rules that stay.
	Edits []Edit
	// Brief leaves out of the report what already stood on the transactions that are put.
	Brief  bool
	Bounds Bounds
}

// An Edit removes and then inserts rules. Ids that name no rule are passed over,
// and an inserted rule replaces the one with its id.
type Edit struct {
	Txn    string
	Remove []string
	Insert []Insertion
}

// An Insertion lists a rule before another of its stage and priority, or else last.
type Insertion struct {
	Rule   *Rule
	Before string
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
