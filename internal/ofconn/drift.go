package ofconn

import (
	"context"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// maxDriftedFlows is how many flows a Drift names. Beyond that a Sync costs little more.
const maxDriftedFlows = 10_000

// Drift is what others have changed on a switch.
type Drift struct {
	Flows  map[wire.FlowKey]bool
	Groups bool
	// Unknown says that only a Sync can tell.
	Unknown bool
}

// A monitor gathers drift from the read loop.
type monitor struct {
	raised chan struct{}

	mu     sync.Mutex
	drift  Drift
	paused bool
}

func (m *monitor) note(report wire.Incoming) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch report := report.(type) {
	case wire.FlowUpdates:
		report.Keys = slices.DeleteFunc(report.Keys, wire.FlowKey.IsLearnt)
		if len(report.Keys) == 0 || m.paused || m.drift.Unknown {
			return
		}
		if m.drift.Flows == nil {
			m.drift.Flows = map[wire.FlowKey]bool{}
		}
		for _, key := range report.Keys {
			m.drift.Flows[key] = true
		}
		m.drift.Unknown = len(m.drift.Flows) > maxDriftedFlows
	case wire.MonitorPaused:
		if m.paused = bool(report); m.paused {
			return
		}
		m.drift.Unknown = true
	case wire.Forwarded:
		// A flow may be tied to a meter that has gone, and look the same.
		m.drift.Groups, m.drift.Unknown = true, m.drift.Unknown || report.Meter
	}
	select {
	case m.raised <- struct{}{}:
	default:
	}
}

// Monitor has the switch report what others change. It does not wait to hear
// whether the switch can; a refusal is logged.
func (s *Switch) Monitor(ctx context.Context) error {
	xids := s.conn.reserve(2)
	return s.conn.send(ctx, wire.Append(wire.Append(nil, xids.first, wire.ForwardRequests{}), xids.last(), wire.MonitorFlows{}))
}

// Drifted receives when [Switch.TakeDrift] may have something.
func (s *Switch) Drifted() <-chan struct{} { return s.monitor.raised }

// TakeDrift returns what has been reported since the last call, or the last Sync.
func (s *Switch) TakeDrift() Drift {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	drift := s.monitor.drift
	s.monitor.drift = Drift{}
	return drift
}

// Repair undoes drift without reading the flows back. It takes the wanted flows
// among those that drifted, and all wanted groups if any of them did.
func (s *Switch) Repair(ctx context.Context, drift Drift, flows []wire.Flow, groups []wire.Group) (Counts, error) {
	diff, wanted := difference{delta: Delta{PutFlows: flows}}, make(map[wire.FlowKey]bool, len(flows))
	for _, flow := range flows {
		wanted[flow.Key()] = true
	}
	for key := range drift.Flows {
		if !wanted[key] {
			diff.delta.DeleteFlows = append(diff.delta.DeleteFlows, key)
		}
	}
	diff.counts.FlowsChanged, diff.counts.FlowsDeleted = len(flows), len(diff.delta.DeleteFlows)

	if err := s.takeTurn(ctx); err != nil {
		return Counts{}, err
	}
	var err error
	if drift.Groups {
		err = diff.compareGroups(ctx, s, groups)
	}
	return s.settle(ctx, diff, err)
}
