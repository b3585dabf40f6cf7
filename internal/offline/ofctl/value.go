package ofctl

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A notation is how a field's values are written.
type notation uint8

const (
	decimal notation = iota
	hex
	mac
	ip4
	ip6
	portName
	fragment
	ctFlags
	tcpFlags
	tunnelFlags
)

// flagNames holds the names of a notation's bits, from the lowest.
var flagNames = map[notation][]string{
	ctFlags:     {"new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"},
	tcpFlags:    {"fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr", "ns", "[200]", "[400]", "[800]"},
	tunnelFlags: {"oam", "df", "csum", "key"},
}

var fragmentKinds = map[string]fs.Pattern{
	"no":        {Mask: fs.V(3)},
	"yes":       {Value: fs.V(fs.FragAny), Mask: fs.V(fs.FragAny)},
	"first":     {Value: fs.V(fs.FragAny), Mask: fs.V(3)},
	"later":     {Value: fs.V(3), Mask: fs.V(3)},
	"not_later": {Mask: fs.V(fs.FragLater)},
}

var errSyntax = errors.New("bad syntax")

// parseValue reads a value of s, with a mask if it has one.
func (p *Parser) parseValue(s subfield, text string) (fs.Pattern, error) {
	text = strings.Trim(text, `"'`)
	if text == "" || text == "*" {
		return fs.Pattern{}, nil
	}
	if s.notation == portName {
		return fs.Pattern{Value: p.portValue(text), Mask: fs.Ones(128)}, nil
	}
	n, all := s.notation, fs.Ones(s.bits)
	if s.bits != s.width {
		n = hex
	}
	pattern, err := n.parsePattern(text, all)
	switch {
	case errors.Is(err, strconv.ErrRange) && strings.HasPrefix(s.name, "tun_metadata"):
		return pattern, unknownf("use of %s beyond 128 bits", s.name)
	case errors.Is(err, strconv.ErrRange) || err == nil && pattern.Value.Or(pattern.Mask).Len() > s.bits:
		return pattern, fmt.Errorf("%s does not fit the %d bits of %s", text, s.bits, s.name)
	case err != nil && p.printed && strings.ContainsAny(strings.ToLower(text), "ghijklmnopqrstuvwxyz*<"):
		// The switch took this flow, so the value was blanked out afterwards.
		return pattern, unknownf("value %q of %s", text, s.name)
	case err != nil:
		return pattern, fmt.Errorf("%q is not a value of %s", text, s.name)
	case s.exact && pattern.Mask != all && !pattern.Mask.IsZero():
		return pattern, fmt.Errorf("%s takes no mask", s.name)
	}
	return within(pattern, pattern.Mask), nil
}

func (n notation) parsePattern(text string, all fs.Value) (fs.Pattern, error) {
	if kind, ok := fragmentKinds[strings.ToLower(text)]; ok && n == fragment {
		return kind, nil
	}
	if names := flagNames[n]; names != nil && (text[0] == '+' || text[0] == '-') {
		return parseSignedFlags(text, names)
	}
	valueText, maskText, hasMask := strings.Cut(text, "/")
	value, err := n.parse(valueText)
	if err != nil || !hasMask {
		return fs.Pattern{Value: value, Mask: all}, err
	}
	if length, err := strconv.Atoi(maskText); err == nil && (n == ip4 || n == ip6) {
		if length < 0 || length > all.Len() {
			return fs.Pattern{}, errSyntax
		}
		return fs.Pattern{Value: value, Mask: all.AndNot(fs.Ones(all.Len() - length))}, nil
	}
	mask, err := n.parse(maskText)
	return fs.Pattern{Value: value, Mask: mask}, err
}

// parseSignedFlags reads "+trk-new".
func parseSignedFlags(text string, names []string) (p fs.Pattern, err error) {
	for text != "" {
		end := strings.IndexAny(text[1:], "+-") + 1
		if end == 0 {
			end = len(text)
		}
		i := slices.Index(names, text[1:end])
		if i < 0 || p.Mask.Bit(i) {
			return p, errSyntax
		}
		if p.Mask.Lo |= 1 << i; text[0] == '+' {
			p.Value.Lo |= 1 << i
		}
		text = text[end:]
	}
	return p, nil
}

func (n notation) parse(text string) (fs.Value, error) {
	switch names := flagNames[n]; {
	case n == mac:
		return parseOctets(text, ":", 6, 16)
	case n == ip4:
		return parseOctets(text, ".", 4, 10)
	case n == ip6:
		addr, err := netip.ParseAddr(text)
		if err != nil || !addr.Is6() {
			return fs.Value{}, errSyntax
		}
		return fs.FromBytes(addr.AsSlice()), nil
	case names != nil && text != "" && !isDigit(text[0]):
		p, err := parseSignedFlags("+"+strings.ReplaceAll(text, "|", "+"), names)
		return p.Value, err
	}
	return parseNumber(text)
}

// parseOctets is as lenient as the switch, which takes 0:1:2:3:4:5 and 010.0.0.1.
func parseOctets(text, separator string, count, base int) (v fs.Value, err error) {
	for part := range strings.SplitSeq(text, separator) {
		octet, err := strconv.ParseUint(part, base, 8)
		if err != nil {
			return v, errSyntax
		}
		v.Lo, count = v.Lo<<8|octet, count-1
	}
	if count != 0 {
		return v, errSyntax
	}
	return v, nil
}

func parseNumber(text string) (fs.Value, error) {
	n, err := strconv.ParseUint(text, 0, 64)
	if !errors.Is(err, strconv.ErrRange) || len(text) > 300 {
		return fs.V(n), err
	}
	wide, ok := new(big.Int).SetString(text, 0)
	if !ok || wide.BitLen() > 128 {
		return fs.Value{}, err
	}
	return fs.FromBytes(wide.Bytes()), nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (n notation) format(v fs.Value) string {
	b := v.Bytes()
	switch n {
	case decimal:
		return strconv.FormatUint(v.Lo, 10)
	case mac:
		return net.HardwareAddr(b[10:]).String()
	case ip4:
		return netip.AddrFrom4([4]byte(b[12:])).String()
	case ip6:
		return netip.AddrFrom16(b).String()
	case fragment:
		return [...]string{"no", "first", "later", "later"}[v.Lo&3]
	case ctFlags, tcpFlags, tunnelFlags:
		var set []string
		for i, name := range flagNames[n] {
			if v.Bit(i) {
				set = append(set, name)
			}
		}
		if set != nil {
			return strings.Join(set, "|")
		}
	case hex, portName:
	}
	return fmt.Sprintf("%#x", new(big.Int).SetBytes(b[:]))
}

// reservedPorts are in the order of their numbers, which start at 0xfff8.
var reservedPorts = []string{"IN_PORT", "TABLE", "NORMAL", "FLOOD", "ALL", "CONTROLLER", "LOCAL", "ANY"}

// canonicalPort gives every spelling of a number or a reserved port one form.
func canonicalPort(text string) string {
	text = strings.Trim(text, `"'\`)
	if n, err := strconv.ParseUint(text, 0, 32); err == nil {
		if n&0xfff8 == 0xfff8 && (n>>16 == 0 || n>>16 == 0xffff) {
			return reservedPorts[n&7]
		}
		return strconv.FormatUint(n, 10)
	}
	upper := strings.ToUpper(text)
	switch {
	case upper == "NONE":
		return "ANY"
	case slices.Contains(reservedPorts, upper):
		return upper
	}
	return text
}

// A PortKind is a way to refer to a port.
type PortKind uint8

// The kinds. Without the switch, a name may stand for any number.
const (
	NumberedPort PortKind = iota
	NamedPort
	ReservedPort
)

func kindOfPort(port string) PortKind {
	switch {
	case strings.Trim(port, "0123456789") == "":
		return NumberedPort
	case slices.Contains(reservedPorts, port):
		return ReservedPort
	}
	return NamedPort
}

// KindOfPort says how a value of InPort was written.
func KindOfPort(v fs.Value) PortKind { return kindOfPort(fs.PortName(v)) }

func (p *Parser) portValue(text string) fs.Value {
	name := canonicalPort(text)
	if len(name) <= fs.MaxPacked {
		return fs.PortValue(name)
	}
	h := fnv.New32a()
	_, _ = h.Write([]byte(name)) // a hash never fails
	v := fs.PortValue(fmt.Sprintf("%.6s~%08x", name, h.Sum32()))
	p.longPorts[v] = name
	return v
}
