package actions_test

import (
	"fmt"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// TestLinuxBelievesAnswersFromBeyondATunnel also proves the tunnel fields, and
// that they last through tracking and the way by the controller.
func TestLinuxBelievesAnswersFromBeyondATunnel(t *testing.T) {
	t.Parallel()
	lab := netlab.Start(t)
	near, far := lab.Switch("near"), lab.Switch("far")
	near.Tunnel("tun", "geneve")
	far.Tunnel("tun", "geneve")
	client := near.Host("client", "vm", netlab.HostOptions{Addresses: []string{"10.0.0.1/24", "fd00::1/64"}})
	far.Host("server", "vm", netlab.HostOptions{Addresses: []string{"10.0.0.2/24", "fd00::2/64"}}).Serve("tcp", 80)
	c := e2e.Start(t)
	lab.Attach(c)
	wire := func(from, to *netlab.Switch) string {
		return flows(from.Name, 10,
			fmt.Sprintf(`inport == "vm" => tun.id = 0xabcdef; tun.dst = %v; outport = "tun"; output;`, to.TunnelAddress),
			fmt.Sprintf(`inport == "tun" && tun.id == 0xabcdef && tun.src == %v => outport = "vm"; output;`, to.TunnelAddress),
		) + "switches: [" + from.Name + "]\n"
	}
	c.Apply(wire(near, far), wire(far, near), `{name: fw, module: firewall, priority: 20, switches: [far],
  spec: {default: reject, rules: {action: allow, protocol: tcp, ports: 80}}}`)

	for _, server := range []netip.Addr{netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("fd00::2")} {
		_, err := client.Ask("tcp", netip.AddrPortFrom(server, 80).String(), netlab.Patience)
		require.NoError(t, err)
	}
	c.Apply(`{name: fw, module: firewall, priority: 20, switches: [far], spec: {default: reject}}`)
	far.Appctl("revalidator/wait")
	for _, address := range []string{"10.0.0.2:80", "[fd00::2]:80"} {
		_, err := client.Ask("tcp", address, netlab.Patience)
		require.ErrorIs(t, err, syscall.ECONNREFUSED, address)
		_, err = client.Ask("udp", address, netlab.Patience)
		require.ErrorIs(t, err, syscall.ECONNREFUSED, address)
	}
}

func TestAReactorSendsThroughATunnel(t *testing.T) {
	t.Parallel()
	lab := netlab.Start(t)
	near, far := lab.Switch("near"), lab.Switch("far")
	near.Tunnel("tun", "vxlan")
	far.Tunnel("tun", "vxlan")
	switches, packets := make(chan module.Switch, 1), make(chan module.Packet, 1)
	c := e2e.Start(t, module.New("ends", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{
			Rules: []module.Rule{{Match: module.And(module.TunnelID.Is(9), module.IP4), Actions: module.Controller}},
			React: func(sw module.Switch) module.Reactor {
				switches <- sw
				return listener{packets: packets}
			},
		}, nil
	}))
	lab.Attach(c)
	c.Apply(`{name: far, module: ends, priority: 1, switches: [far], spec: {}}`)
	receive(t, switches)
	c.Apply(`{name: near, module: ends, priority: 2, switches: [near], spec: {}}`)
	sender := receive(t, switches)

	// The first may go to finding the far end's MAC address.
	ovstest.WaitFor(t, "the frame", func() bool {
		require.NoError(t, sender.SendTunnel("tun", 9, far.TunnelAddress, udp(h1, h2, 1)))
		return len(packets) > 0
	})
	got := <-packets
	require.Equal(t, module.Packet{
		Rule: "1", InPort: "tun", Frame: udp(h1, h2, 1), TunnelID: 9, TunnelSrc: near.TunnelAddress, Time: got.Time,
	}, got)
}

// A listener passes on the packets that there is room for.
type listener struct {
	module.Ignore
	packets chan<- module.Packet
}

func (l listener) PacketIn(p module.Packet) {
	select {
	case l.packets <- p:
	default:
	}
}
