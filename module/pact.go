package module

import "net/netip"

// Pacts are what a transaction needs from the whole chain, and what it knows of the network. Every change
// to any transaction is judged against them. A rule that translates a destination or selects a backend is a
// service without saying so: some client must reach each of its backends, and get the reply from the address that it called.
// A rule that translates a source is one too: the replies to what it has let out must get back.
type Pacts struct {
	Segments  []Segment
	Neighbors []Neighbor
	Owns      []Ownership
	Vitals    []Vital
	// Guard says that the transaction's drops protect ports. No rule of another module may then forward their packets first, not even with [Rule.Override].
	Guard bool
	// Ports are those that only this module may deliver to, or have in a [Segment].
	Ports []PortName
}

// A Segment is an Ethernet whose hosts use the transaction as their router. The clients and backends of services are looked for there.
type Segment struct {
	Ports []PortName
	// VLAN is the tag of its frames, or 0.
	VLAN uint16
	// MAC and Addresses are the router's. Each address has the length of its subnet.
	MAC       MAC
	Addresses []netip.Prefix
	// Beyond holds the routes whose next hop is on the segment.
	Beyond []netip.Prefix
	// Remote holds, for each of its ports on another switch, the actions that send a frame there.
	Remote []Actions
}

// A Neighbor is a host whose place is known.
type Neighbor struct {
	Address netip.Addr
	MAC     MAC
	Port    PortName
}

// An Ownership says that the transaction answers ARP or neighbour discovery for an address on some ports, and that nobody else may.
type Ownership struct {
	Address netip.Addr
	// MAC is the answer. Another transaction may give the same.
	MAC   MAC
	Ports []PortName
	VLAN  uint16
	// Translated, if set, matches the packets to the address that only this transaction may translate.
	Translated Match
	Origin     Path
}

// A Vital is packets that must reach the transaction's rules, by one of their input ports at least, and be answered.
type Vital struct {
	// Name is a plural for findings, such as "DHCP requests on lan". ID is as that of a [Rule].
	ID, Name string
	// Match should name all that a usual packet has. A field that it leaves open is taken as 0.
	Match  Match
	Origin Path
}
