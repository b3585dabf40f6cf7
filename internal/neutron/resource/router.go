package resource

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// A Router joins networks. Its interfaces and its gateway are ports.
type Router struct {
	Tagged
	Name        string    `json:"name" api:"post put"`
	Up          bool      `json:"admin_state_up" api:"post put"`
	Distributed bool      `json:"distributed" api:"post put nullable"`
	HA          bool      `json:"ha" api:"post put nullable"`
	Routes      []Route   `json:"routes" api:"put"`
	ZoneHints   EmptyList `json:"availability_zone_hints" api:"post nullable"`
	Zones       EmptyList `json:"availability_zones"`
	Status      string    `json:"status" api:"derived"`
	// ActiveHost has the router's central parts now. Neutron has no such attribute.
	ActiveHost string `json:"active_host" api:"derived null"`
	// Gateway is never stored: it comes down to the gateway port and SNAT.
	Gateway *Gateway `json:"external_gateway_info" api:"post put null derived"`
	SNAT    bool     `json:"snat" api:"hidden"`
}

// A Gateway is a router's place on an external network.
type Gateway struct {
	NetworkID ID       `json:"network_id"`
	SNAT      *bool    `json:"enable_snat"`
	FixedIPs  FixedIPs `json:"external_fixed_ips"`
}

func (r *Router) defaults()         { r.Up = true }
func (r *Router) keys() []table.Key { return nil }

func (r *Router) derive(v View) {
	r.Status, r.ActiveHost = statusOf(r.Up), r.activeHost(v)
	if port := r.gateway(v.State); port != nil {
		r.Gateway = &Gateway{port.NetworkID, &r.SNAT, port.FixedIPs}
	}
}

func (r *Router) activeHost(v View) string {
	if hosts := v.Fabric.Gateways(r.ID); r.Up && len(hosts) > 0 && hosts[0].Alive {
		return hosts[0].Name
	}
	return ""
}

func (r *Router) interfaces(s *State) []*Port {
	return slices.DeleteFunc(s.Ports.under(byDevice, r.ID), func(p *Port) bool { return p.Role != roleInterface })
}

// gateway returns its gateway port, or nil.
func (r *Router) gateway(s *State) *Port {
	for port := range s.Ports.rows.Find(byDevice, string(r.ID)) {
		if port.Role == roleGateway {
			return port
		}
	}
	return nil
}

func (r *Router) interfaceOwner() string {
	switch {
	case r.Distributed:
		return ownerDistributedInterface
	case r.HA:
		return ownerHAInterface
	}
	return ownerInterface
}

func (r *Router) admit(tx *Tx, old *Router, given attr.Object) error {
	if err := checkRoutes("routes", r.Routes); err != nil {
		return err
	}
	if old != nil {
		if err := r.changeType(tx, old, given); err != nil {
			return err
		}
	}
	if given.Has("external_gateway_info") {
		wanted := r.Gateway
		r.Gateway = nil
		changed, err := r.setGateway(tx, wanted)
		if err != nil {
			return err
		}
		if changed {
			tx.Routers.put(tx, new(*r))
		}
	}
	return r.checkNextHops(tx.State)
}

// readdress checks an update of the addresses of one of the router's ports, by
// the same rules as a change through the router.
func (r *Router) readdress(tx *Tx, port, old *Port) (err error) {
	if port.Role == roleInterface {
		err = r.checkInterface(tx, port, old.FixedIPs)
	} else {
		err = r.checkGateway(tx, port)
	}
	if err != nil {
		return err
	}
	tx.Ports.put(tx, new(*port))
	tx.Routers.touch(tx, r.ID)
	return r.checkNextHops(tx.State)
}

func (r *Router) changeType(tx *Tx, old *Router, given attr.Object) error {
	if !given.Sets("distributed") {
		r.Distributed = old.Distributed
	}
	if !given.Sets("ha") {
		r.HA = old.HA
	}
	switch {
	case r.Distributed != old.Distributed && (r.Up || old.Up):
		return fault.BadRequest("To change distributed, first set admin_state_up to false, and leave it so in this request.")
	case r.HA != old.HA && r.Up:
		return fault.BadRequest("To change ha, set admin_state_up to false.")
	}
	for _, port := range r.interfaces(tx.State) {
		if port.DeviceOwner != r.interfaceOwner() {
			tx.Ports.edit(tx, port.ID, func(p *Port) { p.DeviceOwner = r.interfaceOwner() })
		}
	}
	return nil
}

// checkNextHops refuses a route whose next hop is not a neighbour of the router.
func (r *Router) checkNextHops(s *State) error {
	var own FixedIPs
	var links []netip.Prefix
	for _, port := range s.Ports.under(byDevice, r.ID) {
		for _, ip := range port.FixedIPs {
			own, links = append(own, ip), append(links, s.Subnets.Lookup(ip.SubnetID).CIDR)
		}
	}
	for _, route := range r.Routes {
		hop := route.NextHop
		onLink := slices.ContainsFunc(links, func(link netip.Prefix) bool { return link.Contains(hop) })
		if !onLink || own.Has(hop) || hop.Is4() != route.Destination.Addr().Is4() {
			return fault.Bad("InvalidRoutes", "The next hop %v must be on a subnet of router %s, and not its own address.", hop, r.ID)
		}
	}
	return nil
}

func (r *Router) setGateway(tx *Tx, wanted *Gateway) (changed bool, err error) {
	if wanted == nil {
		wanted = &Gateway{}
	}
	if wanted.NetworkID == "" && (wanted.SNAT != nil || len(wanted.FixedIPs) > 0) {
		return false, fault.Malformed("Invalid input for external_gateway_info: it needs a network_id.")
	}
	old := r.gateway(tx.State)
	if old != nil && old.NetworkID != wanted.NetworkID {
		if floating := tx.FloatingIPs.rows.First(byRouter, string(r.ID)); floating != nil {
			return false, fault.Conflict("RouterExternalGatewayInUseByFloatingIp", "The floating IP %v needs the gateway of router %s.", floating.Address, r.ID)
		}
		tx.Ports.remove(old.ID)
		old, changed = nil, true
	}
	r.SNAT = wanted.NetworkID != "" && (wanted.SNAT == nil || *wanted.SNAT)
	if wanted.NetworkID == "" || old != nil && (len(wanted.FixedIPs) == 0 || slices.Equal(wanted.FixedIPs, old.FixedIPs)) {
		return changed, nil
	}
	return true, r.plugGateway(tx, wanted, old)
}

func (r *Router) plugGateway(tx *Tx, wanted *Gateway, old *Port) error {
	network, err := tx.Networks.Get(wanted.NetworkID)
	if err != nil {
		return err
	}
	if !network.External {
		return fault.BadRequest("Network %s is not external.", network.ID)
	}
	for _, subnet := range tx.Subnets.under(byNetwork, network.ID) {
		if err := r.checkClearOf(tx, subnet); err != nil {
			return err
		}
	}
	port := tx.servicePort(network.ID, &r.Standard, roleGateway, ownerGateway)
	if old != nil {
		*port = *old
	}
	had := port.FixedIPs
	if port.FixedIPs = wanted.FixedIPs; len(port.FixedIPs) > 0 {
		err = tx.allocate(port, had)
	} else {
		err = tx.allocateAny(port, 4, 6)
	}
	if err == nil {
		err = r.checkGateway(tx, port)
	}
	if err != nil {
		return err
	}
	tx.Ports.put(tx, port)
	return nil
}

// checkGateway checks the addresses of the router's gateway port.
func (r *Router) checkGateway(tx *Tx, port *Port) error {
	for _, ip := range port.FixedIPs {
		if ip.Address == tx.Subnets.Lookup(ip.SubnetID).Gateway {
			return fault.BadRequest("%v is the gateway of subnet %s, so the router cannot have it.", ip.Address, ip.SubnetID)
		}
	}
	if floating := tx.FloatingIPs.rows.First(byRouter, string(r.ID)); floating != nil && len(port.FixedIPs.ipv4()) == 0 {
		return fault.Conflict("RouterExternalGatewayInUseByFloatingIp", "The floating IP %v needs an IPv4 gateway on router %s.", floating.Address, r.ID)
	}
	return nil
}

// checkClearOf refuses a subnet that overlaps one of the router's interfaces.
func (r *Router) checkClearOf(tx *Tx, subnet *Subnet) error {
	for _, port := range r.interfaces(tx.State) {
		for _, ip := range port.FixedIPs {
			switch attached := tx.Subnets.Lookup(ip.SubnetID); {
			case attached.ID == subnet.ID:
				return fault.BadRequest("Router %s already has a port on subnet %s.", r.ID, subnet.ID)
			case attached.CIDR.Overlaps(subnet.CIDR):
				return fault.BadRequest("%v overlaps %v, subnet %s of router %s.", subnet.CIDR, attached.CIDR, attached.ID, r.ID)
			}
		}
	}
	return nil
}

func (r *Router) release(tx *Tx) error {
	if ports := r.interfaces(tx.State); len(ports) > 0 {
		return fault.Conflict("RouterInUse", "Router %s still has interfaces, such as port %s.", r.ID, ports[0].ID)
	}
	if port := r.gateway(tx.State); port != nil {
		tx.Ports.remove(port.ID)
	}
	return nil
}

// AddRoutes adds those of some routes that a router lacks.
func (tx *Tx) AddRoutes(r *Router, routes []Route) error {
	return tx.setRoutes(r, routes, slices.Concat(r.Routes, Without(routes, r.Routes)))
}

// RemoveRoutes removes those of some routes that a router has.
func (tx *Tx) RemoveRoutes(r *Router, routes []Route) error {
	return tx.setRoutes(r, routes, Without(r.Routes, routes))
}

func (tx *Tx) setRoutes(r *Router, given, result []Route) error {
	if err := checkRoutes("routes", given); err != nil || slices.Equal(result, r.Routes) {
		return err
	}
	routes, err := attr.Marshal(result)
	if err != nil {
		return err
	}
	return tx.Routers.Update(tx, r, attr.Object{"routes": routes})
}
