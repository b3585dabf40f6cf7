package scale

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module/moduletest"
)

// These are chains of real modules, in which translations meet each other.

func offset(base string, n int) netip.Addr {
	b := netip.MustParseAddr(base).As4()
	n += int(b[1])<<16 | int(b[2])<<8 | int(b[3])
	return netip.AddrFrom4([4]byte{b[0] + byte(n>>24), byte(n >> 16), byte(n >> 8), byte(n)})
}

func listOf(n int, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}

func mixedFirewall(n int) string {
	random := rand.New(rand.NewPCG(1, 1))
	return "--- {name: fw, module: firewall, priority: 900, spec: {default: deny, rules: [" + listOf(n, func(i int) string {
		from := offset("11.0.0.0", random.IntN(1<<22)<<8)
		if i%4 == 0 {
			return fmt.Sprintf("{action: deny, from: %v/24}", from)
		}
		to := offset([]string{"10.9.0.1", "10.1.0.2"}[i%2], random.IntN(n/10))
		return fmt.Sprintf("{action: allow, from: %v/24, to: %v, protocol: tcp, ports: %s}", from, to, []string{"22", "443", "8000-8100"}[i%3])
	}) + ", {action: allow, to: 10.9.0.0/16, protocol: tcp, ports: 80}, {action: allow, to: 192.0.2.2, protocol: tcp}, {action: allow, from: 10.0.0.0/15}]}}\n"
}

func mixedBalancers(teams, services int) (text string) {
	for team := range teams {
		text += fmt.Sprintf("--- {name: lb%d, module: lb, priority: %d, spec: {services: [%s]}}\n", team, 200+team, listOf(services, func(i int) string {
			i += team * services
			return fmt.Sprintf("{vip: %v, port: 80, backends: [%s]}", offset("10.9.0.1", i), listOf(3, func(k int) string { return offset("10.1.0.2", 3*i+k).String() }))
		}))
	}
	return text
}

func mixedRouter(routes int) string {
	return `--- {name: rt, module: router, priority: 100, spec: {gateway: {uplink: p1, address: 192.0.2.2/24},
  interfaces: [{name: clients, address: 10.0.0.1/16, ports: p4}, {name: servers, address: 10.1.0.1/16, ports: p2}], routes: [{to: default, via: 192.0.2.1}, ` +
		listOf(routes, func(i int) string {
			return fmt.Sprintf("{to: %v/24, via: 192.0.2.%d}", offset("11.0.0.0", i*401<<8), 10+i%4)
		}) + "]}}\n"
}

func TestChainsOfManyTranslationsAreDecided(t *testing.T) {
	const teams = 60
	forwardings := "--- {name: pf, module: portforward, priority: 800, spec: {address: 192.0.2.2, forwardings: [" +
		listOf(200, func(i int) string {
			return fmt.Sprintf("{ports: %d, to: %v, to_ports: 22}", 10000+i, offset("10.1.128.0", i))
		}) + "]}}\n"
	late := fmt.Sprintf("--- {name: sec, module: firewall, priority: 150, spec: {default: allow, rules: {id: block, action: deny, from: 10.0.0.66, to: %v}}}\n", offset("10.9.0.1", 10*teams))
	for name, tt := range map[string]struct {
		text string
		want []string
	}{
		"gateway": {mixedFirewall(2000) + forwardings + mixedBalancers(1, 200) + mixedRouter(2000), nil},
		"teams":   {mixedFirewall(100) + mixedBalancers(teams, 20) + mixedRouter(0), nil},
		"bypass":  {mixedBalancers(teams, 20) + mixedRouter(0) + late, []string{"error dependency sec/block rejected"}},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := moduletest.Check(tt.text)
			require.NoError(t, err)
			assert.ElementsMatch(t, tt.want, moduletest.Problems(report))
			assert.Less(t, len(report.Findings), 10+2*teams, "one cause is one finding")
		})
	}
}
