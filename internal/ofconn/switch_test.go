package ofconn_test

import (
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func portNumbers(sw *ofconn.Switch) map[string]uint32 {
	numbers := make(map[string]uint32)
	for _, port := range sw.Ports() {
		numbers[port.Name] = port.Number
	}
	return numbers
}

func TestSwitchSaysWhoItIs(t *testing.T) {
	b := newBench(t)
	assert.EqualValues(t, 0xa1, b.sw.ID())
	assert.Equal(t, "00000000000000a1", b.sw.String())
	assert.Equal(t, "edge one", b.sw.Description())
	assert.Contains(t, b.sw.Address(), "tcp:127.0.0.1:")
	assert.Equal(t, map[string]uint32{"p1": 1, "p2": 2, "br0": wire.PortLocal}, portNumbers(b.sw))
	assert.NoError(t, b.sw.Err())
}

func TestSwitchesConnectOverAUnixSocket(t *testing.T) {
	lab := ovstest.Start(t)
	address := "unix:" + lab.Path("controller.sock")
	c := serve(t, &ofconn.Server{}, address)
	for i, name := range []string{"br0", "br1"} {
		lab.Bridge(name, ovstest.BridgeOptions{DatapathID: uint64(i + 1)}).Connect(ofconn.Target(c.listener))
		sw := c.next("connected").sw
		assert.EqualValues(t, i+1, sw.ID())
		assert.Empty(t, sw.Description())
		assert.Equal(t, address, sw.Address())
	}
}

func TestPortChanges(t *testing.T) {
	b := newBench(t)
	until := func(condition func() bool) {
		for b.next("ports"); !condition(); {
			b.next("ports")
		}
	}
	b.br.AddPort("p3")
	until(func() bool { return portNumbers(b.sw)["p3"] == 3 })
	b.br.DelPort("p1")
	until(func() bool { return portNumbers(b.sw)["p1"] == 0 })

	assert.True(t, b.sw.Ports()[0].Up)
	b.br.Ofctl("mod-port", "p2", "down")
	until(func() bool { return !b.sw.Ports()[0].Up })
}

func TestPacketInAndOut(t *testing.T) {
	b := newBench(t)
	require.NoError(t, b.sw.Apply(t.Context(), put(
		wire.Flow{Actions: wire.Set(wire.Reg5, wire.Uint(55)), Goto: 3},
		wire.Flow{Table: 3, Cookie: 0xc0, Actions: wire.Controller([]byte("hello"))},
	)))
	assert.Empty(t, b.br.Send("p1", ping))
	assert.Equal(t, wire.PacketIn{
		Packet: ping, Table: 3, Cookie: 0xc0, Userdata: []byte("hello"), InPort: 1,
		Metadata: []wire.Term{wire.Exact(wire.InPort, wire.Uint(1)), wire.Exact(wire.Reg5, wire.Uint(55))},
	}, b.next("packet").packet)

	require.NoError(t, b.sw.PacketOut(t.Context(), wire.PacketOut{InPort: 1, Actions: wire.Output(wire.PortFlood), Packet: ping}))
	assert.Equal(t, []ovstest.Output{{Port: "p2", Frame: ping}}, b.br.Wait(1))

	assert.ErrorIs(t, b.sw.PacketOut(t.Context(), wire.PacketOut{Packet: make([]byte, wire.MaxMessageSize)}), wire.ErrTooLarge)
	require.NoError(t, b.sw.PacketOut(t.Context(), wire.PacketOut{Actions: wire.ToGroup(9), Packet: ping}))
	b.waitForLog("names a group that does not exist")
}

func TestFirstFragmentsKeepTheirPorts(t *testing.T) {
	b := newBench(t)
	dns := wire.NewMatch(ipv4, wire.Exact(wire.IPProto, wire.Uint(17)), wire.Exact(wire.UDPDst, wire.Uint(53)))
	require.NoError(t, b.sw.Apply(t.Context(), put(wire.Flow{Match: dns, Actions: wire.Output(2)})))
	fragment := ovstest.Frame(
		&layers.Ethernet{SrcMAC: alice.MAC, DstMAC: bob.MAC, EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{
			Version: 4, TTL: 1, Protocol: layers.IPProtocolUDP, Flags: layers.IPv4MoreFragments,
			SrcIP: alice.IP.AsSlice(), DstIP: bob.IP.AsSlice(),
		},
		gopacket.Payload{0, 1, 0, 53, 0, 16, 0, 0},
	)
	assert.Equal(t, []string{"p2"}, ovstest.Ports(b.br.Send("p1", fragment)))
}

func TestExpiredFlowsAreReported(t *testing.T) {
	b := newBench(t)
	flow := wire.Flow{Table: 2, Priority: 9, Cookie: 4, Match: wire.NewMatch(ipv4), IdleTimeout: 1}
	require.NoError(t, b.sw.Apply(t.Context(), put(flow)))
	removed := b.next("removed").removed
	assert.Equal(t, flow.Key(), removed.Key)
	assert.Equal(t, flow.Cookie, removed.Cookie)
	assert.Equal(t, wire.RemovedIdle, removed.Reason)
}

func TestAReturningSwitchNeedsNoChange(t *testing.T) {
	b := newBench(t)
	flows := []wire.Flow{{Actions: wire.ToGroup(1)}}
	groups := []wire.Group{groupTo(1, 2)}
	_, err := b.sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values(flows), Groups: groups})
	require.NoError(t, err)

	b.sw.Close()
	assert.Same(t, b.sw, b.next("disconnected").sw)
	assert.ErrorIs(t, b.sw.Apply(t.Context(), put(flows...)), ofconn.ErrDisconnected)

	sw := b.next("connected").sw
	require.NoError(t, sw.Apply(t.Context(), ofconn.Delta{PutGroups: groups}), "the group is known to exist")
	counts, err := sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values(flows), Groups: groups})
	require.NoError(t, err)
	assert.Zero(t, counts)
	assert.Zero(t, sw.Counters().FlowMods)
}
