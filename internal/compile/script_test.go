package compile_test

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A family spells the names in rules and scripts as addresses of one IP version.
type family struct {
	*strings.Replacer
	name string
}

var families = []family{newFamily("ip4", "10.0.0.%d", "%s"), newFamily("ip6", "fd00::%d", "[%s]")}

func newFamily(name, address, beforePort string) family {
	pairs := []string{"IP", name}
	for i, host := range []string{"CLIENT", "SERVER", "SPARE", "FRONT", "INNER", "MASK"} {
		a := fmt.Sprintf(address, i+1)
		pairs = append(pairs, host+":", fmt.Sprintf(beforePort, a)+":", host, a)
	}
	return family{strings.NewReplacer(pairs...), name}
}

// routes ends most chains.
var routes = flows("routes", 10, "IP.dst == CLIENT => "+out("p1"), "IP.dst == {SERVER, SPARE} => "+out("p2"))

func (f family) spell(documents ...string) (spelled []string) {
	for _, d := range documents {
		spelled = append(spelled, f.Replace(d))
	}
	return spelled
}

// A step is "PORT KIND FROM > TO => PORT FROM > TO": a frame comes in, and one leaves.
// With only a port after the arrow it leaves unchanged, and with "dropped" not at all.
// The kind "error" is an ICMP error about a segment that went the other way.
type step string

var segmentKinds = map[string]ovstest.TCPFlags{
	"syn": ovstest.SYN, "synack": ovstest.SYN | ovstest.ACK, "ack": ovstest.ACK, "invalid": ovstest.SYN | ovstest.FIN | ovstest.RST,
}

func segment(kind, from, to string) []byte {
	a, b := netip.MustParseAddrPort(from), netip.MustParseAddrPort(to)
	src, dst := ovstest.NewHost("02:00:00:00:00:01", a.Addr().String()), ovstest.NewHost("02:00:00:00:00:02", b.Addr().String())
	switch {
	case kind != "error":
		return ovstest.TCP(src, dst, a.Port(), b.Port(), segmentKinds[kind])
	case a.Addr().Is4():
		icmp := &layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(layers.ICMPv4TypeDestinationUnreachable, 0)}
		return ovstest.IP(src, dst, layers.IPProtocolICMPv4, icmp, gopacket.Payload(segment("ack", to, from)[14:54]))
	}
	icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(layers.ICMPv6TypeDestinationUnreachable, 0)}
	return ovstest.IP(src, dst, layers.IPProtocolICMPv6, icmp, gopacket.Payload(append(make([]byte, 4), segment("ack", to, from)[14:]...)))
}

// play sends each step's frame, and compares what leaves byte by byte.
func (r *rig) play(name string, f family, steps ...step) {
	r.t.Helper()
	for _, s := range steps {
		sent, fate, _ := strings.Cut(f.Replace(string(s)), " => ")
		in, leaves := strings.Fields(sent), strings.Fields(fate)
		frame := segment(in[1], in[2], in[4])
		var want []ovstest.Output
		switch {
		case len(leaves) > 1:
			want = []ovstest.Output{{Port: leaves[0], Frame: segment(in[1], leaves[1], leaves[3])}}
		case fate != dropped:
			want = []ovstest.Output{{Port: fate, Frame: frame}}
		}
		// A round-robin choice goes by way of the controller.
		got := r.Send(in[0], frame)
		if got == nil && want != nil && r.count("controller(") > 0 {
			got = r.Wait(1)
		}
		assert.True(r.t, assert.ObjectsAreEqual(want, got), "%s: %s should give %s, not %s", name, sent, fate, describe(got))
	}
}

func describe(outputs []ovstest.Output) string {
	if outputs == nil {
		return dropped
	}
	var lines []string
	for _, o := range outputs {
		p := o.Packet()
		src, dst := p.NetworkLayer().NetworkFlow().Endpoints()
		from, to := src.String(), dst.String()
		if tcp, ok := p.TransportLayer().(*layers.TCP); ok {
			from = netip.AddrPortFrom(netip.MustParseAddr(from), uint16(tcp.SrcPort)).String()
			to = netip.AddrPortFrom(netip.MustParseAddr(to), uint16(tcp.DstPort)).String()
		}
		lines = append(lines, fmt.Sprintf("%s %s > %s", o.Port, from, to))
	}
	return strings.Join(lines, "; ")
}

// A scenario is a chain and the traffic that proves it.
type scenario struct {
	name  string
	chain []string
	steps []step
}

// playAll runs each scenario in both IP versions.
func (r *rig) playAll(scenarios []scenario) {
	r.t.Helper()
	for _, s := range scenarios {
		for _, f := range families {
			r.run(f.spell(s.chain...)...)
			r.play(s.name, f, s.steps...)
		}
	}
}
