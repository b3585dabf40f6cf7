package resource

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
	"github.com/flowpact/flowpact/module"
)

// A Forwarding sends ports of a floating IP to an address inside. The ranges
// are always set, and the integers if their side is one port.
type Forwarding struct {
	Identity
	FloatingIPID ID         `json:"floatingip_id" api:"hidden"`
	Protocol     Transport  `json:"protocol" api:"post put required"`
	PortID       ID         `json:"internal_port_id" api:"post put required"`
	Address      netip.Addr `json:"internal_ip_address" api:"post put required noquery"`
	ExternalPort int        `json:"external_port" api:"post put null order=external_port_range"`
	InternalPort int        `json:"internal_port" api:"post put null noquery"`
	External     PortRange  `json:"external_port_range" api:"post put nullable"`
	Internal     PortRange  `json:"internal_port_range" api:"post put nullable noquery"`
	// Neutron takes a project here, and keeps none.
	ProjectID string `json:"project_id" api:"post hidden"`
	TenantID  string `json:"tenant_id" api:"post hidden"`
}

// A Transport is a protocol with ports that a switch can translate.
type Transport string

// UnmarshalText reads tcp, udp or sctp.
func (t *Transport) UnmarshalText(text []byte) error {
	name := string(text)
	if name == "tcp" || name == "udp" || name == "sctp" {
		*t = Transport(name)
		return nil
	}
	refuse := fault.Malformed
	if _, known := Protocol(strings.ToLower(name)).Number(); !known {
		refuse = fault.Invalid
	}
	return refuse("The protocol %.60q cannot be forwarded: use tcp, udp or sctp.", name)
}

// A PortRange is "A" or "A:B", both ends included.
type PortRange module.PortRange

// UnmarshalJSON reads a string. A number would hide a mix-up with the integer attributes.
func (r *PortRange) UnmarshalJSON(raw []byte) error {
	text := attr.Text(raw)
	from, to, isRange := strings.Cut(text, ":")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(from, 10, 16)
	last, errLast := strconv.ParseUint(to, 10, 16)
	if raw[0] != '"' || errFirst != nil || errLast != nil || first == 0 || first > last {
		return fmt.Errorf(`%.60s is not a string "A" or "A:B" with 1 <= A <= B <= 65535`, raw)
	}
	*r = PortRange{module.Port(first), module.Port(last)}
	return nil
}

// MarshalText writes "A:B", even for one port.
func (r PortRange) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r PortRange) String() string { return fmt.Sprintf("%d:%d", r.First, r.Last) }

// Rank orders ranges by their first port, then their last.
func (r PortRange) Rank() uint64 { return uint64(r.First)<<16 | uint64(r.Last) }

func (r PortRange) size() int { return int(r.Last) - int(r.First) + 1 }

// Ranges under one of these keys never overlap, so only the nearest can clash with a new one.

func (f *Forwarding) outsideKey(port module.Port) table.Key {
	return table.Key{Index: byOutside, Value: string(f.FloatingIPID) + string(f.Protocol), Rank: uint64(port)}
}

func (f *Forwarding) insideKey(port module.Port) table.Key {
	return table.Key{Index: byInside, Value: addressKey(f.PortID, f.Address) + string(f.Protocol), Rank: uint64(port)}
}

func (f *Forwarding) keys() []table.Key {
	return []table.Key{key(byFloatingIP, f.FloatingIPID), key(byPort, f.PortID), f.outsideKey(f.External.First), f.insideKey(f.Internal.First)}
}

// below returns the other forwarding that starts nearest below a key, or at it.
func (f *Forwarding) below(s *State, key table.Key) *Forwarding {
	for other := range s.Forwardings.rows.Down(key) {
		if other.ID != f.ID {
			return other
		}
	}
	return nil
}

// ForwardingsOf returns the port forwardings of a floating IP, oldest first.
func (s *State) ForwardingsOf(floating ID) []*Forwarding {
	return s.Forwardings.under(byFloatingIP, floating)
}

// SameForwarding returns the port forwarding that does what f would, or nil.
func (s *State) SameForwarding(f *Forwarding) *Forwarding {
	for other := range s.Forwardings.rows.Down(f.outsideKey(f.External.First)) {
		if other.External == f.External && other.Internal == f.Internal && other.PortID == f.PortID && other.Address == f.Address {
			return other
		}
		break
	}
	return nil
}

// admit changes nothing before its last check, so an import can go on after a refusal.
func (f *Forwarding) admit(tx *Tx, _ *Forwarding, given attr.Object) error {
	f.ProjectID, f.TenantID = "", ""
	if err := f.settlePorts(given); err != nil {
		return err
	}
	if other := f.below(tx.State, f.insideKey(f.Internal.Last)); other != nil && other.Internal.Last >= f.Internal.First {
		return fault.BadRequest("The internal ports %v overlap %v of port forwarding %s, to the same address and protocol.", f.Internal, other.Internal, other.ID)
	}
	if other := f.below(tx.State, f.outsideKey(f.External.Last)); other != nil && other.External.Last >= f.External.First {
		return fault.BadRequest("The external ports %v overlap %v of port forwarding %s, on the same floating IP and protocol.", f.External, other.External, other.ID)
	}
	if own := tx.FloatingIPs.rows.First(byPort, string(f.PortID)); own != nil {
		return fault.Conflict("PortHasBindingFloatingIP", "Port %s has the floating IP %v, so it takes no port forwarding.", f.PortID, own.Address)
	}
	return f.bindRouter(tx)
}

func (f *Forwarding) settlePorts(given attr.Object) error {
	if !f.Address.Is4() {
		return fault.Malformed("Invalid input for internal_ip_address: it must be IPv4.")
	}
	if err := settleSide("external_port", &f.ExternalPort, &f.External, given); err != nil {
		return err
	}
	if err := settleSide("internal_port", &f.InternalPort, &f.Internal, given); err != nil {
		return err
	}
	if inside, outside := f.Internal.size(), f.External.size(); inside != 1 && inside != outside {
		return fault.BadRequest("The external ports %v cannot go to %v: the internal range must be as long, or one port.", f.External, f.Internal)
	}
	return nil
}

// settleSide makes the two forms of one side agree.
func settleSide(name string, port *int, ports *PortRange, given attr.Object) error {
	if given.Sets(name) {
		if *port < 1 || *port > math.MaxUint16 {
			return fault.Malformed("Invalid input for %s: %d is not from 1 to 65535.", name, *port)
		}
		if given.Sets(name + "_range") {
			return fault.BadRequest("Give %[1]s or %[1]s_range, not both.", name)
		}
		*ports = PortRange{module.Port(*port), module.Port(*port)}
	}
	if ports.First == 0 {
		return fault.Malformed("The attribute %[1]s or %[1]s_range is required.", name)
	}
	if *port = 0; ports.size() == 1 {
		*port = int(ports.First)
	}
	return nil
}

func (f *Forwarding) bindRouter(tx *Tx) error {
	floating, err := tx.FloatingIPs.Get(f.FloatingIPID)
	if err != nil {
		return err
	}
	if floating.PortID != "" {
		return fault.Conflict("FloatingIPPortAlreadyAssociated", "The floating IP %v is associated with port %s.", floating.Address, floating.PortID)
	}
	port, err := tx.Ports.Get(f.PortID)
	if err != nil {
		return err
	}
	routers, err := tx.routersTo(port, f.Address, floating.NetworkID)
	switch {
	case err != nil:
		return err
	case len(routers) == 0:
		return fault.BadRequest("No router joins the subnet of %v to the external network %s.", f.Address, floating.NetworkID)
	case slices.Contains(routers, floating.RouterID):
		tx.FloatingIPs.touch(tx, floating.ID)
	case f.hasSiblings(tx.State):
		return fault.BadRequest("The floating IP %v is in use on router %s, which does not reach %v.", floating.Address, floating.RouterID, f.Address)
	default:
		tx.FloatingIPs.edit(tx, floating.ID, func(floating *FloatingIP) { floating.RouterID = routers[0] })
	}
	return nil
}

func (f *Forwarding) hasSiblings(s *State) bool {
	for other := range s.Forwardings.rows.Find(byFloatingIP, string(f.FloatingIPID)) {
		if other.ID != f.ID {
			return true
		}
	}
	return false
}

func (f *Forwarding) release(tx *Tx) error { //nolint:unparam // Those of other kinds do fail.
	tx.FloatingIPs.edit(tx, f.FloatingIPID, func(floating *FloatingIP) {
		if !f.hasSiblings(tx.State) {
			floating.RouterID = ""
		}
	})
	return nil
}
