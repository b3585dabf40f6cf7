package ruleset

import (
	"net/netip"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Pacts are those of package module, parsed.
type Pacts struct {
	Segments  []Segment
	Neighbors []Neighbor
	Owns      []Ownership
	Vitals    []Vital
	Guard     bool
	// Ports is nil if it owns none.
	Ports *PortOwnership
}

// A Segment is an Ethernet with a router on it.
type Segment struct {
	Ports             []fs.Value
	VLAN              uint16
	MAC               fs.Value
	Addresses, Beyond []netip.Prefix
	// Remote holds the edits with which a frame is sent to each of its ports on other switches.
	Remote []fs.Edits
}

// A Neighbor is a host whose place is known.
type Neighbor struct {
	Address   netip.Addr
	MAC, Port fs.Value
}

// An Ownership is an address that one transaction answers for. Its Rule stands for it in findings, and matches what only the owner may translate.
type Ownership struct {
	*Rule
	Address netip.Addr
	MAC     fs.Value
	Ports   []fs.Value
	VLAN    uint16
}

// A PortOwnership is ports that only one module may deliver to. Its Rule stands for it in findings.
type PortOwnership struct {
	*Rule
	Names fs.Set
}

// A Vital is packets that a transaction must get. Its Rule stands for it in findings, and matches them.
type Vital struct {
	*Rule
	Name string
}

// A Reach says where connections must be delivered and answered, or where they must never be.
type Reach struct {
	Never     bool
	Addresses []netip.Prefix
	Ports     []fs.Value
	// Text lists the addresses and ports as they were written.
	Text string
}
