package tenant_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

func TestNetworksWithTheSameAddressesKeepApart(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "a1", "b1", "a2", "b2")
	c.group("client")
	c.group("dns", allow(module.UDP, 53, ""))
	a1, b1 := c.add("a1", "red", "10.0.0.1", "client"), c.add("b1", "red", "10.0.0.2", "dns")
	a2, b2 := c.add("a2", "blue", "10.0.0.1", "client"), c.add("b2", "blue", "10.0.0.2", "dns")
	c.apply()

	assert.Equal(t, []string{"b1"}, h.send(a1, ovstest.ARPRequest(a1.Host, b1.IP)))
	assert.Equal(t, []string{"b2"}, h.send(a2, ovstest.ARPRequest(a2.Host, b2.IP)))
	assert.Equal(t, []string{"b1"}, h.udp(a1, b1.Host, 53))
	answer := ovstest.UDP(b1.Host, a1.Host, 53, 1000, nil)
	assert.Empty(t, h.send(b2, answer), "the other network has no such connection")
	assert.Equal(t, []string{"a1"}, h.send(b1, answer))
}

func TestBroadcastMeetsEachPortsFilter(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "a", "closed", "listening", "open")
	c.group("closed")
	c.group("listening", allow(module.UDP, 5353, ""))
	a := c.add("a", "red", "10.0.0.1", "listening")
	c.add("closed", "red", "10.0.0.2", "closed")
	c.add("listening", "red", "10.0.0.3", "listening")
	c.add("open", "red", "10.0.0.4")
	c.apply()

	for _, to := range []ovstest.Host{everyone, ovstest.NewHost("01:00:5e:00:00:fb", "224.0.0.251")} {
		for range 2 { // the copy that is dropped must not spoil the next packet
			assert.Equal(t, []string{"listening", "open"}, h.udp(a, to, 5353))
		}
		assert.Equal(t, []string{"open"}, h.udp(a, to, 5354))
	}
	assert.Equal(t, []string{"closed", "listening", "open"}, h.send(a, ovstest.ARPRequest(a.Host, addr("10.0.0.9"))))
}

func TestFramesFindTheirMAC(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "a", "master", "backup", "open")
	c.group("dns", allow(module.UDP, 53, ""))
	a := c.add("a", "red", "10.0.0.1", "dns")
	virtual := ovstest.NewHost("00:00:5e:00:01:01", "10.0.0.100")
	for name, address := range map[string]string{"master": "10.0.0.2", "backup": "10.0.0.3"} {
		c.add(name, "red", address, "dns")
		c.port(name).Pairs = []topology.AddressPair{{Prefix: prefix("10.0.0.100/32"), MAC: module.MAC(virtual.MAC)}}
	}
	c.add("open", "red", "10.0.0.4")
	unplugged := c.add("unplugged", "red", "10.0.0.5")
	c.apply()

	assert.Equal(t, []string{"master", "backup"}, h.udp(a, virtual, 53))
	assert.Equal(t, []string{"open"}, h.udp(a, ovstest.NewHost("02:00:00:00:00:99", "10.0.0.99"), 53))
	assert.Empty(t, h.udp(a, unplugged.Host, 53))

	h.AddPort("unplugged")
	ovstest.WaitFor(t, "the port to be plugged in", func() bool { return slices.Equal(h.udp(a, unplugged.Host, 53), []string{"unplugged"}) })
}

func TestDisabledPortsAreCutOffAndOthersLeftAlone(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "a", "b", "own1", "own2")
	c.controller.Apply(`{name: own, module: flows, priority: 10, rules: {match: "1", actions: 'outport = "own2"; output;'}}`)
	a, b := c.add("a", "red", "10.0.0.1"), c.add("b", "red", "10.0.0.2")
	check := func(connected bool) {
		t.Helper()
		c.apply()
		var toA, toB []string
		if connected {
			toA, toB = []string{"a"}, []string{"b"}
		}
		assert.Equal(t, toB, h.udp(a, b.Host, 7))
		assert.Equal(t, toB, h.udp(a, everyone, 7))
		assert.Equal(t, toA, h.udp(b, a.Host, 7))
		assert.Equal(t, []string{"own2"}, h.udp(machine{a.Host, "own1"}, b.Host, 7))
	}
	check(true)
	c.port("b").Disabled = true
	check(false)
	c.port("b").Disabled, c.network("red").Disabled = false, true
	check(false)
	c.network("red").Disabled = false
	check(true)
}

func TestPhysicalNetworkIsOnItsUplink(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "a", "b", "physnet", "eth1")
	c.group("dns", allow(module.UDP, 53, ""))
	a, b := c.add("a", "public", "192.0.2.1", "dns"), c.add("b", "public", "192.0.2.2", "dns")
	c.network("public").Physical = "physnet"
	c.apply()

	outside := ovstest.NewHost("02:00:00:00:00:99", "192.0.2.99")
	check := func(uplink, other string) {
		t.Helper()
		assert.Equal(t, []string{uplink}, h.udp(a, outside, 7))
		assert.Equal(t, []string{"b"}, h.udp(a, b.Host, 53))
		assert.Equal(t, []string{"b", uplink}, h.udp(a, everyone, 53))
		assert.Equal(t, []string{"a"}, h.udp(machine{outside, uplink}, a.Host, 53))
		assert.Equal(t, []string{"a", "b"}, h.udp(machine{outside, uplink}, everyone, 53))
		assert.Empty(t, h.udp(machine{outside, uplink}, a.Host, 54))
		assert.Empty(t, h.udp(machine{outside, other}, a.Host, 53))
		assert.Empty(t, h.send(machine{outside, uplink}, slices.Insert(ovstest.UDP(outside, a.Host, 1, 53, nil), 12, 0x81, 0, 0, 5)), "tagged")
	}
	check("physnet", "eth1")
	c.controller.Apply(`{name: br0, module: switch, spec: {uplinks: {physnet: eth1}}}`)
	check("eth1", "physnet")
}

func TestABroadcastReachesEveryPortOfALargeNetwork(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	names := make([]string, 2000)
	for i := range names {
		names[i] = fmt.Sprint("vm", i)
	}
	h := c.host("br0", names...)
	for i := 0; i < 20; i += 2 {
		c.group(fmt.Sprint("group", i), allow(module.UDP, 5353, ""))
		c.group(fmt.Sprint("group", i+1))
	}
	var sender machine
	for i, name := range names {
		m := c.add(name, "red", fmt.Sprintf("10.0.%d.%d", i/250, i%250+1), fmt.Sprint("group", i%20))
		if i == 0 {
			sender = m
		}
	}
	c.apply()
	assert.Len(t, h.send(sender, ovstest.ARPRequest(sender.Host, addr("10.0.9.9"))), len(names)-1)
	assert.Len(t, h.udp(sender, everyone, 5353), len(names)/2-1)
}

func TestANewPortInheritsNoConnections(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "old", "new", "other", "server")
	c.group("client")
	c.group("dns", allow(module.UDP, 53, ""))
	old, other := c.add("old", "red", "10.0.0.1", "client"), c.add("other", "red", "10.0.0.3", "client")
	server := c.add("server", "red", "10.0.0.2", "dns")
	c.apply()
	answer := func(to machine) []string { return h.send(server, ovstest.UDP(server.Host, to.Host, 53, 1000, nil)) }
	for _, client := range []machine{old, other} {
		assert.Equal(t, []string{"server"}, h.udp(client, server.Host, 53))
		assert.Equal(t, []string{client.name}, answer(client))
	}

	c.Ports = c.Ports[1:]
	heir := c.add("new", "red", "10.0.0.1", "client")
	c.apply()
	ovstest.WaitFor(t, "the old port's connection to end", func() bool { return len(answer(heir)) == 0 })
	assert.Equal(t, []string{"other"}, answer(other))

	// The switch is away for the next change, and the controller starts anew.
	ovstest.WaitFor(t, "the switch to know who has the address", func() bool {
		owner := fmt.Sprintf("% x", binary.BigEndian.AppendUint32([]byte{10, 0, 0, 1}, crc32.ChecksumIEEE([]byte("new"))))
		return strings.Contains(h.Ofctl("dump-flows"), strings.ReplaceAll(owner, " ", "."))
	})
	assert.Equal(t, []string{"server"}, h.udp(heir, server.Host, 53))
	h.Disconnect()
	c.controller.WaitForSwitch(h.Bridge, "leave", func(sw client.Switch) bool { return !sw.Connected })
	c.port("new").ID = "newer"
	c.apply()
	assert.Equal(t, []string{"new"}, answer(heir))
	c.controller.Restart()
	ovstest.WaitFor(t, "the switch to catch up", func() bool { return len(answer(heir)) == 0 })
	assert.Equal(t, []string{"other"}, answer(other))
}

func TestRepliesStopWithTheRuleOfAGroup(t *testing.T) {
	t.Parallel()
	c := newCloud(t, tenant.Settings{})
	h := c.host("br0", "client", "server")
	c.group("client")
	c.group("media", allow(module.UDP, 1, ""), allow(module.UDP, 2, ""))
	viewer, server := c.add("client", "red", "10.0.0.1", "client"), c.add("server", "red", "10.0.0.2", "media")
	c.apply()
	streams := func(port uint16) bool {
		return len(h.send(server, ovstest.UDP(server.Host, viewer.Host, port, 1000, nil))) > 0
	}
	for _, port := range []uint16{1, 2} {
		assert.Equal(t, []string{"server"}, h.udp(viewer, server.Host, port))
		assert.True(t, streams(port))
	}
	c.group("media", allow(module.UDP, 2, ""))
	c.apply()
	ovstest.WaitFor(t, "the replies to stop", func() bool { return streams(2) && !streams(1) })
	assert.True(t, streams(2))
}
