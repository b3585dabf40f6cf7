package main

import (
	"fmt"
	"net/netip"
	"strings"
)

// ovnGateway is a gateway router with SNAT and one load balancer, and ACLs on the switch before it. A change sends only what is new.
type ovnGateway struct {
	*ovn
	*gatewayJob
}

// firstACL is the priority of the first rule, and leaves room for the denies.
const firstACL = 32_000

func gatewayInOVN(b *bridge, j *gatewayJob) gatewaySystem {
	o := ovnGateway{b.startOVN(), j}
	addresses := func(hosts ...netip.Addr) string {
		return list(len(hosts), " ", func(i int) string { return fmt.Sprintf("'%v %v'", host(hosts[i]).MAC, hosts[i]) })
	}
	o.change("create Logical_Router name=gw options:chassis=hv", "ls-add ext", "ls-add ls")
	o.change(routerPort("gw", "ext", wanGateway, 24), routerPort("gw", "ls", serversGateway, 16), fmt.Sprintf("lr-nat-add gw snat %v 10.0.0.0/15", wanGateway.IP),
		"lsp-add ext uplink", "lsp-set-addresses uplink unknown "+addresses(provider.IP, otherProvider.IP),
		"lsp-add ls servers", "lsp-set-addresses servers "+addresses(knownServers(b.t.repeats)...))
	o.bind("uplink", "servers")
	return o
}

// applyAll makes rows directly, as acl-add and lr-route-add compare each with all the others.
func (o ovnGateway) applyAll() float64 {
	var commands, vips []string
	for i, r := range o.filters {
		match, action := r.inOVN()
		commands = append(commands, fmt.Sprintf(`--id=@a%d create ACL direction=from-lport priority=%d 'match="%s"' action=%s`, i, firstACL-i, match, action))
	}
	for i, r := range o.routes {
		commands = append(commands, fmt.Sprintf("--id=@r%d create Logical_Router_Static_Route ip_prefix=%s nexthop=%v", i, r.to, r.via))
	}
	for i := range o.backends {
		vips = append(vips, fmt.Sprintf(`"%v:80"="%s"`, vip(i), o.endpoints(i)))
	}
	for i := range o.forwardings {
		vips = append(vips, fmt.Sprintf(`"%v:%d"="%v:22"`, wanGateway.IP, firstForwarded+i, forwardedTo(i)))
	}
	rows := func(name string, n int) string {
		return list(n, ",", func(i int) string { return fmt.Sprint("@", name, i) })
	}
	return o.change(append(commands, "--id=@lb create Load_Balancer name=lb protocol=tcp 'vips="+strings.Join(vips, ",")+"'",
		"set Logical_Switch ext acls="+rows("a", len(o.filters)), "set Logical_Router gw load_balancer=@lb static_routes="+rows("r", len(o.routes)))...)
}

func (r filterRule) inOVN() (match, action string) {
	if r.to == "" {
		return "ip4.src == " + r.from, "drop"
	}
	ports := "tcp.dst == " + r.ports
	if first, last, isRange := strings.Cut(r.ports, "-"); isRange {
		ports = first + " <= tcp.dst <= " + last
	}
	return fmt.Sprintf("ip4.src == %s && ip4.dst == %s && %s", r.from, r.to, ports), "allow-related"
}

func (o ovnGateway) endpoints(service int) string {
	return list(len(o.backends[service]), ",", func(k int) string { return fmt.Sprint(o.backends[service][k], ":80") })
}

func (o ovnGateway) changeService(i int) float64 {
	return o.change(fmt.Sprintf("--may-exist lb-add lb %v:80 %s", vip(i), o.endpoints(i)))
}

func (o ovnGateway) addRoute(r route) float64 {
	return o.change(fmt.Sprint("lr-route-add gw ", r.to, " ", r.via))
}

func (o ovnGateway) addDeny(r filterRule) float64 {
	match, action := r.inOVN()
	return o.change(fmt.Sprintf("acl-add ext from-lport %d '%s' %s", firstACL+1, match, action))
}
