package module_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

func TestHeaders(t *testing.T) {
	for _, ends := range [][2]string{{"10.0.0.1", "10.0.0.2"}, {"fd00::1", "fd00::2"}} {
		from, to := frames.Host{MAC: module.MAC{2, 1}, Addr: netip.MustParseAddr(ends[0])}, frames.Host{MAC: module.MAC{2, 2}, Addr: netip.MustParseAddr(ends[1])}
		plain := frames.IP(from, to, layers.IPProtocolUDP, &layers.UDP{SrcPort: 7, DstPort: 4789}, gopacket.Payload("hello"))
		tagged := slices.Insert(plain, 12, 0x81, 0, 0, 9)
		assert.Equal(t, module.Headers{
			EthSrc: from.MAC, EthDst: to.MAC, VLAN: 9, Src: from.Addr, Dst: to.Addr, Protocol: module.UDP, SrcPort: 7, DstPort: 4789, Payload: []byte("hello"),
		}, module.Packet{Frame: tagged}.Headers())
		first := slices.Clone(plain[:len(plain)-2])
		if from.Addr.Is4() {
			first[14+6] = 0x20 // more fragments
		} else {
			first[14+6], first[14+5] = 44, first[14+5]+8
			first = slices.Insert(first, 14+40, 17, 0, 0, 1, 0, 0, 0, 9)
		}
		assert.EqualValues(t, 4789, module.Packet{Frame: first}.Headers().DstPort, "a first fragment")
		for size := range 18 + 20 {
			assert.False(t, module.Packet{Frame: tagged[:size]}.Headers().Src.IsValid(), "a runt of %d bytes", size)
		}
	}
	asker := frames.Host{MAC: module.MAC{2, 1}, Addr: netip.MustParseAddr("10.0.0.1")}
	assert.Equal(t, "10.0.0.9", module.Packet{Frame: frames.Solicitation(asker, netip.MustParseAddr("10.0.0.9"))}.Headers().Dst.String())
}
