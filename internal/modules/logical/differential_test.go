package logical_test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovntest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random network")
	seeds     = flag.Uint64("networks", 20, "how many random networks to try")
)

const packetsPerNetwork = 30

// addToOVN adds a network to what ovn-trace will read. The changes show each packet
// as it leaves, and make up for what ovn-trace lets through and the manual does
// not: one multicast member's edits to the next, registers to a peer, and a spent TTL.
func addToOVN(all, network *module.Transaction) {
	const output = "clone { log(verdict=allow); xxreg0 = 0; xxreg1 = 0; reg9 = 0; output; };"
	maps.Copy(all.PortGroups, network.PortGroups)
	for _, d := range network.Datapaths {
		for i, f := range d.Flows {
			actions := strings.ReplaceAll(string(f.Actions), deliver, output)
			actions = strings.ReplaceAll(actions, "icmp4 {", "icmp4 { ip.ecn = 0;") // a documented difference
			if f.Pipeline == module.Egress && f.Table == 0 {
				actions = "clone { " + actions + " };"
			}
			d.Flows[i].Actions, d.Flows[i].Priority = module.Actions(actions), 2*f.Priority
			if strings.HasPrefix(string(f.Actions), decrement) {
				f.Match, f.Priority, f.Actions = f.Match+" && ip.ttl == {0, 1}", 2*f.Priority+1, "drop;"
				d.Flows = append(d.Flows, f)
			}
		}
		all.Datapaths = append(all.Datapaths, d)
	}
}

var ovnEvent = regexp.MustCompile(`packet="([^"]*)"|output\("([^"]*)"\)`)

// ovnDeliveries reads the minimal form of a trace.
func ovnDeliveries(t *testing.T, network *module.Transaction, trace string) (deliveries []string) {
	t.Helper()
	bound := map[string]string{}
	for _, d := range network.Datapaths {
		for _, p := range d.Ports {
			bound[p.Name] = string(p.Bind)
		}
	}
	var logged string
	for _, event := range ovnEvent.FindAllStringSubmatch(trace, -1) {
		if event[1] != "" {
			logged = event[1]
		} else {
			deliveries = append(deliveries, delivery(t, bound[event[2]], describeLogged(logged)))
		}
	}
	return deliveries
}

func traced(t *testing.T, c *e2e.Controller, inport string, frame []byte) (deliveries []string, ways []client.Way) {
	t.Helper()
	trace, err := c.Client.Trace(t.Context(), fmt.Sprintf("inport == %q && %s", inport, describe(frame)), "")
	require.NoError(t, err)
	for _, way := range trace.Ways {
		if way.End == "output" {
			deliveries = append(deliveries, delivery(t, way.Port, way.Packet))
		}
	}
	return deliveries, trace.Ways
}

// entrance picks a bound port.
func (g *generator) entrance(network *module.Transaction) (datapath string, port module.LogicalPort) {
	d := network.Datapaths[g.IntN(len(network.Datapaths))]
	return d.Name, d.Ports[g.IntN(boundPorts)]
}

// coverage keeps a comparison from passing for want of packets that get anywhere.
type coverage struct{ packets, dropped, copied, edited, crossed int }

func (c *coverage) add(t *testing.T, port module.PortName, frame []byte, deliveries []string) {
	count := func(n *int, happened bool) {
		if happened {
			*n++
		}
	}
	c.packets++
	count(&c.dropped, len(deliveries) == 0)
	count(&c.copied, len(deliveries) > 1)
	count(&c.edited, slices.ContainsFunc(deliveries, func(d string) bool { return !strings.HasSuffix(d, delivery(t, "", describe(frame))) }))
	count(&c.crossed, slices.ContainsFunc(deliveries, func(d string) bool { return d[:2] != string(port[:2]) }))
}

func (c *coverage) check(t *testing.T) {
	t.Logf("%+v", *c)
	assert.Greater(t, min(c.dropped, c.copied, c.edited, c.crossed), c.packets/25)
}

func TestTraceAgreesWithOVN(t *testing.T) {
	t.Parallel()
	generate := func(seed uint64) (*generator, *module.Transaction) {
		g := newGenerator(seed)
		g.forOVN = true
		return g, g.network(fmt.Sprint("n", seed))
	}
	all := &module.Transaction{Sets: addressSets, PortGroups: map[string][]string{}}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		_, network := generate(seed)
		addToOVN(all, network)
	}
	ovn := ovntest.Start(t, all)
	require.NotContains(t, ovn.Complaints(), "ovntrace|WARN")

	c := e2e.Start(t)
	var seen coverage
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		g, network := generate(seed)
		c.Apply(document(network))
		for range packetsPerNetwork {
			datapath, port := g.entrance(network)
			frame := g.frame()
			packet := fmt.Sprintf("inport == %q && %s", port.Name, describe(frame))
			want := ovnDeliveries(t, network, ovn.Trace("--minimal", datapath, packet))
			got, ways := traced(t, c, g.pick(port.Name, string(port.Bind)), frame)
			if !assert.ElementsMatch(t, want, got, "seed %d: %s", seed, packet) {
				t.Fatalf("ovn-trace:\n%s\nours:\n%s", ovn.Trace("--detailed", datapath, packet), outline(ways))
			}
			seen.add(t, port.Bind, frame, want)
		}
	}
	seen.check(t)
}

func TestSwitchAgreesWithTrace(t *testing.T) {
	t.Parallel()
	var ports []string
	for i := range maxDatapaths * boundPorts {
		ports = append(ports, string(switchPort(i/boundPorts, i%boundPorts)))
	}
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: ports})
	c := e2e.Start(t)
	c.Attach(bridge)

	var seen coverage
	var doing string
	defer func() {
		if t.Failed() {
			t.Log(doing)
		}
	}()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		// One prefix makes each network a change to the one before.
		g := newGenerator(seed)
		network := g.network("n")
		probe := func(when string) {
			for range packetsPerNetwork / 3 {
				_, port := g.entrance(network)
				frame := g.frame()
				want, ways := traced(t, c, string(port.Bind), frame)
				doing = fmt.Sprintf("seed %d, %s: %s: %s\n%s", seed, when, port.Bind, describe(frame), outline(ways))
				outputs := bridge.Send(string(port.Bind), frame)
				if makesPacket.MatchString(outline(ways)) {
					outputs = append(outputs, bridge.Wait(len(want)-len(outputs))...) // these come from the controller
				}
				var got []string
				for _, output := range outputs {
					got = append(got, delivery(t, output.Port, describe(output.Frame)))
				}
				require.ElementsMatch(t, want, got)
				seen.add(t, port.Bind, frame, want)
			}
		}
		c.Apply(document(network))
		probe("as applied")

		whole := document(network)
		for i := range network.Datapaths {
			d := &network.Datapaths[i]
			d.Flows = slices.DeleteFunc(d.Flows, func(f module.LogicalFlow) bool { return f.Priority > 0 && g.IntN(4) == 0 })
			d.Groups[0].Ports = d.Groups[0].Ports[1:]
		}
		c.Apply(document(network))
		probe("with less")

		c.Apply(whole)
		if seed%8 == 0 {
			flows := bridge.Flows()
			c.Restart()
			require.Equal(t, flows, bridge.Flows(), "seed %d: a restart changed the flows", seed)
		}
		probe("whole again")
	}
	seen.check(t)
}

var makesPacket = regexp.MustCompile(`(arp|icmp.|tcp_reset) {`)

func outline(ways []client.Way) string {
	var text strings.Builder
	for _, way := range ways {
		for _, step := range way.Steps {
			if r := step.Rule; r != nil {
				fmt.Fprintf(&text, "  %s: %s => %s\n", r.Name, r.Match, r.Actions)
			}
		}
		fmt.Fprintln(&text, way.End, way.Port, way.Reason, way.Packet)
	}
	return text.String()
}
