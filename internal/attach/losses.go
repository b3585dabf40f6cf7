package attach

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/ovsdb"
)

type portRow struct {
	UUID       ovsdb.UUID            `json:"_uuid"`
	Name       string                `json:"name"`
	Interfaces ovsdb.Set[ovsdb.UUID] `json:"interfaces"`
	Tag        ovsdb.Set[int]        `json:"tag"`
	Trunks     ovsdb.Set[int]        `json:"trunks"`
}

type interfaceRow struct {
	UUID ovsdb.UUID `json:"_uuid"`
	Name string     `json:"name"`
	Type string     `json:"type"`
}

// A port is one of the bridge's, with the addresses that this host has on it.
type port struct {
	portRow
	addresses []netip.Addr
}

func (b *bridge) readPorts(ctx context.Context) (ports []port, err error) {
	rows, err := ovsdb.Select[portRow](ctx, b.db, ovsdb.TablePort)
	if err != nil {
		return nil, err
	}
	interfaces, err := ovsdb.Select[interfaceRow](ctx, b.db, ovsdb.TableInterface)
	if err != nil {
		return nil, err
	}
	internal, own := map[ovsdb.UUID]string{}, map[ovsdb.UUID]bool{}
	for _, row := range interfaces {
		if row.Type == "internal" {
			internal[row.UUID] = row.Name
		}
	}
	for _, id := range b.Ports {
		own[id] = true
	}
	for _, row := range rows {
		if own[row.UUID] {
			ports = append(ports, port{row, addressesOf(internal[row.Interfaces.One()])})
		}
	}
	slices.SortFunc(ports, func(a, b port) int { return strings.Compare(a.Name, b.Name) })
	return ports, nil
}

// addressesOf finds none for a device that is in another namespace, or is none.
func addressesOf(device string) (addresses []netip.Addr) {
	found, err := net.InterfaceByName(device)
	if err != nil {
		return nil
	}
	all, _ := found.Addrs() // The device has gone meanwhile.
	for _, address := range all {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}

// leadsTo reports whether this host's route to a controller leaves by one of the ports.
func leadsTo(ports []port, target string) bool {
	_, address, _ := strings.Cut(target, ":")
	far, err := netip.ParseAddrPort(address)
	if err != nil {
		if far, err = netip.ParseAddrPort(address + ":6653"); err != nil {
			return false
		}
	}
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(far)) // This sends nothing.
	if err != nil {
		return false
	}
	defer func() { _ = route.Close() }()
	near := route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	return near != far.Addr() && slices.ContainsFunc(ports, func(p port) bool { return slices.Contains(p.addresses, near) })
}

// lostTables words what of a bridge's own a chain would replace.
func lostTables(t *tables) (losses []string) {
	for _, kind := range []struct {
		noun  string
		lines []string
	}{{"flow", t.ownFlows()}, {"group", t.Groups}, {"meter", t.Meters}} {
		if len(kind.lines) > 0 {
			losses = append(losses, fmt.Sprintf("%s of its own, such as %.200s", count(len(kind.lines), kind.noun), kind.lines[0]))
		}
	}
	return losses
}

// lostWithoutL2 words what is in use, and works only while frames go to the NORMAL action.
// Protected ports, policing and sampling hold for any output, so they are not among it.
func (b *bridge) lostWithoutL2(ports []port) (losses []string) {
	lose := func(inUse bool, what string) {
		if inUse {
			losses = append(losses, what+", as the chain has no l2")
		}
	}
	onPorts := func(what string, has func(port) bool) {
		var names []string
		for _, p := range ports {
			if has(p) {
				names = append(names, p.Name)
			}
		}
		const most = 5
		if len(names) > most {
			names = append(names[:most], fmt.Sprint(len(names)-most, " more"))
		}
		lose(len(names) > 0, what+" "+strings.Join(names, ", "))
	}
	onPorts("the way to this host's address on", func(p port) bool { return len(p.addresses) > 0 })
	onPorts("the VLANs of", func(p port) bool { return len(p.Tag) > 0 || len(p.Trunks) > 0 })
	onPorts("the bonding of", func(p port) bool { return len(p.Interfaces) > 1 })
	lose(b.STP || b.RSTP, "forwarding along the spanning tree")
	lose(b.Snooping, "multicast snooping")
	lose(len(b.Mirrors) > 0, "the VLANs and reserved ports of its mirrors")
	lose(len(b.FloodVLANs) > 0, "its flood_vlans")
	return losses
}
