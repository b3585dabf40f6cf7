package txn

import (
	"context"
	"net/http"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/policy/report"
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

// record counts and logs the end of a change.
func (m *Manager) record(ctx context.Context, verdict *client.Report, err error) {
	outcome, author := outcomeOf(verdict, err), access.Author(ctx)
	m.metrics.changes.WithLabelValues(outcome).Inc()
	switch outcome {
	case outcomeInvalid, outcomeCancelled:
		m.log.Info("change "+outcome, "reason", report.Unquoted(err), "author", author)
		return
	case outcomeRefused, outcomeFailed:
		m.log.Error("change "+outcome, "reason", err, "author", author)
		return
	case outcomeRejected:
		m.metrics.countRejected(verdict.Findings)
		m.rejections.Add(ctx, author, verdict)
		m.listeners.Tell(verdict)
	}
	var names []string
	for _, txn := range verdict.Transactions {
		names = append(names, txn.Name)
	}
	m.log.Info("change "+outcome, "transactions", names, "revision", verdict.Revision, "findings", len(verdict.Findings), "author", author)
}

func outcomeOf(verdict *client.Report, err error) string {
	if err != nil {
		switch status := report.Problem(err).Status; {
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
	case len(verdict.Forgotten) > 0, slices.ContainsFunc(verdict.Transactions, func(t client.TransactionChange) bool { return t.Op != client.Unchanged }):
		return outcomeApplied
	}
	return outcomeUnchanged
}
