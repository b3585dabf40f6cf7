package txn

import (
	"context"
	"sync"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/switchd"
	"github.com/flowpact/flowpact/internal/switchd/liveness"
	"github.com/flowpact/flowpact/module"
)

// patience is how long a switch that stalls may hold back the news of a fabric.
const patience = 2 * time.Second

// Fabric returns the known switches, and a channel that is closed when they are
// next different. A change shows here once the switches have its flows.
func (m *Manager) Fabric() (fabric module.Fabric, changed <-chan struct{}) {
	m.notice.mu.Lock()
	defer m.notice.mu.Unlock()
	return m.notice.fabric, m.notice.changed
}

// news looks at the connected switches.
func (m *Manager) news() policy.Observation {
	news, verdicts := policy.Observation{Dead: map[uint64]bool{}}, m.watcher.Verdicts()
	p := m.Policy()
	for _, sw := range p.Switches() {
		if entry := p.SwitchDocument(sw.ID); entry == nil || !entry.Role.Gateway || entry.Role.Tunnel.Port == "" {
			news.Dead[sw.ID] = false // Nothing can show that it is.
		} else if dead, watched := verdicts[sw.ID]; watched {
			news.Dead[sw.ID] = dead
		}
	}
	for _, l := range m.allLinks() {
		if l.conn.Err() == nil { // Its switch may be back already, with another id.
			news.Switches = append(news.Switches, m.sighting(l.conn))
		}
	}
	return news
}

// watch keeps the verdicts on gateways until ctx ends. It never waits for the writer.
func (m *Manager) watch(ctx context.Context) {
	m.watcher.Run(ctx, func() (hosts []liveness.Host) {
		p := m.Policy()
		for _, sw := range p.Switches() {
			entry := p.SwitchDocument(sw.ID)
			if entry == nil || entry.Role.Tunnel.Port == "" {
				continue
			}
			host := liveness.Host{ID: sw.ID, Name: entry.Name(), Tunnel: entry.Role.Tunnel, Gateway: entry.Role.Gateway, Dead: sw.Dead}
			if l := m.link(sw.ID); l != nil {
				host.Conn, host.Ready = l.conn, l.ready()
				host.ToTunnel, _ = l.Output(string(host.Tunnel.Port)) // Without the port it probes nobody.
			}
			hosts = append(hosts, host)
		}
		return hosts
	}, m.queue.raise)
}

func (m *Manager) sighting(conn *ofconn.Switch) policy.ObservedSwitch {
	known, _ := m.Policy().Switch(conn.ID())
	return policy.ObservedSwitch{ID: conn.ID(), Description: conn.Description(), Interfaces: switchd.Interfaces(conn, m.Databases, known.Interfaces)}
}

// followDatabases makes an event of each change in a switch's database, until ctx ends.
func (m *Manager) followDatabases(ctx context.Context) {
	for {
		changed := m.Databases.Changed()
		m.queue.raise()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// hear stores what is new, and has each switch follow at its own pace. The
// caller is the writer.
func (m *Manager) hear(news policy.Observation) error {
	if m.closed {
		return errClosed
	}
	proposal, err := m.Policy().Observe(news)
	if proposal == nil {
		return err
	}
	if err := m.archive.save(context.Background(), proposal); err != nil {
		return err
	}
	for _, i := range m.installations(proposal) {
		if i.datapath != nil {
			i.datapath.follow(i.after, i.diff)
			i.datapath.empty(i.released)
		}
	}
	m.publish(proposal.After)
	if !proposal.Accepted {
		m.log.Warn("a change among the switches has uncovered a conflict; the rules are installed, and the errors stand")
	}
	for _, sw := range proposal.After.Switches() {
		for _, entry := range proposal.After.ChainOf(sw).Entries {
			if was := proposal.Before.Variant(sw.ID, entry.Name()); entry.Fault != nil && (was == nil || was.Fault == nil) {
				m.log.Error("transaction could not follow the fabric, and keeps its rules",
					"transaction", entry.Name(), "switch", policy.FormatID(sw.ID), "reason", entry.Fault)
			}
		}
	}
	return nil
}

// announce shows owners the live fabric, once the switches are no longer busy
// with it. The caller is the writer.
func (m *Manager) announce() {
	if m.closed {
		return
	}
	var busy []<-chan struct{}
	for _, l := range m.allLinks() {
		busy = append(busy, l.idle())
	}
	turn, fabric := m.notice.draw(), m.Policy().Fabric()
	m.queue.workers.Go(func() {
		ctx, cancel := context.WithTimeout(m.queue.life, patience)
		defer cancel()
		for _, done := range busy {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
		m.notice.post(turn, fabric)
	})
}

// A notice is the fabric as owners see it.
type notice struct {
	mu            sync.Mutex
	fabric        module.Fabric
	changed       chan struct{}
	drawn, posted uint64
}

// draw returns a turn, by which a fabric that is posted late gives way to a newer one.
func (n *notice) draw() uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.drawn++
	return n.drawn
}

func (n *notice) post(turn uint64, fabric module.Fabric) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if turn < n.posted {
		return
	}
	n.posted = turn
	if n.changed != nil {
		if n.fabric.Same(fabric) {
			return
		}
		close(n.changed)
	}
	n.fabric, n.changed = fabric, make(chan struct{})
}
