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
	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

type (
	// A Header is what a transaction says of itself.
	Header = ruleset.Header
	// A Rule is a match with its actions.
	Rule = ruleset.Rule
	// A Ref is a rule with its transaction.
	Ref = ruleset.Ref
	// An Entry is a rule at its place in the order.
	Entry = ruleset.Entry
	// A Place names a table.
	Place = ruleset.Place
	// A Position is where a rule is listed in its table.
	Position = ruleset.Position
)

// A Transaction is rules that take effect together or not at all.
type Transaction struct {
	Header
	Rules  []*Rule
	Expect []*Expectation
}

// An Expectation says what the whole chain must do with every packet of a match.
type Expectation struct {
	ID        string
	Match     fs.Match
	MatchText string
	// Port is where they must leave, or "" if they must be dropped.
	Port string
	// Reach, if set, takes the place of Port.
	Reach *ruleset.Reach
	Line  int
}

// A Change is judged and takes effect as a whole.
type Change struct {
	// Put creates transactions, or replaces those with their names.
	Put    []*Transaction
	Delete []string
	// Edits change live transactions without listing the rules that stay.
	Edits []Edit
	// Brief leaves out of the verdict what already stood on the transactions that are put.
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
