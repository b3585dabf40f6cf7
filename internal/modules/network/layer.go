package network

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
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

// A segment is a host's part of one network.
type segment struct {
	*topology.Network
	ports  []*topology.Port
	uplink module.PortName
	// stations lists all of the network's, and own the MACs of those on this host.
	stations []Station
	own      []module.MAC
	// peers gives the MACs behind each tunnel address.
	peers map[netip.Addr][]module.MAC
}

// On returns the layer of one host. Tunnelled frames that have one of keys but
// belong to no network of the host are dropped; the zero Keys leaves them alone.
func (l *Layout) On(here module.Host, stations []Station, keys Keys) *Layer {
	y := &Layer{here: here, keys: keys, byID: map[string]*segment{}}
	need := func(id string) *segment {
		if y.byID[id] == nil {
			y.byID[id] = &segment{Network: l.networks[id], peers: map[netip.Addr][]module.MAC{}}
		}
		return y.byID[id]
	}
	// No port may take the place of the tunnel or of an uplink.
	taken := map[module.PortName]bool{here.Tunnel.Port: true}
	for _, n := range l.networks {
		if uplink, present := Uplink(here, n); present {
			taken[uplink] = true
		}
	}
	var elsewhere, unused []*topology.Port
	for i := range l.topology.Ports {
		p := &l.topology.Ports[i]
		if l.Carries(p) && l.plugged[p.ID] == here.ID && !taken[p.Interface] {
			s := need(p.Network)
			s.ports, taken[p.Interface] = append(s.ports, p), true
			continue
		}
		if l.Carries(p) && l.plugged[p.ID] != here.ID {
			elsewhere = append(elsewhere, p)
		}
		if _, present := here.Ports[p.Interface]; present {
			unused = append(unused, p)
		}
	}
	for _, p := range unused {
		if !taken[p.Interface] {
			y.idle, taken[p.Interface] = append(y.idle, p.Interface), true
		}
	}
	for _, st := range stations {
		if st.Host == here.ID && !l.networks[st.Network].Disabled {
			s := need(st.Network)
			s.own = append(s.own, st.MAC)
		}
	}

	for i := range l.topology.Networks {
		n := &l.topology.Networks[i]
		uplink, present := Uplink(here, n)
		if s := y.byID[n.ID]; s != nil {
			y.segments = append(y.segments, s)
			if present {
				s.uplink = uplink
			}
		}
	}
	for _, p := range elsewhere {
		y.reach(p.Network, p.MAC, l.hosts[l.plugged[p.ID]])
	}
	for _, st := range stations {
		if s := y.byID[st.Network]; s != nil {
			s.stations = append(s.stations, st)
			if st.Host != here.ID {
				y.reach(st.Network, st.MAC, l.hosts[st.Host])
			}
		}
	}
	return y
}

// reach notes a MAC on another host. Hosts that both have the network's uplink
// talk over that, and others through their tunnels.
func (y *Layer) reach(network string, mac module.MAC, there module.Host) {
	s := y.byID[network]
	if s == nil || y.here.Tunnel.Port == "" || !there.Tunnel.Address.IsValid() {
		return
	}
	if _, present := Uplink(there, s.Network); !present || s.uplink == "" {
		s.peers[there.Tunnel.Address] = append(s.peers[there.Tunnel.Address], mac)
	}
}

func (s *segment) peerAddresses() []netip.Addr {
	return slices.SortedFunc(maps.Keys(s.peers), netip.Addr.Compare)
}

// attached lists the switch's ports that belong to the segment alone.
func (s *segment) attached() []module.PortName {
	names := make([]module.PortName, 0, len(s.ports)+2)
	for _, p := range s.ports {
		names = append(names, p.Interface)
	}
	if s.uplink != "" {
		names = append(names, s.uplink)
	}
	return names
}

// Ports lists the ports that have traffic on this host, network by network.
func (y *Layer) Ports() []*topology.Port {
	var ports []*topology.Port
	for _, s := range y.segments {
		ports = append(ports, s.ports...)
	}
	return ports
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
// one that it is from, or else of its network.
func (y *Layer) Zones() []module.Zone {
	var zones []module.Zone
	for _, s := range y.segments {
		entering := y.entering(s)
		for _, field := range []module.Field[module.MAC]{module.EthDst, module.EthSrc} {
			for _, st := range s.stations {
				if st.Zone != "" {
					zones = append(zones, module.Zone{Name: st.Zone, Match: module.And(entering, field.Is(st.MAC))})
				}
			}
		}
		zones = append(zones, module.Zone{Name: "network:" + s.ID, Match: entering})
	}
	return zones
}
