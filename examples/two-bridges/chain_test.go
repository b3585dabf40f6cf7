package twobridges_test

import (
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func file(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestTwoBridgesAreOneChain(t *testing.T) {
	lab := ovstest.Start(t)
	edge := lab.Bridge("edge", ovstest.BridgeOptions{DatapathID: 1, Description: "edge", Ports: []string{"client"}})
	core := lab.Bridge("core", ovstest.BridgeOptions{DatapathID: 2, Description: "core", Ports: []string{"server1", "server2"}})
	lab.Vsctl("add-port", "edge", "to-core", "--", "set", "Interface", "to-core", "type=patch", "options:peer=to-edge",
		"--", "add-port", "core", "to-edge", "--", "set", "Interface", "to-edge", "type=patch", "options:peer=to-core")
	c := e2e.Start(t)
	c.Attach(edge, core)
	c.Apply(file(t, "chain.yaml"))

	vip := ovstest.NewHost("02:00:00:00:09:09", "10.0.9.9")
	user, guest := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:42", "10.0.0.66")
	port := uint16(1000)
	checkTraffic := func() {
		t.Helper()
		port++
		edge.Send("client", ovstest.TCP(guest, vip, port, 80, ovstest.SYN))
		assert.Empty(t, core.Outputs())

		edge.Send("client", ovstest.TCP(user, vip, port, 80, ovstest.SYN))
		served := core.Outputs()
		require.Len(t, served, 1)
		server := ovstest.Host{MAC: vip.MAC, IP: netip.MustParseAddr(served[0].Packet().NetworkLayer().NetworkFlow().Dst().String())}
		core.Send(served[0].Port, ovstest.TCP(server, user, 80, port, ovstest.SYN|ovstest.ACK))
		assert.Equal(t, []ovstest.Output{{Port: "client", Frame: ovstest.TCP(vip, user, 80, port, ovstest.SYN|ovstest.ACK)}}, edge.Outputs())
	}
	checkTraffic()

	trace, err := c.Client.Trace(t.Context(), `inport == "client" && ip4.dst == 10.0.9.9 && tcp.dst == 80`, "")
	require.NoError(t, err)
	require.Len(t, trace.Ways, 2)
	assert.Equal(t, []string{"server1", "server2"}, []string{trace.Ways[0].Port, trace.Ways[1].Port})

	rejection := func(name string) client.Finding {
		t.Helper()
		report, err := c.Try(file(t, name))
		require.NoError(t, err)
		require.False(t, report.Accepted)
		return report.Findings[0]
	}
	defeated := rejection("swapped.yaml")
	assert.Equal(t, []string{"dependency", "fw/block-guest", "web/vip", "edge", "core"},
		slices.Concat([]string{defeated.Kind, defeated.Rule}, defeated.By, []string{defeated.Enters}, []string(defeated.Switches)))
	assert.Equal(t, "loop", rejection("loop.yaml").Kind)
	checkTraffic()

	// It is the link that is rejected if it comes last.
	c.Delete("edge")
	c.Apply(file(t, "swapped.yaml"))
	edge.Send("client", ovstest.TCP(guest, vip, 2000, 80, ovstest.SYN))
	assert.Len(t, core.Outputs(), 1, "the firewall really is defeated")
	report, err := c.Try("{name: edge, module: switch, spec: {links: {to-core: {switch: core, port: to-edge}}}}")
	require.NoError(t, err)
	assert.False(t, report.Accepted)
}
