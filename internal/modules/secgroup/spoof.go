package secgroup

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// The ICMPv6 types of multicast listener and neighbour discovery.
const (
	listenerQuery, listenerReport, listenerDone, listenerReport2 = 130, 131, 132, 143

	routerSolicitation, routerAdvertisement     = 133, 134
	neighborSolicitation, neighborAdvertisement = 135, 136
)

const rarp module.Match = "eth.type == 0x8035"

var (
	dhcpClient = module.Or(udp(module.IP4, 68, 67), udp(module.IP6, 546, 547))
	dhcpServer = module.Or(udp(module.IP4, 67, 68), udp(module.IP6, 547, 546))

	// sendersControl and receiversControl pass whatever the groups say.
	sendersControl = module.Or(module.ARP, rarp, dhcpClient, module.ICMP6Type.Is(
		listenerQuery, listenerReport, listenerDone, listenerReport2, routerSolicitation, neighborSolicitation))
	receiversControl = module.Or(module.ARP, dhcpServer, module.ICMP6Type.Is(
		listenerQuery, routerAdvertisement, neighborSolicitation, neighborAdvertisement))

	// A machine sends from these until it has an address.
	unspecified = []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
)

func udp(family module.Match, from, to uint32) module.Match {
	return module.And(family, module.UDP.SrcPort().Is(from), module.UDP.DstPort().Is(to))
}

// An identity is one of a port's MACs, with the addresses that it may send from.
type identity struct {
	mac      module.MAC
	prefixes []netip.Prefix
}

// identitiesOf lists the port's own MAC first.
func identitiesOf(port *topology.Port) []identity {
	all := []identity{{port.MAC, hostPrefixes(port.Addresses...)}}
	for _, pair := range port.Pairs {
		at := slices.IndexFunc(all, func(id identity) bool { return id.mac == pair.MAC })
		if at < 0 {
			at, all = len(all), append(all, identity{mac: pair.MAC})
		}
		all[at].prefixes = append(all[at].prefixes, pair.Prefix)
	}
	for i, id := range all {
		m := id.mac
		linkLocal := netip.AddrFrom16([16]byte{0xfe, 0x80, 8: m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
		all[i].prefixes = slices.Concat(id.prefixes, hostPrefixes(linkLocal))
	}
	return all
}

// checkSources is a stage that lets a port send only as itself.
func (f *filter) checkSources(trusted module.Match) {
	f.addQuiet("tagged", f.secured(module.Tagged), module.DropForged)
	f.addQuiet("server", f.secured(module.Or(dhcpServer, module.ICMP6Type.Is(routerAdvertisement))), module.DropForged)
	f.pass("translated", f.secured(trusted))
	for _, p := range f.all {
		for _, port := range p.ports {
			var sources []module.Match
			for i, id := range identitiesOf(port) {
				from := id.prefixes
				if i == 0 {
					from = slices.Concat(from, hostPrefixes(unspecified...))
				}
				sources = append(sources, module.And(module.EthSrc.Is(id.mac), module.Or(
					module.In(module.IP4Src, ofFamily(module.IPv4, from)...),
					module.In(module.IP6Src, ofFamily(module.IPv6, from)...),
					module.In(module.ARPSenderIP, ofFamily(module.IPv4, id.prefixes)...),
					rarp)))
			}
			f.pass(port.ID+":source", module.And(module.InPort.Is(port.Interface), module.Or(sources...)))
		}
	}
	f.addQuiet("spoofed", f.secured(module.Always), module.DropForged)
}

// passSendersControl begins the stage of the egress rules with the rules that hold whatever the groups say.
func (f *filter) passSendersControl() {
	f.pass("link-control", f.secured(sendersControl))
	f.deny("no-address", f.secured(module.Or(module.IP4Src.Is(unspecified[0]), module.IP6Src.Is(unspecified[1]))))
	for _, p := range f.all {
		for _, port := range p.ports {
			var own []netip.Prefix
			for _, id := range identitiesOf(port) {
				own = append(own, ofFamily(module.IPv6, id.prefixes)...)
			}
			f.pass(port.ID+":advertisement",
				module.And(module.InPort.Is(port.Interface), module.NeighborAdvertisement, module.In(module.NDTarget, own...)))
		}
	}
	f.deny("false-advertisement", f.secured(module.ICMP6Type.Is(neighborAdvertisement)))
}
