package switchd

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/packet"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// maxEventRate is above what [compile.EventMeters] let through in a second.
const maxEventRate = 500

// report makes an event of the packet of a rule that logs.
func (d *Datapath) report(v *view, call compile.Call, in wire.PacketIn) bool {
	if !d.eventLimit.Allow() {
		d.unreported.Add(1)
		return true
	}
	event := client.Event{
		Time: time.Now().UTC(), Switch: policy.FormatID(d.sw.ID()), Description: d.sw.Description(),
		Rule: call.Rule.String(), Verdict: verdictOf(call.Event.Entry), OutPort: call.Event.OutPort(v.binding),
	}
	if event.InPort, _ = v.binding.InPort(in.InPort); call.Looped {
		event.InPort = string(module.Loop)
	}
	if !readHeaders(&event, in.Packet) {
		return false
	}
	d.config.OnEvent(event)
	return true
}

func verdictOf(rule *conflict.Entry) client.Verdict {
	switch a := rule.Actions; {
	case rule.Audits:
		return client.VerdictAudit
	case a.Rejects():
		return client.VerdictReject
	case a.End == lang.Drop:
		return client.VerdictDrop
	case a.End == lang.Next:
		return client.VerdictPass
	}
	return client.VerdictForward
}

// readHeaders fills in what an event says of its packet, and reports whether that is IP.
func readHeaders(event *client.Event, frame []byte) bool {
	h, isIP := packet.ReadHeaders(frame)
	if !isIP {
		return false
	}
	protocol, family := module.Protocol(h.Protocol), module.FamilyOf(h.Src)
	event.Protocol, event.Source, event.Destination = protocol.String(), h.Src, h.Dst
	terms := []module.Match{module.EthSrc.Is(h.SrcMAC), module.EthDst.Is(h.DstMAC), family.Src().Is(h.Src), family.Dst().Is(h.Dst)}
	if event.InPort != "" {
		terms = slices.Insert(terms, 0, module.InPort.Is(module.PortName(event.InPort)))
	}
	if h.Tagged {
		terms = append(terms, module.Match(fmt.Sprint("vlan.vid == ", h.VLAN)))
	}
	switch {
	case h.Transport != nil && protocol.HasPorts():
		event.SourcePort, event.DestinationPort = binary.BigEndian.Uint16(h.Transport), binary.BigEndian.Uint16(h.Transport[2:])
		terms = append(terms, protocol.SrcPort().Is(uint32(event.SourcePort)), protocol.DstPort().Is(uint32(event.DestinationPort)))
	case h.Transport != nil && protocol == module.ICMP && family == module.IPv4:
		terms = append(terms, module.ICMP4Type.Is(uint32(h.Transport[0])))
	case h.Transport != nil && protocol == module.ICMP6 && family == module.IPv6:
		terms = append(terms, module.ICMP6Type.Is(uint32(h.Transport[0])))
	default:
		terms = append(terms, module.IPProto.Is(uint32(protocol)))
	}
	event.Packet = string(module.And(terms...))
	return true
}

// Unreported counts the packets of which the switch has made no event, to keep within its rate.
func (d *Datapath) Unreported(ctx context.Context) (uint64, error) {
	metered, err := d.sw.Metered(ctx, compile.EventMeters)
	return metered + d.unreported.Load(), err
}
