package neutron_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// BenchmarkCalls times whole calls beside many ports of one group, 20 of them plugged into a switch.
func BenchmarkCalls(b *testing.B) {
	for _, size := range []int{300, 3000} {
		b.Run(fmt.Sprint("ports=", size), func(b *testing.B) {
			a := api{neutrontest.New(b, e2e.Start(b)), b}
			base := a.Base("")
			network := a.Create("networks", "")
			a.Join(base.Router, a.Subnet(network, "10.1.0.0/16"))
			bulk := strings.Join(slices.Repeat([]string{fmt.Sprintf(`{"network_id": %q}`, network)}, size), ",")
			ports := a.Must(201, "POST", "ports", `{"ports": [%s]}`, bulk).List("ports")
			plugged := []string{"uplink"}
			for _, port := range ports[:20] {
				plugged = append(plugged, port.Tap())
			}
			a.Attach(ovstest.Start(b).Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Ports: plugged}))

			n := 0
			run := func(name string, call func()) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						n++
						call()
					}
				})
			}
			run("get", func() { a.Get("ports", ports[0]) })
			run("page", func() { a.List("ports", "limit=20") })
			run("rename", func() { a.Update("ports", ports[0], `"name": "%d"`, n) })
			run("port", func() { a.Create("ports", `"network_id": %q`, network) })
			run("forwarding", func() {
				a.Create(neutrontest.Forwardings(base.F), "%s", forward("tcp", fmt.Sprint(n), ports[0], fmt.Sprint(n)))
			})
		})
	}
}
