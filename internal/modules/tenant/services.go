package tenant

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/modules/dhcp"
	"github.com/flowpact/flowpact/internal/modules/metadata"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
	"github.com/flowpact/flowpact/module/topology"
)

// DHCP and metadata are served at the port, on its own host: so they need no
// router, and a request is known by where it came in, which cannot be forged.

// serviceMAC is the source of their frames on every network.
var serviceMAC = module.MAC{0x02, 'f', 'p', 'a', 'c', 't'}

var sendBack = module.Do(
	module.EthDst.Copy(module.EthSrc), module.EthSrc.Set(serviceMAC),
	module.OutPort.Copy(module.InPort), module.Output)

func serviceRule(id string, match module.Match, actions ...module.Actions) module.Rule {
	return module.Rule{ID: id, Match: match, Actions: module.Do(actions...), Quiet: true, Override: true, Fallback: true}
}

// offers gives the options of the subnets with DHCP, by network.
type offers map[string][]dhcp.Options

func (b *Builder) offers(t *topology.Topology) (offers, error) {
	all := offers{}
	for _, n := range t.Networks {
		for _, subnet := range n.Subnets {
			if !subnet.DHCP || !subnet.Prefix.Addr().Is4() {
				continue
			}
			options := dhcp.Options{Subnet: subnet, MTU: n.MTU, OnLink: b.metadata.Address.Addr()}
			if err := options.Validate(); err != nil {
				return nil, fmt.Errorf("subnet %s: %w", subnet.ID, err)
			}
			all[n.ID] = append(all[n.ID], options)
		}
	}
	return all, nil
}

// serveDHCP returns a rule for each port with an address to offer.
func (c *chains) serveDHCP(ports []*topology.Port) (rules []module.Rule) {
	for _, port := range ports {
		subnets := c.offers[port.Network]
		for _, address := range port.Addresses {
			if at := slices.IndexFunc(subnets, func(o dhcp.Options) bool { return o.Prefix.Contains(address) }); at >= 0 {
				// Only what has been answered gets the flag that lets it go back.
				rules = append(rules, serviceRule("dhcp:"+port.ID,
					module.And(module.InPort.Is(port.Interface), module.EthSrc.Is(port.MAC), dhcp.Request),
					subnets[at].Offer(address, module.Loopback), sendBack))
				break
			}
		}
	}
	return rules
}

// vitals declares the requests for DHCP and metadata, as the first port sends them that can.
func (c *chains) vitals(ports []*topology.Port) (vitals []module.Vital) {
	from := func(port *topology.Port) module.Match {
		return module.And(module.InPort.Is(port.Interface), module.EthSrc.Is(port.MAC))
	}
	if at := slices.IndexFunc(ports, func(p *topology.Port) bool { return c.offers[p.Network] != nil }); at >= 0 {
		everyone := module.And(module.EthDst.Is(frames.Broadcast), module.IP4Dst.Is(netip.AddrFrom4([4]byte{255, 255, 255, 255})))
		vitals = append(vitals, module.Vital{ID: "dhcp", Name: "the tenants' DHCP requests", Match: module.And(from(ports[at]), everyone, dhcp.Request)})
	}
	at := slices.IndexFunc(ports, func(p *topology.Port) bool { return len(p.Addresses) > 0 && p.Addresses[0].Is4() })
	if at >= 0 && c.metadata.On() {
		vitals = append(vitals, module.Vital{
			ID: "metadata", Name: "the tenants' metadata requests", Match: module.And(from(ports[at]), module.IP4Src.Is(ports[at].Addresses[0]), c.metadata.Requests()),
		})
	}
	return vitals
}

// metadataRate is the most packets a second that a port sends to the proxy.
const metadataRate = 5000

// serveMetadata returns the rules that lead to the proxy, and makes that t's reactor.
func (c *chains) serveMetadata(t *module.Transaction, ports []*topology.Port) []module.Rule {
	if !c.metadata.On() || len(ports) == 0 {
		return nil
	}
	names := make([]module.PortName, len(ports))
	clients, fingerprint := make(map[string]metadata.Client, len(ports)), sha256.New()
	for i, port := range ports {
		names[i] = port.Interface
		clients[string(port.Interface)] = metadata.Client{Place: port.ID, Instance: port.Device, Project: port.Project}
		_, _ = fmt.Fprintf(fingerprint, "%q%q%q%q", port.Interface, port.ID, port.Device, port.Project)
	}
	t.ReactKey = string(fingerprint.Sum(nil))
	t.React = func(sw module.Switch) module.Reactor {
		return &metadataReactor{sw: sw, clients: clients, proxy: metadata.New(sw.Context(), c.metadata)}
	}

	const request, reply = 1, 2
	fromPorts := module.InPort.Is(names...)
	rules := []module.Rule{
		serviceRule("metadata:arp", module.And(fromPorts, module.ARPOp.Is(request), module.ARPTargetIP.Is(c.metadata.Address.Addr())),
			module.ARPOp.Set(reply), module.ARPTargetMAC.Copy(module.ARPSenderMAC), module.ARPSenderMAC.Set(serviceMAC),
			module.ARPTargetIP.Swap(module.ARPSenderIP), module.Loopback.Set(1), sendBack),
	}
	// Each port has a rule, and so a meter, of its own.
	for _, port := range ports {
		rules = append(rules, serviceRule("metadata:"+port.ID, module.And(module.InPort.Is(port.Interface), c.metadata.Requests()),
			module.Meter(metadataRate, metadataRate), module.Controller))
	}
	return rules
}

// A metadataReactor tells the proxy which port each frame belongs to.
type metadataReactor struct {
	module.Ignore
	sw      module.Switch
	clients map[string]metadata.Client
	proxy   *metadata.Proxy
}

// Inherit keeps the open connections as ports come and go.
func (d *metadataReactor) Inherit(previous module.Reactor) {
	if previous, ok := previous.(*metadataReactor); ok {
		d.proxy = previous.proxy
	}
}

func (d *metadataReactor) PacketIn(p module.Packet) {
	if client, known := d.clients[p.InPort]; known {
		d.proxy.Receive(client, p.Frame, func(frame []byte) error { return d.sw.Send(p.InPort, frame) }, d.sw.Log())
	}
}
