package modules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// followedRig has a controller that reads the switch's database.
func followedRig(t *testing.T, documents ...string) *rig {
	r := newRig(t, documents...)
	r.controller.Follow(r.lab)
	return r
}

// awaitPorts waits until the controller has bound so many interfaces, with the bridge's own.
func (r *rig) awaitPorts(n int) client.Switch {
	r.t.Helper()
	return r.controller.WaitForSwitch(r.Bridge, fmt.Sprint("have ", n, " ports"), func(sw client.Switch) bool { return sw.InSync && len(sw.Ports) == n })
}

func kinds(problems []client.SwitchProblem) (kinds []client.SwitchProblemKind) {
	for _, p := range problems {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

func securing(port string, h host) string {
	return doc("groups", "secgroup", 150, fmt.Sprintf("groups: {all: {ingress: {}}}, ports: {name: %s, mac: %q, addresses: %s, groups: all}", port, h.MAC, h.IP))
}

func TestASecuredPortStaysSecuredUnderANewNumber(t *testing.T) {
	r := newRig(t, l2Doc, securing("h1", h1))
	r.controller.Stop()
	r.DelPort("h1")
	r.AddPort("h1")
	assert.Empty(t, r.switched("h1", rs1, h2))
	assert.Contains(t, r.switched("rs1", rs1, h2), "h2", "the known ports go on")

	r.controller.Restart()
	assert.Empty(t, r.switched("h1", rs1, h2))
	assert.Contains(t, r.switched("h1", h1, h2), "h2")
}

const shortName, longName, otherLongName = "exactly-15-long", "exactly-15-long-and-more", "exactly-15-long-as-well"

func TestNamesThatOpenFlowCutsAlikeAreKeptApart(t *testing.T) {
	for _, secured := range []string{shortName, longName} {
		t.Run(secured, func(t *testing.T) {
			r := followedRig(t, l2Doc, securing(secured, h1))
			r.AddPort(secured)
			r.AddPort(otherLongName)
			sw := r.awaitPorts(7)
			require.Empty(t, sw.Problems)
			require.Empty(t, sw.MissingPorts)
			check := func() {
				t.Helper()
				assert.Empty(t, r.switched(secured, rs1, h2))
				assert.Contains(t, r.switched(secured, h1, h2), "h2")
				assert.Contains(t, r.switched(otherLongName, rs1, h2), "h2")
			}
			check()

			// The names are stored, so the flows stay while the database cannot be read.
			flows := r.Flows()
			r.apply(l2Doc) // Changes of the fabric go ahead of it.
			r.controller.Config.OVSDBSocket = r.lab.Path("nobody")
			r.controller.Restart()
			assert.Equal(t, flows, r.Flows())
			check()
		})
	}
}

func TestWithoutTheDatabaseACutNameOpensNothing(t *testing.T) {
	for _, secured := range []string{shortName, longName} {
		t.Run(secured, func(t *testing.T) {
			r := newRig(t, l2Doc)
			r.AddPort(secured)
			r.AddPort(otherLongName)
			r.awaitPorts(7)
			install := r.controller.Apply(securing(secured, h1)).Switches[0]
			assert.Equal(t, []string{secured}, install.MissingPorts)
			assert.Equal(t, []client.SwitchProblemKind{client.NoDatabase, client.AmbiguousPort, client.AmbiguousPort}, kinds(install.Problems))
			assert.Empty(t, r.switched(secured, rs1, h2))
			assert.Contains(t, r.switched("rs1", rs1, h2), "h2")
		})
	}
}

func TestARuleThatNamesAPortByItsCutNameClosesIt(t *testing.T) {
	r := followedRig(t, l2Doc, securing(shortName, h1))
	r.AddPort(longName)
	sw := r.awaitPorts(6)
	require.Equal(t, []client.SwitchProblemKind{client.AmbiguousPort}, kinds(sw.Problems))
	assert.Contains(t, sw.Problems[0].Message, longName)
	assert.Empty(t, r.switched(longName, rs1, h2))
}

func TestWholeNamesShowInTracesAndFindings(t *testing.T) {
	const to = `{name: %s, module: flows, priority: %d, rules: {match: inport == %q, actions: 'outport = %q; output;'}}`
	r := followedRig(t, fmt.Sprintf(to, "a", 2, longName, otherLongName))
	report, err := r.controller.Try(fmt.Sprintf(to, "b", 1, longName, longName+"!"))
	require.NoError(t, err)
	assert.Contains(t, report.Findings[0].Witness, longName)
	trace, err := r.controller.Client.Trace(t.Context(), report.Findings[0].Witness, "")
	require.NoError(t, err)
	assert.Equal(t, otherLongName, trace.Ways[0].Port)
}

const bondRules = `{name: wire, module: flows, priority: 100, rules: [
  {match: inport == "h1", actions: 'outport = "bond0"; output;'}, {match: inport == "bond0" && udp.dst == 2000, actions: 'outport = "h1"; output;'},
  {match: inport == "bond0" && udp.dst == 1, actions: 'outport = "bond0"; output;'},
  {match: inport == "bond0" && udp.dst == 2, actions: 'outport = inport; flags.loopback = 1; output;'},
  {match: udp.dst == 3 && inport != "h1", actions: flood;}]}`

func (r *rig) toPort(port string, number uint16) []string {
	return ovstest.Ports(r.Send(port, ovstest.UDP(h2.Host, h1.Host, 1000, number, nil)))
}

func TestABondIsOnePort(t *testing.T) {
	r := followedRig(t, bondRules)
	r.AddBond("bond0", "m1", "m2", "other_config:bond-primary=m2")
	require.Empty(t, r.awaitPorts(7).MissingPorts)
	ovstest.WaitFor(t, "the active member to be used", func() bool { return slices.Equal(r.switched("h1", h1, h2), []string{"m2"}) })
	check := func(active, backup string) {
		t.Helper()
		assert.Equal(t, []string{active}, r.switched("h1", h1, h2))
		assert.Equal(t, []string{"h1"}, r.switched(active, h2, h1))
		assert.Empty(t, r.switched(backup, h2, h1), "the far end floods to both members")
		assert.Empty(t, r.toPort(active, 1), "not back into the bond")
		assert.Equal(t, []string{active}, r.toPort(active, 2))
		assert.Equal(t, []string{"h1", "h2", "rs1", "rs2"}, r.toPort(active, 3))
		assert.Equal(t, []string{"h1", "rs1", "rs2", active}, r.toPort("h2", 3))
	}
	check("m2", "m1")

	r.controller.Stop()
	r.lab.Appctl("netdev-dummy/set-admin-state", "m2", "down")
	ovstest.WaitFor(t, "the bond to fail over", func() bool { return slices.Equal(r.switched("h1", h1, h2), []string{"m1"}) })
	check("m1", "m2")
}

func TestABalancedBondTakesUnicastOnAnyMember(t *testing.T) {
	r := followedRig(t, bondRules)
	r.AddBond("bond0", "m1", "m2", "bond_mode=balance-slb")
	r.awaitPorts(7)
	assert.Equal(t, []string{"h1"}, r.switched("m1", h2, h1))
	assert.Equal(t, []string{"h1"}, r.switched("m2", h2, h1))
	broadcast := ovstest.UDP(h2.Host, ovstest.NewHost("ff:ff:ff:ff:ff:ff", "255.255.255.255"), 1000, 2000, nil)
	ovstest.WaitFor(t, "one copy of a broadcast", func() bool { return len(r.Send("m1", broadcast))+len(r.Send("m2", broadcast)) == 1 })
}

func TestAnLACPBondSharesConnectionsOut(t *testing.T) {
	r := followedRig(t, bondRules)
	r.lab.Vsctl("add-br", "peer", "--", "set", "Bridge", "peer", "datapath_type=dummy", "fail_mode=secure")
	const lacp = "lacp=active bond_mode=balance-tcp other_config:lacp-time=fast"
	r.AddBond("bond0", "m1", "m2", strings.Fields(lacp)...)
	r.lab.Vsctl(strings.Fields("add-bond peer bond1 n1 n2 " + lacp)...)
	for _, n := range []string{"1", "2"} {
		r.lab.Vsctl("set", "Interface", "m"+n, "options:pstream=punix:"+r.lab.Path("cable"+n),
			"--", "set", "Interface", "n"+n, "type=dummy", "options:stream=unix:"+r.lab.Path("cable"+n))
	}
	members, port := map[string]bool{}, uint16(0)
	ovstest.WaitFor(t, "both members to carry traffic", func() bool {
		port++
		var used []string
		for _, out := range r.Send("h1", ovstest.TCP(h1.Host, h2.Host, port, 80, syn)) {
			if out.Packet().TransportLayer() != nil {
				used, members[out.Port] = append(used, out.Port), true
			}
		}
		require.LessOrEqual(t, len(used), 1)
		return len(members) == 2 && r.count("hrw") > 0
	})
}

func TestModulesTakeABondAndAnAccessPort(t *testing.T) {
	r := followedRig(t, l2Doc, doc("fw", "firewall", 300, "default: allow, rules: {action: deny, in_port: bond0, protocol: udp, ports: 23}"),
		doc("router", "router", 100, `interfaces: [
  {name: a, mac: "02:00:00:00:01:00", address: 10.0.0.254/24, ports: h1}, {name: b, mac: "02:00:00:00:fe:01", address: 10.0.1.254/24, ports: bond0}]`))
	r.lab.Vsctl("set", "Port", "h1", "tag=10")
	r.AddBond("bond0", "m1", "m2", "tag=20", "other_config:bond-primary=m1")
	r.awaitPorts(7)
	near, far := ovstest.NewHost("02:00:00:00:01:00", rs1.IP.String()), ovstest.NewHost("02:00:00:00:fe:01", "10.0.1.254")
	request := ovstest.UDP(h1.Host, near, 1000, 53, nil)
	require.Equal(t, []string{"m1"}, ovstest.Ports(r.SendAndWait("h1", request, 1)), "the router asks for its neighbour")
	r.Send("m1", ovstest.ARPReply(rs1.Host, far))
	r.waitFor(rs1.MAC.String(), 1)
	assert.Contains(t, ovstest.Ports(r.Send("h1", request)), "m1")

	back := ovstest.Host{MAC: far.MAC, IP: h1.IP}
	r.Send("h1", ovstest.ARPReply(h1.Host, ovstest.NewHost("02:00:00:00:01:00", "10.0.0.254")))
	assert.Contains(t, ovstest.Ports(r.SendAndWait("m1", ovstest.UDP(rs1.Host, back, 1000, 22, nil), 1)), "h1")
	assert.Empty(t, r.Send("m1", ovstest.UDP(rs1.Host, back, 1000, 23, nil)))
}

func TestMembersOfABondCanStillBeNamed(t *testing.T) {
	r := followedRig(t, `{name: wire, module: flows, priority: 50, rules: {match: inport == "m2", actions: 'outport = "m1"; output;', fallback: true}}`)
	r.AddBond("bond0", "m1", "m2", "other_config:bond-primary=m1")
	require.Empty(t, r.awaitPorts(7).Problems)
	assert.Equal(t, []string{"m1"}, r.switched("m2", h2, h1))

	install := r.controller.Apply(doc("fw", "firewall", 300, "default: allow, rules: {action: deny, in_port: bond0}")).Switches[0]
	assert.Equal(t, []client.SwitchProblemKind{client.AmbiguousPort, client.AmbiguousPort}, kinds(install.Problems))
	assert.Empty(t, r.switched("m2", h2, h1))
}
