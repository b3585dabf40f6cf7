package topology

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
)

// A SecurityGroup lists the traffic that its ports may send and receive.
type SecurityGroup struct {
	ID        string
	Stateless bool
	Rules     []SecurityRule
}

// A SecurityRule allows some traffic. It has at most one kind of remote.
type SecurityRule struct {
	ID     string
	Egress bool
	Family module.Family
	// A nil Protocol, Ports, ICMPType or ICMPCode is any.
	Protocol           *uint8
	Ports              *module.PortRange
	ICMPType, ICMPCode *uint8

	RemotePrefix       netip.Prefix
	RemoteGroup        string
	RemoteAddressGroup string
}

// An AddressGroup is a named set of prefixes.
type AddressGroup struct {
	ID       string
	Prefixes []netip.Prefix
}
