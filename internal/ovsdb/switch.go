package ovsdb

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/flowpact/flowpact/internal/switchport"
)

// A Switch is what a database says of one bridge. It never changes.
type Switch struct {
	Bridge
	// Interfaces are those that the switch has made, in order of number.
	Interfaces []switchport.Interface
	// InBand lists the controllers and managers for which the switch keeps hidden flows.
	InBand []InBandRemote
	// Patched holds the datapath ids of the bridges that its patch ports lead to.
	Patched []uint64

	row  UUID
	conn *Conn
}

// switches returns the bridges by datapath id. A local database is on this host.
func (t Tables) switches(conn *Conn, local bool) map[uint64]*Switch {
	switches := map[uint64]*Switch{}
	bridgeOf, peers := map[string]uint64{}, map[uint64][]string{}
	for row, bridge := range t.Bridges {
		if id, err := strconv.ParseUint(bridge.DatapathID.One(), 16, 64); err == nil {
			switches[id] = &Switch{Bridge: bridge, Interfaces: t.interfaces(bridge), InBand: t.inBand(bridge, local), row: row, conn: conn}
			for _, port := range bridge.Ports {
				for _, row := range t.Ports[port].Interfaces {
					if i := t.Interfaces[row]; i.Type == "patch" {
						bridgeOf[i.Name], peers[id] = id, append(peers[id], i.Options["peer"])
					}
				}
			}
		}
	}
	for id, names := range peers {
		for _, name := range names {
			if peer, found := bridgeOf[name]; found {
				switches[id].Patched = append(switches[id].Patched, peer)
			}
		}
	}
	return switches
}

func (t Tables) interfaces(bridge Bridge) (interfaces []switchport.Interface) {
	// The database has the 16-bit number of the bridge's own port, and OpenFlow 1.3 a 32-bit one.
	const local16, local32 = 0xfffe, 0xfffffffe
	for _, row := range bridge.Ports {
		port := t.Ports[row]
		bond, switching := t.bond(port), port.switching()
		switching.ForwardsReserved = bridge.OtherConfig["forward-bpdu"] == "true"
		for _, row := range port.Interfaces {
			from := t.Interfaces[row]
			i := switchport.Interface{Number: uint32(from.Number.One()), Name: from.Name, ID: from.ExternalIDs["iface-id"], Bond: bond, Switching: switching}
			i.Patch = from.Type == "patch"
			i.Active = bond.Name != "" && from.MAC.One() == port.ActiveMember.One()
			if i.Number == local16 {
				i.Number = local32
			}
			if from.Number.One() > 0 {
				interfaces = append(interfaces, i)
			}
		}
	}
	slices.SortFunc(interfaces, func(a, b switchport.Interface) int { return cmp.Compare(a.Number, b.Number) })
	return interfaces
}

// switching reads the VLAN columns as ovs-vswitchd does.
func (p Port) switching() switchport.Switching {
	trunk := switchport.Switching{Trunks: switchport.ListVLANs(p.Trunks)}
	switch mode := p.VLANMode.One(); {
	case mode == "access", mode == "dot1q-tunnel", mode == "" && len(p.Tag) > 0:
		return switchport.Switching{Native: p.Tag.One(), Access: true, Stacks: mode == "dot1q-tunnel"}
	case mode == "native-tagged", mode == "native-untagged":
		trunk.Native, trunk.TagsNative = p.Tag.One(), mode == "native-tagged"
	}
	return trunk
}

// bond returns the zero Bond for a port of one interface, unless that has another name than the port.
func (t Tables) bond(port Port) switchport.Bond {
	if len(port.Interfaces) == 1 && t.Interfaces[port.Interfaces[0]].Name == port.Name {
		return switchport.Bond{}
	}
	return switchport.Bond{
		Name:     port.Name,
		Balanced: cmp.Or(port.BondMode.One(), "active-backup") != "active-backup",
		LACP:     slices.ContainsFunc(port.Interfaces, func(row UUID) bool { return t.Interfaces[row].LACPCurrent.One() }),
	}
}

// Override makes keys of the bridge's other_config what they should be. The value
// that a key had before is kept in external_ids, and comes back once the key's
// wanted value is empty.
func (s *Switch) Override(ctx context.Context, wanted Map) error {
	const savedAs, wasUnset = "flowpact-saved-", "unset"
	config, saved := Map{}, Map{}
	for key, value := range wanted {
		switch before, overridden := s.ExternalIDs[savedAs+key]; {
		case value == "" && overridden:
			if before == wasUnset {
				before = ""
			}
			config[key], saved[savedAs+key] = before, ""
		case value != "" && value != s.OtherConfig[key]:
			config[key], saved[savedAs+key] = value, cmp.Or(before, s.OtherConfig[key], wasUnset)
		}
	}
	if len(config) == 0 {
		return nil
	}
	return s.conn.Transact(ctx, SetKeys(TableBridge, s.row, "other_config", config), SetKeys(TableBridge, s.row, "external_ids", saved))
}
