package scenarios_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A cloud has several tenants on an external network.
type cloud struct {
	*neutrontest.API
	t               *testing.T
	lab             *netlab.Lab
	switches        []*netlab.Switch
	outside         *netlab.Host
	external, group object
	// types has the attributes of the routers to come. The last is that of all further ones.
	types []string
}

const (
	legacy      = `"distributed": false`
	distributed = `"distributed": true`
)

// eachCloud runs a test on one switch, and with distributed routers on several.
func eachCloud(t *testing.T, test func(*cloud)) {
	t.Parallel()
	t.Run("one switch", func(t *testing.T) { test(newCloud(t, []string{"c1"}, legacy)) })
	t.Run("distributed", func(t *testing.T) { test(newCloud(t, fabric, distributed)) })
}

// fabric is two compute hosts and two gateways.
var fabric = []string{"c1", "c2", "g1", "g2"}

func newCloud(t *testing.T, hosts []string, types ...string) *cloud {
	c := &cloud{t: t, lab: netlab.Start(t), API: neutrontest.New(t, e2e.Start(t)), types: types}
	public := c.lab.Segment("public")
	for _, name := range hosts {
		sw := c.lab.Switch(name)
		sw.Uplink("uplink", public)
		if c.switches = append(c.switches, sw); len(hosts) > 1 {
			c.Apply(fmt.Sprintf("{name: %s, module: switch, spec: {tunnel: {port: tun0, address: %s}, gateway: %t}}", name, sw.Tunnel("tun0", "geneve"), name[0] == 'g'))
		}
	}
	c.outside = public.Host("outside", netlab.HostOptions{Addresses: []string{"203.0.113.1/24"}})
	c.outside.Serve("tcp", 80)
	c.lab.Attach(c.Controller)
	c.external = c.Create("networks", `"router:external": true, "provider:physical_network": "uplink"`)
	c.Subnet(c.external, "203.0.113.0/24")
	c.group = c.Create("security-groups", `"name": "web"`)
	for _, rule := range []string{`"tcp", "port_range_min": 80, "port_range_max": 81`, `"udp", "port_range_min": 53, "port_range_max": 55`, `"icmp", "port_range_min": 8`} {
		c.Create("security-group-rules", `"security_group_id": %q, "direction": "ingress", "protocol": %s`, c.group, rule)
	}
	return c
}

// router makes one, with a gateway at an address unless that is "".
func (c *cloud) router(gateway string) object {
	attributes := c.types[0]
	c.types = c.types[min(1, len(c.types)-1):]
	if gateway == "" {
		return c.Create("routers", "%s", attributes)
	}
	return c.Create("routers", `%s, "external_gateway_info": {"network_id": %q, "external_fixed_ips": [{"ip_address": %q}]}`, attributes, c.external, gateway)
}

func (c *cloud) network(router object, cidr string) object {
	n := c.Create("networks", `"mtu": 1400`)
	c.Join(router, c.Subnet(n, cidr))
	return n
}

func (c *cloud) attach(router, network object, address string) {
	c.Must(http.StatusOK, http.MethodPut, "routers/"+router.String()+"/add_router_interface", `{"port_id": %q}`, c.Port(network, address))
}

func (c *cloud) route(router object, to, via string) {
	c.Update("routers", router, `"routes": [{"destination": %q, "nexthop": %q}]`, to, via)
}

type machine struct {
	*netlab.Host
	port object
}

// machine boots one that serves, on the switch with some index.
func (c *cloud) machine(name string, on int, network object, address string) machine {
	port := c.Create("ports", `"network_id": %q, "fixed_ips": [{"ip_address": %q}], "security_groups": [%q]`, network, address, c.group)
	h := c.switches[on%len(c.switches)].Host(name, port.Tap(), netlab.HostOptions{
		MAC: port.Text("mac_address"), MTU: 1400, Addresses: []string{address + "/24"}, Gateways: []string{address[:strings.LastIndex(address, ".")] + ".1"},
	})
	h.Serve("tcp", 80)
	h.Serve("udp", 53)
	ovstest.WaitFor(c.t, "a port to be active", func() bool { return c.Get("ports", port).Text("status") == "ACTIVE" })
	return machine{h, port}
}

// sees checks who answers at an address, and whom that takes the client for.
func (c *cloud) sees(from *netlab.Host, network, address, server, as string) {
	c.t.Helper()
	greeting, err := from.Ask(network, address, netlab.Patience)
	require.NoError(c.t, err, "%s to %s %s", from.Name, network, address)
	assert.Equal(c.t, server+" "+as, greeting.Server+" "+greeting.Client.String())
}

// A tenant has the same inside addresses as any other.
type tenant struct {
	router, network object
	// plain is behind SNAT and has ports forwarded to it, and floating has a floating IP.
	plain, floating             machine
	snat, floatingIP, forwarder string
}

func (c *cloud) tenants(n int) (all []tenant) {
	for i := range n {
		x := tenant{snat: fmt.Sprint("203.0.113.", 100+i), floatingIP: fmt.Sprint("203.0.113.", 110+i), forwarder: fmt.Sprint("203.0.113.", 120+i)}
		x.router = c.router(x.snat)
		x.network = c.network(x.router, "10.0.0.0/24")
		x.plain, x.floating = c.machine(fmt.Sprint("p", i), i%2, x.network, "10.0.0.11"), c.machine(fmt.Sprint("f", i), i/2, x.network, "10.0.0.12")
		c.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": %q, "port_id": %q`, c.external, x.floatingIP, x.floating.port)
		f := c.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": %q`, c.external, x.forwarder)
		for protocol, ports := range map[string]string{"tcp": "80:81", "udp": "53:55"} {
			c.Create(neutrontest.Forwardings(f), `"protocol": %q, "external_port_range": %q, "internal_port_range": %[2]q, "internal_port_id": %q, "internal_ip_address": "10.0.0.11"`,
				protocol, ports, x.plain.port)
		}
		all = append(all, x)
	}
	c.settle()
	return all
}

// settle waits until all switches have ended their updates, and empties their caches.
func (c *cloud) settle() {
	c.lab.Attach(c.Controller)
	for _, sw := range c.switches {
		sw.Appctl("revalidator/purge")
	}
}

// A line is both ends of a connection.
type line struct{ client, server net.Conn }

// connect opens one from a port, to an address that leads to a listener. Its client sends no keepalive, which would mend a lost connection.
func (c *cloud) connect(from *netlab.Host, port int, address string, listener net.Listener) (l line) {
	require.NoError(c.t, from.Do(func() (err error) {
		l.client, err = (&net.Dialer{Timeout: netlab.Patience, KeepAlive: -1, LocalAddr: &net.TCPAddr{Port: port}}).DialContext(c.t.Context(), "tcp", address)
		return err
	}), "%s to %s", from.Name, address)
	var err error
	l.server, err = listener.Accept()
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _, _ = l.client.Close(), l.server.Close() })
	return l
}

// pushes checks that a server's data gets to its client, which sends nothing first.
func (c *cloud) pushes(lines ...line) {
	c.t.Helper()
	for _, l := range lines {
		_, err := l.server.Write([]byte("x"))
		require.NoError(c.t, errors.Join(err, l.client.SetDeadline(time.Now().Add(netlab.Patience))))
		_, err = l.client.Read(make([]byte, 1))
		require.NoError(c.t, err)
	}
}
