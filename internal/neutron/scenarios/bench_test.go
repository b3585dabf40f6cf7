package scenarios_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/e2e"
	"github.com/flowpact/flowpact/internal/neutron/neutrontest"
	"github.com/flowpact/flowpact/internal/ovstest"
)

// BenchmarkSecurityGroups has one network of 1,000 ports on one switch, in groups of
// 50. Each group gets five rules from other groups and five from prefixes. A time is
// that of API calls, which return once the switch has committed.
func BenchmarkSecurityGroups(b *testing.B) {
	for b.Loop() {
		measureSecurityGroups(b)
	}
	b.ReportMetric(0, "ns/op")
}

func measureSecurityGroups(b *testing.B) {
	const ports, size, repeats = 1000, 50, 9
	api, lab := neutrontest.New(b, e2e.Start(b)), ovstest.Start(b)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{})
	var plug []string
	for i := range ports {
		plug = append(plug, "--", "add-port", "br0", fmt.Sprint("p", i), "--", "set", "Interface", fmt.Sprint("p", i), "type=dummy")
	}
	lab.Vsctl(plug...)
	api.Attach(bridge)
	api.WaitForSwitch(bridge, "have the ports", func(sw client.Switch) bool { return sw.InSync && len(sw.Ports) >= ports })

	network := api.Create("networks", `"name": "net"`)
	api.Subnet(network, "10.0.0.0/8")
	groups := make([]object, ports/size)
	for g := range groups {
		groups[g] = api.Create("security-groups", `"name": "g%d"`, g)
	}
	bulk := func(collection string, n int, item func(int) string) {
		items := make([]string, n)
		for i := range items {
			items[i] = "{" + item(i) + "}"
		}
		api.Must(http.StatusCreated, http.MethodPost, collection, `{%q: [%s]}`, strings.ReplaceAll(collection, "-", "_"), strings.Join(items, ","))
	}
	// Measure reports the median time of a change, and the flows that it adds.
	measure := func(name string, times int, change func(int)) {
		before, took := len(bridge.Flows()), make([]time.Duration, times)
		for i := range took {
			start := time.Now()
			change(i)
			took[i] = time.Since(start)
		}
		slices.Sort(took)
		b.ReportMetric(took[times/2].Seconds()*1000, name+"-ms")
		b.ReportMetric(float64(len(bridge.Flows())-before)/float64(times), name+"-flows")
	}
	rule := func(g, port int, remote string) string {
		return fmt.Sprintf(`"security_group_id": %q, "direction": "ingress", "protocol": "tcp", "port_range_min": %d, "port_range_max": %[2]d, %s`,
			groups[g], port, remote)
	}
	from := func(g int) string { return fmt.Sprintf(`"remote_group_id": %q`, groups[g%len(groups)]) }

	measure("ports", 1, func(int) {
		bulk("ports", ports, func(i int) string {
			return fmt.Sprintf(`"network_id": %q, "fixed_ips": [{"ip_address": "10.0.%d.%d"}], "security_groups": [%q], "binding:profile": {"interface": "p%d"}`,
				network, i/250+1, i%250+1, groups[i/size], i)
		})
	})
	measure("rules", 1, func(int) {
		for g := range groups { // a bulk request takes the rules of one group
			bulk("security-group-rules", 10, func(r int) string {
				if r < 5 {
					return rule(g, 1000+10*g+r, from(g+1+r))
				}
				return rule(g, 1000+10*g+r, fmt.Sprintf(`"remote_ip_prefix": "172.16.%d.0/24"`, r))
			})
		}
	})
	var remote []object
	for k := range repeats {
		remote = append(remote, api.Port(network, fmt.Sprint("10.1.0.", k+1)))
	}
	measure("member", repeats, func(k int) { api.Update("ports", remote[k], `"security_groups": [%q]`, groups[0]) })
	measure("rule", repeats, func(k int) { api.Create("security-group-rules", "%s", rule(0, 60000+k, from(1))) })
}
