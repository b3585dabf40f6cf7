package router_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

// checkServices runs the built-in services on a distributed router, where one host filters and another translates.
func (f *fabric) checkServices() {
	f.world.IP("route add 10.0.0.0/16 via "+gatewayIP, "address add 172.16.0.1/32 dev eth0")
	talk := f.converse(f.web, f.app, appIP)
	f.controller.Apply(example(f.t, "distributed", `services: {
    vpn: {tunnels: {remote: 172.16.0.0/12, via: `+upstreamIP+`}},
    firewall: {interfaces: back, default: deny, sets: {back: 10.0.2.0/24}, rules: [
      {action: deny, from: `+dbIP+`, to: `+farIP+`},
      {action: allow, from: $back},
      {action: allow, to: `+appIP+`, protocol: tcp, ports: [8004, 32768-65535]}]}}`))
	talk()

	f.reaches(f.db, "tcp", "172.16.0.1:80", "world", dbIP)
	f.reaches(f.web, "tcp", "172.16.0.1:80", "world", webIP)
	f.reaches(f.db, "tcp", upstreamIP+":80", "world", gatewayIP)
	f.reaches(f.app, "tcp", webIP+":80", "web", appIP)
	f.reaches(f.world, "tcp", forwardingIP+":9004", "app", upstreamIP)
	f.reaches(f.world, "tcp", floatingIP+":80", "web", upstreamIP)
	f.misses(f.db, farIP+":80")
	f.misses(f.web, appIP+":80")
	f.misses(f.world, forwardingIP+":9000")
	require.NoError(f.t, f.web.Ping("10.0.2.1", netlab.Patience))
}

// A probe is a service that notes events, and then does as it is told.
type probe struct {
	events []string
	then   func(module.Router) error
}

func (p *probe) note(event string) error {
	p.events = append(p.events, event)
	return nil
}

func (p *probe) RouterAdded(r module.Router) error {
	p.events = nil
	if p.then == nil {
		return nil
	}
	return p.then(r)
}

func (p *probe) InterfaceAdded(_ module.Router, in module.RouterInterface) error {
	return p.note(in.Name)
}

func (p *probe) GatewayActive(module.Router, module.RouterInterface) error { return p.note("active") }

func (p *probe) FloatingIPAdded(_ module.Router, f module.FloatingIP) error {
	return p.note(f.Address.String())
}

func (p *probe) service(name string) module.Service {
	return module.NewService(name, func(struct{}) (module.Observer, error) { return p, nil })
}

func TestAServiceIsToldOfItsHostsPart(t *testing.T) {
	for host, want := range map[string][]string{
		"gw-1": {"front", "back", "gateway", "active", floatingIP, forwardingIP},
		"gw-2": {"front", "back", "gateway", floatingIP, forwardingIP},
	} {
		p := &probe{}
		_, err := moduletest.BuildOn(router.Module(p.service("probe")), example(t, "ha", "services: {probe: }"), host, threeHosts())
		require.NoError(t, err)
		assert.Equal(t, want, p.events, host)
	}
}

func TestAFailingServiceCostsOnlyItself(t *testing.T) {
	sound := &probe{then: func(r module.Router) error { return r.AddRoute(prefix("10.9.0.0/16"), addr(dbIP)) }}
	want, err := moduletest.Build(router.Module(sound.service("sound")), example(t, "ha", "services: {sound: }"))
	require.NoError(t, err)
	for cause, fail := range map[string]func(module.Router) error{
		"no luck":     func(module.Router) error { return errors.New("no luck") },
		"panic: oops": func(module.Router) error { panic("oops") },
		"must drop or pass": func(r module.Router) error {
			return r.AddFilter(&module.Transaction{Rules: []module.Rule{{Match: module.IP, Actions: module.Flood}}})
		},
	} {
		failing := &probe{then: func(r module.Router) error {
			r.Exempt(prefix("0.0.0.0/0"))
			require.NoError(t, r.AddRoute(prefix("10.9.0.0/16"), addr(appIP)))
			require.NoError(t, r.AddFilter(&module.Transaction{Rules: []module.Rule{{Match: module.IP, Actions: module.Drop}}}))
			return fail(r)
		}}
		got, err := moduletest.Build(router.Module(failing.service("failing"), sound.service("sound")),
			example(t, "ha", "services: {failing: , sound: }"))
		require.NoError(t, err)
		assert.Equal(t, want.Rules, got.Rules, cause)
		assert.Regexp(t, "^service failing failed: .*"+cause, strings.Join(got.Status, "\n"))
	}
}

func TestAServiceThatPanicsOnAPacketServesTheNext(t *testing.T) {
	calls := 0
	echo := &probe{then: func(r module.Router) error {
		return r.Open("echo", module.UDP.DstPort().Is(7), func(request module.Request) {
			if calls++; calls == 1 {
				panic("oops")
			}
			assert.Equal(t, "front", request.Interface.Name)
			assert.NoError(t, request.Reply(request.Frame))
		}, "front")
	}}
	transaction, err := moduletest.BuildOn(router.Module(echo.service("echo")), example(t, "ha", "services: {echo: }"), "gw-1", threeHosts())
	require.NoError(t, err)
	at := slices.IndexFunc(transaction.Rules, func(r module.Rule) bool { return strings.Contains(r.ID, "echo") })
	sw := moduletest.NewSwitch(t, transaction)
	packet := module.Packet{
		Rule: transaction.Rules[at].ID, InPort: "tun0", TunnelID: 7, TunnelSrc: addr("198.18.0.3"), Frame: ovstest.UDP(server, gateway, 1, 7, nil),
	}
	sw.Reactor.PacketIn(packet)
	sw.Reactor.PacketIn(packet)
	assert.Equal(t, []moduletest.Frame{{Port: "tun0", Data: packet.Frame, TunnelID: 7, TunnelDst: packet.TunnelSrc}}, sw.Sent())
}

func TestMistakesInADocument(t *testing.T) {
	const (
		lan     = "interfaces: {name: lan, address: 10.0.0.1/24, ports: p1}"
		outside = lan + ", gateway: {uplink: wan, address: 192.0.2.2/24}"
	)
	floating := func(items string) string { return outside + ", floating_ips: [" + items + "]" }
	forwarding := func(items string) string { return floating("{address: 192.0.2.9, forwardings: [" + items + "]}") }
	for want, spec := range map[string]string{
		`did you mean "distributed"`:                        lan + ", type: distribted",
		`gateway.uplink: port "p1" belongs to interface`:    lan + ", gateway: {uplink: p1, address: 192.0.2.2/24}",
		"overlaps 10.0.0.0/24 of interface lan":             lan + ", gateway: {uplink: wan, address: 10.0.0.2/24}",
		"advertisements need an IPv6 address":               "interfaces: {name: lan, address: 10.0.0.1/24, ports: p1, advertise: true}",
		"must all be outside, or all inside":                outside + ", routes: {to: default, via: [10.0.0.2, 192.0.2.1]}",
		"10.0.0.2 is listed twice":                          lan + ", routes: {to: default, via: [10.0.0.2, 10.0.0.2]}",
		`floating IPs need a "gateway"`:                     lan + ", floating_ips: {address: 192.0.2.9, to: 10.0.0.9}",
		`give either "to" or "forwardings"`:                 floating("{address: 192.0.2.9}"),
		"192.0.2.2 is not a further IPv4 host address":      floating("{address: 192.0.2.2, to: 10.0.0.9}"),
		"10.9.9.9 is not an IPv4 host behind":               floating("{address: 192.0.2.9, to: 10.9.9.9}"),
		"floating_ips[0] has 10.0.0.9 already":              floating("{address: 192.0.2.8, to: 10.0.0.9}, {address: 192.0.2.9, to: 10.0.0.9}"),
		"floating_ips[0] has 192.0.2.9 already":             floating("{address: 192.0.2.9, to: 10.0.0.8}, {address: 192.0.2.9, to: 10.0.0.9}"),
		`"p9" is not the port of an interface`:              floating("{address: 192.0.2.9, to: 10.0.0.9, port: p9}"),
		"4 ports cannot go to 3":                            forwarding("{protocol: tcp, ports: 1-4, to: 10.0.0.9, to_ports: 1-3}"),
		"4-5 overlaps 1-4":                                  forwarding("{protocol: tcp, ports: 1-4, to: 10.0.0.9}, {protocol: tcp, ports: 4-5, to: 10.0.0.9}"),
		`services.vnp: there is no such service`:            lan + ", services: {vnp: {}}",
		`did you mean "tunnels"`:                            lan + ", services: {vpn: {tunels: []}}",
		"services.vpn.tunnels[0]: 10.9.9.9 is not a host":   lan + ", services: {vpn: {tunnels: {remote: 10.2.0.0/16, via: 10.9.9.9}}}",
		"has a route to 10.0.0.0/24 already":                lan + ", services: {vpn: {tunnels: {remote: 10.0.0.0/24, via: 10.0.0.9}}}",
		`services.firewall: the router has no interface "`:  lan + ", services: {firewall: {default: deny, interfaces: wan}}",
		"services.firewall.rules[0].in_port: a router's":    lan + ", services: {firewall: {default: deny, rules: {action: allow, in_port: p1}}}",
		"services.firewall.rules[0].protocol: a rule with ": lan + ", services: {firewall: {default: deny, rules: {action: allow, ports: 1}}}",
	} {
		_, err := moduletest.Check("{name: a, module: router, priority: 1, spec: {" + spec + "}}")
		if assert.ErrorContains(t, err, want) {
			assert.Regexp(t, `^test.yaml:1:\d+: [^\n]+$`, err.Error())
		}
	}
}
