package txn

import (
	"errors"

	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// explainStale adds to the error of a stale change who got there first. Call it once
// the change's batch is stored, as that may hold the other change too.
func (m *Manager) explainStale(err error) error {
	stale, ok := errors.AsType[*policy.StaleError](err)
	if !ok {
		return err
	}
	_, events, _ := m.history()
	return report.Stale(stale, events)
}
