package txn

import (
	"context"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/txn/policy"
	"github.com/flowpact/flowpact/internal/txn/report"
)

// The outcomes of a change.
const (
	outcomeApplied   = "applied"
	outcomeUnchanged = "unchanged"
	outcomeRejected  = "rejected"
	outcomeInvalid   = "invalid"
	outcomeRefused   = "refused"
	outcomeFailed    = "failed"
)

// metrics holds what is counted as it happens. The rest is read at each scrape.
type metrics struct {
	changes, rejected *prometheus.CounterVec
	swept             prometheus.Counter
}

func newMetrics(modules []string) *metrics {
	m := &metrics{
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "flowpact_changes_total", Help: "Changes submitted, by outcome. Plans do not count.",
		}, []string{"outcome"}),
		rejected: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "flowpact_rules_rejected_total", Help: "Rules with an error in a rejected change. Plans do not count.",
		}, []string{"module", "kind"}),
		swept: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "flowpact_swept_total", Help: "Flows, groups and meters that a periodic full sync removed.",
		}),
	}
	// A series must exist at zero for its first increase to be seen.
	for _, outcome := range []string{outcomeApplied, outcomeUnchanged, outcomeRejected, outcomeInvalid, outcomeRefused, outcomeFailed} {
		m.changes.WithLabelValues(outcome)
	}
	for _, module := range modules {
		for _, kind := range []string{"dependency", "expectation", "intersection", "limit", "shadowing"} {
			m.rejected.WithLabelValues(module, kind)
		}
	}
	return m
}

// record counts and logs the end of a change.
func (m *Manager) record(_ context.Context, verdict *client.Report, err error) {
	outcome := outcomeOf(verdict, err)
	m.metrics.changes.WithLabelValues(outcome).Inc()
	switch outcome {
	case outcomeInvalid:
		m.log.Info("change "+outcome, "reason", err)
		return
	case outcomeRefused, outcomeFailed:
		m.log.Error("change "+outcome, "reason", err)
		return
	case outcomeRejected:
		counted := map[[2]string]bool{} // Each switch may have its own witness of one error.
		for _, finding := range verdict.Findings {
			if key := [2]string{finding.Rule, finding.Kind}; finding.Severity == client.SeverityError && !counted[key] {
				counted[key] = true
				m.metrics.rejected.WithLabelValues(finding.Sources[0].Module, finding.Kind).Inc()
			}
		}
	}
	var names []string
	for _, txn := range verdict.Transactions {
		names = append(names, txn.Name)
	}
	m.log.Info("change "+outcome, "transactions", names, "revision", verdict.Revision, "findings", len(verdict.Findings))
}

func outcomeOf(verdict *client.Report, err error) string {
	if err != nil {
		switch status := report.Problem(err).Status; {
		case status < http.StatusInternalServerError:
			return outcomeInvalid
		case status == http.StatusBadGateway:
			return outcomeRefused
		}
		return outcomeFailed
	}
	switch {
	case !verdict.Accepted:
		return outcomeRejected
	case len(verdict.Forgotten) > 0, slices.ContainsFunc(verdict.Transactions, func(t client.TransactionChange) bool { return t.Op != client.Unchanged }):
		return outcomeApplied
	}
	return outcomeUnchanged
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("flowpact_"+name, help, labels, nil)
}

var (
	connectedDesc    = describe("switches_connected", "Switches that are connected.")
	behindDesc       = describe("switches_behind", "Connected switches that do not hold their chain.")
	deadDesc         = describe("gateways_dead", "Gateways that have stopped forwarding.")
	revisionDesc     = describe("revision", "The number of the last change.")
	transactionsDesc = describe("transactions", "Live transactions.")
	findingsDesc     = describe("findings", "Findings that stand on live rules.", "severity")
	flowModsDesc     = describe("flow_mods_total", "Flow changes sent to switches.")
	groupModsDesc    = describe("group_mods_total", "Group changes sent to switches.")
	packetInsDesc    = describe("packet_ins_total", "Packets that switches sent to the controller.")
	droppedDesc      = describe("packet_ins_dropped_total", "Packet-ins that nobody acted on.")
)

// Describe implements [prometheus.Collector].
func (m *Manager) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, descs) }

// Collect implements [prometheus.Collector].
func (m *Manager) Collect(metrics chan<- prometheus.Metric) {
	m.metrics.changes.Collect(metrics)
	m.metrics.rejected.Collect(metrics)
	m.metrics.swept.Collect(metrics)
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	counter := func(desc *prometheus.Desc, value uint64) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value))
	}

	list := m.Transactions()
	var errors, warnings, notes int
	for _, txn := range list.Transactions {
		errors, warnings, notes = errors+txn.Errors, warnings+txn.Warnings, notes+txn.Notes
	}
	gauge(revisionDesc, int(list.Revision))
	gauge(transactionsDesc, len(list.Transactions))
	gauge(findingsDesc, errors, string(client.SeverityError))
	gauge(findingsDesc, warnings, string(client.SeverityWarning))
	gauge(findingsDesc, notes, string(client.SeverityNote))

	gauge(deadDesc, len(slices.DeleteFunc(m.Policy().Switches(), func(sw policy.Switch) bool { return !sw.Dead })))

	connected, behind, totals := m.census()
	gauge(connectedDesc, connected)
	gauge(behindDesc, behind)
	counter(flowModsDesc, totals.FlowMods)
	counter(groupModsDesc, totals.GroupMods)
	counter(packetInsDesc, totals.PacketIns)
	counter(droppedDesc, totals.DroppedPacketIns)
}
