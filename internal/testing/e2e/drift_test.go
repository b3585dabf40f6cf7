package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const repairs = "flowpact_drift_repairs_total"

func holdings(bridge *ovstest.Bridge) []string {
	return slices.Concat(bridge.Flows(), bridge.Groups(), bridge.Meters())
}

// sweptEvery returns a controller with a bridge that has one of each kind of thing.
func sweptEvery(t *testing.T, interval time.Duration, line *cable) (*e2e.Controller, *ovstest.Lab, *ovstest.Bridge) {
	t.Parallel()
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
	c := e2e.Start(t, e2e.Learner())
	c.Config.SweepInterval = interval
	c.Restart()
	c.Apply(firewall, balancer, routes+"after: [lb]\n", "{name: l2, module: learner, priority: 1}",
		flows("more", "priority: 400",
			"limit: icmp4 => set_meter(1000); next;",
			"sets: ip4.src == {10.1.0.1, 10.1.0.3, 10.1.0.5, 10.1.0.7, 10.1.0.9} && 1001 <= tcp.dst <= 60000 => drop;"))
	line.attach(t, c, bridge)
	bridge.Send("p1", ovstest.ARPRequest(h1, h2.IP))
	c.WaitForLearnt("l2", 2)
	ovstest.WaitFor(t, "the learnt flows", func() bool { return len(bridge.Flows()) == len(c.Flows("")) })
	return c, lab, bridge
}

func TestDriftIsPutRightWithoutASweep(t *testing.T) {
	c, lab, bridge := sweptEvery(t, time.Hour, new(cable))
	lab.Vsctl("set", "Bridge", bridge.Name, "protocols=OpenFlow13,OpenFlow15")
	c.WaitForSwitch(bridge, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	wanted := holdings(bridge)
	group, _, _ := strings.Cut(bridge.Groups()[0], ",")
	require.Contains(t, strings.Join(wanted, "\n"), "conjunction")

	for _, harm := range []struct {
		command []string
		// repairs is 0 where it hangs on how the switch batches its reports.
		repairs float64
	}{
		{[]string{"add-flow", "priority=60000,actions=drop"}, 1},
		{[]string{"add-flow", "table=9,mpls,mpls_label=5,actions=drop"}, 1},
		{[]string{"del-flows", "table=245,ip,nw_src=10.0.0.2"}, 1},
		{[]string{"mod-flows", "table=247,reg15=0x10000,actions=drop"}, 1},
		{[]string{"del-flows", "ip,nw_src=10.1.0.3"}, 1},
		{[]string{"del-flows", "dl_dst=" + h1.MAC.String()}, 1},
		{[]string{"add-group", "group_id=77,type=all"}, 1},
		{[]string{"add-group", "--bundle", "group_id=77,type=all,bucket=output:1"}, 1},
		{[]string{"mod-group", group + ",type=select,bucket=output:1"}, 1},
		{[]string{"remove-buckets", "-OOpenFlow15", group + ",command_bucket_id=first"}, 1},
		{[]string{"add-meter", "meter=77,pktps,band=type=drop,rate=1"}, 1},
		{[]string{"del-groups"}, 0},
		{[]string{"del-meters"}, 0},
		{[]string{"del-flows"}, 0},
	} {
		before, sent := c.Metric(repairs), c.Metric(flowMods)+c.Metric("flowpact_group_mods_total")
		bridge.Ofctl(harm.command[0], harm.command[1:]...)
		ovstest.WaitFor(t, fmt.Sprint("the repair of ", harm.command), func() bool {
			return c.Metric(repairs) > before && slices.Equal(wanted, holdings(bridge))
		})
		if harm.repairs > 0 {
			require.Equal(t, harm.repairs, c.Metric(repairs)-before, harm.command)
			require.LessOrEqual(t, c.Metric(flowMods)+c.Metric("flowpact_group_mods_total")-sent, harm.repairs, harm.command)
		}
	}
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	require.Contains(t, c.Log(), `example="table=0,priority=60000"`)

	before := c.Metric(repairs)
	c.Delete("lb", "more", "l2")
	c.Flows("")
	require.Equal(t, before, c.Metric(repairs), "the controller's own changes are no drift")
}

func TestMoreDriftThanTheMonitorReports(t *testing.T) {
	c, lab, bridge := sweptEvery(t, time.Hour, new(cable))
	wanted := holdings(bridge)
	var strays strings.Builder
	for n := range 12_000 {
		fmt.Fprintf(&strays, "table=251,reg0=%d,actions=drop\n", n)
	}
	require.NoError(t, os.WriteFile(lab.Path("strays"), []byte(strays.String()), 0o600))
	bridge.Ofctl("add-flows", "--bundle", lab.Path("strays"))
	ovstest.WaitFor(t, "the repair", func() bool { return c.Metric(repairs) >= 12_000 })
	require.Equal(t, wanted, holdings(bridge))
}

func TestSweepFindsWhatIsNotReported(t *testing.T) {
	const monitorRequest, setAsync = "ONF\x00\x00\x00\x07\x4e", "\x00\x00\x23\x20\x00\x00\x00\x1b\x00\x0b"
	c, _, bridge := sweptEvery(t, 50*time.Millisecond, &cable{loses: func(message []byte) bool {
		return bytes.Contains(message, []byte(monitorRequest)) || bytes.Contains(message, []byte(setAsync))
	}})
	wanted := holdings(bridge)
	bridge.Ofctl("set-frags", "normal")
	bridge.Ofctl("add-group", "group_id=77,type=all")
	bridge.Ofctl("add-meter", "meter=77,pktps,band=type=drop,rate=1")
	bridge.Ofctl("add-flow", "table=9,priority=7,actions=drop")
	ovstest.WaitFor(t, "the sweep", func() bool { return c.Metric(repairs) == 3 })
	require.Equal(t, wanted, holdings(bridge))
	require.Equal(t, "nx-match", bridge.Ofctl("get-frags"))
	require.NotContains(t, c.Log(), "example=")
}

// BenchmarkRepair reports the time until one flow of 100,000 is back.
func BenchmarkRepair(b *testing.B) {
	bridge := ovstest.Start(b).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})
	c := e2e.Start(b)
	c.Attach(bridge)
	rules := make([]string, 100_000)
	for n := range rules {
		rules[n] = fmt.Sprintf(`r%d: ip4.dst == 10.%d.%d.%d => outport = "p2"; output;`, n, n>>16, n>>8&255, n&255)
	}
	c.Apply(flows("many", "priority: 1", rules...))
	var key string
	for _, flow := range c.Flows("many") {
		if flow.Rules[0] == "many/r2" {
			_, key, _ = strings.Cut(flow.Flow, ",")
			key, _, _ = strings.Cut(key, " ")
		}
	}
	for b.Loop() {
		bridge.Ofctl("del-flows", "--strict", key)
		ovstest.WaitFor(b, "the repair", func() bool { return send(bridge, "p1", h1, h2) != nil })
	}
}
