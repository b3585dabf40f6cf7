package main

import (
	"fmt"
	"strings"
)

// gatewayDocuments is four documents. A time is that of an API call with the whole of one.
type gatewayDocuments struct {
	*controller
	*gatewayJob
}

func gatewayInFlowpact(b *bridge, j *gatewayJob) gatewaySystem {
	return gatewayDocuments{b.control(), j}
}

func (g gatewayDocuments) applyAll() float64 {
	return g.submit(strings.Join([]string{g.firewall(), g.portForward(), g.balancer(), g.router()}, "\n"))
}

func (g gatewayDocuments) changeService(int) float64  { return g.submit(g.balancer()) }
func (g gatewayDocuments) addRoute(route) float64     { return g.submit(g.router()) }
func (g gatewayDocuments) addDeny(filterRule) float64 { return g.submit(g.firewall()) }

func (g gatewayDocuments) firewall() string {
	return `{"name": "fw", "module": "firewall", "priority": 900, "spec": {"default": "deny", "rules": [` + list(len(g.filters), ",\n", func(i int) string {
		r := g.filters[i]
		if r.to == "" {
			return fmt.Sprintf(`{"action": "deny", "from": %q}`, r.from)
		}
		return fmt.Sprintf(`{"action": "allow", "from": %q, "to": %q, "protocol": "tcp", "ports": %q}`, r.from, r.to, r.ports)
	}) + "]}}"
}

func (g gatewayDocuments) portForward() string {
	return fmt.Sprintf(`{"name": "pf", "module": "portforward", "priority": 800, "spec": {"address": "%v", "forwardings": [%s]}}`,
		wanGateway.IP, list(g.forwardings, ",\n", func(i int) string {
			return fmt.Sprintf(`{"ports": %d, "to": "%v", "to_ports": 22}`, firstForwarded+i, forwardedTo(i))
		}))
}

func (g gatewayDocuments) balancer() string {
	return `{"name": "lb", "module": "lb", "priority": 200, "spec": {"services": [` + list(len(g.backends), ",\n", func(i int) string {
		return fmt.Sprintf(`{"vip": "%v", "port": 80, "backends": [%s]}`, vip(i), list(len(g.backends[i]), ", ", func(k int) string { return fmt.Sprintf(`"%v"`, g.backends[i][k]) }))
	}) + "]}}"
}

func (g gatewayDocuments) router() string {
	known := append(knownServers(g.t.repeats), provider.IP, otherProvider.IP)
	return fmt.Sprintf(`{"name": "rt", "module": "router", "priority": 100, "spec": {"interfaces": [
		{"name": "clients", "address": "10.0.0.1/16", "ports": "clients"}, {"name": "servers", "address": "%v/16", "mac": "%v", "ports": "servers"}],
		"gateway": {"uplink": "uplink", "address": "%v/24", "mac": "%v"}, "neighbors": [%s], "routes": [%s]}}`,
		serversGateway.IP, serversGateway.MAC, wanGateway.IP, wanGateway.MAC,
		list(len(known), ", ", func(i int) string { return fmt.Sprintf(`{"address": "%v", "mac": "%v"}`, known[i], host(known[i]).MAC) }),
		list(len(g.routes), ",\n", func(i int) string { return fmt.Sprintf(`{"to": %q, "via": "%v"}`, g.routes[i].to, g.routes[i].via) }))
}
