package logical_test

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

func network(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("network.yaml")
	require.NoError(t, err)
	return string(text)
}

func TestNetworkHasNoFindings(t *testing.T) {
	report, err := moduletest.Check(network(t))
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
}

func TestHostsUseTheNetwork(t *testing.T) {
	lab := netlab.Start(t)
	sw := lab.Switch("campus")
	outside := sw.Host("outside", "p-uplink", netlab.HostOptions{Addresses: []string{"203.0.113.9/24"}, Gateways: []string{"203.0.113.1"}})
	c := e2e.Start(t)
	lab.Attach(c)
	c.Apply(network(t))

	boot := func(name, mac, address, router string) *netlab.Host {
		h := sw.Host(name, "p-"+name, netlab.HostOptions{MAC: mac})
		lease, err := h.DHCP(netlab.Patience)
		require.NoError(t, err)
		require.Subset(t, lease, netlab.Lease{"ip": address, "mask": "24", "router": router, "lease": "3600"})
		return h
	}
	alice := boot("alice", "02:00:00:00:01:11", "10.0.1.11", "10.0.1.1")
	bob := boot("bob", "02:00:00:00:01:12", "10.0.1.12", "10.0.1.1")
	web1 := boot("web1", "02:00:00:00:02:11", "10.0.2.11", "10.0.2.1")
	web2 := boot("web2", "02:00:00:00:02:12", "10.0.2.12", "10.0.2.1")
	for _, h := range []*netlab.Host{bob, web1, web2, outside} {
		h.Serve("tcp", 8080)
		h.Serve("tcp", 22)
	}
	ask := func(from *netlab.Host, address, seenAs string) (server string) {
		t.Helper()
		greeting, err := from.Ask("tcp", address, netlab.Patience)
		require.NoError(t, err, "%s to %s", from.Name, address)
		assert.Equal(t, netip.MustParseAddr(seenAs), greeting.Client)
		return greeting.Server
	}

	for _, address := range []string{"10.0.1.12", "10.0.1.1", "10.0.2.11", "10.0.2.12", "203.0.113.9"} {
		require.NoError(t, alice.Ping(address, netlab.Patience))
	}
	require.NoError(t, outside.Ping("203.0.113.1", netlab.Patience))
	assert.Equal(t, "bob", ask(alice, "10.0.1.12:22", "10.0.1.11"), "switched")
	assert.Equal(t, "web2", ask(alice, "10.0.2.12:8080", "10.0.1.11"), "routed")
	assert.Equal(t, "outside", ask(bob, "203.0.113.9:22", "203.0.113.1"), "masqueraded")

	for client, address := range map[*netlab.Host]string{alice: "10.0.1.11", outside: "203.0.113.9"} {
		answered := map[string]bool{}
		ovstest.WaitFor(t, "both servers to answer "+client.Name, func() bool {
			answered[ask(client, "203.0.113.80:80", address)] = true
			return answered["web1"] && answered["web2"]
		})
	}

	// Each of these has a listener, and neighbours that are known by now.
	for client, address := range map[*netlab.Host]string{alice: "10.0.2.11:22", web1: "10.0.1.12:22", outside: "10.0.1.12:22"} {
		_, err := client.Ask("tcp", address, 300*time.Millisecond)
		assert.ErrorContains(t, err, "timeout", "%s to %s", client.Name, address)
	}
}
