package oracle

import (
	"cmp"
	"maps"
	"slices"
)

// A Rule is a rule of a [Chain].
type Rule struct {
	// Name is "transaction/id".
	Name    string
	Match   Match
	Actions Actions

	priority           int
	override, fallback bool
	owner              *transaction
	stage              *stage
	// promotedAbove is the containing rule that this one was placed above.
	promotedAbove *Rule
}

// A stage is one table, with its rules in their final order.
type stage struct {
	rules []*Rule
	// packets ranges over all field values, registers included.
	packets []Packet
}

type transaction struct {
	name         string
	priority     int
	after        []string
	policy       Policy
	stages       []*stage
	expectations []expectation
}

type expectation struct {
	name  string
	match Match
	port  string // empty: dropped
}

// A Chain is a switch's transactions, highest priority first.
type Chain struct{ transactions []*transaction }

// NewChain reads documents. It panics at what the oracle does not know.
func NewChain(docs ...Document) *Chain {
	c := new(Chain)
	for _, d := range docs {
		c.transactions = append(c.transactions, newTransaction(d))
	}
	slices.SortFunc(c.transactions, func(a, b *transaction) int { return cmp.Compare(b.priority, a.priority) })
	return c
}

func newTransaction(d Document) *transaction {
	t := &transaction{name: d.Name, priority: d.Priority, after: d.After, policy: d.policy()}
	stages := map[int]*stage{}
	for _, r := range d.Rules {
		s := cmp.Or(stages[r.Stage], new(stage))
		actions, prerequisites := parseActions(r.Actions)
		s.rules = append(s.rules, &Rule{
			Name: d.Name + "/" + r.ID, Match: parseMatch(r.Match, d.Sets).and(prerequisites), Actions: actions,
			priority: r.Priority, override: r.Override, fallback: r.Fallback, owner: t, stage: s,
		})
		stages[r.Stage] = s
	}
	for _, number := range slices.Sorted(maps.Keys(stages)) {
		stages[number].order(t.policy)
		t.stages = append(t.stages, stages[number])
	}
	for _, e := range d.Expect {
		t.expectations = append(t.expectations, expectation{d.Name + "/" + e.ID, parseMatch(e.Match, d.Sets), e.Output})
	}
	return t
}

func (t *transaction) rules() (rules []*Rule) {
	for _, s := range t.stages {
		rules = append(rules, s.rules...)
	}
	return rules
}

func (c *Chain) rules() (rules []*Rule) {
	for _, t := range c.transactions {
		rules = append(rules, t.rules()...)
	}
	return rules
}
