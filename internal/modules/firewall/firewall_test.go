package firewall_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/firewall"
	"github.com/flowpact/flowpact/module/moduletest"
)

func TestRulesReadLikeTheSpec(t *testing.T) {
	transaction, err := moduletest.Build(firewall.Module(), `
name: fw
module: firewall
priority: 1
spec:
  default: allow
  stateful: false
  sets: {mixed: [10.0.0.1-10.0.0.3, "fd00::1"], none: []}
  rules:
  - {action: allow, from: $mixed, to: 10.0.9.9}
  - {action: deny, from: $none}
  - {action: deny, from: $mixed, protocol: tcp, ports: 22}
  - {action: deny, from: $mixed, protocol: tcp, ports: 23}
  - {action: allow, from: any, protocol: icmp, in_port: p1}
  - {action: deny}
  - {action: deny}
`)
	require.NoError(t, err)
	var rules []string
	for _, rule := range transaction.Rules {
		rules = append(rules, rule.ID+"  "+string(rule.Match))
	}
	assert.Equal(t, []string{
		"link-control  (icmp6.type == {133, 134, 135, 136} && ip.ttl == 255) || (icmp6.type == {130, 131, 132, 143} && ip.ttl == 1)",
		"allow-from-mixed-to-10.0.9.9  ip4.src == $mixed && ip4.dst == 10.0.9.9",
		"deny-tcp-from-mixed-port-22  (ip4.src == $mixed || ip6.src == $mixed) && tcp.dst == 22",
		"deny-tcp-from-mixed-port-22:fragments  ip.later_frag && ((ip4.src == $mixed && tcp) || ip6.src == $mixed)",
		"deny-tcp-from-mixed-port-23  (ip4.src == $mixed || ip6.src == $mixed) && tcp.dst == 23",
		`allow-icmp-in-p1-from-any  inport == "p1" && icmp`,
		"deny  ip",
		"deny~2  ip",
		"default:opaque  eth.type == {0x8100, 0x88a8}",
	}, rules)
	assert.Equal(t, []string{"10.0.0.1/32", "10.0.0.2/31", "fd00::1/128"}, transaction.Sets["mixed"])
}
