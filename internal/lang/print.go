package lang

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

func format(v fs.Value, n notation) string {
	b := v.Bytes()
	switch {
	case n == ip4Address:
		return netip.AddrFrom4([4]byte(b[12:])).String()
	case n == ip6Address:
		return netip.AddrFrom16(b).String()
	case n == macAddress:
		return net.HardwareAddr(b[10:]).String()
	case n == portName:
		return Quote(Name(v))
	case v.Hi != 0:
		return fmt.Sprintf("%#x%016x", v.Hi, v.Lo)
	case n == hex && v.Lo > 9:
		return fmt.Sprintf("%#x", v.Lo)
	}
	return strconv.FormatUint(v.Lo, 10)
}

// Quote writes a port name as the language does.
func Quote(name string) string {
	quoted, _ := json.Marshal(name) // a string always encodes
	return string(quoted)
}

func (s *symbol) read(p *fs.Packet) fs.Value {
	return p[s.slice.Field].Shr(s.slice.Offset).And(fs.Ones(s.slice.Bits))
}

// FormatPacket writes p as a match that [ParsePacket] reads back. It names the
// fields whose values are not the usual ones, and those in also.
func FormatPacket(p *fs.Packet, also fs.Fields) string {
	var terms []string
	var implied fs.Box // what the terms say of the protocols
	for _, s := range headers {
		f, v := s.slice.Field, s.read(p)
		unusual := p[f] != f.Usual()
		if f == fs.EthType || f == fs.IPProto || !unusual && !also.Has(f) {
			continue
		}
		requires, applies := s.requires.Holding(p)
		switch {
		case !applies, v.IsZero() && (s.slice.Bits == 1 || s.notation == portName || f == fs.CtMark || s.name == "in_sets"):
			continue
		case s.slice == boundMAC && v.IsZero() && !p[f].IsZero():
			continue
		case s.slice.Bits == 1:
			terms = append(terms, s.name)
		default:
			terms = append(terms, s.name+" == "+format(v, s.notation))
		}
		implied, _ = implied.Intersect(requires)
	}
	return strings.Join(append(protocols(p, implied, also), terms...), " && ")
}

// protocols names p's network and transport protocols, unless they are implied.
func protocols(p *fs.Packet, implied fs.Box, also fs.Fields) (terms []string) {
	name := func(symbol string, predicateNames ...string) {
		for _, n := range predicateNames {
			if predicates[n].holds.Has(p) {
				terms = append(terms, n)
				return
			}
		}
		s := symbols[symbol]
		terms = append(terms, symbol+" == "+format(s.read(p), s.notation))
	}
	if _, known := implied.Get(fs.EthType).Single(); !known {
		name("eth.type", "ip4", "ip6", "arp")
	}
	_, known := implied.Get(fs.IPProto).Single()
	if !known && predicates["ip"].holds.Has(p) && (!p[fs.IPProto].IsZero() || also.Has(fs.IPProto)) {
		name("ip.proto", "tcp", "udp", "sctp", "icmp4", "icmp6")
	}
	return terms
}

// FormatChanges writes the fields in which two packets differ, as assignments.
func FormatChanges(before, after *fs.Packet) (changes []string) {
	for _, s := range headers {
		if v := s.read(after); v != s.read(before) && s.requires.Has(before) {
			changes = append(changes, s.name+" = "+format(v, s.notation))
		}
	}
	return changes
}

// FieldNames returns what the language calls the given fields in packet p.
func FieldNames(fields fs.Fields, p *fs.Packet) (found []string) {
	for _, s := range headers {
		if f := s.slice.Field; fields.Has(f) && f != fs.CtState && f != fs.Flags && s.requires.Has(p) {
			found = append(found, s.name)
		}
	}
	if fields.Has(fs.Flags) {
		found = append(found, "flags")
	}
	if fields.Has(fs.CtState) && len(found) == 0 {
		return []string{"ct_state"}
	}
	return found
}
