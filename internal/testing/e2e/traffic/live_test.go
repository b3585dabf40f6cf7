package traffic_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestLiveStateIsShown(t *testing.T) {
	s := newSite(t)
	c, alive := s.host("c", 0, 1), s.host("s1", 1, 1)
	s.host("s2", 1, 2)
	serveWeb(t, alive)
	s.run(doc("firewall", 300, "default: deny, dynamic_sets: {staff: {within: 10.0.0.0/24}}, rules: {id: web, action: allow, from: $staff, service: http}"),
		doc("lb", 200, "health: {source: 10.0.1.253, ports: [s1, s2], interval: 1s}, services: {id: http, vip: 10.0.9.9, port: 80, backends: [10.0.1.2, 10.0.1.1]}"),
		router("s1, s2", isolated))
	api, all := s.controller.Client, client.LiveFilter{}
	backends := func() (texts []string) {
		list, err := api.Backends(t.Context(), all)
		require.NoError(t, err)
		for _, b := range list.Items {
			texts = append(texts, fmt.Sprint(b.Service, " ", b.Address, " ", b.Health, " ", b.Packets > 0))
		}
		return texts
	}
	ovstest.WaitFor(t, "the probes", func() bool {
		return slices.Equal(backends(), []string{"lb/http 10.0.1.1 alive false", "lb/http 10.0.1.2 dead false"})
	})
	_, err := api.ChangeMembers(t.Context(), client.MemberChange{Set: "firewall/staff", Add: []string{"10.0.0.1"}})
	require.NoError(t, err)
	s.sw.Appctl("revalidator/purge")
	browse(t, c.Namespace, "10.0.9.9").post(t, 0)
	ovstest.WaitFor(t, "the counters", func() bool { return backends()[0] == "lb/http 10.0.1.1 alive true" })
	assert.Equal(t, "lb/http 10.0.1.2 dead false", backends()[1])

	neighbors, err := api.Neighbors(t.Context(), client.LiveFilter{Address: "10.0.1.0/24"})
	require.NoError(t, err)
	require.Len(t, neighbors.Items, 1)
	assert.Equal(t, "router 10.0.1.1 s1", fmt.Sprint(neighbors.Items[0].Transaction, " ", neighbors.Items[0].Address, " ", neighbors.Items[0].Port))

	const sw = `switch="0000000000000001"}`
	assert.Positive(t, s.controller.Metric(`flowpact_rule_packets_total{rule="firewall/web",`+sw))
	assert.Positive(t, s.controller.Metric(`flowpact_service_packets_total{service="lb/http",`+sw))
	assert.Zero(t, s.controller.Metric(`flowpact_backend_up{backend="10.0.1.2",service="lb/http",`+sw))
	assert.EqualValues(t, 1, s.controller.Metric(`flowpact_service_backends_usable{service="lb/http",`+sw))
	const broken = `flowpact_pact_broken{kind="service",pact="lb/http"}`
	assert.Zero(t, s.controller.Metric(broken))
	s.controller.Apply(doc("firewall", 300, "default: deny").text)
	assert.EqualValues(t, 1, s.controller.Metric(broken))
}
