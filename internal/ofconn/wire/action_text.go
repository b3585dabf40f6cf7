package wire

import (
	"fmt"
	"net/netip"
	"strings"
)

// String returns a in the syntax of ovs-ofctl. An action that this package
// does not write is shown as its bytes.
func (a Actions) String() string {
	if a == "" {
		return "drop"
	}
	return strings.Join(actionTexts([]byte(a)), ",")
}

func actionTexts(b []byte) []string {
	var texts []string
	for len(b) > 0 {
		d := newDecoder(b)
		kind, body := d.tlv()
		text := actionText(kind, &body)
		if text == "" || *d.err != nil {
			text = fmt.Sprintf("unknown(%#x)", b[:len(b)-len(d.rest)])
		}
		texts = append(texts, text)
		b = d.rest
	}
	return texts
}

// actionText returns "" for an action that it does not know.
func actionText(kind uint16, d *decoder) string {
	switch kind {
	case actionOutput:
		port := d.uint32()
		if name, reserved := portNames[port]; reserved {
			return name
		}
		return fmt.Sprint("output:", port)
	case actionGroup:
		return fmt.Sprint("group:", d.uint32())
	case actionDecTTL:
		return "dec_ttl"
	case actionSetField:
		for e := range Match(d.takeAll()).entries() {
			if t, known := e.term(); known && fields[t.Field].id == e.id {
				return fmt.Sprintf("set_field:%s->%s", t.valueText(), t.Field)
			}
			break
		}
	case actionExperimenter:
		if d.uint32() == experimenterNicira {
			return niciraActionText(d)
		}
	}
	return ""
}

func niciraActionText(d *decoder) string {
	switch subtype := d.uint16(); subtype {
	case nxMove:
		bits, srcOffset, dstOffset := d.uint16(), d.uint16(), d.uint16()
		return fmt.Sprintf("move:%s->%s", sliceText(d.field(), srcOffset, bits), sliceText(d.field(), dstOffset, bits))
	case nxLoad:
		offset, bits := splitBitRange(d.uint16())
		dst := sliceText(d.field(), offset, bits)
		return fmt.Sprintf("load:%#x->%s", d.uint64(), dst)
	case nxOutputField:
		offset, bits := splitBitRange(d.uint16())
		return "output:" + sliceText(d.field(), offset, bits)
	case nxPush, nxPop:
		offset, field, bits := d.uint16(), d.field(), d.uint16()
		if subtype == nxPush {
			return "push:" + sliceText(field, offset, bits)
		}
		return "pop:" + sliceText(field, offset, bits)
	case nxResubmit:
		if port := widenPort(d.uint16()); port != PortInPort {
			return fmt.Sprintf("resubmit(%s,%d)", portText(port), d.uint8())
		}
		return fmt.Sprintf("resubmit(,%d)", d.uint8())
	case nxConjunction:
		clause, clauses, id := d.uint8(), d.uint8(), d.uint32()
		return fmt.Sprintf("conjunction(%d,%d/%d)", id, int(clause)+1, clauses)
	case nxBundle, nxBundleLoad:
		return pickPortText(subtype, d)
	case nxClone:
		d.skip(6)
		return "clone(" + strings.Join(actionTexts(d.takeAll()), ",") + ")"
	case nxCT:
		return ctText(d)
	case nxNAT:
		return natText(d)
	case nxNote:
		return "note:" + strings.ReplaceAll(fmt.Sprintf("% x", d.takeAll()), " ", ".")
	case nxLearn:
		return learnText(d)
	case nxExit:
		return "exit"
	case nxCheckLarger:
		size, bit := d.uint16(), d.uint16()
		return fmt.Sprintf("check_pkt_larger(%d)->%s", size, sliceText(d.field(), bit, 1))
	case nxCTClear:
		return "ct_clear"
	case nxController:
		return controllerText(d)
	}
	return ""
}

// field reads the header that names a field in Nicira's actions.
func (d *decoder) field() Field {
	header := d.uint32()
	field := fieldByID[oxmID(header>>9)]
	if field == 0 {
		d.fail("unknown field %#x", header)
	}
	return field
}

func splitBitRange(packed uint16) (offset, bits uint16) { return packed >> 6, packed&0x3f + 1 }

func sliceText(field Field, offset, bits uint16) string {
	switch {
	case offset == 0 && int(bits) == field.Bits() && field != CTState: // which has unused bits
		return fmt.Sprintf("%s[]", field)
	case bits == 1:
		return fmt.Sprintf("%s[%d]", field, offset)
	default:
		return fmt.Sprintf("%s[%d..%d]", field, offset, offset+bits-1)
	}
}

var helperNames = map[uint16]string{21: "ftp", 69: "tftp"}

func ctText(d *decoder) string {
	flags, zoneHeader, zone, table := d.uint16(), d.uint32(), d.uint16(), d.uint8()
	d.skip(3)
	alg := d.uint16()
	zoneField := fieldByID[oxmID(zoneHeader>>9)]
	if flags&^(ctFlagCommit|ctFlagForce) != 0 || alg != 0 && helperNames[alg] == "" || zoneField == 0 {
		return ""
	}

	var args []string
	if flags&ctFlagCommit != 0 {
		args = append(args, "commit")
	}
	if flags&ctFlagForce != 0 {
		args = append(args, "force")
	}
	if table != ctNoTable {
		args = append(args, fmt.Sprint("table=", table))
	}
	if zoneHeader != 0 {
		offset, bits := splitBitRange(zone)
		args = append(args, "zone="+sliceText(zoneField, offset, bits))
	} else if zone != 0 {
		args = append(args, fmt.Sprint("zone=", zone))
	}
	nested := actionTexts(d.takeAll())
	if len(nested) > 0 && strings.HasPrefix(nested[0], "nat") {
		args, nested = append(args, nested[0]), nested[1:]
	}
	if len(nested) > 0 {
		args = append(args, "exec("+strings.Join(nested, ",")+")")
	}
	if alg != 0 {
		args = append(args, "alg="+helperNames[alg])
	}
	return "ct(" + strings.Join(args, ",") + ")"
}

func natText(d *decoder) string {
	d.skip(2)
	var end string
	switch NATKind(d.uint16()) {
	case NATExisting:
		return "nat"
	case NATSource:
		end = "src"
	case NATDestination:
		end = "dst"
	default:
		return ""
	}

	var addr netip.Addr
	present := d.uint16()
	switch present &^ natPortMin {
	case 0:
		return "nat(" + end + ")"
	case natIPv4Min:
		addr, _ = netip.AddrFromSlice(d.take(4))
	case natIPv6Min:
		addr, _ = netip.AddrFromSlice(d.take(16))
	default:
		return ""
	}
	if present&natPortMin != 0 {
		return fmt.Sprintf("nat(%s=%s)", end, netip.AddrPortFrom(addr, d.uint16()))
	}
	return fmt.Sprintf("nat(%s=%s)", end, addr)
}

func controllerText(d *decoder) string {
	d.skip(6)
	var args []string
	for d.more() {
		switch kind, value := d.tlv(); kind {
		case controllerUserdata:
			args = append(args, "userdata="+strings.ReplaceAll(fmt.Sprintf("% x", value.rest), " ", "."))
		case controllerMeter:
			args = append(args, fmt.Sprint("meter_id=", value.uint32()))
		default:
			return ""
		}
	}
	return "controller(" + strings.Join(args, ",") + ")"
}
