package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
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

func testNeutronsConflictsAreLogged(t *testing.T, b browser) {
	a := neutrontest.New(t, e2e.Start(t))
	base := a.Base("")
	a.Apply(`{name: web, module: lb, priority: 7100, spec: {services: [{id: https, vip: 203.0.113.10, protocol: tcp, port: 443, backends: [10.9.0.1]}]}}`)
	forwardings := neutrontest.Forwardings(base.F)
	reply := a.Do("POST", forwardings, neutrontest.Wrap(forwardings,
		`"protocol": "tcp", "external_port": 443, "internal_port_id": %q, "internal_ip_address": "10.0.0.11", "internal_port": 443`), base.A)
	require.Equal(t, "409 RuleConflict", reply.Outcome())

	p := b.signIn(t, a.URL+"/#/rejections?module=neutron", a.Server.Token())
	p.shows(".author", "admin")
	p.mentions(".change", "neutron-nat")
	p.mentions(".versus thead", "web/https")
	p.click(unfolded + ".witness")
	p.shows("section h2", "The finding", "The way through the rejected change")
	p.mentions(".rail", "web/https")
}

func testTheLogOnEtcd(t *testing.T, b browser) {
	c := e2e.Start(t)
	c.Config.Etcd.URL = etcdtest.Start(t, etcdtest.Options{}).URL()
	c.Restart()
	c.Apply(document(t, "site.yaml"))
	report, err := c.Try(document(t, "balancer-first.yaml"))
	require.NoError(t, err)
	require.False(t, report.Accepted)
	c.Config.StateDir = t.TempDir()
	c.Restart()

	p := b.signIn(t, c.URL, c.Server.Token())
	p.shows(kinds, "dependency")
	p.click(unfolded + ".witness")
	p.mentions(".step .remark", "web/http")
}
