package e2e_test

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const denyAll = "[{name: fw, module: firewall, priority: 300, spec: {default: deny}}, {name: switch, module: l2, priority: 10}]"

func has(kinds ...client.SwitchProblemKind) func(client.Switch) bool {
	return func(sw client.Switch) bool {
		return sw.InSync && slices.EqualFunc(sw.Problems, kinds, func(p client.SwitchProblem, kind client.SwitchProblemKind) bool { return p.Kind == kind })
	}
}

func TestInBandControlIsTurnedOffForALocalController(t *testing.T) {
	t.Parallel()
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})
	c := e2e.Start(t)
	c.Apply(denyAll)
	posing := func() []ovstest.Output {
		port, err := strconv.Atoi(c.Server.OpenFlowAddr()[len("tcp:127.0.0.1:"):])
		require.NoError(t, err)
		return bridge.Send("p1", ovstest.TCP(ovstest.Host{MAC: h1.MAC, IP: netip.MustParseAddr("127.0.0.1")}, h2, uint16(port), 22, ovstest.SYN))
	}
	connect := func() {
		lab.Vsctl("remove", "Bridge", "br0", "other_config", "disable-in-band", "--", "set-controller", "br0", c.Server.OpenFlowAddr())
	}

	connect()
	sw := c.WaitForSwitch(bridge, "lack its database", has(client.NoDatabase))
	require.Contains(t, sw.Problems[0].Message, "in-band control may let packets around the chain")
	require.NotEmpty(t, posing(), "which is what the warning is about")

	c.Follow(lab)
	connect()
	c.WaitForSwitch(bridge, "have no problem", has())
	require.Equal(t, "out-of-band", lab.Vsctl("get", "Controller", "br0", "connection_mode"))
	ovstest.WaitFor(t, "the hidden flows to go", func() bool { return posing() == nil })
}

func TestInBandControlThatIsNeededStands(t *testing.T) {
	t.Parallel()
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})
	c := e2e.Start(t).Follow(lab)
	c.Attach(bridge)
	// This lab's database does not connect to its managers, so nothing is sent to the address.
	lab.Vsctl("remove", "Bridge", "br0", "other_config", "disable-in-band", "--", "set-manager", "tcp:192.0.2.1:6640")
	c.WaitForSwitch(bridge, "have the error", has(client.InBand))
	problems := c.Apply(denyAll).Switches[0].Problems
	require.Len(t, problems, 1)
	require.Equal(t, client.SeverityError, problems[0].Severity)
	require.Equal(t, 1.0, c.Metric(`flowpact_switch_problems{kind="in-band"}`))

	_, command, _ := strings.Cut(problems[0].Advice, `"ovs-vsctl `)
	lab.Vsctl(strings.Fields(strings.TrimSuffix(command, `"`))...)
	c.WaitForSwitch(bridge, "have no problem", has())
	require.Zero(t, c.Metric(`flowpact_switch_problems{kind="in-band"}`))
}

func TestARemoteDatabaseIsFollowedOverTLS(t *testing.T) {
	t.Parallel()
	const long = "a-port-with-a-long-name"
	lab, authority := ovstest.Start(t), certtest.New(t)
	own, theirs := authority.Issue("controller"), authority.Issue("switch")
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", long}})
	c := e2e.Start(t)
	c.Config.OVSDB, c.Config.OpenFlowTLS = "ssl:127.0.0.1:0", server.TLSFiles{Cert: own.Cert, Key: own.Key, CA: authority.File}
	c.Restart()
	c.Attach(bridge)
	install := c.Apply(flows("out", "priority: 1", `all: ip4 => outport = "`+long+`"; output;`)).Switches[0]
	require.Equal(t, []string{long}, install.MissingPorts)

	stranger := certtest.New(t).Issue("switch")
	lab.RestartDatabase("--remote="+c.Server.OVSDBAddr(), "--private-key="+stranger.Key, "--certificate="+stranger.Cert, "--ca-cert="+authority.File)
	ovstest.WaitFor(t, "the refusal", func() bool { return strings.Contains(c.Log(), "a switch's database cannot be read") })
	c.WaitForSwitch(bridge, "lack its database", has(client.NoDatabase, client.AmbiguousPort))

	lab.RestartDatabase("--remote="+c.Server.OVSDBAddr(), "--private-key="+theirs.Key, "--certificate="+theirs.Cert, "--ca-cert="+authority.File)
	c.WaitForSwitch(bridge, "have no problem", has())
	require.Equal(t, []string{long}, send(bridge, "p1", h1, h2))
}

func TestTheLocalDatabaseIsFollowedAcrossItsRestart(t *testing.T) {
	t.Parallel()
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1"}})
	c := e2e.Start(t).Follow(lab)
	c.Attach(bridge)
	c.Apply(flows("out", "priority: 1", `all: ip4 => outport = "bond0"; output;`))
	lab.RestartDatabase()
	bridge.AddBond("bond0", "m1", "m2")
	c.WaitForSwitch(bridge, "have the bond", func(sw client.Switch) bool { return has()(sw) && sw.MissingPorts == nil })
	require.Len(t, send(bridge, "p1", h1, h2), 1)
}

func TestASwitchIsFollowedToItsNewDatapathID(t *testing.T) {
	t.Parallel()
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
	setMAC := func(last string) { lab.Vsctl("set", "Bridge", "br0", `other_config:hwaddr="02:00:00:00:aa:`+last+`"`) }
	setMAC("01")
	c := e2e.Start(t)
	c.Attach(bridge)
	c.Apply(routes, block("fw", "priority: 200\nswitches: ['000002000000aa01']", "10.0.0.3"))

	for _, last := range []string{"02", "01", "03"} {
		setMAC(last)
		sw := c.WaitForSwitch(bridge, "be in sync", func(sw client.Switch) bool { return sw.InSync })
		require.Equal(t, []string{"fw", "routes"}, sw.Chain)
	}
	c.Restart()
	list, err := c.Client.Switches(t.Context())
	require.NoError(t, err)
	require.Len(t, list.Switches, 1)
	require.Equal(t, []string{"000002000000aa01", "000002000000aa02"}, list.Switches[0].FormerIDs)
	require.Empty(t, list.UnknownSwitches)
	require.Empty(t, send(bridge, "p3", h3, h2))

	installs := c.Apply(block("more", "priority: 300", "10.0.0.1")).Switches
	require.Len(t, installs, 1)
	require.True(t, installs[0].Committed)
	require.Empty(t, send(bridge, "p1", h1, h2))
}

func TestCopiedFlowsDoNotMakeASwitchAnother(t *testing.T) {
	t.Parallel()
	lab, edge, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(edge)
	c.Apply(bothRoutes)
	core.Connect("unix:" + lab.Path("former"))
	for _, flow := range edge.Flows() {
		core.Ofctl("add-flow", flow)
	}
	core.Connect(c.Server.OpenFlowAddr())
	c.WaitForSwitch(core, "be left alone", func(sw client.Switch) bool { return sw.ForeignFlows > 0 })
	c.WaitForSwitch(edge, "stay", func(sw client.Switch) bool { return sw.InSync })
}
