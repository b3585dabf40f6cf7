package router_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// wave is the spec of a tenant transaction in a test: routers from First on.
type wave struct{ First, Count int }

func (w wave) topology() *topology.Topology {
	t := tenants(w.Count, types[w.First/max(w.Count, 1)%len(types)])
	for i := range t.Routers {
		t.Routers[i].ID = fmt.Sprint("router", w.First+i)
		t.Routers[i].Gateway.ID = fmt.Sprint("gateway", w.First+i)
	}
	return t
}

func TestRoutersLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	const routers, atOnce = 200, 5
	builder := tenant.New(tenant.Settings{})
	var modules []module.Module
	for i, place := range builder.Places() {
		modules = append(modules, module.New(place.Name, func(w wave) (*module.Transaction, error) {
			transactions, err := builder.Build(w.topology())
			return transactions[i], err
		}))
	}
	lab, controller := ovstest.Start(t), e2e.Start(t, modules...)
	ports := []string{"public"}
	for _, port := range tenants(atOnce, "legacy").Ports {
		if strings.HasPrefix(port.ID, "web") {
			ports = append(ports, string(port.Interface))
		}
	}
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: ports})
	controller.Attach(bridge)
	apply := func(w wave) {
		var documents []string
		for _, place := range builder.Places() {
			documents = append(documents, fmt.Sprintf("{name: t%d, module: %s, priority: %[1]d, after: t9000, spec: {first: %[3]d, count: %d}}",
				place.Priority, place.Name, w.First, w.Count))
		}
		controller.Apply(documents...)
		lab.Appctl("revalidator/wait")
	}
	state := func() [][]string {
		return [][]string{bridge.Flows(), bridge.Groups(), bridge.Meters(), strings.Fields(lab.Appctl("dpctl/dump-conntrack"))}
	}
	apply(wave{})
	before := state()

	upstream := ovstest.NewHost("02:00:00:00:ff:01", "100.64.0.1")
	for first := 0; first < routers; first += atOnce {
		w := wave{first, atOnce}
		apply(w)
		// Each router translates a connection, and asks for the neighbour that it goes to.
		top, answers := w.topology(), []string{"public"}
		for i, r := range top.Routers {
			web := top.Ports[2*i]
			frame := ovstest.UDP(ovstest.NewHost(web.MAC.String(), "10.0.1.10"), ovstest.NewHost(r.Interfaces[0].MAC.String(), farIP), 1, 2, nil)
			lab.Appctl("netdev-dummy/receive", string(web.Interface), hex.EncodeToString(frame))
			answers = append(answers, hex.EncodeToString(ovstest.ARPReply(upstream, ovstest.NewHost(r.Gateway.MAC.String(), r.Gateway.Addresses[0].Addr().String()))))
			answers = append(answers, hex.EncodeToString(ovstest.ARPReply(upstream, ovstest.NewHost(r.FloatingIPs[0].MAC.String(), r.FloatingIPs[0].Address.String()))))
		}
		ovstest.WaitFor(t, "each router to learn its upstream", func() bool {
			lab.Appctl("netdev-dummy/receive", answers...)
			return strings.Count(bridge.Ofctl("dump-flows"), "idle_timeout") == atOnce
		})
		if first == 0 {
			for i, kind := range state() {
				require.Greater(t, len(kind), len(before[i]), "routers use flows, groups, meters and connections")
			}
		}
	}
	apply(wave{})
	ovstest.WaitFor(t, "the connections to be flushed", func() bool { return len(state()[3]) == 0 })
	assert.Equal(t, before, state())
}
