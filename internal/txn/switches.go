package txn

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/switchd"
)

// Connected implements [ofconn.Handler]. It takes the writer's turn, so that a
// switch is either part of a change or starts from its outcome.
func (m *Manager) Connected(conn *ofconn.Switch) {
	defer m.strangers.dismiss(conn)
	m.writer.Lock()
	defer m.writer.Unlock()
	news := m.news()
	news.Switches = append(news.Switches, m.sighting(conn))
	err := m.hear(news)
	defer m.announce()
	sw, known := m.Policy().Switch(conn.ID())
	if errors.Is(err, errClosed) || !known || sw.Description != conn.Description() {
		m.log.Error("switch turned away, with its flows as they were", "switch", conn.String(), "reason", err)
		conn.Close()
		return
	}
	l := startLink(conn, switchd.Start(conn, m.Databases, sw, m.Policy().ChainFor(sw), m.updateGrace(), m.log))
	l.empty(sw.Released)

	m.metrics.connections.Inc()
	m.linksMu.Lock()
	m.links[sw.ID] = l
	m.linksMu.Unlock()
	m.queue.start(m.attend, m.sweep, m.watch, m.followDatabases)
	if err != nil {
		m.queue.raise() // Its ports are still news.
	}
}

// Disconnected implements [ofconn.Handler].
func (m *Manager) Disconnected(conn *ofconn.Switch) {
	d := m.link(conn.ID())
	if d == nil {
		return
	}
	d.Stop()
	<-d.idle()
	m.linksMu.Lock()
	defer m.linksMu.Unlock()
	delete(m.links, conn.ID())
	m.retired = m.retired.Plus(d.Totals())
}

// PortsChanged implements [ofconn.Handler].
func (m *Manager) PortsChanged(conn *ofconn.Switch) {
	if d := m.link(conn.ID()); d != nil {
		d.PortsChanged()
		m.queue.raise()
	}
}

// PacketIn implements [ofconn.Handler].
func (m *Manager) PacketIn(conn *ofconn.Switch, in wire.PacketIn) {
	if d := m.link(conn.ID()); d != nil && !m.watcher.PacketIn(conn.ID(), in) {
		d.PacketIn(in)
	}
}

// FlowRemoved implements [ofconn.Handler].
func (m *Manager) FlowRemoved(conn *ofconn.Switch, removed wire.FlowRemoved) {
	if d := m.link(conn.ID()); d != nil {
		d.FlowRemoved(removed)
	}
}

// allLinks returns those of the connected switches, by datapath id.
func (m *Manager) allLinks() []*link {
	m.linksMu.Lock()
	defer m.linksMu.Unlock()
	return slices.SortedFunc(maps.Values(m.links), func(a, b *link) int { return cmp.Compare(a.conn.ID(), b.conn.ID()) })
}

// link returns nil for a switch that is away.
func (m *Manager) link(id uint64) *link {
	m.linksMu.Lock()
	defer m.linksMu.Unlock()
	return m.links[id]
}

// census counts the connected switches, and what has crossed every connection so far.
func (m *Manager) census() (connected, behind int, totals switchd.Totals) {
	m.linksMu.Lock()
	defer m.linksMu.Unlock()
	totals = m.retired
	for _, d := range m.links {
		totals = totals.Plus(d.Totals())
		if d.Behind() != nil {
			behind++
		}
	}
	return len(m.links), behind, totals
}
