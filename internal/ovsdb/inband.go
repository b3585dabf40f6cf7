package ovsdb

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// An InBandRemote is a controller or a manager that a bridge reaches in band. The
// switch then forwards TCP to and from its address and port, and some ARP, by hidden
// flows that lie above all others.
type InBandRemote struct {
	// Table is that of controllers or of managers.
	Table  Table
	Row    UUID
	Target string
	// Local says that it is on the switch's own host, so the hidden flows serve no purpose.
	Local bool
}

// inBand follows bridge_configure_remotes in the switch's source: only remotes that it
// connects to over IPv4 count, and no manager at 127.0.0.1.
func (t Tables) inBand(bridge Bridge, local bool) (remotes []InBandRemote) {
	if strings.EqualFold(bridge.OtherConfig["disable-in-band"], "true") {
		return nil
	}
	consider := func(table Table, row UUID, remote Remote) {
		method, address, _ := strings.Cut(remote.Target, ":")
		host, _, _ := strings.Cut(address, ":")
		ip, _ := netip.ParseAddr(host)
		switch {
		case remote.ConnectionMode.One() == outOfBand, method != "tcp" && method != "ssl", strings.HasPrefix(host, "["):
		case table == TableManager && (host == "127.0.0.1" || host == "localhost"):
		default:
			remotes = append(remotes, InBandRemote{table, row, remote.Target, host == "localhost" || ip.IsLoopback() || local && isOwn(ip)})
		}
	}
	for _, row := range bridge.Controllers {
		consider(TableController, row, t.Controllers[row])
	}
	for row, manager := range t.Managers {
		consider(TableManager, row, manager)
	}
	slices.SortFunc(remotes, func(a, b InBandRemote) int { return strings.Compare(a.Target, b.Target) })
	return remotes
}

const outOfBand = "out-of-band"

// isOwn reports whether an address is one of this host's.
func isOwn(ip netip.Addr) bool {
	addresses, _ := net.InterfaceAddrs() // Without them no address counts as local, and in-band control is reported.
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		prefix, err := netip.ParsePrefix(address.String())
		return err == nil && prefix.Addr() == ip
	})
}

// EndLocalInBand turns in-band control off for the remotes that do not need it.
func (s *Switch) EndLocalInBand(ctx context.Context) (ended []string, err error) {
	var operations []Operation
	for _, remote := range s.InBand {
		if remote.Local {
			operations, ended = append(operations, Update(remote.Table, remote.Row, "connection_mode", outOfBand)), append(ended, remote.Target)
		}
	}
	if operations == nil {
		return nil, nil
	}
	return ended, s.conn.Transact(ctx, operations...)
}
