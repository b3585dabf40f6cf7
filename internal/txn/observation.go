package txn

import (
	"context"

	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// A fleetWriter is the writer as its fleet sees it.
type fleetWriter struct {
	*lock
	*Writer
}

// Live implements [fleet.Writer].
func (w fleetWriter) Live(life context.Context, name string) module.Live {
	return w.documents.Live(life, name)
}

// Record implements [fleet.Writer]. What has happened to a switch cannot be refused,
// so conflicts that it uncovers are only logged.
func (w fleetWriter) Record(observation policy.Observation) error {
	if w.life.Err() != nil {
		return ErrClosed
	}
	proposal, err := w.Policy().Observe(observation)
	if proposal == nil {
		return err
	}
	if _, err := w.archive.save(context.Background(), step{Proposal: proposal}); err != nil {
		return err
	}
	w.fleet.Follow(proposal)
	w.publish(proposal.After)
	if !proposal.Accepted {
		w.config.Log.Warn("a change among the switches has uncovered a conflict; the rules are installed, and the errors stand")
	}
	for _, sw := range proposal.After.Switches() {
		for _, entry := range proposal.After.ChainOf(sw).Entries {
			if was := proposal.Before.Variant(sw.ID, entry.Name()); entry.Fault != nil && (was == nil || was.Fault == nil) {
				w.config.Log.Error("transaction could not follow the fabric, and keeps its rules",
					"transaction", entry.Name(), "switch", policy.FormatID(sw.ID), "reason", entry.Fault)
			}
		}
	}
	return nil
}
