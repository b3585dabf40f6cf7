package txn

import (
	"context"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/txn/datapath"
	"github.com/flowpact/flowpact/internal/txn/policy"
)

// Connected implements [ofconn.Handler]. It takes the writer's turn, so that a
// switch is either part of a change or starts from its outcome.
func (m *Manager) Connected(conn *ofconn.Switch) {
	m.writer.Lock()
	defer m.writer.Unlock()
	sw, err := m.meet(conn.ID(), conn.Description())
	if err != nil {
		m.log.Error("switch turned away, with its flows as they were", "switch", conn.String(), "reason", err)
		conn.Close()
		return
	}
	d := datapath.Start(conn, sw.Zone, m.Policy().ChainOf(sw), m.log)

	m.datapathsMu.Lock()
	defer m.datapathsMu.Unlock()
	m.datapaths[sw.ID] = d
}

// meet remembers a switch that is new, or has a new description.
func (m *Manager) meet(id uint64, description string) (policy.Switch, error) {
	if m.closed {
		return policy.Switch{}, errClosed
	}
	if sw, known := m.Policy().Switch(id); known && sw.Description == description {
		return sw, nil
	}
	proposal, err := m.Policy().Meet(id, description)
	if err != nil {
		return policy.Switch{}, err
	}
	if err := proposal.Compile(); err != nil {
		return policy.Switch{}, err
	}
	if err := m.archive.save(context.Background(), proposal.After, proposal); err != nil {
		return policy.Switch{}, err
	}
	m.publish(proposal.After)
	if !proposal.Accepted {
		m.log.Warn("transactions that name this switch by id conflict with those that name it by description; "+
			"they are installed, and the errors stand", "switch", policy.FormatID(id))
	}
	sw, _ := proposal.After.Switch(id)
	return sw, nil
}

// Disconnected implements [ofconn.Handler].
func (m *Manager) Disconnected(conn *ofconn.Switch) {
	d := m.datapath(conn.ID())
	if d == nil {
		return
	}
	d.Stop()
	m.datapathsMu.Lock()
	defer m.datapathsMu.Unlock()
	delete(m.datapaths, conn.ID())
	m.retired = m.retired.Plus(d.Totals())
}

// PortsChanged implements [ofconn.Handler].
func (m *Manager) PortsChanged(conn *ofconn.Switch) {
	if d := m.datapath(conn.ID()); d != nil {
		d.PortsChanged()
	}
}

// PacketIn implements [ofconn.Handler].
func (m *Manager) PacketIn(conn *ofconn.Switch, in wire.PacketIn) {
	if d := m.datapath(conn.ID()); d != nil {
		d.PacketIn(in)
	}
}

// FlowRemoved implements [ofconn.Handler].
func (m *Manager) FlowRemoved(conn *ofconn.Switch, removed wire.FlowRemoved) {
	if d := m.datapath(conn.ID()); d != nil {
		d.FlowRemoved(removed)
	}
}

// datapath returns nil for a switch that is away.
func (m *Manager) datapath(id uint64) *datapath.Datapath {
	m.datapathsMu.Lock()
	defer m.datapathsMu.Unlock()
	return m.datapaths[id]
}

// census counts the connected switches, and what has crossed every connection so far.
func (m *Manager) census() (connected, behind int, totals datapath.Totals) {
	m.datapathsMu.Lock()
	defer m.datapathsMu.Unlock()
	totals = m.retired
	for _, d := range m.datapaths {
		totals = totals.Plus(d.Totals())
		if d.Behind() != nil {
			behind++
		}
	}
	return len(m.datapaths), behind, totals
}
