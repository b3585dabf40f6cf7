package main

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	groupSize     = 50
	rulesPerGroup = 10
)

// A groupsJob is one network of ports, all on the switch, in groups of 50. Each group
// gets ten stateful ingress rules: five from other groups and five from prefixes. Then
// ports that are elsewhere join the first group one by one, and it gets further rules.
type groupsJob struct{ ports int }

func (j groupsJob) groups() int { return j.ports / groupSize }

func portName(i int) string { return fmt.Sprint("p", i) }

func portAddress(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 0, byte(i / 250), byte(i%250 + 1)})
}

func remoteName(k int) string { return fmt.Sprint("r", k) }

func remoteAddress(k int) netip.Addr { return netip.AddrFrom4([4]byte{10, 1, 0, byte(k + 1)}) }

// A groupRule admits a TCP port from a prefix, or if it has none from another group.
type groupRule struct {
	group, port, fromGroup int
	fromPrefix             string
}

func (j groupsJob) rulesOf(g int) (rules []groupRule) {
	for r := range rulesPerGroup {
		rule := groupRule{group: g, port: 1000 + rulesPerGroup*g + r, fromGroup: (g + 1 + r%(j.groups()-1)) % j.groups()}
		if r >= rulesPerGroup/2 {
			rule.fromPrefix = fmt.Sprintf("172.16.%d.0/24", r)
		}
		rules = append(rules, rule)
	}
	return rules
}

func (j groupsJob) portNames() (names []string) {
	for i := range j.ports {
		names = append(names, portName(i))
	}
	return names
}

// A groupsSystem holds the job's ports and groups. Its changes return their times.
type groupsSystem interface {
	system
	applyRules() float64
	// addRemotes makes the ports that are elsewhere, in no group.
	addRemotes()
	join(remote int) float64
	addRule(groupRule) float64
}

type groupsResult struct {
	apply, addMember, addRule   float64
	flowsAdded, flows, resident float64
}

func compareGroups(b *bench, ports int) {
	job := groupsJob{b.scaled(ports, groupSize, 2*groupSize)}
	tenth := groupsJob{max(2, job.groups()/10) * groupSize}
	document, neutron := job.side("document", job.inDocument), job.side("Neutron API", job.inNeutron)
	peer := job.side("OVN", job.inOVN)
	smallDocument, smallNeutron := tenth.side(fmt.Sprint(tenth.ports, " ports"), tenth.inDocument), tenth.side(fmt.Sprint(tenth.ports, " ports"), tenth.inNeutron)
	sides := []*side[groupsResult]{neutron, peer, document}
	grows := b.tenth && tenth != job
	if grows {
		sides = append(sides, smallNeutron, smallDocument)
	}
	alternate(b, sides...)

	apply := func(r groupsResult) float64 { return r.apply }
	resident := func(r groupsResult) float64 { return r.resident }
	for _, pair := range [][2]*side[groupsResult]{{neutron, smallNeutron}, {document, smallDocument}} {
		small := atMost(0.1)
		if pair[0] == document {
			small = atMost(0.2) // It is sent whole.
		}
		c := compare(b.table, fmt.Sprintf("Security groups, %d ports", job.ports), pair[0], peer)
		c.row("apply all rules", seconds, atMost(0.2), apply)
		c.row("add one member address", seconds, small, func(r groupsResult) float64 { return r.addMember })
		c.row("add one rule", seconds, small, func(r groupsResult) float64 { return r.addRule })
		c.row("flows that the rules add", count, atMost(1), func(r groupsResult) float64 { return r.flowsAdded })
		c.row("flows in all", count, atMost(1), func(r groupsResult) float64 { return r.flows })
		c.row("resident memory", megabytes, atMost(0.5), resident)
		if grows {
			inStep := atMost(1.2 * float64(job.ports) / float64(tenth.ports))
			c = compare(b.table, "Growth with the ports", pair[0], pair[1])
			c.row("apply all rules", seconds, inStep, apply)
			c.row("resident memory", megabytes, inStep, resident)
		}
	}
}

func (j groupsJob) side(name string, start func(*bridge) (system groupsSystem, label string)) *side[groupsResult] {
	return &side[groupsResult]{name: name, measure: func(t *trial) (r groupsResult) {
		b := t.startBridge(portName(0), portName(groupSize))
		s, label := start(b)
		step := func(name string, f func() float64) float64 {
			return s.step(fmt.Sprintf("groups-%d-%s-%s", j.ports, label, name), f)
		}

		var added size
		r.apply, added = b.growth(func() float64 { return step("apply", s.applyRules) }, s.settle)
		r.flowsAdded, r.flows = added.flows, b.count("")
		filtered := b.tcpPorts()
		for g := range j.groups() {
			for _, rule := range j.rulesOf(g) {
				require.True(t, filtered[strconv.Itoa(rule.port)], "no flow has port %d", rule.port)
			}
		}
		b.admits(j.rulesOf(0)[0])

		s.addRemotes()
		s.settle()
		r.addMember = step("add-member", func() float64 {
			return t.repeat(func(k int) float64 {
				before := b.countFrom(remoteAddress(k))
				took := s.join(k)
				require.Greater(t, b.countFrom(remoteAddress(k)), before, "the new member has no flow")
				return took
			})
		})
		r.addRule = step("add-rule", func() float64 {
			return t.repeat(func(k int) float64 {
				rule := groupRule{group: 0, port: 60000 + k, fromGroup: 1}
				took := s.addRule(rule)
				require.Positive(t, b.count(fmt.Sprint("tcp,tp_dst=", rule.port)), "the new rule has no flow")
				b.admits(rule)
				return took
			})
		})
		r.resident = s.resident()
		return r
	}}
}

// admits tries a rule of the first group that names the second.
func (b *bridge) admits(rule groupRule) {
	from, to := host(portAddress(groupSize)), host(portAddress(0))
	require.Equal(b.t, fmt.Sprintf("%s %v:%d", portName(0), to.IP, rule.port), b.connect(portName(groupSize), from, to, rule.port))
}

// settle gives the controller the time that OVN gets to come to rest.
func (c *controller) settle() {
	c.awaitSync(1)
	time.Sleep(c.t.pause())
}
