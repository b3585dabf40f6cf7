package ofctl

import (
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// An Assignment is one field of a packet, in the syntax of ovs-ofctl.
type Assignment struct {
	Field fs.Field
	Name  string
	Value string
}

func (a Assignment) String() string { return strings.TrimSuffix(a.Name+"="+a.Value, "=") }

// Assignments spells a packet as ofproto/trace takes it: the protocol, the
// fields that are not zero, and the headers among also.
func (p *Parser) Assignments(packet *fs.Packet, also fs.Fields) []Assignment {
	is := protocol{
		eth: packet[fs.EthType].Lo, ip: packet[fs.IPProto].Lo,
		icmpType: packet[fs.ICMPType].Lo, icmpCode: packet[fs.ICMPCode].Lo,
		connected: isConnected(exactly(packet[CtState].Lo, 8)),
		ctProto:   packet[CtZone].Shr(fieldNamed["ct_nw_proto"].offset).Lo & 0xff,
	}
	var list []Assignment
	var printed fs.Packet // the bits that are spelled already
	also = also&^p.state | fs.FieldsOf(fs.EthType)
	if i := slices.IndexFunc(shorthands, func(s shorthand) bool { return s.eth == is.eth && (s.ip == is.ip || s.ip == 0) }); i >= 0 {
		list = append(list, Assignment{Field: fs.EthType, Name: shorthands[i].name})
		printed[fs.EthType] = fs.Ones(16)
		if shorthands[i].ip != 0 {
			printed[fs.IPProto] = fs.Ones(8)
		}
	}
	for _, f := range fields {
		at, placed := p.places[f]
		if f.home < pooled {
			at, placed = p.place(f)
		}
		if !placed || !is.meets(f.needs) || !printed[at.Field].And(at.Mask()).IsZero() {
			continue
		}
		printed[at.Field] = printed[at.Field].Or(at.Mask())
		v := packet[at.Field].And(at.Mask()).Shr(at.Offset)
		// A trace with no in_port is from a port that no flow names.
		anyPort := at.Field == fs.InPort && (v.IsZero() || v == fs.InPort.Usual())
		if anyPort || v.IsZero() && (!also.Has(at.Field) || at.Field >= firstPooled) {
			continue
		}
		a := Assignment{at.Field, f.name, f.notation.format(v)}
		if at.Field == fs.InPort {
			a.Value = p.portName(v)
		}
		list = append(list, a)
	}
	return list
}

func (p *Parser) portName(v fs.Value) string {
	if long, ok := p.longPorts[v]; ok {
		return long
	}
	return fs.PortName(v)
}

// Names returns what ovs-ofctl calls the given fields in a packet.
func (p *Parser) Names(set fs.Fields, packet *fs.Packet) (names []string) {
	full := *packet
	for f := range (set &^ fs.FieldsOf(fs.EthType, fs.IPProto)).All() {
		full[f] = fs.Ones(f.Width())
	}
	for _, a := range p.Assignments(&full, set) {
		if set.Has(a.Field) {
			names = append(names, a.Name)
		}
	}
	return names
}

// FormatState spells a value of CtState as the --ct-next option of ofproto/trace takes it.
func FormatState(state fs.Value) string { return strings.ReplaceAll(ctFlags.format(state), "|", ",") }
