package lb

import (
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// A segment is a TCP segment of a probe. It has SYN set, or else RST.
type segment struct {
	from, to netip.AddrPort
	seq, ack uint32
	syn      bool
}

// parseAnswer reads a backend's answer to a probe: a SYN-ACK or a reset.
func parseAnswer(frame []byte) (segment, bool) {
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy)
	tcp, ok := packet.TransportLayer().(*layers.TCP)
	if !ok || !tcp.ACK || tcp.SYN == tcp.RST {
		return segment{}, false
	}
	endpoint := func(ip gopacket.Endpoint, port layers.TCPPort) netip.AddrPort {
		address, _ := netip.AddrFromSlice(ip.Raw())
		return netip.AddrPortFrom(address, uint16(port))
	}
	src, dst := packet.NetworkLayer().NetworkFlow().Endpoints()
	return segment{endpoint(src, tcp.SrcPort), endpoint(dst, tcp.DstPort), tcp.Seq, tcp.Ack, tcp.SYN}, true
}

func (s segment) frame(to module.MAC) []byte {
	return frames.IP(probeHost(s.from.Addr()), frames.Host{MAC: to, Addr: s.to.Addr()}, layers.IPProtocolTCP, &layers.TCP{
		SrcPort: layers.TCPPort(s.from.Port()), DstPort: layers.TCPPort(s.to.Port()),
		Seq: s.seq, SYN: s.syn, RST: !s.syn, Window: 1024,
	})
}
