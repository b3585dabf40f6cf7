// Package lang reads and prints the rule language: OVN's syntax for matches and
// actions, with a few actions of our own.
//
// What it returns is meaning, not spelling. A match is a set of packets with
// every prerequisite in it, and actions are normalised so that they compare.
package lang

import (
	"fmt"

	"github.com/flowpact/flowpact/internal/flowspace"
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
)

// An Error is a mistake in a match or in actions.
type Error struct {
	Part    string // "match" or "actions"
	Column  int    // in bytes, from 1
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s, column %d: %s", e.Part, e.Column, e.Message) }

// A Parser reads the rules of one transaction. It is not safe for concurrent use.
type Parser struct {
	sets    map[string]*addressSet
	actions map[string]*Actions // by text: rules are many, and their actions few
}

// NewParser returns a parser in which $name stands for the addresses and
// prefixes in sets[name].
func NewParser(sets map[string][]string) (*Parser, error) {
	parsed, err := parseSets(sets)
	if err != nil {
		return nil, err
	}
	return &Parser{sets: parsed, actions: map[string]*Actions{}}, nil
}

// Rule reads a rule. The match that it returns includes what the actions require.
func (p *Parser) Rule(match, actions string) (flowspace.Match, *Actions, error) {
	m, err := p.Match(match)
	if err != nil {
		return nil, nil, err
	}
	a, ok := p.actions[actions]
	if !ok {
		if a, err = ParseActions(actions); err != nil {
			return nil, nil, err
		}
		p.actions[actions] = a
	}
	if a.requiresText == "" {
		return m, a, nil
	}
	narrowed := m.Intersect(a.requires)
	if len(narrowed) == 0 && len(m) > 0 {
		return nil, nil, &Error{"actions", 1, "the actions need " + a.requiresText + ", and the match allows no such packet"}
	}
	return narrowed, a, nil
}

// Match reads a match.
func (p *Parser) Match(text string) (flowspace.Match, error) { return parseMatch(text, p.sets, false) }

// ParsePacket reads a match and returns a packet of it. A field that the match
// leaves open has its usual value.
func ParsePacket(text string) (flowspace.Packet, error) {
	var packet flowspace.Packet
	m, err := parseMatch(text, nil, true)
	if err != nil {
		return packet, err
	}
	if search := (flowspace.Search{Budget: 1 << 16}); !search.Outside(m, nil, &packet) {
		return packet, &Error{"match", 1, "no packet has all of these values"}
	}
	return packet, nil
}

// MustMatch reads a match that is written in the program.
func MustMatch(text string) flowspace.Match {
	m, err := parseMatch(text, nil, true)
	if err != nil {
		panic(fmt.Sprintf("lang: %q: %v", text, err))
	}
	return m
}
