// Package dhcp gives machines their IPv4 addresses. The answer to a known machine is spelt
// out in a rule, and needs no lease. Any other may lease an address from a pool.
package dhcp

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

const (
	serverPort, clientPort = 67, 68
	leaseSeconds           = 12 * 60 * 60

	// An option holds 255 bytes. A route takes up to 9, and two routes may be added.
	maxRoutes, maxNameServers = 26, 63
)

// Request matches what a client sends to a server.
var Request = module.And(module.IP4, module.UDP.SrcPort().Is(clientPort), module.UDP.DstPort().Is(serverPort))

var everywhere = netip.PrefixFrom(netip.IPv4Unspecified(), 0)

// Options is what all machines of an IPv4 subnet are told.
type Options struct {
	topology.Subnet
	// MTU is left out if it is 0.
	MTU int
	// OnLink, if set, is an address outside the subnet that needs no router.
	OnLink netip.Addr
}

// Validate refuses what does not fit in a DHCP message.
func (o Options) Validate() error {
	switch {
	case len(o.Routes) > maxRoutes:
		return fmt.Errorf("DHCP can give at most %d routes, not %d", maxRoutes, len(o.Routes))
	case len(o.DNS) > maxNameServers:
		return fmt.Errorf("DHCP can give at most %d name servers, not %d", maxNameServers, len(o.DNS))
	}
	return nil
}

// Offer returns the edits that make a [Request] its answer, from IP up. The bit
// answered says whether it called for one.
func (o Options) Offer(address netip.Addr, answered module.Field[uint32]) module.Actions {
	// The server needs no address of its own: a client that cannot reach this one renews by broadcast.
	server := o.Gateway
	if !server.Is4() {
		server = o.Prefix.Masked().Addr()
	}
	options := []string{
		"offerip = " + address.String(), "server_id = " + server.String(),
		"netmask = " + net.IP(net.CIDRMask(o.Prefix.Bits(), 32)).String(), fmt.Sprint("lease_time = ", leaseSeconds),
	}
	list := func(name string, values []string) {
		if len(values) > 0 {
			options = append(options, name+" = {"+strings.Join(values, ", ")+"}")
		}
	}
	list("router", ipv4Texts(o.Gateway))
	list("dns_server", ipv4Texts(o.DNS...))
	var routes []string
	for _, r := range o.routes() {
		routes = append(routes, r.To.Masked().String(), r.Via.String())
	}
	list("classless_static_route", routes)
	if o.MTU != 0 {
		options = append(options, fmt.Sprint("mtu = ", o.MTU))
	}
	return module.Do(
		module.Actions(fmt.Sprintf("%s = put_dhcp_opts(%s);", answered, strings.Join(options, ", "))),
		module.IP4Src.Set(server), module.UDP.SrcPort().Set(serverPort), module.UDP.DstPort().Set(clientPort))
}

// routes lists those that a client is given.
func (o Options) routes() []topology.Route {
	routes := slices.Clone(o.Routes)
	if o.OnLink.IsValid() {
		routes = append(routes, topology.Route{To: netip.PrefixFrom(o.OnLink, 32), Via: netip.IPv4Unspecified()})
	}
	// A client that is given routes ignores the router option (RFC 3442).
	if len(routes) > 0 && o.Gateway.Is4() && !slices.ContainsFunc(routes, func(r topology.Route) bool { return r.To == everywhere }) {
		routes = append(routes, topology.Route{To: everywhere, Via: o.Gateway})
	}
	return slices.DeleteFunc(routes, func(r topology.Route) bool { return !r.To.Addr().Is4() || !r.Via.Is4() })
}

func ipv4Texts(addresses ...netip.Addr) []string {
	var texts []string
	for _, address := range addresses {
		if address.Is4() {
			texts = append(texts, address.String())
		}
	}
	return texts
}
