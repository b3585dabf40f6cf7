package oracle

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A symbol is a field, with the match that a packet must satisfy to have it.
type symbol struct {
	field        Field
	prerequisite string
}

var symbols = map[string]symbol{
	"inport": {InPort, "1"}, "outport": {OutPort, "1"}, "flags.loopback": {Loopback, "1"},
	"reg0": {Reg0, "1"}, "reg1": {Reg1, "1"}, "reg2": {Reg2, "1"},
	"eth.type": {EthType, "1"}, "ip.proto": {Proto, "ip"}, "ip.ttl": {TTL, "ip"},
	"ip4.src": {Src, "ip4"}, "ip4.dst": {Dst, "ip4"},
	"tcp.src": {SrcPort, "tcp"}, "tcp.dst": {DstPort, "tcp"},
	"udp.src": {SrcPort, "udp"}, "udp.dst": {DstPort, "udp"},
}

var predicates = map[string]string{
	"ip": "eth.type == {0x800, 0x86dd}", "ip4": "eth.type == 0x800", "ip6": "eth.type == 0x86dd",
	"tcp": "ip.proto == 6", "udp": "ip.proto == 17",
}

var tokenPattern = regexp.MustCompile(`"[^"]*"|\[[0-9.]+\]|[\w$][\w./]*|<->|[=!<>]=|&&|\|\||--|\S`)

// A parser reads text that a test wrote, so it panics at a mistake.
type parser struct {
	text   string
	tokens []string
	sets   map[string][]string
}

func newParser(text string, sets map[string][]string) *parser {
	return &parser{text, tokenPattern.FindAllString(text, -1), sets}
}

func (p *parser) require(ok bool, wanted string) {
	if !ok {
		panic(fmt.Sprintf("oracle: expected %s in %q, before %q", wanted, p.text, p.tokens))
	}
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) take() (token string) {
	p.require(len(p.tokens) > 0, "more")
	token, p.tokens = p.tokens[0], p.tokens[1:]
	return token
}

func (p *parser) accept(token string) bool { return p.peek() == token && p.take() == token }
func (p *parser) expect(token string)      { p.require(p.accept(token), token) }

func parseMatch(text string, sets map[string][]string) Match {
	p := newParser(text, sets)
	m := p.expression(false)
	p.require(p.peek() == "", "the end")
	return m
}

// expression pushes negation down to the comparisons, because it never applies
// to their prerequisites: !(tcp.dst == 80) holds only TCP packets.
func (p *parser) expression(negated bool) Match {
	m := p.operand(negated)
	for p.peek() == "&&" || p.peek() == "||" {
		if (p.take() == "&&") != negated {
			m = m.and(p.operand(negated))
		} else {
			m = m.or(p.operand(negated))
		}
	}
	return m
}

func (p *parser) operand(negated bool) Match {
	_, isField := symbols[p.peek()]
	switch {
	case p.accept("!"):
		return p.operand(!negated)
	case p.accept("("):
		defer p.expect(")")
		return p.expression(negated)
	case predicates[p.peek()] != "":
		return newParser(predicates[p.take()], nil).expression(negated)
	case isField:
		return p.comparison(negated)
	}
	low := p.value(p.take()).low
	if !p.accept("<=") {
		return constant((low == 1) != negated)
	}
	s, prerequisite := p.slice()
	p.expect("<=")
	return prerequisite.and(test{s, []span{{low, p.value(p.take()).low}}}.match(negated))
}

func (p *parser) comparison(negated bool) Match {
	s, prerequisite := p.slice()
	spans := []span{{1, 1}} // a bit that stands alone
	switch {
	case p.accept("=="):
		spans = p.values()
	case p.accept("!="):
		spans, negated = p.values(), !negated
	case p.accept(">="):
		spans = []span{{p.value(p.take()).low, math.MaxUint32}}
	case p.accept("<"):
		spans, negated = []span{{p.value(p.take()).low, math.MaxUint32}}, !negated
	}
	return prerequisite.and(test{s, spans}.match(negated))
}

// slice reads a field, perhaps with [i] or [i..j], and returns its prerequisite too.
func (p *parser) slice() (slice, Match) {
	sym, ok := symbols[p.take()]
	p.require(ok, "a field")
	s := whole(sym.field)
	if strings.HasPrefix(p.peek(), "[") {
		bounds := strings.Split(strings.Trim(p.take(), "[]"), "..")
		first, last := int(p.value(bounds[0]).low), int(p.value(bounds[len(bounds)-1]).low)
		p.require(last < lowBits, "a slice of the lowest bits")
		s.offset, s.bits = first, last-first+1
	}
	return s, parseMatch(sym.prerequisite, nil)
}

func (p *parser) values() (spans []span) {
	if p.accept("{") {
		for ; !p.accept("}"); p.accept(",") {
			spans = append(spans, p.values()...)
		}
		return spans
	}
	token := p.take()
	name, isSet := strings.CutPrefix(token, "$")
	if !isSet {
		return []span{p.value(token)}
	}
	for _, member := range p.sets[name] {
		spans = append(spans, p.value(member))
	}
	return spans
}

// value reads a number, a port name, an address or a prefix.
func (p *parser) value(token string) span {
	if n, err := strconv.ParseUint(token, 0, 32); err == nil {
		return span{uint32(n), uint32(n)}
	}
	if name, err := strconv.Unquote(token); err == nil {
		port := slices.Index(Ports, name)
		p.require(port >= 0, "a known port")
		return span{uint32(port), uint32(port)}
	}
	if !strings.Contains(token, "/") {
		token += "/32"
	}
	prefix, err := netip.ParsePrefix(token)
	p.require(err == nil, "a value")
	first := binary.BigEndian.Uint32(prefix.Addr().AsSlice())
	return span{first, first | math.MaxUint32>>prefix.Bits()}
}

// parseActions also returns the prerequisites of the fields that the edits use.
func parseActions(text string) (a Actions, prerequisites Match) {
	p, prerequisites := newParser(text, nil), constant(true)
	field := func() slice {
		s, prerequisite := p.slice()
		prerequisites = prerequisites.and(prerequisite)
		return s
	}
	for ; !slices.Contains([]End{Next, Drop, Output, Flood, Controller}, End(p.peek())); p.expect(";") {
		e := edit{to: field()}
		op := p.take()
		switch _, isField := symbols[p.peek()]; {
		case op == "--":
			e.op = decrement
		case op == "<->":
			e.op, e.from = swap, field()
		case isField:
			e.op, e.from = copyFrom, field()
		default:
			e.op, e.value = assign, p.value(p.take()).low
		}
		a.edits = append(a.edits, e)
	}
	a.End = End(p.take())
	return a, prerequisites
}
