// Package liveness tells which gateways have stopped forwarding.
//
// A lost control connection proves nothing, as the switch goes on with its
// flows. So other switches send probes through the tunnels, which a gateway's
// own flows send back without the controller.
package liveness

import (
	"bytes"
	"encoding/binary"
	"math"
	"net/netip"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A probe is a frame with IEEE's EtherType for local experiments, sent with
// tunnel id 0, which no network has. Its payload is the gateway's datapath id.
const (
	etherType  = 0x88b5
	headerSize = 14
	frameSize  = 60
)

var (
	outbound  = [6]byte{0x02, 'f', 'p', 0, 0, 1}
	reflected = [6]byte{0x02, 'f', 'p', 0, 0, 2}
	userdata  = []byte("probe")
)

// Flows returns those that a switch with a tunnel needs, ahead of its chain: one
// reflects probes, and one hands its own to the controller as they return. Only
// a packet that came by a tunnel has a tunnel destination, so no guest meets them.
func Flows(tunnel netip.Addr) []wire.Flow {
	if !tunnel.IsValid() {
		return nil
	}
	flow := func(destination [6]byte, actions wire.Actions) wire.Flow {
		return wire.Flow{Priority: math.MaxUint16, Actions: actions, Match: wire.NewMatch(
			wire.Exact(wire.TunID, wire.Uint(0)), wire.Exact(wire.TunDst, wire.IP(tunnel)),
			wire.Exact(wire.EthDst, wire.MAC(destination)), wire.Exact(wire.EthType, wire.Uint(etherType)),
		)}
	}
	return []wire.Flow{
		flow(outbound, wire.Set(wire.EthDst, wire.MAC(reflected))+wire.Move(wire.TunSrc, 0, wire.TunDst, 0, 32)+wire.Output(wire.PortInPort)),
		flow(reflected, wire.Controller(userdata)),
	}
}

func probe(toTunnel wire.Actions, gateway Host) wire.PacketOut {
	frame := make([]byte, frameSize)
	copy(frame, outbound[:])
	copy(frame[6:], outbound[:])
	binary.BigEndian.PutUint16(frame[12:], etherType)
	binary.BigEndian.PutUint64(frame[headerSize:], gateway.ID)
	return wire.PacketOut{Packet: frame, Actions: wire.Set(wire.TunDst, wire.IP(gateway.Tunnel.Address)) + toTunnel}
}

// reflector returns the gateway that sent a probe back, if that is what came in.
func reflector(in wire.PacketIn) (id uint64, ok bool) {
	if !bytes.Equal(in.Userdata, userdata) || len(in.Packet) < headerSize+8 {
		return 0, false
	}
	return binary.BigEndian.Uint64(in.Packet[headerSize:]), true
}
