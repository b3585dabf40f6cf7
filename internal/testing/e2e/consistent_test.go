package e2e_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var vip = ovstest.NewHost("02:00:00:00:00:09", "10.0.9.9")

// flip returns a version of a policy that translates in its middle. Either passes
// h1 to p2, by a mark that the other does not know, and they stop h3 at different ends.
// Its tests of eth.src give each sender cached flows of its own, which take a while to revalidate.
func flip(version int, translate, mark string) string {
	early, late := "- {stage: 0, priority: 1, match: ip4.src == 10.0.0.3, actions: drop;}\n", ""
	if version == 2 {
		early, late = "", "- {stage: 2, priority: 2, match: ip4.src == 10.0.0.3, actions: drop;}\n"
	}
	return fmt.Sprintf(`name: t
module: flows
priority: 100
shadowed: keep
rules:
- {id: early-mac, stage: 0, priority: 3, match: "eth.src == 02:ff:ff:ff:ff:fe", actions: drop;}
- {id: late-mac, stage: 2, priority: 3, match: "eth.src == 02:ff:ff:ff:ff:fd", actions: drop;}
- {id: mark, stage: 0, match: udp, actions: "%[3]s = %[1]d; next;"}
- {id: translate, stage: 1, match: udp && ip4.dst == 10.0.9.9, actions: "%[2]s"}
- {id: leak, stage: 2, priority: 1, match: ip4.src == 10.0.0.3, actions: 'outport = "p1"; output;'}
- {id: deliver, stage: 2, match: ip4 && %[3]s == %[1]d, actions: 'outport = "p2"; output;'}
`, version, translate, mark) + early + late
}

func packets(bridge *ovstest.Bridge, port, direction string) int {
	stats := bridge.Ofctl("dump-ports", fmt.Sprint(bridge.PortNumber(port)))
	n, _ := strconv.Atoi(regexp.MustCompile(direction + ` pkts=(\d+)`).FindStringSubmatch(stats)[1])
	return n
}

func TestEachPacketMeetsOneVersion(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string][2]string{
		"a mark in the packet":  {flip(1, "ct_dnat(10.0.0.2);", "ip.dscp"), flip(2, "ct_dnat(10.0.0.2);", "ip.dscp")},
		"other backends":        {flip(1, "ct_lb(10.0.0.2, 10.0.0.4);", "reg0"), flip(2, "ct_lb(10.0.0.2, 10.0.0.5);", "reg0")},
		"a translation or none": {flip(1, "ct_lb(10.0.0.2, 10.0.0.4);", "ip.dscp"), flip(2, "next;", "ip.dscp")},
	} {
		t.Run(name, func(t *testing.T) {
			lab := ovstest.Start(t)
			lab.Vsctl("remove", "Open_vSwitch", ".", "other_config", "flow-limit", // The cache is what mixes versions.
				"--", "set", "Open_vSwitch", ".", "other_config:max-revalidator=100")
			bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
			c := e2e.Start(t)
			c.Apply(versions[0])
			line, commits := new(cable).attach(t, c, bridge), make(chan struct{})
			line.beforeCommit.Store(new(func() {
				commits <- struct{}{}
				<-commits
			}))
			plain := len(bridge.Flows())

			senders := func(host ovstest.Host) (frames [][]byte) {
				for n := range uint16(256) {
					frame := ovstest.UDP(host, vip, 1000+n, 53, nil)
					frame[10] = byte(n)
					frames = append(frames, frame)
				}
				return frames
			}
			stopAllowed, stopForbidden := bridge.Flood("p1", senders(h1)), bridge.Flood("p3", senders(h3))
			for n := range 4 {
				applied := make(chan error)
				go func() {
					_, err := c.Try(versions[(n+1)%2])
					applied <- err
				}()
				for waiting := true; waiting; {
					select {
					case <-commits:
						// The grace that no clock can promise on a busy machine. One round may have begun too early.
						lab.Appctl("revalidator/wait")
						lab.Appctl("revalidator/wait")
						commits <- struct{}{}
					case err := <-applied:
						require.NoError(t, err)
						waiting = false
					}
				}
			}
			stopAllowed()
			stopForbidden()
			lab.Appctl("revalidator/wait")

			require.Len(t, bridge.Flows(), plain)
			require.Greater(t, packets(bridge, "p3", "rx"), 100)
			require.Zero(t, packets(bridge, "p1", "tx"), "what both versions forbid")
			var in, out int
			ovstest.WaitFor(t, "the last packets", func() bool {
				in, out = packets(bridge, "p1", "rx"), packets(bridge, "p2", "tx")
				return in == packets(bridge, "p1", "rx")
			})
			require.Greater(t, in, 100)
			require.Equal(t, in, out, "what both versions allow")
		})
	}
}

func TestChangeOnOneSideIsOneBundle(t *testing.T) {
	t.Parallel()
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
	c := e2e.Start(t)
	front := func(source string) string { return block("front", "priority: 400", source) }
	back := func(source string) string {
		return flows("back", "priority: 150\nafter: [lb]", "block: ip4.src == "+source+" => drop;")
	}
	backends := func(list string) string {
		return "{name: lb, module: lb, priority: 200, spec: {services: {vip: 10.0.9.9, port: 80, backends: [" + list + "]}}}"
	}
	c.Apply(front("10.1.0.1"), firewall, backends("10.0.0.2, 10.0.0.3"), back("10.2.0.1"), routes+"after: [lb]\n")
	line := new(cable).attach(t, c, bridge)

	const epoch = 3 // One of its two flows is replaced, and one changed.
	for _, step := range []struct {
		documents         []string
		bundles, flowMods int
	}{
		{[]string{front("10.1.0.2")}, 1, 2 + epoch},
		{[]string{back("10.2.0.2")}, 1, 2 + epoch},
		{[]string{backends("10.0.0.2, 10.0.0.3, 10.0.0.4")}, 1, 3 + epoch},
		// Each flow that comes or goes takes three, and the stamp four.
		{[]string{front("10.1.0.3"), back("10.2.0.3")}, 3, (4+4)*3 + 4},
	} {
		line.commits.Store(0)
		sent := c.Metric(flowMods)
		c.Apply(step.documents...)
		require.EqualValues(t, step.bundles, line.commits.Load(), step.documents)
		require.EqualValues(t, step.flowMods, c.Metric(flowMods)-sent, step.documents)
	}
}
