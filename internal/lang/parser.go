// Package lang reads and prints the rule language: OVN's syntax for matches and
// actions, with a few actions of our own.
//
// What it returns is meaning, not spelling. A match is a set of packets with
// every prerequisite in it, and actions are normalised so that they compare.
package lang

import (
	"fmt"
	"sync"

	"github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Limits on one match. They are far above real use, and keep a mistake from
// taking the controller's time or memory.
const (
	// MaxNesting bounds parentheses and "!".
	MaxNesting = 64
	// MaxAlternatives bounds the boxes of a match. A set of addresses or ranges is one.
	MaxAlternatives = 4096
	// MaxMembers bounds the members of one set.
	MaxMembers = 1_000_000
	// MaxOptions bounds the backends or values of one choice, so that they fit in a group.
	MaxOptions = 256
	// MaxActions bounds the actions of one rule.
	MaxActions = 256
	// MaxCopies bounds the values of "each", so that they fit in a flow.
	MaxCopies = 1024
)

// An Error is a mistake in a match or in actions.
type Error struct {
	Part    string // "match" or "actions"
	Column  int    // in bytes, from 1
	Message string
	// Unknown is the symbol, action or set that the language does not have, if that is the cause.
	Unknown string
	// BadConstant is set if the syntax is right, and only a value does not suit its field or its mask.
	BadConstant bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s, column %d: %s", e.Part, e.Column, e.Message) }

// A Parser reads the rules of one transaction. It is not safe for concurrent use.
type Parser struct {
	library
	// Names gathers the long names in logical flows.
	Names   Names
	actions map[actionsKey]*Actions // rules are many, and their actions few
}

// A library is what $name and @name stand for.
type library struct {
	sets   map[string]*addressSet
	groups map[string][]string
	// dynamic says which of the sets are, and egress which half of the chain they are looked up in.
	dynamic   []DynamicSet
	egress    bool
	registers map[string]*symbol
	halt      halt.Signal
	// charged has the large sets that halt has been charged for.
	charged *sync.Map
}

type actionsKey struct {
	table Table
	text  string
}

// NewParser returns a parser in which $name stands for the addresses and
// prefixes in sets[name].
func NewParser(sets map[string][]string) (*Parser, error) {
	parsed, err := parseSets(sets)
	if err != nil {
		return nil, err
	}
	return &Parser{library: library{sets: parsed, charged: new(sync.Map)}, Names: Names{}, actions: map[actionsKey]*Actions{}}, nil
}

// SetPortGroups makes @name stand for the ports in groups[name].
func (p *Parser) SetPortGroups(groups map[string][]string) { p.groups = groups }

// Rule reads a rule of the chain. The match that it returns includes what the actions require.
func (p *Parser) Rule(match, actions string) (flowspace.Match, *Actions, error) {
	return p.Logical(Table{}, match, actions)
}

// Logical is [Parser.Rule] for a flow of a logical table.
func (p *Parser) Logical(t Table, match, actions string) (flowspace.Match, *Actions, error) {
	m, err := p.LogicalMatch(t, match)
	if err != nil {
		return nil, nil, err
	}
	a, ok := p.actions[actionsKey{t, actions}]
	if !ok {
		if a, err = parseActions(scanner{source: actions, table: t, names: p.Names, own: p.registers}); err != nil {
			return nil, nil, err
		}
		p.actions[actionsKey{t, actions}] = a
	}
	if a.requiresText == "" {
		return m, a, nil
	}
	narrowed := m.Intersect(a.requires)
	if len(narrowed) == 0 && len(m) > 0 {
		return nil, nil, &Error{Part: "actions", Column: 1, Message: "the actions need " + a.requiresText + ", and the match allows no such packet"}
	}
	return narrowed, a, nil
}

// Match reads a match of the chain.
func (p *Parser) Match(text string) (flowspace.Match, error) { return p.LogicalMatch(Table{}, text) }

// LogicalMatch reads the match of a logical flow. It holds only packets of the flow's datapath.
func (p *Parser) LogicalMatch(t Table, text string) (flowspace.Match, error) {
	m, err := parseMatch(scanner{source: text, table: t, names: p.Names, own: p.registers}, &p.library)
	if err != nil || t.Datapath == nil {
		return m, err
	}
	return m.Intersect(flowspace.Match{{{Field: flowspace.Datapath, Set: flowspace.Only(p.Names.Value(t.Name))}}}), nil
}

// ParseActions reads the actions of a rule of the chain. The empty list drops.
func ParseActions(text string) (*Actions, error) { return parseActions(scanner{source: text}) }

// ParsePacket reads a match and returns a packet of it. A field that the match
// leaves open has its usual value.
func ParsePacket(text string) (flowspace.Packet, error) {
	var packet flowspace.Packet
	m, err := parseMatch(scanner{source: text, inPacket: true}, new(library))
	if err != nil {
		return packet, err
	}
	if search := (flowspace.Search{Budget: 1 << 16}); !search.Outside(m, nil, &packet) {
		return packet, &Error{Part: "match", Column: 1, Message: "no packet has all of these values"}
	}
	return packet, nil
}

// MustMatch reads a match that is written in the program.
func MustMatch(text string) flowspace.Match {
	m, err := parseMatch(scanner{source: text, inPacket: true}, new(library))
	if err != nil {
		panic(fmt.Sprintf("lang: %q: %v", text, err))
	}
	return m
}
