package resource

import (
	"slices"

	"github.com/flowpact/flowpact/internal/neutron/fault"
)

// An InterfaceRequest names an interface of a router.
type InterfaceRequest struct {
	SubnetID ID `json:"subnet_id"`
	PortID   ID `json:"port_id"`
}

// An Interface is the reply to adding or removing one.
type Interface struct {
	RouterID  ID     `json:"id"`
	ProjectID string `json:"project_id"`
	TenantID  string `json:"tenant_id"`
	PortID    ID     `json:"port_id"`
	NetworkID ID     `json:"network_id"`
	SubnetID  ID     `json:"subnet_id"`
	SubnetIDs []ID   `json:"subnet_ids"`
}

func (r *Router) describe(port *Port, addresses FixedIPs) *Interface {
	reply := &Interface{r.ID, r.ProjectID, r.ProjectID, port.ID, port.NetworkID, addresses[0].SubnetID, nil}
	for _, ip := range addresses {
		reply.SubnetIDs = append(reply.SubnetIDs, ip.SubnetID)
	}
	return reply
}

// AddInterface attaches a router to a subnet, or gives it a port.
func (tx *Tx) AddInterface(r *Router, request InterfaceRequest) (reply *Interface, err error) {
	var port *Port
	switch {
	case (request.SubnetID == "") == (request.PortID == ""):
		return nil, fault.BadRequest("Give either subnet_id or port_id.")
	case request.PortID != "":
		port, err = r.takePort(tx, request.PortID)
	default:
		port, err = r.makePort(tx, request.SubnetID)
	}
	if err != nil {
		return nil, err
	}
	tx.Ports.put(tx, port)
	tx.Routers.touch(tx, r.ID)
	return r.describe(port, port.FixedIPs), nil
}

func (r *Router) makePort(tx *Tx, id ID) (*Port, error) {
	subnet, err := tx.Subnets.Get(id)
	if err != nil {
		return nil, err
	}
	if !subnet.Gateway.IsValid() {
		return nil, fault.BadRequest("Subnet %s has no gateway address for the router to take.", id)
	}
	if err := r.checkRoomFor(tx, subnet); err != nil {
		return nil, err
	}
	port := tx.servicePort(subnet.NetworkID, &r.Standard, roleInterface, r.interfaceOwner())
	port.FixedIPs = FixedIPs{{id, subnet.Gateway}}
	return port, tx.allocate(port, nil)
}

func (r *Router) takePort(tx *Tx, id ID) (*Port, error) {
	old, err := tx.Ports.Get(id)
	switch {
	case err != nil:
		return nil, err
	case old.DeviceID != "":
		return nil, fault.Conflict("PortInUse", "Port %s belongs to the device %q.", id, old.DeviceID)
	case len(tx.FloatingIPs.under(byPort, id))+len(tx.Forwardings.under(byPort, id)) > 0:
		return nil, fault.Conflict("PortInUse", "A floating IP or a port forwarding leads to port %s.", id)
	}
	if err := r.checkInterface(tx, old, nil); err != nil {
		return nil, err
	}
	port := *old
	port.Role, port.DeviceID, port.DeviceOwner = roleInterface, string(r.ID), r.interfaceOwner()
	port.Up, port.Interface, port.Secured, port.Groups, port.Pairs = true, "", false, nil, nil
	return &port, nil
}

// checkInterface checks the addresses of a port as an interface of the router, which had some others there before.
func (r *Router) checkInterface(tx *Tx, port *Port, had FixedIPs) error {
	switch {
	case len(port.FixedIPs) == 0:
		return fault.BadRequest("Port %s needs an address to be a router's interface.", port.ID)
	case len(port.FixedIPs.ipv4()) > 1:
		return fault.BadRequest("A router's port has at most one IPv4 address.")
	}
	for _, ip := range port.FixedIPs {
		if port.FixedIPs.countOn(ip.SubnetID) > 1 {
			return fault.BadRequest("A router's port has at most one address on subnet %s.", ip.SubnetID)
		}
		if had.countOn(ip.SubnetID) == 0 {
			if err := r.checkRoomFor(tx, tx.Subnets.Lookup(ip.SubnetID)); err != nil {
				return err
			}
		}
	}
	for _, ip := range had {
		if port.FixedIPs.countOn(ip.SubnetID) == 0 {
			if err := r.checkUnused(tx, tx.Subnets.Lookup(ip.SubnetID)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRoomFor refuses a subnet whose addresses the router already has a way to.
func (r *Router) checkRoomFor(tx *Tx, subnet *Subnet) error {
	if gateway := r.gateway(tx.State); gateway != nil {
		for _, outside := range tx.Subnets.under(byNetwork, gateway.NetworkID) {
			if outside.CIDR.Overlaps(subnet.CIDR) {
				return fault.BadRequest("%v overlaps %v, subnet %s of the router's external network.", subnet.CIDR, outside.CIDR, outside.ID)
			}
		}
	}
	return r.checkClearOf(tx, subnet)
}

// RemoveInterface takes a router off a subnet, or off all those of a port. A port with no address left is deleted.
func (tx *Tx) RemoveInterface(r *Router, request InterfaceRequest) (*Interface, error) {
	port, err := r.findInterface(tx, request)
	if err != nil {
		return nil, err
	}
	var kept FixedIPs
	if request.PortID == "" {
		kept = port.FixedIPs.outside(request.SubnetID)
	}
	removed := FixedIPs(Without(port.FixedIPs, kept))
	for _, ip := range removed {
		if err := r.checkUnused(tx, tx.Subnets.Lookup(ip.SubnetID)); err != nil {
			return nil, err
		}
	}
	if len(kept) > 0 {
		tx.Ports.edit(tx, port.ID, func(p *Port) { p.FixedIPs = kept })
	} else {
		tx.Ports.remove(port.ID)
	}
	tx.Routers.touch(tx, r.ID)
	return r.describe(port, removed), nil
}

func (r *Router) findInterface(tx *Tx, request InterfaceRequest) (*Port, error) {
	onSubnet := func(p *Port) bool { return p.FixedIPs.countOn(request.SubnetID) > 0 }
	ports := r.interfaces(tx.State)
	switch {
	case request.PortID != "":
		at := slices.IndexFunc(ports, func(p *Port) bool { return p.ID == request.PortID })
		if at < 0 {
			return nil, fault.NotFound("RouterInterfaceNotFound", "Port %s is no interface of router %s.", request.PortID, r.ID)
		}
		if request.SubnetID != "" && !onSubnet(ports[at]) {
			return nil, fault.Bad("SubnetMismatchForPort", "Port %s is not on subnet %s.", request.PortID, request.SubnetID)
		}
		return ports[at], nil
	case request.SubnetID != "":
		if at := slices.IndexFunc(ports, onSubnet); at >= 0 {
			return ports[at], nil
		}
		return nil, fault.NotFound("RouterInterfaceNotFoundForSubnet", "Router %s has no interface on subnet %s.", r.ID, request.SubnetID)
	}
	return nil, fault.BadRequest("Give subnet_id or port_id.")
}

func (r *Router) checkUnused(tx *Tx, subnet *Subnet) error {
	for _, floating := range tx.FloatingIPs.under(byRouter, r.ID) {
		forwarded := slices.ContainsFunc(tx.ForwardingsOf(floating.ID), func(f *Forwarding) bool { return subnet.CIDR.Contains(f.Address) })
		if forwarded || subnet.CIDR.Contains(floating.Fixed) {
			return fault.Conflict("RouterInterfaceInUseByFloatingIP", "The floating IP %v leads to subnet %s through router %s.", floating.Address, subnet.ID, r.ID)
		}
	}
	for _, route := range r.Routes {
		if subnet.CIDR.Contains(route.NextHop) {
			return fault.Conflict("RouterInterfaceInUseByRoute", "The route to %v has its next hop on subnet %s.", route.Destination, subnet.ID)
		}
	}
	return nil
}
