package netlab_test

import (
	"fmt"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func address(a ...string) netlab.HostOptions { return netlab.HostOptions{Addresses: a} }

func TestControllerForwardsBetweenHostAndSegment(t *testing.T) {
	t.Parallel()
	lab := netlab.Start(t)
	sw, outside := lab.Switch("sw"), lab.Segment("outside")
	sw.Uplink("up", outside)
	a := sw.Host("a", "pa", address("10.0.0.1/24", "fd00::1/64"))
	b := outside.Host("b", address("10.0.0.2/24", "fd00::2/64"))
	b.Serve("tcp", 80)
	b.Serve("udp", 53)
	c := e2e.Start(t)
	lab.Attach(c)
	_, err := a.Ask("tcp", "10.0.0.2:80", 100*time.Millisecond)
	require.Error(t, err, "the switch has no flows yet")

	c.Apply(`{name: wire, module: flows, priority: 1, rules: [
  {match: 'inport == "pa"', actions: 'outport = "up"; output;'},
  {match: 'inport == "up"', actions: 'outport = "pa"; output;'}]}`)
	c.Restart()
	lab.Attach(c)
	require.NoError(t, a.Ping("fd00::2", netlab.Patience))
	for network, server := range map[string]string{"tcp": "10.0.0.2:80", "udp": "10.0.0.2:53"} {
		greeting, err := a.Ask(network, server, netlab.Patience)
		require.NoError(t, err)
		assert.Equal(t, netlab.Greeting{Server: "b", Client: netip.MustParseAddr("10.0.0.1")}, greeting)
	}
}

func TestTunnelsCarryFullFrames(t *testing.T) {
	for _, kind := range []string{"geneve", "vxlan"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			lab := netlab.Start(t)
			one, two := lab.Switch("one"), lab.Switch("two")
			one.Tunnel("tun", kind)
			two.Tunnel("tun", kind)
			a, b := one.Host("a", "pa", address("10.0.0.1/24")), one.Host("b", "pb", address("10.0.0.2/24"))
			one.Unplug(b)
			two.Plug(b)
			two.Crash()
			two.Boot()
			wire := func(from, to *netlab.Switch, port string) {
				from.Ofctl("add-flow", fmt.Sprintf("in_port=%s,actions=set_field:7->tun_id,set_field:%s->tun_dst,output:tun", port, to.TunnelAddress))
				from.Ofctl("add-flow", "in_port=tun,tun_id=7,actions=output:"+port)
			}
			wire(one, two, "pa")
			wire(two, one, "pb")

			listener := b.Listen(":80")
			conn, err := a.Dial("tcp", "10.0.0.2:80", netlab.Patience)
			require.NoError(t, err)
			_, err = conn.Write(make([]byte, 10000))
			require.NoError(t, err)
			require.NoError(t, conn.Close())
			accepted, err := listener.Accept()
			require.NoError(t, err)
			require.NoError(t, accepted.SetDeadline(time.Now().Add(netlab.Patience)))
			received, err := io.ReadAll(accepted)
			require.NoError(t, err)
			assert.Len(t, received, 10000)
		})
	}
}
