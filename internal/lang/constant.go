package lang

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A constant is a value as it was written, with its mask if it had one.
type constant struct {
	at       token
	value    fs.Value
	mask     fs.Value
	masked   bool
	notation notation
}

func (n notation) bits() int {
	switch n {
	case ip4Address:
		return 32
	case macAddress:
		return 48
	}
	return 128
}

func (n notation) String() string {
	return [...]string{"a number", "a number", "an IPv4 address", "an IPv6 address", "a MAC address", "a port name"}[n]
}

func (n notation) isAddress() bool { return ip4Address <= n && n <= macAddress }

func parseWord(word string) (fs.Value, notation, error) {
	switch {
	case strings.Count(word, ":") == 5 && !strings.Contains(word, "::"):
		mac, err := net.ParseMAC(word)
		if err != nil {
			return fs.Value{}, 0, errors.New("is not a MAC address")
		}
		return fs.FromBytes(mac), macAddress, nil
	case strings.ContainsAny(word, ".:"):
		addr, err := netip.ParseAddr(word)
		switch {
		case err != nil:
			return fs.Value{}, 0, errors.New("is not an address")
		case addr.Is4():
			b := addr.As4()
			return fs.FromBytes(b[:]), ip4Address, nil
		}
		return fs.FromBytes(addr.AsSlice()), ip6Address, nil
	}
	digits, base, how := word, 10, decimal
	if len(word) > 2 && strings.EqualFold(word[:2], "0x") {
		digits, base, how = word[2:], 16, hex
	} else if len(word) > 1 && word[0] == '0' {
		return fs.Value{}, 0, errors.New("starts with 0: write it in decimal without, or in hex with 0x")
	}
	if n, err := strconv.ParseUint(digits, base, 64); err == nil {
		return fs.V(n), how, nil
	}
	const mostDigits = 39
	n, ok := new(big.Int).SetString(digits[:min(len(digits), mostDigits+1)], base)
	switch {
	case !ok:
		return fs.Value{}, 0, errors.New("is not a number")
	case n.BitLen() > 128 || len(digits) > mostDigits:
		return fs.Value{}, 0, errors.New("has more than 128 bits")
	}
	return fs.FromBytes(n.Bytes()), how, nil
}

func (s *scanner) plainConstant() constant {
	c := constant{at: s.take()}
	switch {
	case c.at.isString():
		c.value, c.notation = s.portValue(c.at), portName
	case !c.at.isWord() || c.at.isName():
		s.fail(c.at, "expected a value, found %s%s", c.at, quoteHint(c.at))
	default:
		var err error
		if c.value, c.notation, err = parseWord(c.at.text); err != nil {
			s.fail(c.at, "%s %v", c.at, err)
		}
	}
	return c
}

func quoteHint(t token) string {
	if t.isName() || t.text == "'" || t.text == "“" {
		return `; a port name goes in double quotes ("), and a set of addresses starts with $`
	}
	return ""
}

func (s *scanner) portValue(at token) fs.Value {
	var name string
	switch err := json.Unmarshal([]byte(at.text), &name); {
	case err != nil || strings.ContainsFunc(name, unicode.IsControl):
		s.fail(at, "a port name cannot have a control character or a stray backslash")
	case s.table.Datapath != nil:
		if ports := s.table.Ports; ports != nil && name != "" && !ports[name] {
			s.fail(at, "datapath %s has no port or group %s%s", s.table.Name, at.text, suggestion(name, slices.Sorted(maps.Keys(ports))))
		}
		return s.names.Value(name)
	case len(name) > fs.MaxPortName && s.inPacket:
		return LogicalName(name)
	case len(name) > fs.MaxPortName:
		s.fail(at, "a port's name has at most %d bytes", fs.MaxPortName)
	}
	return fs.PortValue(name)
}

// constant reads a value with its /prefix or /mask.
func (s *scanner) constant() constant {
	c := s.plainConstant()
	if c.notation == portName || !s.accept("/") {
		return c
	}
	mask := s.plainConstant()
	c.masked, c.mask = true, mask.value
	switch bits := c.notation.bits(); {
	case c.notation.isAddress() && mask.notation == decimal:
		if fs.V(uint64(bits)).Less(mask.value) {
			s.fail(mask.at, "the prefix of %s has at most %d bits", c.notation, bits)
		}
		c.mask = fs.Ones(bits).AndNot(fs.Ones(bits - int(mask.value.Lo)))
	case c.notation != mask.notation && (c.notation > hex || mask.notation > hex):
		s.fail(mask.at, "the mask of %s cannot be %s", c.notation, mask.notation)
	}
	if !c.value.AndNot(c.mask).IsZero() {
		s.badConstant(c.at, "%s/%s has bits set outside its mask: write %s/%[2]s, or leave the mask out",
			c.at.text, mask.at.text, format(c.value.And(c.mask), c.notation))
	}
	return c
}

func (s *scanner) number(least, most int, what string) int {
	at := s.take()
	n, err := strconv.Atoi(at.text)
	if err != nil || n < least || n > most {
		s.fail(at, "expected %s from %d to %d, found %s", what, least, most, at)
	}
	return n
}

// fit checks that c suits r, and returns it as a pattern on r's bits.
func (s *scanner) fit(c constant, r reference) fs.Pattern {
	sameKind := c.notation == r.notation || !c.notation.isAddress() || !r.notation.isAddress() || r.bits != r.slice.Bits
	switch {
	case r.notation == portName && c.notation != portName:
		s.fail(c.at, "%s takes a port name in double quotes, not %s", r.name, c.notation)
	case !sameKind || c.notation == portName && r.notation.isAddress():
		s.badConstant(c.at, "%s takes %s, not %s", r.name, r.notation, c.notation)
	case c.notation == portName && r.notation != portName:
		s.fail(c.at, "%s takes %s, not %s", r.name, r.notation, c.notation)
	case c.notation.isAddress() && c.notation.bits() > r.bits:
		s.badConstant(c.at, "%s is too wide for %s, which has %d bits here", c.notation, r.name, r.bits)
	case c.value.Or(c.mask).Len() > r.bits && r.name == "ct_mark" && r.bits == MarkBits:
		s.fail(c.at, "%s is too wide: rules have the low %d bits of ct_mark, and the controller keeps the rest", c.at, MarkBits)
	case c.value.Or(c.mask).Len() > r.bits:
		s.badConstant(c.at, "%s is too wide for %s, which has %d bits here", c.at, r.name, r.bits)
	}
	if c.masked {
		return fs.Pattern{Value: c.value, Mask: c.mask}
	}
	return fs.Pattern{Value: c.value, Mask: fs.Ones(r.bits)}
}

// A valueSet gathers the members of a set. Prefixes become spans of one Set;
// other masks stay apart.
type valueSet struct {
	spans  []fs.Span
	others []fs.Set
}

func (v *valueSet) add(s fs.Set) {
	if spans, exact := s.Spans(); exact {
		v.spans = append(v.spans, spans...)
	} else {
		v.others = append(v.others, s)
	}
}

func (v *valueSet) sets() []fs.Set {
	if len(v.spans) == 0 {
		return v.others
	}
	return append(v.others, fs.FromSpans(v.spans))
}

// An addressSet is a named set. A field sees the members of its own kind.
type addressSet [macAddress + 1][]fs.Set

func parseSets(sets map[string][]string) (map[string]*addressSet, error) {
	parsed := make(map[string]*addressSet, len(sets))
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		if len(sets[name]) > MaxMembers {
			return nil, fmt.Errorf("set %q has more than %d members", name, MaxMembers)
		}
		var kinds [macAddress + 1]valueSet
		for _, member := range sets[name] {
			var mistake *Error
			if errors.As(parseMember(member, &kinds), &mistake) {
				return nil, fmt.Errorf("set %q: %s", name, mistake.Message)
			}
		}
		set := new(addressSet)
		for kind := range kinds {
			set[kind] = kinds[kind].sets()
		}
		parsed[name] = set
	}
	return parsed, nil
}

func parseMember(member string, kinds *[macAddress + 1]valueSet) (err error) {
	defer finish(&err)
	s := scanner{source: member}
	s.take()
	if s.token.isName() {
		s.fail(s.token, "%q is not an address or a prefix", member)
	}
	c := s.constant()
	if !c.notation.isAddress() || s.token.text != "" {
		s.fail(c.at, "%q is not an address or a prefix", member)
	}
	if !c.masked {
		c.mask = fs.Ones(c.notation.bits())
	}
	kinds[c.notation].add(fs.Masked(fs.Pattern{Value: c.value, Mask: c.mask}, c.notation.bits()))
	return nil
}
