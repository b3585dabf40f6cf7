package txn

import (
	"context"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Append is [Manager.Apply], or [Manager.Plan], for a transaction of raw rules with
// those of a file at its end. Its cost does not depend on the rules that stay.
func (m *Manager) Append(ctx context.Context, name string, file policy.File, dryRun bool, conditions ...policy.Precondition) (*client.Report, error) {
	draft := func(p *policy.Policy, signal halt.Signal) (policy.Change, error) {
		entry, err := p.Append(signal, name, file)
		return policy.Change{Put: []*policy.Entry{entry}, Preconditions: conditions, Time: now()}, err
	}
	if dryRun {
		return m.plan(ctx, draft)
	}
	return m.write(ctx, &job{draft: draft})
}
