// Package outcome records how each change has ended: in the log, the metrics and
// the log of rejections. It also tells modules of their rejections.
package outcome

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/view/rejection"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
)

// The outcomes of a change.
const (
	outcomeApplied   = "applied"
	outcomeUnchanged = "unchanged"
	outcomeRejected  = "rejected"
	outcomeInvalid   = "invalid"
	outcomeRefused   = "refused"
	outcomeCancelled = "cancelled"
	outcomeFailed    = "failed"
)

// A Recorder is the [txn.Observer] of a controller. It is safe for concurrent use.
type Recorder struct {
	log        *slog.Logger
	metrics    *metrics
	rejections *rejection.Log
	listeners  listeners
}

// NewRecorder returns a recorder for the changes of some modules and owners.
func NewRecorder(registry *build.Registry, owners []string, rejections *rejection.Log, log *slog.Logger) *Recorder {
	return &Recorder{log, newMetrics(append(registry.Names(), owners...)), rejections, listenersOf(registry, log)}
}

// Ended implements [txn.Observer].
func (r *Recorder) Ended(ctx context.Context, verdict *client.Report, proposed *policy.Policy, err error) {
	outcome, author := outcomeOf(verdict, err), rights.Author(ctx)
	r.metrics.changes.WithLabelValues(outcome).Inc()
	switch outcome {
	case outcomeInvalid, outcomeCancelled:
		r.log.Info("change "+outcome, "reason", problem.Unquoted(err), "author", author)
		return
	case outcomeRefused, outcomeFailed:
		r.log.Error("change "+outcome, "reason", err, "author", author)
		return
	case outcomeRejected:
		r.metrics.countRejected(verdict.Findings)
		r.rejections.Add(ctx, author, verdict, proposed)
		r.listeners.tell(verdict)
	}
	var names []string
	for _, txn := range verdict.Transactions {
		names = append(names, txn.Name)
	}
	r.log.Info("change "+outcome, "transactions", names, "revision", verdict.Revision, "findings", len(verdict.Findings), "author", author)
}

func outcomeOf(verdict *client.Report, err error) string {
	if err != nil {
		switch status := problem.Of(err).Status; {
		case status == http.StatusRequestTimeout:
			return outcomeCancelled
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
	case verdict.Changes():
		return outcomeApplied
	}
	return outcomeUnchanged
}
