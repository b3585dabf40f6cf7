package oracle_test

import (
	"context"
	"encoding/hex"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/oracle"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A testbed is a controller and its one switch, which has the oracle's ports.
type testbed struct {
	ctx    context.Context
	api    *client.Client
	lab    *ovstest.Lab
	bridge *ovstest.Bridge
	ends   tally[oracle.End]
}

func TestARealSwitchGivesTheOraclesFates(t *testing.T) {
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: oracle.Ports[1:]})
	controller := e2e.Start(t)
	controller.Attach(bridge)
	bed := &testbed{t.Context(), controller.Client, lab, bridge, tally[oracle.End]{}}
	idle, verdicts := bridge.Flows(), tally[bool]{}

	check(t, 12, func(t *rapid.T) {
		bed.empty(t)
		require.Equal(t, idle, bridge.Flows(), "an empty chain leaves no flow behind")

		var live documents
		for i, c := range generate(t, (*generator).politeHistory) {
			t.Logf("change %d", i)
			if c = c.limitedTo(live); len(c.put)+len(c.delete) == 0 {
				continue
			}
			was, is := oracle.NewChain(live...), oracle.NewChain(c.appliedTo(live)...)
			want := oracle.Decide(live, c.appliedTo(live), c.submitted()...)
			require.Equal(t, want.Accepted(), bed.apply(t, c), want)
			if verdicts[want.Accepted()]++; want.Accepted() {
				live = c.appliedTo(live)
			}
			// The packets of the old chain's ways show a flow that should have gone, and
			// those of a rejected chain's ways one that should not have come.
			universe := oracle.FineUniverse(was, is)
			bed.requireFates(t, oracle.NewChain(live...), append(samples(is, universe, 3), samples(was, universe, 1)...))
		}
	})
	bed.ends.requireAll(t, oracle.Drop, oracle.Output, oracle.Flood)
	verdicts.requireAll(t, true, false)
}

func (b *testbed) empty(t *rapid.T) {
	list, err := b.api.Transactions(b.ctx)
	require.NoError(t, err)
	for _, txn := range list.Transactions {
		require.True(t, b.apply(t, change{delete: []string{txn.Name}}))
	}
}

func (b *testbed) apply(t *rapid.T, c change) (accepted bool) {
	request := client.Change{Delete: c.delete}
	for _, d := range c.put {
		request.Files = append(request.Files, client.File{Name: d.Name + ".yaml", Content: oracle.YAML(d)})
	}
	report, err := b.api.Apply(b.ctx, request)
	require.NoError(t, err)
	b.lab.Appctl("revalidator/purge") // the datapath's cache lags behind a commit
	return report.Accepted
}

func (b *testbed) requireFates(t *rapid.T, twin *oracle.Chain, packets []oracle.Packet) {
	for _, p := range packets {
		fate := twin.Fate(p)
		var want, got []string
		for _, port := range oracle.Ports[1:] {
			if fate.Port == port || fate.End == oracle.Flood && (fate.Back || port != oracle.Ports[p[oracle.InPort]]) {
				want = append(want, port+" "+hex.EncodeToString(frameOf(fate.Headers)))
			}
		}
		for _, output := range b.bridge.Send(oracle.Ports[p[oracle.InPort]], frameOf(p)) {
			got = append(got, output.Port+" "+hex.EncodeToString(output.Frame))
		}
		if !slices.Equal(want, got) {
			require.Equal(t, want, got, "%v should get %v, from:\n%s", p, fate, strings.Join(b.bridge.Flows(), "\n"))
		}

		trace, err := b.api.Trace(b.ctx, p.String(), "")
		require.NoError(t, err)
		require.Len(t, trace.Ways, 1)
		way := trace.Ways[0]
		require.Equal(t, fate.String(), fateOf(t, way.End, way.Port, way.Packet).String(), "the trace of %v", p)
		b.ends[fate.End]++
	}
}

// frameOf puts p on the wire. Frames are compared whole, checksums included.
func frameOf(p oracle.Packet) []byte {
	stack := []gopacket.SerializableLayer{&layers.Ethernet{
		SrcMAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, DstMAC: net.HardwareAddr{2, 0, 0, 0, 0, 2},
		EthernetType: layers.EthernetType(p[oracle.EthType]),
	}}
	protocol, ttl := layers.IPProtocol(p[oracle.Proto]), uint8(p[oracle.TTL])
	var ip gopacket.NetworkLayer
	switch p[oracle.EthType] {
	case oracle.IPv4:
		v4 := &layers.IPv4{
			Version: 4, TTL: ttl, Protocol: protocol, SrcIP: p.Address(oracle.Src).AsSlice(), DstIP: p.Address(oracle.Dst).AsSlice(),
		}
		ip, stack = v4, append(stack, v4)
	case oracle.IPv6:
		v6 := &layers.IPv6{
			Version: 6, HopLimit: ttl, NextHeader: protocol, SrcIP: net.ParseIP("2001:db8::1"), DstIP: net.ParseIP("2001:db8::2"),
		}
		ip, stack = v6, append(stack, v6)
	}
	// Setting the network layer fails only for one that is not IP.
	switch p[oracle.Proto] {
	case oracle.TCP:
		tcp := &layers.TCP{SrcPort: layers.TCPPort(p[oracle.SrcPort]), DstPort: layers.TCPPort(p[oracle.DstPort]), SYN: true}
		_ = tcp.SetNetworkLayerForChecksum(ip)
		stack = append(stack, tcp)
	case oracle.UDP:
		udp := &layers.UDP{SrcPort: layers.UDPPort(p[oracle.SrcPort]), DstPort: layers.UDPPort(p[oracle.DstPort])}
		_ = udp.SetNetworkLayerForChecksum(ip)
		stack = append(stack, udp)
	}
	return ovstest.Frame(append(stack, gopacket.Payload("long enough that no frame needs any padding..."))...)
}
