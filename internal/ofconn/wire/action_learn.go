package wire

import (
	"fmt"
	"net"
)

const nxLearn = 45 // the form that has a limit

// The flows that [LearnPorts] makes have this table and priority. They are the switch's own, and are no strays.
const (
	LearntTable    = 250
	learntPriority = 2
)

// IsLearnt reports whether a flow is one that [LearnPorts] has made.
func (k FlowKey) IsLearnt() bool { return k.Table == LearntTable && k.Priority == learntPriority }

// LearnPorts has the switch add a flow for the frames of this one's VLAN that are addressed to its source. The
// flow loads this frame's input port into the low bits of a register. It lasts until so many seconds after the
// last such frame, and there are at most limit of them.
func LearnPorts(into Field, seconds uint16, limit uint32) Actions {
	b := be.AppendUint16(appendZeros(new(actionRoom).nicira(nxLearn), 2), seconds)
	b = appendZeros(be.AppendUint16(b, learntPriority), 8+2) // no cookie and no flags
	b = appendZeros(append(b, LearntTable), 1+4)
	b = appendZeros(be.AppendUint32(b, limit), 4)
	const match, load = 0, 1 << 11
	for _, spec := range []struct {
		kind, bits uint16
		src, dst   Field
	}{{match, 12, VLANTCI, VLANTCI}, {match, 48, EthSrc, EthDst}, {load, 16, InPort16, into}} {
		b = appendZeros(be.AppendUint32(be.AppendUint16(b, spec.kind|spec.bits), spec.src.nxHeader()), 2)
		b = appendZeros(be.AppendUint32(b, spec.dst.nxHeader()), 2)
	}
	return finishAction(b)
}

func learnText(d *decoder) string {
	d.skip(2)
	seconds, priority := d.uint16(), d.uint16()
	d.skip(8 + 2)
	table := d.uint16() >> 8
	d.skip(4)
	text := fmt.Sprintf("learn(table=%d,hard_timeout=%d,priority=%d,limit=%d", table, seconds, priority, d.uint32())
	d.skip(4)
	const specSize, bitsMask = 14, 1<<10 - 1
	for specs := d.takeAll(); len(specs) >= specSize; specs = specs[specSize:] {
		spec := &decoder{specs, d.err}
		header := spec.uint16()
		slice := func() string { return sliceText(spec.field(), spec.uint16(), header&bitsMask) }
		if src, dst := slice(), slice(); header > bitsMask {
			text += ",load:" + src + "->" + dst
		} else {
			text += "," + dst + "=" + src
		}
	}
	return text + ")"
}

// LearntPort reads a flow that [LearnPorts] has made. Its one action is a load, which ends in its value.
func (f Flow) LearntPort() (mac net.HardwareAddr, vlan uint16, port uint32) {
	for _, term := range f.Match.Terms() {
		switch term.Field {
		case EthDst:
			mac = term.Value.appendTo(nil, 6)
		case VLANTCI:
			vlan = uint16(term.Value.Lo & 0xfff)
		default:
		}
	}
	return mac, vlan, uint32(be.Uint16([]byte(f.Actions[len(f.Actions)-2:])))
}
