package outcome

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/txn"
)

// errorKinds are those of the findings that can reject a change.
var errorKinds = []conflict.Kind{
	conflict.Dependency, conflict.Intersection, conflict.Limit, conflict.Loop, conflict.Owns, conflict.Service, conflict.Shadowing, conflict.Undecided, conflict.Unmet,
}

// metrics holds what is counted as it happens. No label has a value that a document or a switch chooses.
type metrics struct {
	changes, rejected *prometheus.CounterVec
	phases            *prometheus.HistogramVec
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
	}
	// A series must exist at zero for its first increase to be seen.
	for _, outcome := range []string{outcomeApplied, outcomeUnchanged, outcomeRejected, outcomeInvalid, outcomeRefused, outcomeCancelled, outcomeFailed} {
		m.changes.WithLabelValues(outcome)
	}
	for _, p := range []txn.Phase{txn.Judging, txn.Storing, txn.Installing} {
		m.phases.WithLabelValues(string(p))
	}
	for _, module := range modules {
		for _, kind := range errorKinds {
			m.rejected.WithLabelValues(module, string(kind))
		}
	}
	return m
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

// Timed implements [txn.Observer].
func (r *Recorder) Timed(phase txn.Phase, took time.Duration) {
	r.metrics.phases.WithLabelValues(string(phase)).Observe(took.Seconds())
}

// Collectors returns the recorder's metrics.
func (r *Recorder) Collectors() []prometheus.Collector {
	return []prometheus.Collector{r.metrics.changes, r.metrics.rejected, r.metrics.phases}
}
