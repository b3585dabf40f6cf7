package tenant_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
	"github.com/flowpact/flowpact/module/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

// A cloud is a controller that runs a topology which the test edits.
type cloud struct {
	topology.Topology
	t          testing.TB
	controller *e2e.Controller
	builder    *tenant.Builder
	// revisions holds the transactions of each apply, for documents to name.
	revisions [][]*module.Transaction
}

func newCloud(t testing.TB, settings tenant.Settings) *cloud {
	c := &cloud{t: t, builder: tenant.New(settings)}
	c.controller = e2e.Start(t, module.New("tenant", func(spec struct {
		Revision int `json:"revision"`
		Step     int `json:"step"`
	}) (*module.Transaction, error) {
		return c.revisions[spec.Revision][spec.Step], nil
	}))
	return c
}

// apply installs the topology, which must bring no warning.
func (c *cloud) apply() *client.Report {
	c.t.Helper()
	frozen := c.Topology
	frozen.Networks, frozen.Ports, frozen.Groups = slices.Clone(c.Networks), slices.Clone(c.Ports), slices.Clone(c.Groups)
	transactions, err := c.builder.Build(&frozen)
	require.NoError(c.t, err)
	var documents []string
	for step, place := range c.builder.Places() {
		documents = append(documents, fmt.Sprintf("{name: test-%s, module: tenant, priority: %d, spec: {revision: %d, step: %d}}",
			place.Name, place.Priority+1, len(c.revisions), step))
	}
	c.revisions = append(c.revisions, transactions)
	report := c.controller.Apply(documents...)
	require.Empty(c.t, moduletest.Problems(report))
	return report
}

func (c *cloud) network(id string) *topology.Network {
	at := slices.IndexFunc(c.Networks, func(n topology.Network) bool { return n.ID == id })
	if at < 0 {
		at, c.Networks = len(c.Networks), append(c.Networks, topology.Network{ID: id, Key: uint32(len(c.Networks) + 1)})
	}
	return &c.Networks[at]
}

func (c *cloud) port(id string) *topology.Port {
	return &c.Ports[slices.IndexFunc(c.Ports, func(p topology.Port) bool { return p.ID == id })]
}

// A machine is behind the interface of its name.
type machine struct {
	ovstest.Host
	name string
}

// add makes a port, whose MAC follows from its address. With no group it is not secured.
func (c *cloud) add(name, network, address string, groups ...string) machine {
	ip := addr(address).As4()
	mac := module.MAC{2, 0, ip[0], ip[1], ip[2], ip[3]}
	c.Ports = append(c.Ports, topology.Port{
		ID: name, Network: c.network(network).ID, Interface: module.PortName(name), MAC: mac,
		Addresses: []netip.Addr{addr(address)}, Secured: groups != nil, Groups: groups,
	})
	return machine{ovstest.Host{MAC: mac[:], IP: addr(address)}, name}
}

// group sets the ingress rules of a group that may send anything over IPv4.
func (c *cloud) group(id string, rules ...topology.SecurityRule) {
	group := topology.SecurityGroup{ID: id, Rules: []topology.SecurityRule{{ID: id + ":out", Egress: true, Family: module.IPv4}}}
	for _, rule := range rules {
		rule.ID = id + ":" + rule.ID
		group.Rules = append(group.Rules, rule)
	}
	if at := slices.IndexFunc(c.Groups, func(g topology.SecurityGroup) bool { return g.ID == id }); at >= 0 {
		c.Groups[at] = group
	} else {
		c.Groups = append(c.Groups, group)
	}
}

// allow admits a port from a remote group, or from anywhere.
func allow(protocol module.Protocol, port module.Port, remote string) topology.SecurityRule {
	return topology.SecurityRule{
		ID: fmt.Sprintf("%v:%d:%s", protocol, port, remote), Family: module.IPv4,
		Protocol: new(uint8(protocol)), Ports: &module.PortRange{First: port, Last: port}, RemoteGroup: remote,
	}
}

// A host is a bridge of the dummy datapath that a cloud controls.
type host struct {
	*ovstest.Bridge
	lab *ovstest.Lab
}

func (c *cloud) host(name string, ports ...string) host {
	h := host{lab: ovstest.Start(c.t)}
	h.Bridge = h.lab.Bridge(name, ovstest.BridgeOptions{Description: name, Ports: ports})
	c.controller.Attach(h.Bridge)
	return h
}

// send returns the ports that a frame leaves by, under the flows that the switch has now.
func (h host) send(from machine, frame []byte) []string {
	h.lab.Appctl("revalidator/purge")
	return ovstest.Ports(h.Send(from.name, frame))
}

func (h host) udp(from machine, to ovstest.Host, port uint16) []string {
	return h.send(from, ovstest.UDP(from.Host, to, 1000, port, nil))
}

var everyone = ovstest.NewHost("ff:ff:ff:ff:ff:ff", "255.255.255.255")
