package tenant_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// refusal is how long a test waits for what must not come.
const refusal = 300 * time.Millisecond

// boot gives a machine a real network stack.
func boot(sw *netlab.Switch, m machine) *netlab.Host {
	return sw.Host(m.name, m.name, netlab.HostOptions{MAC: m.MAC.String(), Addresses: []string{m.IP.String() + "/24"}})
}

func answers(t *testing.T, from *netlab.Host, address string) string {
	t.Helper()
	greeting, err := from.Ask("tcp", address, netlab.Patience)
	require.NoError(t, err)
	return greeting.Server
}

func TestNetworksSpanHosts(t *testing.T) {
	t.Parallel()
	lab, c := netlab.Start(t), newCloud(t, tenant.Settings{})
	var hosts [3]*netlab.Switch
	for i := range hosts {
		hosts[i] = lab.Switch(fmt.Sprint("host", i))
		c.controller.Apply(fmt.Sprintf("{name: host%d, module: switch, spec: {tunnel: {port: tun, address: %v}}}", i, hosts[i].Tunnel("tun", "geneve")))
	}
	c.group("client")
	c.group("web", allow(module.TCP, 80, "client"), allow(module.UDP, 5000, "client"))
	red, blue := boot(hosts[0], c.add("red-client", "red", "10.0.0.1", "client")), boot(hosts[0], c.add("blue-client", "blue", "10.0.0.1", "client"))
	server := c.add("red-web", "red", "10.0.0.2", "web")
	servers := []*netlab.Host{
		boot(hosts[1], server), boot(hosts[2], c.add("red-far", "red", "10.0.0.3", "web")), boot(hosts[1], c.add("blue-web", "blue", "10.0.0.2", "web")),
	}
	for _, s := range servers {
		s.Serve("tcp", 80)
		s.Serve("tcp", 81)
	}
	lab.Attach(c.controller)
	c.apply()

	assert.Equal(t, "red-web", answers(t, red, "10.0.0.2:80"))
	assert.Equal(t, "red-far", answers(t, red, "10.0.0.3:80"))
	assert.Equal(t, "blue-web", answers(t, blue, "10.0.0.2:80"))
	_, err := red.Ask("tcp", "10.0.0.2:81", refusal)
	require.Error(t, err)
	_, err = blue.Ask("tcp", "10.0.0.3:80", refusal)
	require.Error(t, err)

	// A second copy of the first broadcast would come between the two.
	listeners := []net.PacketConn{servers[0].ListenUDP(":5000"), servers[1].ListenUDP(":5000")}
	broadcast, err := red.Dial("udp", "10.0.0.255:5000", netlab.Patience)
	require.NoError(t, err)
	defer func() { assert.NoError(t, broadcast.Close()) }()
	for _, text := range []string{"one", "two"} {
		_, err = broadcast.Write([]byte(text))
		require.NoError(t, err)
		for _, l := range listeners {
			got := make([]byte, 3)
			require.NoError(t, l.SetDeadline(time.Now().Add(netlab.Patience)))
			_, _, err := l.ReadFrom(got)
			require.NoError(t, err)
			assert.Equal(t, text, string(got))
		}
	}

	// The machine moves, and its old interface lingers.
	server.name = "red-moved"
	moved := hosts[2].Host(server.name, "red-web", netlab.HostOptions{MAC: server.MAC.String(), Addresses: []string{"10.0.0.2/24"}})
	moved.Serve("tcp", 80)
	ovstest.WaitFor(t, "the port to be followed", func() bool {
		greeting, _ := red.Ask("tcp", "10.0.0.2:80", refusal)
		return greeting.Server == "red-moved"
	})
	assert.Equal(t, "blue-web", answers(t, blue, "10.0.0.2:80"))
}
