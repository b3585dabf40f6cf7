package txn

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

const often = 20 * time.Millisecond

func TestRulesFollowAPortAndOthersHearNothing(t *testing.T) {
	r := newRig(t, 0)
	_, a, b := r.twoHosts()
	b.AddPort("vm2")
	r.awaitPort("vm2", "b")
	r.set("vm2", "10.0.0.2")
	revision, quiet := r.set("vm1", "10.0.0.1").Revision, r.flowMods(0xb)

	a.AddPort("vm1")
	r.awaitPort("vm1", "a")
	require.Equal(t, []string{"vm1"}, delivers(a, "10.0.0.1"))
	require.Equal(t, quiet, r.flowMods(0xb))

	a.DelPort("vm1")
	b.AddPort("vm1")
	r.awaitPort("vm1", "b")
	require.Equal(t, []string{"vm1"}, delivers(b, "10.0.0.1"))
	require.Empty(t, a.Flows())
	require.Equal(t, revision, r.Policy().Revision)
}

func TestAnAbsentSwitchKeepsItsPortsUntilItIsForgotten(t *testing.T) {
	r := newRig(t, 0)
	_, a, b := r.twoHosts()
	b.AddPort("vm1")
	r.awaitPort("vm1", "b")
	r.set("vm1", "10.0.0.1")
	_, err := r.remove("b")
	require.ErrorContains(t, err, "switch b is connected")

	before, _ := r.Fabric()
	r.bridges = []*ovstest.Bridge{a}
	r.restart()
	after, _ := r.Fabric()
	require.Equal(t, before, after)

	require.Equal(t, []string{"000000000000000b"}, r.accepted(r.remove("b")).Forgotten)
	r.awaitPort("vm1", "")
	r.restart()
	require.Len(t, r.queries.Switches().Switches, 1)
}

func TestAChangeOfTheFabricIsNeverRefused(t *testing.T) {
	fickle := module.New("fickle", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{On: func(here module.Host, _ module.Fabric) (*module.Transaction, error) {
			t := &module.Transaction{}
			if _, has := here.Ports["clash"]; has {
				t.Rules = []module.Rule{{Match: "ip4", Actions: `outport = "clash"; output;`}}
			}
			if _, has := here.Ports["error"]; has {
				return nil, errors.New("out of ideas")
			}
			if _, has := here.Ports["panic"]; has {
				panic("out of order")
			}
			for stage := 1; here.Ports["huge"].Up && stage < 300; stage++ {
				t.Rules = append(t.Rules, module.Rule{Stage: stage, Match: "arp", Actions: module.Actions(fmt.Sprintf("reg0 = %d; next;", stage))})
			}
			return t, nil
		}}, nil
	})
	const document = "{name: fickle, module: fickle, priority: 200}"
	r := newRig(t, 0, fickle)
	_, a, b := r.twoHosts()
	r.accepted(r.put(document))
	r.accepted(r.put("{name: fw, module: flows, priority: 50, rules: [{match: ip4.dst == 10.0.0.3, actions: drop;}]}"))

	a.AddPort("clash")
	r.awaitPort("clash", "a")
	require.Equal(t, []string{"clash"}, delivers(a, "10.0.0.3"))
	require.Equal(t, 1, r.queries.Transactions().Transactions[1].Errors)

	for i, c := range [][2]string{{"error", "out of ideas"}, {"panic", "out of order"}, {"huge", "the chain has more than"}} {
		port, reason, vm, address := c[0], c[1], fmt.Sprint("vm", i), fmt.Sprint("10.0.1.", i)
		a.AddPort(port)
		b.AddPort(vm)
		r.awaitPort(vm, "b")
		require.Regexp(t, "^switch a keeps its old rules: .*"+reason, strings.Join(r.queries.Transactions().Transactions[0].Status, "|"))
		require.Equal(t, []string{"clash"}, delivers(a, "10.0.0.3"))
		_, err := r.put(document)
		require.ErrorContains(t, err, reason, "whoever submits it is told")

		r.accepted(r.put(fmt.Sprintf(`{name: other, module: flows, priority: 300, rules: [{match: ip4.dst == %s, actions: 'outport = %q; output;', override: true}]}`, address, vm)))
		require.Equal(t, []string{vm}, delivers(b, address))
		r.accepted(r.remove("other"))
		a.DelPort(port)
		r.awaitPort(port, "")
		require.Empty(t, r.queries.Transactions().Transactions[0].Status)
	}
}

func TestEventsMayBeLateRepeatedOrLost(t *testing.T) {
	r := newRig(t, often)
	_, a, b := r.twoHosts()
	const machines = 4
	for i := range machines {
		r.set(fmt.Sprint("vm", i), fmt.Sprint("10.0.0.", i))
	}
	random, at := rand.New(rand.NewPCG(6, 7)), map[int]*ovstest.Bridge{}
	for range 4 {
		var late []uint64
		for range 6 {
			r.deaf.Store(random.IntN(3) > 0)
			i := random.IntN(machines)
			if at[i] != nil {
				at[i].DelPort(fmt.Sprint("vm", i))
			}
			if at[i] = []*ovstest.Bridge{a, b, nil}[random.IntN(3)]; at[i] != nil {
				at[i].AddPort(fmt.Sprint("vm", i))
			}
			late = append(late, 0xa, 0xb)
		}
		random.Shuffle(len(late), func(i, j int) { late[i], late[j] = late[j], late[i] })
		for _, id := range late[:random.IntN(2)*len(late)/2] {
			r.fleet.PortsChanged(r.fleet.Datapath(id).Conn())
		}

		for i := range machines {
			port, on := fmt.Sprint("vm", i), ""
			if at[i] != nil {
				on = at[i].Name
			}
			r.awaitPort(port, on)
		}
		for i := range machines {
			for _, bridge := range r.bridges {
				ovstest.WaitFor(t, "packets to follow the port", func() bool {
					return slices.Equal(delivers(bridge, fmt.Sprint("10.0.0.", i)), []string{fmt.Sprint("vm", i)}) == (bridge == at[i])
				})
			}
		}
	}
}

func TestAnEventIsTriedAgainUntilItIsStored(t *testing.T) {
	r := newRig(t, time.Hour)
	_, a, _ := r.twoHosts()
	r.set("vm1", "10.0.0.1")
	r.disk.full.Store(true)
	a.AddPort("vm1")
	ovstest.WaitFor(t, "several tries", func() bool { return r.disk.refused.Load() >= 4 })
	require.Empty(t, a.Flows())

	r.disk.full.Store(false)
	r.awaitPort("vm1", "a")
	require.Equal(t, []string{"vm1"}, delivers(a, "10.0.0.1"))
}

func TestAReleasedZoneIsEmptiedAndThenFreed(t *testing.T) {
	r := newRig(t, time.Hour)
	lab, a, b := r.twoHosts()
	r.accepted(r.put("{name: fw, module: firewall, priority: 200, spec: {stateful: true, default: allow}}"))
	switchA := func() policy.Switch { return r.Policy().Switches()[0] }
	zoneOf := func(name string) uint16 { return switchA().Zones[lang.Name(lang.NamedZone(name).Name)] }
	connections := func(zone uint16) bool {
		return strings.Contains(lab.Appctl("dpctl/dump-conntrack", fmt.Sprint("zone=", zone)), "udp")
	}
	for _, port := range []string{"vm1", "vm2", "vm3"} {
		a.AddPort(port)
		r.awaitPort(port, "a")
		r.set(port, "10.0.0."+port[2:])
		require.Equal(t, []string{port}, delivers(a, "10.0.0."+port[2:]))
	}
	zones := map[string]uint16{"vm1": zoneOf("vm1"), "vm2": zoneOf("vm2"), "vm3": zoneOf("vm3")}
	require.True(t, connections(zones["vm1"]))

	r.set("vm1", "")
	ovstest.WaitFor(t, "the flush", func() bool { return !connections(zones["vm1"]) })
	r.set("vm1", "10.0.0.1")
	require.NotEqual(t, zones["vm1"], zoneOf("vm1"))

	// One that is released while its switch is away waits for it.
	r.bridges, r.sweeps = []*ovstest.Bridge{b}, often
	r.restart()
	r.set("vm2", "")
	require.True(t, connections(zones["vm2"]))
	require.Len(t, switchA().Released, 2)
	r.attach(a)
	ovstest.WaitFor(t, "the zones to be free", func() bool { return len(switchA().Released) == 0 })
	require.False(t, connections(zones["vm2"]))
	require.True(t, connections(zones["vm3"]))
}
