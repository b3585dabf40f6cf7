package attach_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/attach"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const (
	denyTelnet = `{name: fw, module: firewall, priority: 300, spec: {default: allow, rules: {action: deny, protocol: tcp, ports: 23}}}`
	router     = `{name: r, module: router, priority: 100, spec: {interfaces: [{name: a, address: 10.0.0.254/24, ports: [p1]}]}}`
)

// A host has a controller, and a bridge as "ovs-vsctl add-br" makes it.
type host struct {
	*e2e.Controller
	t      *testing.T
	lab    *ovstest.Lab
	bridge *ovstest.Bridge
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{t: t, lab: ovstest.Start(t), Controller: e2e.Start(t)}
	h.Follow(h.lab)
	h.bridge = h.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})
	h.lab.Vsctl("clear", "Bridge", "br0", "protocols", "fail_mode", "other_config")
	return h
}

func (h *host) request() attach.Request {
	return attach.Request{RunDir: h.lab.Path(""), Bridge: "br0", Timeout: time.Minute}
}

func (h *host) try(edits ...func(*attach.Request)) (*attach.Report, error) {
	request := h.request()
	for _, edit := range edits {
		edit(&request)
	}
	return attach.Attach(h.t.Context(), h.Client, request)
}

func force(r *attach.Request)  { r.Force = true }
func dryRun(r *attach.Request) { r.DryRun = true }

func (h *host) attach(edits ...func(*attach.Request)) *attach.Report {
	h.t.Helper()
	report, err := h.try(edits...)
	require.NoError(h.t, err)
	return report
}

func (h *host) detach() *attach.Report {
	h.t.Helper()
	report, err := attach.Detach(h.t.Context(), func() (*client.Client, error) { return h.Client, nil }, h.request())
	require.NoError(h.t, err)
	return report
}

// ofctl speaks one version alone, and returns sorted lines.
func (h *host) ofctl(version, command string, args ...string) []string {
	h.t.Helper()
	output, err := ovstest.Command("ovs-ofctl", append([]string{"-O", version, command, "unix:" + h.lab.Path("br0.mgmt")}, args...)...).CombinedOutput()
	require.NoError(h.t, err, "%s", output)
	return slices.Sorted(strings.Lines(string(output)))
}

// state is all that can be seen of the bridge. The switch's own list of flows shows
// their actions as it holds them, and not as one version of OpenFlow words them.
func (h *host) state(version string) (state []string) {
	h.t.Helper()
	for flow := range strings.Lines(h.lab.Appctl("bridge/dump-flows", "br0") + "\n") {
		if _, rule, _ := strings.Cut(flow, "n_bytes="); !strings.HasPrefix(flow, "table_id=254") {
			state = append(state, strings.TrimLeft(rule, "0123456789"))
		}
	}
	slices.Sort(state)
	state = slices.Concat(state, h.ofctl(version, "dump-flows", "--no-stats"), h.ofctl(version, "dump-groups"), h.ofctl(version, "get-frags"))
	if version >= "OpenFlow13" {
		state = append(state, h.ofctl(version, "dump-meters")...)
	}
	controllers := h.lab.Vsctl("--format=csv", "--columns=target,type,connection_mode,max_backoff,inactivity_probe,external_ids", "list", "Controller")
	return append(append(state, slices.Sorted(strings.SplitSeq(controllers, "\n"))...),
		h.lab.Vsctl("--columns=protocols,fail_mode,other_config,external_ids,datapath_id", "list", "Bridge"))
}

func (h *host) passes(port uint16) bool {
	a, b := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	return slices.Contains(ovstest.Ports(h.bridge.Send("p1", ovstest.TCP(a, b, 40000, port, ovstest.SYN))), "p2")
}

// held returns the controller's documents and switches.
func (h *host) held() (names []string) {
	h.t.Helper()
	list, err := h.Client.Transactions(h.t.Context())
	require.NoError(h.t, err)
	for _, txn := range list.Transactions {
		names = append(names, txn.Name)
	}
	switches, err := h.Client.Switches(h.t.Context())
	require.NoError(h.t, err)
	for _, sw := range switches.Switches {
		names = append(names, sw.ID)
	}
	return names
}

func TestAPlainBridgeIsAttachedAndDetachedTwice(t *testing.T) {
	h := newHost(t)
	before := h.state("OpenFlow15")
	planned := h.attach(dryRun)
	require.Equal(t, before, h.state("OpenFlow15"))
	require.Empty(t, h.held())

	done := h.attach()
	require.True(t, done.Accepted)
	require.Equal(t, planned.Steps, done.Steps)
	require.Equal(t, []string{"l2-br0"}, done.Chain)
	require.Equal(t, "secure\n[]\n\""+done.ID+"\"", h.lab.Vsctl("get", "Bridge", "br0", "fail_mode", "protocols", "other_config:datapath-id"))
	require.Equal(t, "out-of-band", h.lab.Vsctl("get", "Controller", "br0", "connection_mode"))
	require.True(t, h.passes(23))
	require.Empty(t, h.attach().Steps)

	h.Apply(denyTelnet)
	require.False(t, h.passes(23))

	require.Empty(t, h.detach().Notes)
	require.Equal(t, before, h.state("OpenFlow15"))
	require.Equal(t, []string{"fw"}, h.held())
	require.Empty(t, h.detach().Steps)

	require.Equal(t, []string{"fw", "l2-br0"}, h.attach().Chain)
	require.True(t, h.passes(80))
	require.False(t, h.passes(23))
}

// fill gives the bridge what only one version of OpenFlow or another can say.
func (h *host) fill() {
	h.ofctl("OpenFlow13", "add-meter", "meter=1 kbps burst stats band=type=drop rate=100 burst_size=10 type=drop rate=200 burst_size=10")
	h.ofctl("OpenFlow13", "add-meter", "meter=2 pktps band=type=drop rate=100")
	h.ofctl("OpenFlow15", "add-group", "group_id=9,type=select,selection_method=hash,fields(ip_src),bucket=output:1,bucket=output:2")
	h.ofctl("OpenFlow15", "add-group", "group_id=2,type=all,bucket=group:9")
	h.ofctl("OpenFlow13", "add-flow", "table=1,priority=7,ip,actions=meter:1,group:2,write_metadata:1/1,goto_table:2")
	h.ofctl("OpenFlow15", "add-flow", "table=2,importance=3,actions=push_vlan:0x88a8,output:1")
	h.ofctl("OpenFlow10", "add-flow", "cookie=5,hard_timeout=5000,table=3,in_port=1,actions=strip_vlan,output:2")
	h.ofctl("OpenFlow10", "add-flow", "table=3,in_port=2,actions=mod_vlan_vid:10,mod_nw_src:10.0.0.9,enqueue:1:2")
	h.ofctl("OpenFlow10", "add-flow", "table=4,actions=learn(table=5,NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],output:NXM_OF_IN_PORT[])")
	h.ofctl("OpenFlow10", "add-flow", "priority=9,tcp,tp_dst=80,actions=drop")
	h.ofctl("OpenFlow10", "set-frags", "drop")
}

func TestWhatABridgeHoldsIsLostOnlyByForceAndComesBackWithTheControllerDown(t *testing.T) {
	for _, mode := range []string{"standalone", "secure"} {
		t.Run(mode, func(t *testing.T) {
			h := newHost(t)
			h.lab.Vsctl("set-fail-mode", "br0", mode)
			h.fill()
			before := h.state("OpenFlow15")
			refused := h.attach()
			require.False(t, refused.Accepted)
			require.Len(t, refused.Losses, 3)
			for i, loss := range []string{"6 flows", "2 groups", "2 meters"} {
				assert.Contains(t, refused.Losses[i], loss)
			}
			require.Equal(t, before, h.state("OpenFlow15"))
			require.Empty(t, h.held())

			require.True(t, h.attach(force).Accepted)
			require.True(t, h.passes(80))
			require.True(t, h.attach().Accepted)

			h.Stop()
			h.lab.RestartSwitch()
			require.Len(t, h.detach().Notes, 1)
			require.Equal(t, before, h.state("OpenFlow15"))

			h.Restart()
			require.Equal(t, []string{"l2-br0"}, h.attach(force).Chain)
			h.detach()
			require.NotContains(t, h.held(), "l2-br0")
			require.Equal(t, before, h.state("OpenFlow15"))
		})
	}
}

func TestOpenFlow13JoinsTheVersionsInUse(t *testing.T) {
	h := newHost(t)
	h.lab.Vsctl("set", "Bridge", "br0", "protocols=OpenFlow10")
	h.ofctl("OpenFlow10", "add-flow", "in_port=1,actions=strip_vlan,output:2")
	before := h.state("OpenFlow10")
	h.attach(force)
	require.Equal(t, "[OpenFlow10, OpenFlow13]", h.lab.Vsctl("get", "Bridge", "br0", "protocols"))
	h.detach()
	require.Equal(t, before, h.state("OpenFlow10"))
}

func TestAnotherControllerIsReplacedOnlyByForceAndAToolsListenerStays(t *testing.T) {
	h := newHost(t)
	former, tools := "unix:"+h.lab.Path("former"), "punix:"+h.lab.Path("br0.tools")
	h.lab.Vsctl("--id=@a", "create", "Controller", fmt.Sprintf("target=%q", former), "inactivity_probe=60000", "external_ids:owner=them",
		"--", "--id=@b", "create", "Controller", fmt.Sprintf("target=%q", tools), "--", "set", "Bridge", "br0", "controller=@a,@b", "fail_mode=secure")
	h.fill()
	before := h.state("OpenFlow15")
	refused := h.attach()
	require.False(t, refused.Accepted)
	require.Equal(t, "its controller "+former, refused.Losses[0])

	h.attach(force)
	require.ElementsMatch(t, []string{tools, h.Server.OpenFlowAddr()}, strings.Fields(h.lab.Vsctl("get-controller", "br0")))
	h.detach()
	require.Equal(t, before, h.state("OpenFlow15"))
}

func TestAttachUndoesItselfIfTheControllerNeverTakesTheBridge(t *testing.T) {
	h := newHost(t)
	h.fill()
	before := h.state("OpenFlow15")
	astray := func(r *attach.Request) {
		r.Targets, r.Timeout = []string{"unix:" + h.lab.Path("nowhere")}, 100*time.Millisecond
	}
	_, err := h.try(force, astray)
	require.ErrorContains(t, err, "the switch has not connected to unix:")
	require.ErrorContains(t, err, "br0 is as it was")
	require.Equal(t, before, h.state("OpenFlow15"))
	require.Empty(t, h.held())

	// A bridge that was attached goes back to its controller, and keeps its record.
	h.attach(force)
	_, err = h.try(astray)
	require.ErrorContains(t, err, "br0 is as it was")
	require.Empty(t, h.attach().Steps)
	h.detach()
	require.Equal(t, before, h.state("OpenFlow15"))
}

func TestTheBridgeForwardsWhileAttachWaitsAndAnInterruptUndoesIt(t *testing.T) {
	h := newHost(t)
	before := h.state("OpenFlow15")
	request := h.request()
	request.Targets = []string{"unix:" + h.lab.Path("nowhere")}
	ctx, interrupt := context.WithCancelCause(t.Context())
	failed := make(chan error, 1)
	go func() {
		_, err := attach.Attach(ctx, h.Client, request)
		failed <- err
	}()
	ovstest.WaitFor(t, "the controller to be set", func() bool { return h.lab.Vsctl("get-controller", "br0") == request.Targets[0] })
	require.True(t, h.passes(80))
	_, err := h.try()
	require.ErrorContains(t, err, "another flowpact is attaching or detaching br0")

	interrupt(errors.New("interrupted"))
	require.EqualError(t, <-failed, "interrupted\nbr0 is as it was")
	require.Equal(t, before, h.state("OpenFlow15"))
}

func TestAttachUndoesItselfIfTheSwitchRefusesItsChain(t *testing.T) {
	h := newHost(t)
	h.lab.Vsctl("--id=@t", "create", "Flow_Table", "flow_limit=0", "overflow_policy=refuse", "--", "set", "Bridge", "br0", "flow_tables:1=@t")
	h.Apply(denyTelnet)
	before := h.state("OpenFlow15")
	_, err := h.try(func(r *attach.Request) { r.Timeout = 3 * time.Second })
	require.ErrorContains(t, err, "br0 is as it was")
	require.Equal(t, before, h.state("OpenFlow15"))
	require.Equal(t, []string{"fw"}, h.held())
}

func TestAChainWithoutL2IsRefusedWhereTheBridgeNeedsOne(t *testing.T) {
	h := newHost(t)
	h.Apply(router)
	plain := h.attach(dryRun)
	require.True(t, plain.Accepted)
	require.Equal(t, []string{"r"}, plain.Chain)
	require.Len(t, plain.Notes, 1)

	h.lab.Vsctl("set", "Port", "p1", "tag=10", "--", "add-bond", "br0", "bond0", "b1", "b2", "--", "--id=@m", "create", "Mirror", "name=m",
		"--", "set", "Bridge", "br0", "mirrors=@m", "mcast_snooping_enable=true", "rstp_enable=true", "flood_vlans=10")
	refused := h.attach()
	require.False(t, refused.Accepted)
	for _, loss := range []string{"VLANs of p1", "bonding of bond0", "spanning tree", "snooping", "mirrors", "flood_vlans"} {
		assert.Contains(t, strings.Join(refused.Losses, "\n"), loss)
	}

	h.Apply(`{name: switch, module: l2, priority: 10}`)
	require.Equal(t, []string{"r", "switch"}, h.attach().Chain)
}

func TestABridgeThatDroppedEverythingIsNotOpened(t *testing.T) {
	h := newHost(t)
	h.lab.Vsctl("set-fail-mode", "br0", "secure")
	require.Empty(t, h.attach().Chain)
	require.False(t, h.passes(80))
}

func TestTheChainIsThatOfTheBridgeAlone(t *testing.T) {
	h := newHost(t)
	h.Apply(`{name: l2-br0, module: l2, priority: 10, switches: elsewhere}`)
	report := h.attach(dryRun)
	require.Equal(t, []string{"l2-br0-" + report.ID}, report.Chain)

	h.lab.Vsctl("set", "Bridge", "br0", "other_config:dp-desc=edge")
	h.Apply(`{name: here, module: switch, spec: {switch: edge}}`, `{name: mine, module: l2, priority: 10, switches: here}`)
	require.Equal(t, []string{"mine"}, h.attach().Chain)
	h.detach()
	require.Subset(t, h.held(), []string{"l2-br0", "mine"})
}

func TestTheUsersOwnL2MayFollowThatOfAttach(t *testing.T) {
	h := newHost(t)
	before := h.state("OpenFlow15")
	h.attach()
	h.Apply(`{name: switch, module: l2, priority: 10, spec: {ageing: 77s}}`)
	require.True(t, h.passes(80))
	ovstest.WaitFor(t, "the ageing time", func() bool { return strings.Contains(h.lab.Vsctl("get", "Bridge", "br0", "other_config"), "77") })
	h.detach()
	require.Equal(t, before, h.state("OpenFlow15"))
}

func TestABridgeThatWasConnectedByHandLosesNothing(t *testing.T) {
	h := newHost(t)
	h.Apply(`{name: switch, module: l2, priority: 10}`)
	h.Attach(h.bridge)
	_, err := attach.Detach(t.Context(), nil, h.request())
	require.ErrorContains(t, err, "nothing is saved to put back")

	report := h.attach()
	require.True(t, report.Accepted)
	require.Contains(t, report.Steps, "set fail_mode=secure")
}

func TestMistakesAreNamedAndChangeNothing(t *testing.T) {
	h := newHost(t)
	before := h.state("OpenFlow15")
	_, err := h.try(func(r *attach.Request) { r.Bridge = "br-0" })
	require.EqualError(t, err, `the switch has no bridge "br-0"; did you mean "br0"?`)
	_, err = h.try(func(r *attach.Request) { r.RunDir = t.TempDir() })
	require.ErrorContains(t, err, "set OVS_RUNDIR")

	h.Config.OpenFlow = "unix:" + t.TempDir() + "/s"
	h.Restart()
	_, err = h.try()
	require.ErrorContains(t, err, "Open vSwitch connects only to sockets under")
	require.Equal(t, before, h.state("OpenFlow15"))

	h.Config.OpenFlow = "unix:" + h.lab.Path("flowpact.sock")
	h.Restart()
	id := h.attach().ID
	h.lab.Vsctl("add-br", "twin", "--", "set", "Bridge", "twin", "other_config:datapath-id="+id)
	_, err = h.try(func(r *attach.Request) { r.Bridge = "twin" })
	require.ErrorContains(t, err, "another switch is connected with the datapath id of twin")

	h.lab.Vsctl("set", "Bridge", "br0", "external_ids:flowpact-attach=oops")
	_, err = attach.Detach(t.Context(), nil, h.request())
	require.ErrorContains(t, err, "external_ids:flowpact-attach of br0 is damaged")
}
