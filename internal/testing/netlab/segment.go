package netlab

import "fmt"

// segmentMTU leaves room for a tunnel's headers around a full frame.
const segmentMTU = 1600

// A Segment is a plain Ethernet, such as a provider network. It carries tagged frames too.
type Segment struct{ ns *Namespace }

// Segment adds one with nothing on it.
func (l *Lab) Segment(name string) *Segment {
	l.t.Helper()
	s := &Segment{l.Namespace(name).quiet()}
	s.ns.IP("link add name hub up type bridge mcast_snooping 0")
	return s
}

// Host adds a host to the segment.
func (s *Segment) Host(name string, options HostOptions) *Host {
	s.ns.lab.t.Helper()
	h := s.ns.host(name, s.ns.lab.unique("p"), options)
	s.ns.IP("link set dev " + h.port + " master hub")
	return h
}

// join gives a namespace a device on the segment.
func (s *Segment) join(n *Namespace, device string) {
	n.lab.t.Helper()
	port := n.lab.unique("p")
	s.ns.cable(port, n, device)
	s.ns.IP(fmt.Sprintf("link set dev %s mtu %d master hub", port, segmentMTU))
	n.IP(fmt.Sprintf("link set dev %s mtu %d arp off up", device, segmentMTU))
}

// Link gives a host of another network a second device, on the segment.
func (s *Segment) Link(h *Host, device string, addresses ...string) {
	h.lab.t.Helper()
	s.join(h.Namespace, device)
	commands := []string{"link set dev " + device + " arp on mtu 1500"}
	for _, address := range addresses {
		commands = append(commands, "address add "+address+" dev "+device)
	}
	h.IP(commands...)
}
