package network

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A segment is a host's part of one network.
type segment struct {
	*topology.Network
	ports  []*topology.Port
	uplink module.PortName
	// shared says that the connections of its ports have no one router.
	shared bool
	// stations lists all of the network's, and own the MACs of those on this host.
	stations []Station
	own      []module.MAC
	// places says where each MAC is, and macs lists them in order.
	places map[module.MAC]*outputs
	macs   []module.MAC
	// everyone gets broadcasts, and the ports that are not secured get frames for unknown MACs.
	everyone, open outputs
	// absent lists the MACs that the topology has on the network but that cannot be reached.
	absent []module.MAC
}

// outputs are ports of this host, and the tunnel addresses of other hosts.
type outputs struct {
	ports []module.PortName
	peers []netip.Addr
}

func (p *outputs) add(port module.PortName, peer netip.Addr) {
	if port != "" {
		p.ports = append(p.ports, port)
	} else if at, found := slices.BinarySearchFunc(p.peers, peer, netip.Addr.Compare); !found {
		p.peers = slices.Insert(p.peers, at, peer)
	}
}

func (p *outputs) empty() bool { return len(p.ports)+len(p.peers) == 0 }

func (s *segment) locate(mac module.MAC, port module.PortName, peer netip.Addr) {
	if s.places[mac] == nil {
		s.places[mac], s.macs = &outputs{}, append(s.macs, mac)
	}
	s.places[mac].add(port, peer)
}

func macsOf(p *topology.Port) []module.MAC {
	macs := []module.MAC{p.MAC}
	for _, pair := range p.Pairs {
		if !slices.Contains(macs, pair.MAC) && pair.MAC.IsHost() {
			macs = append(macs, pair.MAC)
		}
	}
	return macs
}

// plug notes a port that is on this host, or else behind peer.
func (s *segment) plug(p *topology.Port, local module.PortName, peer netip.Addr) {
	for _, mac := range macsOf(p) {
		s.locate(mac, local, peer)
	}
	s.everyone.add(local, peer)
	if !p.Secured {
		s.open.add(local, peer)
	}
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
