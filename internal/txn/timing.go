package txn

import "time"

// A phase is one part of a change that is timed.
type phase string

const (
	phaseJudge   phase = "judge"
	phaseStore   phase = "store"
	phaseInstall phase = "install"
)

// observe notes how long a phase has taken.
func (m *Manager) observe(p phase, since time.Time) {
	m.log.Debug("change timed", "phase", p, "took", time.Since(since))
}
