package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

func TestRejectionsSurviveARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.reject("scrubber.yaml", "canary.yaml")
	list := func(filter client.RejectionFilter) []client.Rejection {
		page, err := s.Client.Rejections(t.Context(), filter)
		require.NoError(t, err)
		return page.Rejections
	}
	before := list(client.RejectionFilter{})
	require.Len(t, before, 2)
	for phase, changes := range map[string]float64{"judge": 3, "store": 1, "install": 1} {
		assert.Equal(t, changes, s.Metric(`flowpact_change_duration_seconds_count{phase="`+phase+`"}`), phase)
	}

	s.Restart()
	assert.Equal(t, before, list(client.RejectionFilter{}))
	for _, edge := range []string{"edge", "0x1", "0000000000000001"} {
		assert.Equal(t, before[1:], list(client.RejectionFilter{Switch: edge}), edge)
	}
	assert.Equal(t, before[:1], list(client.RejectionFilter{Limit: 1, Since: before[1].Time}))
	assert.Equal(t, before[1:], list(client.RejectionFilter{Before: 2}))
	s.reject("balancer-first.yaml")
	assert.EqualValues(t, 3, list(client.RejectionFilter{})[0].ID)
}

func TestNeutronsConflictsAreLogged(t *testing.T) {
	t.Parallel()
	a := neutrontest.New(t, e2e.Start(t))
	b := a.Base("")
	a.Apply(`{name: web, module: lb, priority: 7100, spec: {services: [{id: https, vip: 203.0.113.10, protocol: tcp, port: 443, backends: [10.9.0.1]}]}}`)
	forwardings := neutrontest.Forwardings(b.F)
	reply := a.Do("POST", forwardings, neutrontest.Wrap(forwardings,
		`"protocol": "tcp", "external_port": 443, "internal_port_id": %q, "internal_ip_address": "10.0.0.11", "internal_port": 443`), b.A)
	require.Equal(t, "409 RuleConflict", reply.Outcome())

	p := signIn(t, a.URL+"/#/rejections?module=neutron", a.Server.Token())
	p.shows(".author", "admin")
	p.mentions(".change", "neutron-nat")
	p.mentions(".versus thead", "web/https")
}
