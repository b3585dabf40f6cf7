package liveness_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// elect gives every switch a rule with the address of the gateway that has been alive longest.
var elect = module.New("elect", func(struct{}) (*module.Transaction, error) {
	return &module.Transaction{On: func(_ module.Host, fabric module.Fabric) (*module.Transaction, error) {
		var active module.Host
		for _, h := range fabric.Hosts {
			if h.Gateway && h.Alive && (active.ID == "" || h.Since < active.Since) {
				active = h
			}
		}
		if active.ID == "" {
			return &module.Transaction{}, nil
		}
		match := module.Match("ip4.src == " + active.Tunnel.Address.String())
		return &module.Transaction{Rules: []module.Rule{{Match: match, Actions: "flood;"}}}, nil
	}}, nil
})

type fabric struct {
	t   testing.TB
	lab *netlab.Lab
	c   *e2e.Controller
	// active and standby are the gateways.
	active, standby, compute *netlab.Switch
}

func start(t testing.TB, kind string) *fabric {
	f := &fabric{t: t, lab: netlab.Start(t), c: e2e.Start(t, elect)}
	f.active, f.standby, f.compute = f.lab.Switch("gw-1"), f.lab.Switch("gw-2"), f.lab.Switch("compute")
	documents := []string{"{name: elect, module: elect, priority: 1}"}
	for _, sw := range []*netlab.Switch{f.active, f.standby, f.compute} {
		documents = append(documents, fmt.Sprintf("{name: %s, module: switch, spec: {tunnel: {port: tun0, address: %s}, gateway: %t}}",
			sw.Name, sw.Tunnel("tun0", kind), sw != f.compute))
		sw.Connect(f.c.Server.OpenFlowAddr())
		sw.WaitFor(f.c, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	}
	f.c.Apply(documents...)
	f.waitForProbes(f.active, 2)
	require.True(t, f.uses(f.compute, f.active))
	return f
}

func (f *fabric) uses(sw, gateway *netlab.Switch) bool {
	return strings.Contains(sw.Ofctl("dump-flows"), "nw_src="+gateway.TunnelAddress.String())
}

var reflections = regexp.MustCompile(`n_packets=(\d+).*IN_PORT`)

func (f *fabric) waitForProbes(gateway *netlab.Switch, more int) {
	count := func() int {
		n, err := strconv.Atoi(reflections.FindStringSubmatch(gateway.Ofctl("dump-flows", "table=0"))[1])
		require.NoError(f.t, err)
		return n
	}
	goal := count() + more
	ovstest.WaitFor(f.t, "probes", func() bool { return count() >= goal })
}

func (f *fabric) waitForFailover() {
	ovstest.WaitFor(f.t, "the failover", func() bool { return f.uses(f.compute, f.standby) && f.uses(f.standby, f.standby) })
	f.active, f.standby = f.standby, f.active
}

func (f *fabric) waitForReturn() {
	f.standby.WaitFor(f.c, "be alive", func(sw client.Switch) bool { return !sw.Dead && sw.InSync })
}

const anyChange = "{name: fw, module: flows, priority: 2, rules: [{match: tcp, actions: drop;}]}"

var deaths = map[string]struct{ strike, heal func(*fabric, *netlab.Switch) }{
	"killed": {
		func(_ *fabric, sw *netlab.Switch) { sw.Crash() },
		func(_ *fabric, sw *netlab.Switch) { sw.Boot() },
	},
	"frozen": {
		func(_ *fabric, sw *netlab.Switch) { sw.Freeze() },
		func(_ *fabric, sw *netlab.Switch) { sw.Thaw() },
	},
	"cut off": {
		func(_ *fabric, sw *netlab.Switch) { sw.IP("link set dev underlay down") },
		func(_ *fabric, sw *netlab.Switch) { sw.IP("link set dev underlay up") },
	},
}

func TestStandbyTakesOverAndKeepsIt(t *testing.T) {
	t.Parallel()
	for name, death := range deaths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, "geneve")
			death.strike(f, f.active)
			if name == "frozen" {
				// The change waits for the frozen gateway, but not until it times out.
				installs := f.c.Apply(anyChange).Switches
				require.False(t, installs[0].Committed)
				require.NotContains(t, installs[0].Reason, "timed out")
			}
			f.waitForFailover()
			require.Equal(t, 1.0, f.c.Metric("flowpact_gateways_dead"))

			death.heal(f, f.standby)
			f.waitForReturn()
			require.True(t, f.uses(f.compute, f.active), "there is no fail-back")
			require.True(t, f.uses(f.standby, f.active), "the one that is back has stood down")
		})
	}
}

func TestAnotherStalledSwitchDoesNotHoldUpTheFailover(t *testing.T) {
	t.Parallel()
	f := start(t, "geneve")
	f.compute.Freeze()
	f.active.Crash()
	installs := f.c.Apply(anyChange).Switches
	require.False(t, installs[2].Committed)
	require.NotContains(t, installs[2].Reason, "timed out")
	ovstest.WaitFor(t, "the failover", func() bool { return f.uses(f.standby, f.standby) })

	f.compute.Thaw()
	f.waitForFailover()
}

func TestGatewayWithoutItsControllerStaysActive(t *testing.T) {
	t.Parallel()
	f := start(t, "vxlan")
	f.active.Disconnect()
	f.c.Restart()
	for _, sw := range []*netlab.Switch{f.standby, f.compute} {
		sw.Connect(f.c.Server.OpenFlowAddr())
	}
	f.waitForProbes(f.active, 20) // Two a round, for longer than a verdict takes.
	f.lab.Attach(f.c)

	require.NotContains(t, f.c.Log(), "gateway is dead")
	require.True(t, f.uses(f.standby, f.active))
	require.Zero(t, f.c.Metric("flowpact_flow_mods_total"))
}

// BenchmarkFailover reports the time from a gateway's end until the other switches have new flows.
func BenchmarkFailover(b *testing.B) {
	for name, death := range deaths {
		b.Run(name, func(b *testing.B) {
			f := start(b, "geneve")
			var total, worst time.Duration
			for b.Loop() {
				began := time.Now()
				death.strike(f, f.active)
				f.waitForFailover()
				total, worst = total+time.Since(began), max(worst, time.Since(began))
				death.heal(f, f.standby)
				f.waitForReturn()
			}
			b.ReportMetric(total.Seconds()/float64(b.N), "s/failover")
			b.ReportMetric(worst.Seconds(), "s/worst")
		})
	}
}
