package view

import (
	"slices"
	"sync"
	"weak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/policy"
)

// Collector returns the metrics that are read at each scrape.
func (q *Queries) Collector() prometheus.Collector { return &collector{queries: q} }

type collector struct {
	queries *Queries

	// counts are those of the last scrape, as each takes a pass over all rules.
	mu     sync.Mutex
	counts map[weak.Pointer[compile.Program]]compile.FlowCounts
}

// countFlows sums the flow counts of the connected switches' programs.
func (c *collector) countFlows(p *policy.Policy) (total compile.FlowCounts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.counts
	c.counts = map[weak.Pointer[compile.Program]]compile.FlowCounts{}
	for _, sw := range p.Switches() {
		d := c.queries.Fleet.Datapath(sw.ID)
		if d == nil {
			continue
		}
		program := p.ChainOf(sw).Program
		key := weak.Make(program)
		count, known := c.counts[key]
		if !known {
			if count, known = last[key]; !known {
				count = program.CountFlows()
			}
			c.counts[key] = count
		}
		total = compile.FlowCounts{Flows: total.Flows + count.Flows + d.EdgeFlows(), Shared: total.Shared + count.Shared, Merged: total.Merged + count.Merged}
	}
	return total
}

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("flowpact_"+name, help, labels, nil)
}

var (
	knownDesc        = newDesc("switches_known", "Switches that have connected, and have not been forgotten.")
	connectedDesc    = newDesc("switches_connected", "Switches that are connected.")
	connectionsDesc  = newDesc("switch_connections_total", "Times that a switch has connected and was given its chain.")
	behindDesc       = newDesc("switches_behind", "Connected switches that do not hold their chain.")
	unadoptedDesc    = newDesc("switches_unadopted", "Switches that hold foreign flows, and wait to be adopted.")
	problemsDesc     = newDesc("switch_problems", "Problems that stand in the set-up of connected switches.", "kind")
	driftDesc        = newDesc("drift_repairs_total", "Flows, groups and meters that were put right after others had changed them.")
	deadDesc         = newDesc("gateways_dead", "Gateways that have stopped forwarding.")
	revisionDesc     = newDesc("revision", "The number of the last change.")
	transactionsDesc = newDesc("transactions", "Live transactions.")
	rulesDesc        = newDesc("rules", "Rules of the live transactions.")
	findingsDesc     = newDesc("findings", "Findings that stand on live rules.", "severity")
	flowsDesc        = newDesc("flows", "Flows of the chains of connected switches, without learnt ones.")
	savedDesc        = newDesc("flows_saved", "Flows that connected switches are spared, as rules are shared or merged.", "resolution")
	flowModsDesc     = newDesc("flow_mods_total", "Flow changes sent to switches.")
	groupModsDesc    = newDesc("group_mods_total", "Group changes sent to switches.")
	packetInsDesc    = newDesc("packet_ins_total", "Packets that switches sent to the controller.")
	droppedDesc      = newDesc("packet_ins_dropped_total", "Packet-ins that nobody acted on.")
)

// A scrape takes the values that are read on demand.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value int, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (s scrape) counter(desc *prometheus.Desc, value uint64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

// Describe implements [prometheus.Collector]. It names nothing, as metrics come and go with the documents.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	c.collectTransactions(metrics)
	c.collectSwitches(metrics)
	c.collectWatched(metrics)
	c.collectModules(metrics)
}

func (c *collector) collectTransactions(s scrape) {
	list := c.queries.stored()
	var rules, errors, warnings, notes int
	for _, txn := range list.Transactions {
		rules, errors, warnings, notes = rules+txn.Rules, errors+txn.Errors, warnings+txn.Warnings, notes+txn.Notes
	}
	s.gauge(revisionDesc, int(list.Revision))
	s.gauge(transactionsDesc, len(list.Transactions))
	s.gauge(rulesDesc, rules)
	s.gauge(findingsDesc, errors, string(client.SeverityError))
	s.gauge(findingsDesc, warnings, string(client.SeverityWarning))
	s.gauge(findingsDesc, notes, string(client.SeverityNote))
}

func (c *collector) collectSwitches(s scrape) {
	p := c.queries.Policy()
	s.gauge(knownDesc, len(p.Switches()))
	s.gauge(deadDesc, len(slices.DeleteFunc(p.Switches(), func(sw policy.Switch) bool { return !sw.Dead })))

	count := c.countFlows(p)
	s.gauge(flowsDesc, count.Flows)
	s.gauge(savedDesc, count.Shared, string(conflict.Shared))
	s.gauge(savedDesc, count.Merged, string(conflict.Merged))

	stats := c.queries.Fleet.Stats()
	s.gauge(connectedDesc, stats.Connected)
	s.gauge(behindDesc, stats.Behind)
	s.gauge(unadoptedDesc, stats.Unadopted)
	s.counter(connectionsDesc, stats.Connections)
	problems := map[client.SwitchProblemKind]int{client.NoDatabase: 0, client.InBand: 0, client.AmbiguousPort: 0, client.UnswitchedPort: 0, client.TooManyRecirculations: 0}
	for _, d := range c.queries.Fleet.Datapaths() {
		for _, problem := range c.queries.Fleet.Problems(d) {
			problems[problem.Kind]++
		}
	}
	for kind, count := range problems {
		s.gauge(problemsDesc, count, string(kind))
	}
	s.counter(driftDesc, stats.Drifted)
	s.counter(flowModsDesc, stats.FlowMods)
	s.counter(groupModsDesc, stats.GroupMods)
	s.counter(packetInsDesc, stats.PacketIns)
	s.counter(droppedDesc, stats.DroppedPacketIns)
}
