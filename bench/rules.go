package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

// A listRule is one line of an access list. Each client /24 has ten: nine that send a
// service of some servers to a port, and one that overlaps them all and drops the rest.
type listRule struct {
	from, to netip.Prefix
	protocol string
	port     int
	output   string
}

var listPorts = []string{"in", "p1", "p2", "p3"}

func nthRule(i int) listRule {
	scatter := func(n int) uint32 { return uint32(n) * 2654435761 } // odd, so it repeats no low bits
	clients, servers := scatter(i/10), scatter(i)
	r := listRule{from: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(clients >> 8), byte(clients), 0}), 24)}
	if i%10 == 9 {
		return r
	}
	if i%3 == 0 {
		r.from = netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(clients >> 8), byte(clients), byte(servers >> 24)}), 32)
	}
	r.to = netip.PrefixFrom(netip.AddrFrom4([4]byte{172, 16 + byte(servers>>16)%16, byte(servers >> 8), byte(servers)}), []int{32, 32, 28, 24}[i%4]).Masked()
	r.protocol, r.port, r.output = []string{"tcp", "tcp", "udp"}[i/7%3], 1000+i%5000, listPorts[1+i%3]
	return r
}

func (r listRule) json() string {
	if r.output == "" {
		return fmt.Sprintf(`{"match": "ip4.src == %v", "actions": "drop;"}`, r.from)
	}
	return fmt.Sprintf(`{"match": "ip4.src == %v && ip4.dst == %v && %s.dst == %d", "actions": "outport = \"%s\"; output;"}`, r.from, r.to, r.protocol, r.port, r.output)
}

// extraRule is the kth of those that are added singly. It overlaps no other.
func extraRule(k int) listRule {
	return listRule{netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, byte(k), 0}), 24), netip.MustParsePrefix("172.16.0.1/32"), "tcp", 60000 + k, "p1"}
}

func (r listRule) match() string {
	return fmt.Sprintf("%s,nw_src=%v,nw_dst=%v,tp_dst=%d", r.protocol, r.from, r.to, r.port)
}

func flowsDocument(name string, priority int, rules string) string {
	return fmt.Sprintf(`{"name": %q, "module": "flows", "priority": %d, "rules": [%s]}`, name, priority, "\n"+rules+"\n")
}

func accessList(n int) string { return list(n, ",\n", func(i int) string { return nthRule(i).json() }) }

type rulesResult struct {
	install, addOne float64
	// Only flowpact has the rest.
	edit, restart, restartMods, peak float64
}

// A rulesJob is an access list. The peer installs the flows that flowpact made of it.
type rulesJob struct {
	n     int
	flows []string
}

func compareRules(b *bench) {
	job := &rulesJob{n: b.scaled(100_000, 100, 100)}
	ours, peer := &side[rulesResult]{name: "flowpact", measure: job.byFlowpact}, &side[rulesResult]{name: "ovs-ofctl", measure: job.byOfctl}
	small := &side[rulesResult]{name: "a tenth", measure: (&rulesJob{n: job.n / 10}).byFlowpact}
	if b.tenth {
		alternate(b, ours, peer, small)
	} else {
		alternate(b, ours, peer)
	}
	install := func(r rulesResult) float64 { return r.install }
	restart := func(r rulesResult) float64 { return r.restart }

	c := compare(b.table, fmt.Sprintf("%d rules", job.n), ours, peer)
	c.row("install from a JSON file", seconds, atMost(1.5), install)
	c.row("add one", seconds, atMost(1), func(r rulesResult) float64 { return r.addOne })
	b.table.row("add one, by sending the whole document again", seconds,
		ours.figure(func(r rulesResult) float64 { return r.edit }), peer.figure(func(r rulesResult) float64 { return r.addOne }), bar{})

	b.table.start("A restart with those rules", "restart", "first install")
	b.table.row("until in sync", seconds, ours.figure(restart), ours.figure(install), atMost(1))
	b.table.row("flow-mods, at worst", count, figure{slices.Max(ours.figure(func(r rulesResult) float64 { return r.restartMods }))}, nil, noMoreThan(0))
	if b.tenth {
		c = compare(b.table, "Growth with the rules", ours, small)
		c.row("install", seconds, atMost(10), install)
		c.row("peak memory", megabytes, atMost(10), func(r rulesResult) float64 { return r.peak })
	}
}

func (j *rulesJob) byFlowpact(t *trial) (r rulesResult) {
	b := t.startBridge(listPorts...)
	c := b.control()
	name, rules := fmt.Sprintf("rules-%d-", j.n), accessList(j.n)
	r.install = c.step(name+"install", func() float64 { return c.apply(flowsDocument("list", 500, rules)) })
	j.check(b)
	r.peak, j.flows = c.peak(), b.Flows()

	// The switch is pointed at the new process at once, so that its back-off is not timed.
	c.stop()
	var end func()
	r.restart = timed(func() {
		c = t.spawnController(c.state, b.lab.Path("restarted.sock"))
		end = c.profile(name + "restart")
		c.awaitAPI()
		b.Connect(c.openflow)
		c.awaitSync(1)
	})
	end()
	r.restartMods = c.metric("flowpact_flow_mods_total")
	require.True(t, slices.Equal(j.flows, b.Flows()), "the restart changed the flows")

	extras := []string{rules}
	r.addOne = c.step(name+"add-one", func() float64 {
		return t.repeat(func(k int) float64 {
			rule := client.File{Content: extraRule(k).json()}
			extras = append(extras, rule.Content)
			return b.addRule(extraRule(k), func() float64 {
				return c.commit(func() (*client.Report, error) { return c.client.Append(t.ctx, "list", rule) })
			})
		})
	})
	last := extraRule(maxRepeats)
	edited := flowsDocument("list", 500, last.json()+",\n"+strings.Join(extras, ",\n"))
	r.edit = c.step(name+"edit", func() float64 { return b.addRule(last, func() float64 { return c.submit(edited) }) })
	return r
}

func (j *rulesJob) byOfctl(t *trial) (r rulesResult) {
	b := t.startBridge(listPorts...)
	r.install = b.bundle("add-flows", t.file("*.flows", strings.Join(j.flows, "\n")+"\n"))
	j.check(b)
	require.True(t, slices.Equal(j.flows, b.Flows()), "the two switches hold different flows")

	// The new flows go where those of the list are, and act like its first.
	model := b.Ofctl("dump-flows", "--no-stats", nthRule(0).match())
	_, actions, _ := strings.Cut(model, " actions=")
	r.addOne = t.repeat(func(k int) float64 {
		flow := fmt.Sprintf("table=%v,%s actions=%s", t.numberAfter("table=", model), extraRule(k).match(), actions)
		return b.addRule(extraRule(k), func() float64 { return b.bundle("add-flow", flow) })
	})
	return r
}

// check sees that each rule has a flow, and tries some with packets.
func (j *rulesJob) check(b *bridge) {
	require.EqualValues(b.t, j.n, b.count("ip,nw_src=10.0.0.0/8"))
	for i := 0; i < j.n; i += 1 + j.n/20 {
		if r := nthRule(i); r.protocol == "tcp" {
			b.tryRule(r)
			require.Empty(b.t, b.connect("in", host(r.from.Addr()), host(r.to.Addr()), 999))
		}
	}
}

func (b *bridge) tryRule(r listRule) {
	require.Equal(b.t, fmt.Sprintf("%s %v:%d", r.output, r.to.Addr(), r.port), b.connect("in", host(r.from.Addr()), host(r.to.Addr()), r.port))
}

// addRule returns the time of a change, after which a rule must hold.
func (b *bridge) addRule(r listRule, change func() float64) float64 {
	took := change()
	b.tryRule(r)
	return took
}
