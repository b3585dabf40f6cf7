package txn

import (
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/policy"
)

// A phase is one part of a change that is timed.
type phase string

const (
	phaseJudge   phase = "judge"
	phaseStore   phase = "store"
	phaseInstall phase = "install"
)

// errorKinds are those of the findings that can reject a change.
var errorKinds = []conflict.Kind{conflict.Dependency, conflict.Intersection, conflict.Limit, conflict.Loop, conflict.Shadowing, conflict.Unmet}

// metrics holds what is counted as it happens. The rest is read at each scrape.
// No label has a value that a document or a switch chooses.
type metrics struct {
	changes, rejected *prometheus.CounterVec
	phases            *prometheus.HistogramVec
	connections       prometheus.Counter

	// censuses are those of the last scrape, as each takes a pass over all rules.
	censusMu sync.Mutex
	censuses map[weak.Pointer[compile.Program]]compile.Census
}

// newMetrics takes what rules are attributed to: the modules and the owners.
func newMetrics(modules []string) *metrics {
	m := &metrics{
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "flowpact_changes_total", Help: "Changes submitted, by outcome. Plans do not count.",
		}, []string{"outcome"}),
		rejected: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "flowpact_rules_rejected_total", Help: "Rules with an error in a rejected change. Plans do not count.",
		}, []string{"module", "kind"}),
		phases: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "flowpact_change_duration_seconds", Help: "Time to judge, store and install a change. Plans do not count.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}, []string{"phase"}),
		connections: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "flowpact_switch_connections_total", Help: "Times that a switch has connected and was given its chain.",
		}),
	}
	// A series must exist at zero for its first increase to be seen.
	for _, outcome := range []string{outcomeApplied, outcomeUnchanged, outcomeRejected, outcomeInvalid, outcomeRefused, outcomeCancelled, outcomeFailed} {
		m.changes.WithLabelValues(outcome)
	}
	for _, p := range []phase{phaseJudge, phaseStore, phaseInstall} {
		m.phases.WithLabelValues(string(p))
	}
	for _, module := range modules {
		for _, kind := range errorKinds {
			m.rejected.WithLabelValues(module, string(kind))
		}
	}
	return m
}

// observe notes how long a phase has taken.
func (m *Manager) observe(p phase, since time.Time) {
	m.metrics.phases.WithLabelValues(string(p)).Observe(time.Since(since).Seconds())
}

func (m *metrics) countRejected(findings []client.Finding) {
	counted := map[[2]string]bool{} // Each switch may have its own witness of one error.
	for _, finding := range findings {
		if key := [2]string{finding.Rule, finding.Kind}; finding.Severity == client.SeverityError && !counted[key] {
			counted[key] = true
			m.rejected.WithLabelValues(finding.Sources[0].Module, finding.Kind).Inc()
		}
	}
}

// countFlows sums the censuses of the connected switches' programs.
func (m *Manager) countFlows(p *policy.Policy) (total compile.Census) {
	m.metrics.censusMu.Lock()
	defer m.metrics.censusMu.Unlock()
	last := m.metrics.censuses
	m.metrics.censuses = map[weak.Pointer[compile.Program]]compile.Census{}
	for _, sw := range p.Switches() {
		l := m.link(sw.ID)
		if l == nil {
			continue
		}
		program := p.ChainOf(sw).Program
		key := weak.Make(program)
		census, known := m.metrics.censuses[key]
		if !known {
			if census, known = last[key]; !known {
				census = program.Census()
			}
			m.metrics.censuses[key] = census
		}
		total = compile.Census{Flows: total.Flows + census.Flows + l.EdgeFlows(), Shared: total.Shared + census.Shared, Merged: total.Merged + census.Merged}
	}
	return total
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("flowpact_"+name, help, labels, nil)
}

var (
	knownDesc        = describe("switches_known", "Switches that have connected, and have not been forgotten.")
	connectedDesc    = describe("switches_connected", "Switches that are connected.")
	behindDesc       = describe("switches_behind", "Connected switches that do not hold their chain.")
	unadoptedDesc    = describe("switches_unadopted", "Switches that hold foreign flows, and wait to be adopted.")
	problemsDesc     = describe("switch_problems", "Problems that stand in the set-up of connected switches.", "kind")
	driftDesc        = describe("drift_repairs_total", "Flows, groups and meters that were put right after others had changed them.")
	deadDesc         = describe("gateways_dead", "Gateways that have stopped forwarding.")
	revisionDesc     = describe("revision", "The number of the last change.")
	transactionsDesc = describe("transactions", "Live transactions.")
	rulesDesc        = describe("rules", "Rules of the live transactions.")
	findingsDesc     = describe("findings", "Findings that stand on live rules.", "severity")
	flowsDesc        = describe("flows", "Flows of the chains of connected switches, without learnt ones.")
	savedDesc        = describe("flows_saved", "Flows that connected switches are spared, as rules are shared or merged.", "resolution")
	flowModsDesc     = describe("flow_mods_total", "Flow changes sent to switches.")
	groupModsDesc    = describe("group_mods_total", "Group changes sent to switches.")
	packetInsDesc    = describe("packet_ins_total", "Packets that switches sent to the controller.")
	droppedDesc      = describe("packet_ins_dropped_total", "Packet-ins that nobody acted on.")
)

// A scrape takes the values that are read on demand.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value int, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (s scrape) counter(desc *prometheus.Desc, value uint64) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value))
}

// Describe implements [prometheus.Collector].
func (m *Manager) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, descs) }

// Collect implements [prometheus.Collector].
func (m *Manager) Collect(metrics chan<- prometheus.Metric) {
	m.metrics.changes.Collect(metrics)
	m.metrics.rejected.Collect(metrics)
	m.metrics.phases.Collect(metrics)
	m.metrics.connections.Collect(metrics)
	m.collectTransactions(metrics)
	m.collectSwitches(metrics)
}

func (m *Manager) collectTransactions(s scrape) {
	list := m.Transactions()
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

func (m *Manager) collectSwitches(s scrape) {
	p := m.Policy()
	s.gauge(knownDesc, len(p.Switches()))
	s.gauge(deadDesc, len(slices.DeleteFunc(p.Switches(), func(sw policy.Switch) bool { return !sw.Dead })))

	census := m.countFlows(p)
	s.gauge(flowsDesc, census.Flows)
	s.gauge(savedDesc, census.Shared, string(conflict.Shared))
	s.gauge(savedDesc, census.Merged, string(conflict.Merged))

	connected, behind, totals := m.census()
	s.gauge(connectedDesc, connected)
	s.gauge(behindDesc, behind)
	s.gauge(unadoptedDesc, len(m.strangers.all()))
	problems := map[client.SwitchProblemKind]int{client.NoDatabase: 0, client.InBand: 0, client.AmbiguousPort: 0}
	for _, l := range m.allLinks() {
		for _, problem := range l.Problems() {
			problems[problem.Kind]++
		}
	}
	for kind, count := range problems {
		s.gauge(problemsDesc, count, string(kind))
	}
	s.counter(driftDesc, totals.Drifted)
	s.counter(flowModsDesc, totals.FlowMods)
	s.counter(groupModsDesc, totals.GroupMods)
	s.counter(packetInsDesc, totals.PacketIns)
	s.counter(droppedDesc, totals.DroppedPacketIns)
}
