package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	h1 = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	h2 = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	h3 = ovstest.NewHost("02:00:00:00:00:03", "10.0.0.3")
)

const flowMods = "flowpact_flow_mods_total"

// oneSwitch returns a controller with a bridge that has the ports p1, p2 and p3.
func oneSwitch(t *testing.T) (*e2e.Controller, *ovstest.Bridge) {
	t.Helper()
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Ports: []string{"p1", "p2", "p3"}})
	c := e2e.Start(t)
	c.Attach(bridge)
	return c, bridge
}

// twoSwitches returns a lab with edge, id 0xa, and core, id 0xb. Each has three
// ports, named by its initial.
func twoSwitches(t *testing.T) (lab *ovstest.Lab, edge, core *ovstest.Bridge) {
	t.Helper()
	lab = ovstest.Start(t)
	edge = lab.Bridge("edge", ovstest.BridgeOptions{DatapathID: 0xa, Description: "edge", Ports: []string{"e1", "e2", "e3"}})
	core = lab.Bridge("core", ovstest.BridgeOptions{DatapathID: 0xb, Description: "core", Ports: []string{"c1", "c2", "c3"}})
	return lab, edge, core
}

// flows writes a document of raw rules, each given as "id: match => actions".
// The header has the keys beyond name and module.
func flows(name, header string, rules ...string) string {
	var doc strings.Builder
	fmt.Fprintf(&doc, "name: %s\nmodule: flows\n%s\nrules:\n", name, header)
	for _, rule := range rules {
		id, rest, _ := strings.Cut(rule, ": ")
		match, actions, _ := strings.Cut(rest, " => ")
		fmt.Fprintf(&doc, "- id: %s\n  match: %s\n  actions: %s\n", id, match, actions)
	}
	return doc.String()
}

var (
	routes = flows("routes", "priority: 100",
		`h2: ip4.dst == 10.0.0.2 => outport = "p2"; output;`,
		`h3: ip4.dst == 10.0.0.3 => outport = "p3"; output;`)
	// bothRoutes sends what enters either of twoSwitches by its first port out of its second.
	bothRoutes = flows("routes", "priority: 100",
		`e: inport == "e1" => outport = "e2"; output;`,
		`c: inport == "c1" => outport = "c2"; output;`)
)

func block(name, header, source string) string {
	return flows(name, header, "block: ip4.src == "+source+" => drop;")
}

// send returns the ports that a datagram leaves by.
func send(bridge *ovstest.Bridge, port string, from, to ovstest.Host) []string {
	return ovstest.Ports(bridge.Send(port, ovstest.UDP(from, to, 1000, 2000, nil)))
}

func problem(t *testing.T, err error, status int) client.Error {
	t.Helper()
	var problem *client.Error
	require.ErrorAs(t, err, &problem)
	require.Equal(t, status, problem.Status, problem)
	return *problem
}

func transactions(t *testing.T, c *e2e.Controller) (names []string, revision uint64) {
	t.Helper()
	list, err := c.Client.Transactions(t.Context())
	require.NoError(t, err)
	for _, txn := range list.Transactions {
		names = append(names, txn.Name)
	}
	return names, list.Revision
}
