package network

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A Layer is the networks as one host has them. It holds only those with a port
// or a station there.
type Layer struct {
	here     module.Host
	keys     Keys
	segments []*segment
	byID     map[string]*segment
	// idle lists the interfaces whose port or network is disabled, or whose port has moved on.
	idle []module.PortName
}

// On returns the layer of one host. Tunnelled frames that have one of keys but
// belong to no network of the host are dropped; the zero Keys leaves them alone.
func (l *Layout) On(here module.Host, stations []Station, keys Keys) *Layer {
	y := &Layer{here: here, keys: keys, byID: map[string]*segment{}}
	y.takePorts(l)
	for _, st := range stations {
		if n := l.networks[st.Network]; st.Host == here.ID && !n.Disabled {
			y.need(n).own = append(y.need(n).own, st.MAC)
		}
	}
	shared := sharedNetworks(l.topology)
	for i := range l.topology.Networks {
		if s := y.byID[l.topology.Networks[i].ID]; s != nil {
			y.segments, s.shared = append(y.segments, s), shared[s.ID]
			if uplink, present := Uplink(here, s.Network); present {
				s.uplink = uplink
			}
		}
	}
	y.findOthers(l, stations)
	return y
}

func (y *Layer) need(n *topology.Network) *segment {
	if y.byID[n.ID] == nil {
		y.byID[n.ID] = &segment{Network: n, places: map[module.MAC]*outputs{}}
	}
	return y.byID[n.ID]
}

// takePorts sorts the host's interfaces into those that carry traffic and those that are idle.
func (y *Layer) takePorts(l *Layout) {
	// No port may take the place of the tunnel or of an uplink.
	taken := map[module.PortName]bool{y.here.Tunnel.Port: true}
	for _, n := range l.networks {
		if uplink, present := Uplink(y.here, n); present {
			taken[uplink] = true
		}
	}
	for i := range l.topology.Ports {
		p := &l.topology.Ports[i]
		for rank, at := range l.attached[p.ID] {
			switch {
			case at.host != y.here.ID || taken[at.name]:
			case rank == 0 && l.Carries(p):
				if at.name != p.Interface {
					p = new(*p)
					p.Interface = at.name
				}
				s := y.need(l.networks[p.Network])
				s.ports = append(s.ports, p)
				s.plug(p, p.Interface, netip.Addr{})
			default:
				y.idle = append(y.idle, at.name)
			}
		}
	}
}

// findOthers notes where the ports and stations of other hosts are.
func (y *Layer) findOthers(l *Layout, stations []Station) {
	present := map[Station]bool{}
	for _, st := range stations {
		s := y.byID[st.Network]
		if s == nil {
			continue
		}
		s.stations = append(s.stations, st)
		mac := Station{Network: st.Network, MAC: st.MAC}
		if peer, tunnelled := y.peer(s, l.hosts[st.Host]); tunnelled {
			s.everyone.add("", peer)
			if !present[mac] && !slices.Contains(s.own, st.MAC) {
				s.locate(st.MAC, "", peer)
			}
		}
		present[mac] = true
	}
	for i := range l.topology.Ports {
		p := &l.topology.Ports[i]
		there, _ := l.HostOf(p.ID)
		if s := y.byID[p.Network]; s != nil && !l.Carries(p) {
			s.absent = append(s.absent, p.MAC)
		} else if peer, tunnelled := y.peer(s, there); tunnelled {
			s.plug(p, "", peer)
		}
	}
	for _, r := range l.topology.Routers {
		for _, iface := range r.Interfaces {
			if s := y.byID[iface.Network]; s != nil && !present[Station{Network: iface.Network, MAC: iface.MAC}] {
				s.absent = append(s.absent, iface.MAC)
			}
		}
	}
}

// peer returns the tunnel address by which a segment reaches another host. Two
// hosts that both have the network's uplink talk over that instead.
func (y *Layer) peer(s *segment, there module.Host) (address netip.Addr, tunnelled bool) {
	if s == nil || there.ID == y.here.ID || y.here.Tunnel.Port == "" || !there.Tunnel.Address.IsValid() {
		return address, false
	}
	_, present := Uplink(there, s.Network)
	return there.Tunnel.Address, !present || s.uplink == ""
}

// Ports lists the ports that have traffic on this host, network by network, each with the name of its interface here.
func (y *Layer) Ports() []*topology.Port {
	var ports []*topology.Port
	for _, s := range y.segments {
		ports = append(ports, s.ports...)
	}
	return ports
}

// Interfaces lists the switch's ports that the networks have to themselves: those of their ports, and their uplinks.
func (y *Layer) Interfaces() []module.PortName {
	names := slices.Clone(y.idle)
	for _, s := range y.segments {
		names = append(names, s.attached()...)
	}
	return names
}

// entering matches the frames of a segment as they enter the chain.
func (y *Layer) entering(s *segment) module.Match {
	shared := []module.PortName{module.Loop}
	if y.here.Tunnel.Port != "" {
		shared = append(shared, y.here.Tunnel.Port)
	}
	return module.Or(module.InPort.Is(s.attached()...), module.And(module.InPort.Is(shared...), module.TunnelID.Is(s.Key)))
}

// Zones puts a frame in the zone of the station that it is for, or else of the
// one that it is from, or else of its network. On a shared network, what a secured port sends or gets is in the last.
func (y *Layer) Zones() []module.Zone {
	var zones []module.Zone
	for _, s := range y.segments {
		entering, ends := y.entering(s), []module.Field[module.MAC]{module.EthDst, module.EthSrc}
		if s.shared {
			ends = ends[:1]
		}
		if ports, _ := s.apart(); ports != nil {
			zones = append(zones, module.Zone{Name: s.zone(), Match: module.InPort.Is(ports...)})
		}
		for _, field := range ends {
			for _, st := range s.stations {
				if st.Zone != "" {
					zones = append(zones, module.Zone{Name: st.Zone, Match: module.And(entering, field.Is(st.MAC))})
				}
			}
		}
		zones = append(zones, module.Zone{Name: s.zone(), Match: entering})
	}
	return zones
}

func (s *segment) zone() string { return "network:" + s.ID }

// ZonesOf returns the names of the zones that a network's connections can be in on this host.
func (y *Layer) ZonesOf(network string) []string {
	s := y.byID[network]
	if s == nil {
		return nil
	}
	names := []string{s.zone()}
	for _, st := range s.stations {
		if st.Zone != "" && !slices.Contains(names, st.Zone) {
			names = append(names, st.Zone)
		}
	}
	return names
}
