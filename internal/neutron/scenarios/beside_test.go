package scenarios_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

func TestDocumentsBesideNeutronWorkOrHaveTheirFinding(t *testing.T) {
	t.Parallel()
	api := neutrontest.New(t, e2e.Start(t))
	base := api.Base("")
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{})
	for _, port := range []string{base.A.Tap(), base.B.Tap(), "uplink", "p1"} {
		bridge.AddPort(port)
	}
	api.Attach(bridge)
	const deny = "{name: fw, module: firewall, priority: PRIORITY, spec: {default: allow, rules: {id: ssh, action: deny, protocol: tcp, ports: 22}}}"
	for document, want := range map[string]string{
		strings.Replace(deny, "PRIORITY", "300", 1):  "warning intersection fw/ssh split",
		strings.Replace(deny, "PRIORITY", "8000", 1): "",
		"{name: web, module: lb, priority: 200, spec: {health: {source: 10.0.0.200, ports: " + base.A.Tap() + "}, services: {vip: 10.0.9.9, port: 80, backends: 10.0.0.11}}}": "warning vital web/",
		"{name: edge, module: router, priority: 100, spec: {interfaces: {name: lan, address: 10.5.0.1/24, ports: p1}, gateway: {uplink: uplink, address: 192.0.2.2/24}}}":     "error owns neutron-egress/",
		"{name: switch, module: l2, priority: 10}": "error guard neutron-egress/",
	} {
		report, err := api.Client.Plan(t.Context(), e2e.Change(document))
		require.NoError(t, err)
		if problems := strings.Join(moduletest.Problems(report), "\n"); want == "" {
			assert.Empty(t, problems, document)
		} else {
			assert.Contains(t, problems, want, document)
		}
	}
}
