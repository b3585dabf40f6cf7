package resource

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// A FloatingIP is an external address that leads to one port, or has port forwardings.
// A port on the external network holds the address for it.
type FloatingIP struct {
	Tagged
	NetworkID   ID                  `json:"floating_network_id" api:"post required"`
	Address     netip.Addr          `json:"floating_ip_address" api:"post nullable"`
	SubnetID    ID                  `json:"subnet_id" api:"post nullable hidden"`
	PortID      ID                  `json:"port_id" api:"post put null"`
	Fixed       netip.Addr          `json:"fixed_ip_address" api:"post put null"`
	RouterID    ID                  `json:"router_id" api:"null"`
	Status      string              `json:"status" api:"derived"`
	Forwardings []ForwardingSummary `json:"port_forwardings" api:"derived"`
}

// A ForwardingSummary is a port forwarding as its floating IP shows it.
type ForwardingSummary struct {
	ID           ID         `json:"id"`
	Protocol     Transport  `json:"protocol"`
	Address      netip.Addr `json:"internal_ip_address"`
	PortID       ID         `json:"internal_port_id"`
	ExternalPort int        `json:"external_port,omitzero"`
	InternalPort int        `json:"internal_port,omitzero"`
}

func (f *FloatingIP) keys() []table.Key {
	return []table.Key{key(byPort, f.PortID), key(byRouter, f.RouterID), key(byAddress, f.Address.String())}
}

// FloatingIPsAt returns the floating IPs with an address: external networks may use the same.
func (s *State) FloatingIPsAt(addr netip.Addr) []*FloatingIP {
	return slices.Collect(s.FloatingIPs.rows.Find(byAddress, addr.String()))
}

func (f *FloatingIP) port(s *State) *Port { return s.Ports.rows.First(byDevice, string(f.ID)) }

func (f *FloatingIP) derive(v View) {
	router := v.Routers.Lookup(f.RouterID)
	f.Status = statusOf(router != nil && router.activeHost(v) != "")
	for _, rule := range v.ForwardingsOf(f.ID) {
		f.Forwardings = append(f.Forwardings, ForwardingSummary{rule.ID, rule.Protocol, rule.Address, rule.PortID, rule.ExternalPort, rule.InternalPort})
	}
}

func (f *FloatingIP) admit(tx *Tx, old *FloatingIP, given attr.Object) error {
	if old == nil {
		if err := f.allocate(tx); err != nil {
			return err
		}
	}
	switch {
	case given.Sets("fixed_ip_address") && !given.Sets("port_id"):
		return fault.BadRequest("fixed_ip_address needs a port_id.")
	case given.Sets("port_id"):
		if !given.Has("fixed_ip_address") && old != nil && old.PortID != f.PortID {
			f.Fixed = netip.Addr{}
		}
		return f.associate(tx)
	case old == nil || old.PortID == "":
	case given.Has("port_id") || len(given) == 0: // Older clients disassociate with an empty update.
		f.disassociate()
	default:
		f.Fixed = old.Fixed
	}
	return nil
}

func (f *FloatingIP) allocate(tx *Tx) error {
	network, err := tx.Networks.Get(f.NetworkID)
	if err != nil {
		return err
	}
	subnets := tx.Subnets.under(byNetwork, f.NetworkID)
	named := tx.Subnets.Lookup(f.SubnetID)
	switch {
	case !network.External:
		return fault.BadRequest("Network %s is not external.", network.ID)
	case !slices.ContainsFunc(subnets, func(s *Subnet) bool { return s.Version == 4 }):
		return fault.BadRequest("Network %s has no IPv4 subnet.", network.ID)
	case f.Address.Is6() || named != nil && named.Version != 4:
		return fault.BadRequest("A floating IP is IPv4.")
	case f.Address.IsValid() && slices.ContainsFunc(subnets, func(s *Subnet) bool { return s.Gateway == f.Address }):
		return fault.BadRequest("%v is the gateway of its subnet.", f.Address)
	}
	port := tx.servicePort(f.NetworkID, &f.Standard, roleFloating, ownerFloating)
	if asked := (FixedIP{f.SubnetID, f.Address}); asked == (FixedIP{}) {
		err = tx.allocateAny(port, 4)
	} else {
		port.FixedIPs = FixedIPs{asked}
		err = tx.allocate(port, nil)
	}
	if err != nil {
		return err
	}
	tx.Ports.put(tx, port)
	f.SubnetID, f.Address = port.FixedIPs[0].SubnetID, port.FixedIPs[0].Address
	return nil
}

func (f *FloatingIP) disassociate() { f.PortID, f.Fixed, f.RouterID = "", netip.Addr{}, "" }

func (f *FloatingIP) associate(tx *Tx) error {
	if err := f.checkNoForwardings(tx); err != nil {
		return err
	}
	port, err := tx.Ports.Get(f.PortID)
	if err != nil {
		return err
	}
	if !f.Fixed.IsValid() {
		candidates := port.FixedIPs.ipv4()
		if len(candidates) != 1 {
			return fault.BadRequest("Port %s has %d IPv4 addresses: a floating IP needs one, so name it in fixed_ip_address.", port.ID, len(candidates))
		}
		f.Fixed = candidates[0].Address
	}
	routers, err := tx.routersTo(port, f.Fixed, f.NetworkID)
	if err != nil {
		return err
	}
	if len(routers) == 0 {
		return fault.NotFound("ExternalGatewayForFloatingIPNotFound", "No router joins the subnet of %v to the external network %s.", f.Fixed, f.NetworkID)
	}
	for _, other := range tx.FloatingIPs.under(byPort, port.ID) {
		if other.ID != f.ID && other.Fixed == f.Fixed && other.NetworkID == f.NetworkID {
			return fault.Conflict("FloatingIPPortAlreadyAssociated", "%v of port %s already has the floating IP %v.", f.Fixed, port.ID, other.Address)
		}
	}
	if !slices.Contains(routers, f.RouterID) {
		f.RouterID = routers[0]
	}
	if tx.Routers.Lookup(f.RouterID).Distributed && tx.Forwardings.rows.First(byPort, string(port.ID)) != nil {
		return fault.Bad("PortHasPortForwarding", "Port %s has port forwardings, so on a distributed router it cannot have a floating IP.", port.ID)
	}
	return nil
}

// routersTo returns the routers that join an address of a port to an external
// network. The subnet's gateway comes first, as replies go there.
func (s *State) routersTo(port *Port, addr netip.Addr, external ID) (routers []ID, err error) {
	ip, found := port.FixedIPs.find(addr)
	switch {
	case !found || !addr.Is4():
		return nil, fault.BadRequest("%v is not an IPv4 address of port %s.", addr, port.ID)
	case port.Role != roleNone:
		return nil, fault.BadRequest("Port %s is a %s, which nothing can be forwarded to.", port.ID, port.DeviceOwner)
	}
	for _, attached := range s.Ports.under(byRouter, ip.SubnetID) {
		router := s.Routers.Lookup(ID(attached.DeviceID))
		switch gateway := router.gateway(s); {
		case gateway == nil || gateway.NetworkID != external || len(gateway.FixedIPs.ipv4()) == 0:
		case attached.FixedIPs.Has(s.Subnets.Lookup(ip.SubnetID).Gateway):
			routers = slices.Insert(routers, 0, router.ID)
		default:
			routers = append(routers, router.ID)
		}
	}
	return routers, nil
}

// PortsBehind returns the ports with an address that a floating IP could lead to.
func (s *State) PortsBehind(f *FloatingIP, addr netip.Addr) (ports []*Port) {
	for subnet := range s.Subnets.All() {
		if !subnet.CIDR.Contains(addr) {
			continue
		}
		if port := s.holder(subnet.ID, addr); port != nil {
			if routers, _ := s.routersTo(port, addr, f.NetworkID); len(routers) > 0 { // A refusal comes with none.
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func (f *FloatingIP) checkNoForwardings(tx *Tx) error {
	if rule := tx.Forwardings.rows.First(byFloatingIP, string(f.ID)); rule != nil {
		return fault.Conflict("FipInUseByPortForwarding", "The floating IP %v has port forwardings, such as %s.", f.Address, rule.ID)
	}
	return nil
}

func (f *FloatingIP) release(tx *Tx) error {
	tx.Ports.remove(f.port(tx.State).ID)
	return f.checkNoForwardings(tx)
}
