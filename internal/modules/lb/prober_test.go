package lb_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/lb"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

func document(spec string) string {
	return "{name: web, module: lb, priority: 1, spec: {" + spec + "}}"
}

const interval = 2 * time.Second

var (
	source  = netip.MustParseAddr("10.0.1.253")
	gateway = ovstest.NewHost("02:00:00:00:01:fe", "10.0.1.254")
)

// behindGateway plays a gateway on port "up" for one interval. Behind it, serve may change the answer to a probe.
func behindGateway(t *testing.T, sw *moduletest.Switch, serve func(answer *layers.TCP)) {
	t.Helper()
	sw.Advance(interval / 2)
	defer sw.Advance(interval/2 - time.Microsecond) // to just before the next probes
	for sent := sw.Sent(); len(sent) > 0; sent = sw.Sent() {
		for _, frame := range sent {
			prober := ovstest.Host{MAC: frame.Data[6:12], IP: source}
			packet := ovstest.Output{Frame: frame.Data}.Packet()
			if arp, ok := packet.Layer(layers.LayerTypeARP).(*layers.ARP); ok {
				require.Equal(t, gateway.IP.AsSlice(), arp.DstProtAddress)
				sw.Reactor.PacketIn(module.Packet{InPort: "up", Frame: ovstest.ARPReply(gateway, prober)})
			} else if probe := packet.TransportLayer().(*layers.TCP); probe.SYN {
				require.EqualValues(t, 8081, probe.DstPort)
				answer := &layers.TCP{SrcPort: probe.DstPort, DstPort: probe.SrcPort, SYN: true, ACK: true, Ack: probe.Seq + 1}
				backend := ovstest.NewHost(gateway.MAC.String(), packet.NetworkLayer().NetworkFlow().Dst().String())
				if backend.IP.String() == "10.8.0.1" {
					serve(answer)
				}
				sw.Reactor.PacketIn(module.Packet{InPort: "up", Frame: ovstest.IP(backend, prober, layers.IPProtocolTCP, answer)})
			}
		}
	}
}

func TestItTakesSeveralProbesInARowToFallAndToRise(t *testing.T) {
	transaction, err := moduletest.Build(lb.Module(), document(`services: {id: dns, vip: 10.0.9.9, protocol: udp, port: 53,
  backends: [10.8.0.1, 10.8.0.2], health: {source: 10.0.1.253, via: 10.0.1.254, ports: up, port: 8081}}`))
	require.NoError(t, err)
	sw := moduletest.NewSwitch(t, transaction)
	servers := map[rune]func(*layers.TCP){
		'+': func(*layers.TCP) {},
		'-': func(answer *layers.TCP) { answer.SYN, answer.RST = false, true },
		'?': func(answer *layers.TCP) { answer.Ack++ }, // of another probe, so this one times out
	}
	const probes, want = "+--+---+-+++???++", "......xxxx.....x."
	var got string
	for _, probe := range probes {
		behindGateway(t, sw, servers[probe])
		if rule, dead := sw.Learnt["dns"]; dead {
			assert.Equal(t, module.Actions("ct_lb(backends=10.8.0.2);"), rule.Actions)
			got += "x"
		} else {
			got += "."
		}
	}
	assert.Equal(t, want, got)
}

func TestHealthMistakes(t *testing.T) {
	const web = "services: {vip: 10.0.9.9, port: 80, backends: 10.0.1.1}"
	for spec, want := range map[string]string{
		web + `, health: {source: "fd00::1", ports: a}`:                                         `no IPv4 address in "source"`,
		web + `, health: {source: [10.0.1.8, 10.0.1.9], ports: a}`:                              "at most one IPv4 address",
		web + `, health: {source: 10.0.1.1, ports: a}`:                                          "10.0.1.1 is taken",
		web + `, health: {source: 10.0.1.9, via: 224.0.0.1, ports: a}`:                          "not the address of a host",
		web + `, health: {source: 10.0.1.9, ports: []}`:                                         "the list is empty",
		web + `, health: {source: 10.0.1.9, ports: a, interval: 10ms}`:                          "whole seconds",
		`services: {vip: 10.0.9.9, backends: 10.0.1.1, health: {source: 10.0.1.9, ports: [a]}}`: "no TCP port to probe",
	} {
		_, err := moduletest.Build(lb.Module(), document(spec))
		assert.ErrorContains(t, err, want)
	}
}
