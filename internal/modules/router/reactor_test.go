package router_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

func partOn(t *testing.T, host, document string) *module.Transaction {
	transaction, err := moduletest.BuildOn(router.Module(), document, host, threeHosts())
	require.NoError(t, err)
	return transaction
}

// sent lists what a switch has sent unasked since the last call, as "port address".
func sent(sw *moduletest.Switch, after time.Duration) (all []string) {
	sw.Advance(after)
	for _, frame := range sw.Sent() {
		for _, layer := range (ovstest.Output{Frame: frame.Data}).Packet().Layers() {
			switch layer := layer.(type) {
			case *layers.ARP:
				if net.IP(layer.SourceProtAddress).Equal(layer.DstProtAddress) {
					all = append(all, fmt.Sprint(frame.Port, " ", net.IP(layer.DstProtAddress)))
				}
			case *layers.ICMPv6NeighborAdvertisement:
				all = append(all, fmt.Sprint(frame.Port, " ", layer.TargetAddress))
			case *layers.ICMPv6RouterAdvertisement:
				all = append(all, frame.Port+" router")
			}
		}
	}
	return all
}

func TestAnAddressIsAnnouncedWhenItAppearsOrMoves(t *testing.T) {
	gateway := moduletest.NewSwitch(t, partOn(t, "gw-1", example(t, "distributed-ha")))
	first := sent(gateway, 0)
	assert.Subset(t, first, []string{"ext0 " + gatewayIP, "ext0 2001:db8::2", "ext0 " + forwardingIP, "tun0 10.0.1.1", "tun0 router"})
	assert.NotContains(t, first, "ext0 "+floatingIP)
	assert.Len(t, sent(gateway, time.Second), len(first)-1, "again, but for the router advertisement")
	assert.Equal(t, []string{"tun0 router"}, sent(gateway, 200*time.Second))

	compute := moduletest.NewSwitch(t, partOn(t, "compute", example(t, "distributed-ha")))
	assert.Equal(t, []string{"ext0 " + floatingIP, "ext0 " + floatingIP}, sent(compute, time.Hour))

	gateway.Change(partOn(t, "gw-1", example(t, "ha")))
	assert.Equal(t, []string{"ext0 " + floatingIP}, sent(gateway, 0), "only what has moved")
}

func TestNeighboursOutlastAChangeUnlessTheirPortGoes(t *testing.T) {
	b := start(t)
	b.route("10.0.0.1")
	b.answer()
	change := func(more string) {
		transaction, err := moduletest.Build(router.Module(), `{name: a, module: router, priority: 1, spec: {
  interfaces: {name: lan, address: 10.0.0.254/16, mac: "02:00:00:00:00:fe", `+more+`}}}`)
		require.NoError(t, err)
		b.Change(transaction)
	}
	change("ports: [p1, p2]")
	assert.Contains(t, b.Learnt, serverKey)
	assert.Equal(t, delivers, b.route("10.0.0.1"))
	change("ports: p2")
	assert.Empty(t, b.Learnt)
}
