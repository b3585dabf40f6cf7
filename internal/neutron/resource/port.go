package resource

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
	"github.com/flowpact/flowpact/module"
)

// A Port is where a machine, a router or a floating IP joins a network.
type Port struct {
	Tagged
	Name        string        `json:"name" api:"post put"`
	NetworkID   ID            `json:"network_id" api:"post required"`
	Up          bool          `json:"admin_state_up" api:"post put"`
	MAC         module.MAC    `json:"mac_address" api:"post put nullable"`
	FixedIPs    FixedIPs      `json:"fixed_ips" api:"post put"`
	DeviceID    string        `json:"device_id" api:"post put nullable"`
	DeviceOwner string        `json:"device_owner" api:"post put nullable"`
	Secured     bool          `json:"port_security_enabled" api:"post put"`
	Groups      []ID          `json:"security_groups" api:"post put"`
	Pairs       []AddressPair `json:"allowed_address_pairs" api:"post put"`
	DHCPOptions EmptyList     `json:"extra_dhcp_opts" api:"post put nullable"`
	Status      string        `json:"status" api:"derived"`
	Host        string        `json:"binding:host_id" api:"post put nullable derived"`
	Profile     Profile       `json:"binding:profile" api:"post put nullable"`
	VNICType    string        `json:"binding:vnic_type" api:"post put enum=normal"`
	VIFType     string        `json:"binding:vif_type" api:"derived"`
	VIFDetails  struct{}      `json:"binding:vif_details"`

	// Interface is its name on the switch that it is plugged into.
	Interface module.PortName `json:"interface" api:"hidden"`
	// Role is set if the server keeps the port for its device. A device_owner is
	// only a label, which anyone can write.
	Role role `json:"role" api:"hidden"`
}

// A Profile is the client's own notes on a binding. Only "interface" means anything here.
type Profile map[string]jsontext.Value

type role string

const (
	roleNone      role = ""
	roleInterface role = "interface"
	roleGateway   role = "gateway"
	roleFloating  role = "floating"
)

// Values of device_owner.
const (
	ownerPrefix               = "network:"
	ownerDHCP                 = ownerPrefix + "dhcp"
	ownerGateway              = ownerPrefix + "router_gateway"
	ownerFloating             = ownerPrefix + "floatingip"
	ownerInterface            = ownerPrefix + "router_interface"
	ownerHAInterface          = ownerPrefix + "ha_router_replicated_interface"
	ownerDistributedInterface = ownerPrefix + "router_interface_distributed"
)

const (
	// tapDigits is how much of a port's id its interface has after "tap".
	tapDigits      = 11
	maxProfileSize = 4096
)

// Trusted reports whether the port is part of the network itself, and so never filtered.
func (p *Port) Trusted() bool { return strings.HasPrefix(p.DeviceOwner, ownerPrefix) }

func (p *Port) defaults() { p.Up, p.VNICType = true, "normal" }

func (p *Port) macKey() string { return string(p.NetworkID) + string(p.MAC[:]) }

func (p *Port) keys() []table.Key {
	keys := []table.Key{key(byNetwork, p.NetworkID), key(byMAC, p.macKey())}
	if p.Role == roleNone {
		keys = append(keys, key(byInterface, p.Interface))
	} else {
		keys = append(keys, key(byDevice, p.DeviceID))
	}
	for _, ip := range p.FixedIPs {
		keys = append(keys, key(bySubnet, ip.SubnetID), key(byAddress, addressKey(ip.SubnetID, ip.Address)))
		if p.Role == roleInterface {
			keys = append(keys, key(byRouter, ip.SubnetID))
		}
	}
	for _, group := range p.Groups {
		keys = append(keys, key(byGroup, group))
	}
	return keys
}

// PortAt returns the port that an interface stands for, or nil.
func (s *State) PortAt(name string) *Port { return s.Ports.rows.First(byInterface, name) }

func (p *Port) derive(v View) {
	host, up := p.locate(v)
	// A name of the client's own stays, unless it says that the port is on another switch.
	if host != "" && (p.Host == "" || v.Fabric.HasHost(p.Host)) {
		p.Host = host
	}
	p.Status, p.VIFType = statusOf(up && p.Up && v.Networks.Lookup(p.NetworkID).Up), "unbound"
	if p.Host != "" {
		p.VIFType = "ovs"
	}
}

func (p *Port) locate(v View) (host string, up bool) {
	router := ID(p.DeviceID)
	switch p.Role {
	case roleNone:
		return v.Fabric.Locate(p.ID)
	case roleFloating:
		router = v.FloatingIPs.Lookup(ID(p.DeviceID)).RouterID
	}
	r := v.Routers.Lookup(router)
	if r == nil {
		return "", false
	}
	host = r.activeHost(v)
	return host, host != "" || r.Up && r.Distributed && p.Role == roleInterface
}

func (p *Port) admit(tx *Tx, old *Port, given attr.Object) error {
	network, err := tx.Networks.Get(p.NetworkID)
	if err != nil {
		return err
	}
	if old == nil && !given.Has("port_security_enabled") {
		p.Secured = network.PortSecurity
	}
	if old != nil && p.Role != roleNone && !p.servesLike(old) {
		return fault.Conflict("ServicePortInUse", "Port %s is a %s of %s: change that instead.", p.ID, old.DeviceOwner, old.DeviceID)
	}
	if err := p.settleMAC(tx, old, given); err != nil {
		return err
	}
	if err := p.settleInterface(tx); err != nil {
		return err
	}
	if err := p.settleAddresses(tx, old, given); err != nil {
		return err
	}
	if old != nil && p.Role != roleNone && !slices.Equal(p.FixedIPs, old.FixedIPs) {
		if err := tx.Routers.Lookup(ID(p.DeviceID)).readdress(tx, p, old); err != nil {
			return err
		}
	}
	return p.settleSecurity(tx, old, given)
}

// servesLike reports whether a port that the server keeps is unchanged in what its device relies on.
func (p *Port) servesLike(old *Port) bool {
	return p.Up && p.DeviceID == old.DeviceID && p.DeviceOwner == old.DeviceOwner && p.MAC == old.MAC &&
		(p.Role != roleFloating || slices.Equal(p.FixedIPs, old.FixedIPs))
}

func (p *Port) settleMAC(tx *Tx, old *Port, given attr.Object) error {
	if !given.Sets("mac_address") && p.MAC == (module.MAC{}) {
		p.pickMAC(tx)
	}
	if !p.MAC.IsHost() {
		return fault.Malformed("Invalid input for mac_address: %v is not a host's address.", p.MAC)
	}
	if old != nil && p.MAC != old.MAC {
		if host, _ := tx.Fabric.Locate(p.ID); host != "" {
			return fault.Conflict("PortBound", "Port %s is plugged into %s: unplug it to change its MAC.", p.ID, host)
		}
	}
	if other := tx.Ports.rows.First(byMAC, p.macKey()); other != nil && other.ID != p.ID {
		return fault.Conflict("MacAddressInUse", "Port %s of the same network has the MAC %v.", other.ID, p.MAC)
	}
	return nil
}

func (p *Port) pickMAC(tx *Tx) {
	for p.MAC == (module.MAC{}) || tx.Ports.rows.First(byMAC, p.macKey()) != nil {
		p.MAC = module.MAC{0xfa, 0x16, 0x3e}
		rand.Read(p.MAC[3:])
	}
}

func (p *Port) settleInterface(tx *Tx) error {
	size := 0
	for name, value := range p.Profile {
		size += len(name) + len(value)
	}
	if size > maxProfileSize {
		return fault.Malformed("Invalid input for binding:profile: it is larger than %d bytes.", maxProfileSize)
	}
	if p.Role != roleNone {
		return nil
	}
	p.Interface = ""
	if name := p.Profile["interface"]; name != nil {
		if err := attr.Unmarshal("binding:profile/interface", name, &p.Interface); err != nil {
			return err
		}
	}
	p.Interface = cmp.Or(p.Interface, module.PortName("tap"+p.ID[:tapDigits]))
	if other := tx.PortAt(string(p.Interface)); other != nil && other.ID != p.ID {
		return fault.Conflict("InterfaceInUse", "%q is the interface of port %s.", p.Interface, other.ID)
	}
	if network := tx.Networks.rows.First(byPhysical, string(p.Interface)); network != nil {
		return fault.Conflict("InterfaceInUse", "%q is the uplink of network %s.", p.Interface, network.ID)
	}
	return nil
}

func (p *Port) settleAddresses(tx *Tx, old *Port, given attr.Object) error {
	switch {
	case old == nil && given.Sets("fixed_ips"):
		return tx.allocate(p, nil)
	case old == nil:
		return tx.allocateAny(p, 4, 6)
	case !given.Has("fixed_ips") && p.MAC == old.MAC:
		return nil
	}
	had := slices.Clone(old.FixedIPs)
	p.FixedIPs = slices.Clone(p.FixedIPs)
	// An address that was made of the MAC follows it.
	for i, ip := range had {
		if subnet := tx.Subnets.Lookup(ip.SubnetID); subnet.automatic() && ip.Address == eui64(subnet.CIDR, old.MAC) {
			had[i].Address = eui64(subnet.CIDR, p.MAC)
			if at := slices.Index(p.FixedIPs, ip); at >= 0 {
				p.FixedIPs[at] = had[i]
			}
		}
	}
	if err := tx.allocate(p, had); err != nil {
		return err
	}
	return p.followAddresses(tx)
}

// followAddresses deals with what was sent to addresses that the port no longer has.
func (p *Port) followAddresses(tx *Tx) error {
	for _, floating := range tx.FloatingIPs.under(byPort, p.ID) {
		if !p.FixedIPs.Has(floating.Fixed) {
			return fault.BadRequest("Port %s must keep %v: the floating IP %v maps to it.", p.ID, floating.Fixed, floating.Address)
		}
	}
	for _, forwarding := range tx.Forwardings.under(byPort, p.ID) {
		if !p.FixedIPs.Has(forwarding.Address) {
			if err := tx.Forwardings.Delete(tx, forwarding); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Port) release(tx *Tx) error {
	if p.Role != roleNone {
		return fault.Conflict("ServicePortInUse", "Port %s is a %s of %s: remove it there.", p.ID, p.DeviceOwner, p.DeviceID)
	}
	for _, floating := range tx.FloatingIPs.under(byPort, p.ID) {
		tx.FloatingIPs.edit(tx, floating.ID, (*FloatingIP).disassociate)
	}
	bare := *p
	bare.FixedIPs = nil
	return bare.followAddresses(tx)
}

// servicePort starts a port that the server keeps for a device.
func (tx *Tx) servicePort(network ID, device *Standard, as role, owner string) *Port {
	p := &Port{NetworkID: network, DeviceID: string(device.ID), DeviceOwner: owner, Role: as}
	p.Standard = ownedBy(device.ProjectID)
	p.defaults()
	p.pickMAC(tx)
	return p
}
