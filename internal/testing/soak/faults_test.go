package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A target is what a fault may hit. Each fault takes the parts that it needs.
type target struct {
	*rig
	controller      *controller
	member, vswitch int
}

// A fault breaks something, and returns what mends it.
type fault struct {
	name                 string
	needsEtcd, needsDisk bool
	strike               func(target) (mend func())
}

var faults = slices.Concat([]fault{
	{name: "kill a controller", strike: killController},
	{name: "kill a controller", strike: killController}, // Twice, as it asks the most of the store.
	{name: "kill every controller", needsEtcd: true, strike: func(at target) func() {
		for _, c := range at.controllers {
			c.kill()
		}
		return at.startControllers
	}},
	{name: "zero a meta page", needsDisk: true, strike: zeroMetaPage},
	{name: "stop a controller", strike: func(at target) func() {
		at.controller.signal(syscall.SIGTERM)
		return at.controller.tend
	}},
	{name: "pause a controller", strike: func(at target) func() {
		at.controller.signal(syscall.SIGSTOP)
		return func() { at.controller.signal(syscall.SIGCONT) }
	}},
	{name: "kill a switch", strike: func(at target) func() {
		at.switches[at.vswitch].lab.RestartSwitch()
		return func() {}
	}},
	{name: "fill a switch", strike: fillSwitch},
	{name: "kill a member", needsEtcd: true, strike: func(at target) func() {
		at.members[at.member].Kill()
		return at.members[at.member].Restart
	}},
	{name: "kill every member", needsEtcd: true, strike: func(at target) func() {
		for _, m := range at.members {
			m.Kill()
		}
		return func() {
			for _, m := range at.members {
				m.Restart()
			}
		}
	}},
},
	cableFaults("the API", false, func(at target) []*proxy { return []*proxy{at.controller.api} }),
	cableFaults("OpenFlow", false, func(at target) []*proxy { return at.controller.openFlow[at.vswitch:][:1] }),
	cableFaults("etcd", true, func(at target) []*proxy { return at.controller.etcd }),
)

func killController(at target) func() {
	at.controller.kill()
	return at.controller.start
}

// fillSwitch has a switch refuse new flows, so that changes are stored and then undone.
func fillSwitch(at target) func() {
	sw := at.switches[at.vswitch]
	var tables []string
	for table := range 254 {
		tables = append(tables, fmt.Sprintf("%d=@full", table))
	}
	sw.lab.Vsctl("--", "--id=@full", "create", "Flow_Table", "flow_limit=1", "overflow_policy=refuse",
		"--", "set", "Bridge", sw.Name, "flow_tables="+strings.Join(tables, ","))
	return func() { sw.lab.Vsctl("clear", "Bridge", sw.Name, "flow_tables") }
}

func cableFaults(name string, needsEtcd bool, cables func(target) []*proxy) []fault {
	way := func(verb string, bad weather, begin, end func(*proxy, weather)) fault {
		return fault{name: verb + " " + name, needsEtcd: needsEtcd, strike: func(at target) func() {
			for _, p := range cables(at) {
				begin(p, bad)
			}
			return func() {
				for _, p := range cables(at) {
					end(p, weather{})
				}
			}
		}}
	}
	// One side does what it is asked, and the other never hears of it. A switch dials, but it is the one that answers.
	deaf := weather{holdCallee: name != "OpenFlow", holdCaller: name == "OpenFlow"}
	return []fault{
		way("cut", weather{refusing: true}, (*proxy).cut, (*proxy).set),
		way("stall", weather{holdCaller: true, holdCallee: true}, (*proxy).set, (*proxy).set),
		way("lose the answers of", deaf, (*proxy).set, (*proxy).cut),
	}
}

// A gremlin deals the faults from a shuffled deck, so that a short run has many kinds.
type gremlin struct {
	rig             *rig
	random          *rand.Rand
	deck            []fault
	struck, wrecked int
	counts          map[string]int
	// story is told if the test fails.
	story []string
}

func newGremlin(r *rig, seed uint64) *gremlin {
	g := &gremlin{rig: r, random: rand.New(rand.NewPCG(seed, uint64(len(r.members)))), counts: map[string]int{}}
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the last faults:\n%s", strings.Join(g.story[max(len(g.story)-3*roundFaults, 0):], "\n"))
		}
	})
	return g
}

func (g *gremlin) deal() fault {
	if len(g.deck) == 0 {
		g.deck = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.needsEtcd && g.rig.members == nil || f.needsDisk && g.rig.members != nil })
		g.random.Shuffle(len(g.deck), func(i, j int) { g.deck[i], g.deck[j] = g.deck[j], g.deck[i] })
	}
	f := g.deck[0]
	g.deck = g.deck[1:]
	return f
}

// strike has up to three faults overlap, and mends them. Most are aimed at the leader.
func (g *gremlin) strike(most int) {
	leader := g.rig.leader()
	var mends []func()
	for range min(1+g.random.IntN(3), most) {
		at := target{g.rig, pick(g.random, g.rig.controllers), g.random.IntN(max(len(g.rig.members), 1)), g.random.IntN(switchCount)}
		if g.random.IntN(4) > 0 {
			at.controller = leader
		}
		f := g.deal()
		g.wait(200 * time.Millisecond)
		g.tell(fmt.Sprintf("%s (controller %s, member %d, switch %d)", f.name, at.controller.api.address, at.member, at.vswitch))
		mends = append(mends, f.strike(at))
		g.struck++
		g.counts[f.name]++
	}
	// Some outlast a lease, a request to etcd, and the wait for a slow switch.
	g.wait(pick(g.random, []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, time.Second, 6 * time.Second}))
	for _, mend := range slices.Backward(mends) {
		mend()
	}
	g.tell("mended")
}

// wait is no wait for a result: it places a fault in time.
func (g *gremlin) wait(most time.Duration) { time.Sleep(time.Duration(g.random.Int64N(int64(most)))) }

func (g *gremlin) tell(event string) {
	g.story = append(g.story, time.Now().Format("15:04:05.000 ")+event)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
