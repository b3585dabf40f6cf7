package modules_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module/moduletest"
)

const (
	blockH1 = "{id: block-h1, action: deny, from: 10.0.0.1, to: 10.0.9.9}"
	// interfaces are those of the hosts in hosts_test.go.
	interfaces = `interfaces: [
  {name: clients, address: [10.0.0.254/24, "fd00::fe/64"], mac: "02:00:00:00:00:fe", ports: [h1, h2], virtual_ips: 10.0.0.80},
  {name: servers, address: [10.0.1.254/24, "fd01::fe/64"], mac: "02:00:00:00:01:fe", ports: [rs1, rs2]}]`
)

var l2Doc = doc("switch", "l2", 10, "")

func firewallDoc(spec string) string { return doc("fw", "firewall", 300, spec) }

func routerDoc(more string) string { return doc("dr", "router", 100, interfaces+", "+more) }

func lbDoc(priority int, method, mode, backends string) string {
	return doc("web", "lb", priority, fmt.Sprintf(
		"method: %s, mode: %s, services: {id: http, vip: 10.0.9.9, port: 80, backends: [%s]}", method, mode, backends))
}

func TestTheUsualChainHasNoWarning(t *testing.T) {
	for _, firewall := range []string{
		"default: allow, rules: " + blockH1,
		"default: allow, stateful: false, rules: " + blockH1,
		"default: allow, rules: {action: deny, protocol: [tcp, udp], ports: [22, 135-139]}",
		"default: deny, rules: [" + blockH1 + ", {action: allow, to: 10.0.9.9, protocol: tcp, ports: 80}]",
	} {
		for _, mode := range []string{"nat", "direct"} {
			for _, method := range []string{"hash", "round-robin"} {
				assert.Empty(t, problems(t,
					firewallDoc(firewall), lbDoc(200, method, mode, "10.0.1.1, 10.0.1.2"),
					routerDoc("routes: {to: default, via: 10.0.0.9}"), l2Doc,
				), "%s, %s, %s", firewall, mode, method)
			}
		}
	}
}

func TestBalancerAheadOfFirewallIsRejected(t *testing.T) {
	report, err := moduletest.Check(
		firewallDoc("default: allow, rules: "+blockH1) + lbDoc(400, "hash", "nat", "10.0.1.1") + routerDoc(""))
	require.NoError(t, err)
	require.Equal(t, []string{"error dependency fw/block-h1 rejected"}, moduletest.Problems(report))
	assert.Contains(t, report.Findings[0].Witness, "ip4.src == 10.0.0.1 && ip4.dst == 10.0.9.9")
}

func TestMisorderedChainsAreRejected(t *testing.T) {
	assert.Contains(t, problems(t, routerDoc(""), doc("fw", "firewall", 50, "default: allow, rules: {id: ban, action: deny, from: 10.0.0.1}")),
		"error dependency fw/ban rejected", "the router would answer and forward for the banned host")
	report, err := moduletest.Check(routerDoc("") + doc("switch", "l2", 150, ""))
	require.NoError(t, err)
	require.Equal(t, []string{"error shadowing dr/clients:arp-request rejected"}, moduletest.Problems(report), "one cause is one finding")
	assert.Greater(t, report.Findings[0].Likewise, 8)
	assert.Contains(t, report.Findings[0].Message, "interface clients of dr")
}

func TestHiddenDenyIsReported(t *testing.T) {
	assert.Equal(t, []string{"warning shadowing fw/deny-tcp-to-10.0.1.1-port-22 dormant"}, problems(t, firewallDoc(`default: deny, rules: [
  {action: allow, protocol: tcp, ports: 1-1023},
  {action: deny, to: 10.0.1.1, protocol: tcp, ports: 22}]`)))
}
