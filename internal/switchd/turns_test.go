package switchd

import (
	"net"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"
)

func TestAConnectionTakesOneTurnHoweverOftenItAsks(t *testing.T) {
	from := func(port layers.TCPPort, seq uint32) []byte {
		mac, frame := net.HardwareAddr{2, 0, 0, 0, 0, 1}, gopacket.NewSerializeBuffer()
		require.NoError(t, gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true},
			&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: layers.EthernetTypeIPv4},
			&layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 9, 9}},
			&layers.TCP{SrcPort: port, DstPort: 80, Seq: seq}))
		return frame.Bytes()
	}
	var robins turns
	now := time.Now()
	require.Equal(t, []uint64{0, 0, 1, 1, 0, 2}, []uint64{
		robins.take(7, from(1000, 1), now), robins.take(7, from(1000, 2), now),
		robins.take(7, from(1001, 1), now), robins.take(7, from(1001, 1), now.Add(time.Second)),
		robins.take(8, from(1001, 1), now), robins.take(7, from(1001, 1), now.Add(time.Minute)),
	})
}
