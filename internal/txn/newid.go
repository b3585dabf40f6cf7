package txn

import (
	"context"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
)

// formerID returns the datapath id under which a switch that holds these flows is known.
// A bridge's id follows its MAC address unless it is configured, and its flows outlast the change.
func (m *Manager) formerID(flows []wire.FlowStats) (id uint64, known bool) {
	for _, held := range flows {
		if id, records := compile.MadeFor(held.Flow); records {
			_, known := m.Policy().Switch(id)
			return id, known && !m.answers(id)
		}
	}
	return 0, false
}

// answers reports whether a switch is still there. If it is, its flows were copied to another.
func (m *Manager) answers(id uint64) bool {
	const timeout = 5 * time.Second
	l := m.link(id)
	if l == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if l.conn.Echo(ctx) == nil {
		return true
	}
	l.conn.Close()
	return false
}

// followID moves all that is known of a switch to its new datapath id.
func (m *Manager) followID(conn *ofconn.Switch, former uint64) error {
	m.writer.Lock()
	defer m.writer.Unlock()
	m.log.Warn("switch has a new datapath id; documents that name the old one still apply to it",
		"switch", conn.String(), "was", policy.FormatID(former))
	return m.hear(policy.Observation{NewIDs: map[uint64]uint64{former: conn.ID()}})
}
