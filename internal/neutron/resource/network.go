package resource

import (
	"cmp"
	"strconv"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// A Network is one broadcast domain.
type Network struct {
	Tagged
	Name         string    `json:"name" api:"post put"`
	Up           bool      `json:"admin_state_up" api:"post put"`
	Shared       bool      `json:"shared" api:"post put"`
	External     bool      `json:"router:external" api:"post put"`
	PortSecurity bool      `json:"port_security_enabled" api:"post put"`
	MTU          int       `json:"mtu" api:"post put"`
	Type         string    `json:"provider:network_type" api:"post nullable"`
	Physical     string    `json:"provider:physical_network" api:"post null max=64"`
	Segment      int       `json:"provider:segmentation_id" api:"post null"`
	IsDefault    bool      `json:"is_default" api:"post put"`
	ZoneHints    EmptyList `json:"availability_zone_hints" api:"post nullable"`
	Zones        EmptyList `json:"availability_zones"`
	Status       string    `json:"status" api:"derived"`
	Subnets      []ID      `json:"subnets" api:"derived noquery"`
	// Key tells its packets from those of other networks. A tunnelled network shows it as Segment.
	Key int `json:"key" api:"hidden"`
}

const (
	typeFlat   = "flat"
	typeGeneve = "geneve"
	typeVXLAN  = "vxlan"

	maxSegment = 1<<23 - 1 // The upper half of the keys is for documents.
	minMTU     = 68
	minMTUIPv6 = 1280
	maxMTU     = 65535
)

// defaultMTU is what each type of network leaves of Ethernet's 1,500 bytes.
var defaultMTU = map[string]int{typeFlat: 1500, typeGeneve: 1442, typeVXLAN: 1450}

func (n *Network) defaults() { n.Up, n.PortSecurity = true, true }

func (n *Network) keys() []table.Key {
	return []table.Key{key(bySegment, strconv.Itoa(n.Key)), key(byPhysical, n.Physical)}
}

func (n *Network) derive(v View) {
	n.Status = statusOf(n.Up)
	for _, subnet := range v.Subnets.under(byNetwork, n.ID) {
		n.Subnets = append(n.Subnets, subnet.ID)
	}
}

func (n *Network) admit(tx *Tx, old *Network, _ attr.Object) error {
	if old == nil {
		if err := n.place(tx); err != nil {
			return err
		}
	}
	if n.MTU = cmp.Or(n.MTU, defaultMTU[n.Type]); n.MTU < minMTU || n.MTU > maxMTU {
		return fault.Invalid("The MTU must be from %d to %d.", minMTU, maxMTU)
	}
	for _, subnet := range tx.Subnets.under(byNetwork, n.ID) {
		if err := n.carries(subnet); err != nil {
			return err
		}
	}
	if old != nil && old.External && !n.External {
		for _, port := range tx.Ports.under(byNetwork, n.ID) {
			if port.Role == roleGateway || port.Role == roleFloating {
				return fault.Conflict("ExternalNetworkInUse", "Network %s must stay external: port %s is a %s.", n.ID, port.ID, port.DeviceOwner)
			}
		}
	}
	return nil
}

func (n *Network) carries(subnet *Subnet) error {
	if subnet.Version == 6 && n.MTU < minMTUIPv6 {
		return fault.Conflict("NetworkMTUSubnetConflict", "IPv6 needs an MTU of %d, and that of network %s would be %d.", minMTUIPv6, n.ID, n.MTU)
	}
	return nil
}

// place settles the provider attributes and the key.
func (n *Network) place(tx *Tx) error {
	if n.Type == "" && n.Physical != "" {
		n.Type = typeFlat
	}
	n.Type = cmp.Or(n.Type, typeGeneve)
	flat := n.Type == typeFlat
	switch {
	case defaultMTU[n.Type] == 0:
		return fault.Invalid("The network type %q is not supported: use flat, geneve or vxlan. For a VLAN, make a flat network on an uplink that tags.", n.Type)
	case flat != (n.Physical != ""):
		return fault.Invalid("A flat network needs provider:physical_network, and no other takes it.")
	case flat && n.Segment != 0:
		return fault.Invalid("A flat network takes no provider:segmentation_id.")
	case n.Segment < 0 || n.Segment > maxSegment:
		return fault.Invalid("provider:segmentation_id must be from 1 to %d.", maxSegment)
	}
	if other := tx.Networks.rows.First(byPhysical, n.Physical); flat && other != nil {
		return fault.Conflict("FlatNetworkInUse", "Network %s is already on the physical network %q.", other.ID, n.Physical)
	}
	if port := tx.Ports.rows.First(byInterface, n.Physical); flat && port != nil {
		return fault.Conflict("InterfaceInUse", "%q is the interface of port %s.", n.Physical, port.ID)
	}

	holder := func(key int) *Network { return tx.Networks.rows.First(bySegment, strconv.Itoa(key)) }
	if other := holder(n.Segment); other != nil {
		return fault.Conflict("TunnelIdInUse", "Network %s has the segmentation id %d.", other.ID, n.Segment)
	}
	// Keys go round, so that a switch that is away does not take a new network for an old one.
	for n.Key = n.Segment; n.Key == 0 || holder(n.Key) != nil; n.Key = tx.Segment {
		tx.Segment = tx.Segment%maxSegment + 1
	}
	if !flat {
		n.Segment = n.Key
	}
	return nil
}

func (n *Network) release(tx *Tx) error {
	for _, port := range tx.Ports.under(byNetwork, n.ID) {
		if err := n.releasePort(tx, port); err != nil {
			return err
		}
	}
	for _, subnet := range tx.Subnets.under(byNetwork, n.ID) {
		tx.Subnets.remove(subnet.ID)
	}
	return nil
}

// releasePort deletes what goes with a network: DHCP ports, and floating IPs that lead nowhere.
func (n *Network) releasePort(tx *Tx, port *Port) error {
	if port.DeviceOwner == ownerDHCP {
		return tx.Ports.Delete(tx, port)
	}
	if port.Role == roleFloating {
		if floating := tx.FloatingIPs.Lookup(ID(port.DeviceID)); floating.RouterID == "" {
			return tx.FloatingIPs.Delete(tx, floating)
		}
	}
	return fault.Conflict("NetworkInUse", "There are one or more ports still in use on the network %s, such as %s.", n.ID, port.ID)
}
