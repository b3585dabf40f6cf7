package packet_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/packet"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestFragmentsMakeUpTheDatagram(t *testing.T) {
	decode := func(frame []byte) gopacket.Packet {
		return gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
	}
	for _, address := range []string{"10.0.0.1", "fd00::1"} {
		h := ovstest.NewHost("02:00:00:00:00:01", address)
		whole := tagged(ovstest.UDP(h, h, 1, 2, bytes.Repeat([]byte("datagram!"), 500)))
		frames := packet.Fragments(whole)
		require.Len(t, frames, 4)
		var joined []byte
		for i, frame := range frames {
			require.Equal(t, whole[:18], frame[:18], "Ethernet and its tag")
			require.LessOrEqual(t, len(frame), 18+1280)
			require.Equal(t, [][]byte{frame}, packet.Fragments(frame))
			var offset uint16
			var more bool
			var data []byte
			if ip, is4 := decode(frame).NetworkLayer().(*layers.IPv4); is4 {
				offset, more, data = ip.FragOffset, ip.Flags&layers.IPv4MoreFragments != 0, ip.Payload
			} else {
				header := decode(frame).Layer(layers.LayerTypeIPv6Fragment).(*layers.IPv6Fragment)
				require.Equal(t, layers.IPProtocolUDP, header.NextHeader)
				offset, more, data = header.FragmentOffset, header.MoreFragments, header.Payload
			}
			require.Equal(t, len(joined), 8*int(offset))
			require.Equal(t, i < len(frames)-1, more)
			joined = slices.Concat(joined, data)
		}
		require.Equal(t, decode(whole).NetworkLayer().LayerPayload(), joined)

		var joiner packet.Joiner
		for _, frame := range [][]byte{frames[0], frames[2], frames[3], frames[0], frames[1], frames[2]} {
			_, complete := joiner.Add(frame)
			require.False(t, complete)
		}
		rejoined, complete := joiner.Add(frames[3])
		require.True(t, complete)
		require.Equal(t, whole, rejoined)
	}
}

func FuzzJoiner(f *testing.F) {
	for _, address := range []string{"10.0.0.1", "fd00::1"} {
		h := ovstest.NewHost("02:00:00:00:00:01", address)
		frames := packet.Fragments(ovstest.UDP(h, h, 1, 2, make([]byte, 1300)))
		f.Add(frames[0], frames[1])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var joiner packet.Joiner
		joiner.Add(first)
		whole, _ := joiner.Add(second)
		require.LessOrEqual(t, len(whole), len(first)+len(second))
	})
}
