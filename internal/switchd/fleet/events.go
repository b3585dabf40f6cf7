package fleet

import (
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/switchd"
	"github.com/flowpact/flowpact/internal/switchd/liveness"
)

// An event that could not be stored is tried again after a wait that doubles between these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// events say that something has changed among the switches. An event carries nothing: it only
// has the fleet observe them again. So all that wait merge into one, and their order and number do not matter.
type events struct {
	pending atomic.Bool
	wake    chan struct{}
}

func (e *events) raise() {
	e.pending.Store(true)
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// handleEvents acts on events until the fleet's life ends.
func (f *Fleet) handleEvents() {
	var retry <-chan time.Time
	var backoff time.Duration
	for {
		select {
		case <-f.events.wake:
		case <-retry:
		case <-f.life.Done():
			return
		}
		f.writer.Lock()
		err := f.recordPending()
		f.writer.Unlock()
		if err == nil || f.life.Err() != nil {
			retry, backoff = nil, 0
			continue
		}
		backoff = min(max(2*backoff, firstRetry), lastRetry)
		retry = time.After(backoff)
		f.log.Error("a change of the fabric could not be followed", "reason", err, "retry", backoff)
	}
}

// recordPending leaves the events pending if it fails. The caller holds the writer's lock.
func (f *Fleet) recordPending() error {
	if !f.events.pending.Swap(false) {
		return nil
	}
	if err := f.writer.Record(f.observe()); err != nil {
		f.events.pending.Store(true)
		return err
	}
	f.Announce()
	return nil
}

// FlushEvents puts pending events ahead of whatever the writer is about to do. The caller holds the writer's lock.
func (f *Fleet) FlushEvents() {
	if f.recordPending() != nil {
		f.events.raise() // handleEvents logs the failure, and tries again.
	}
}

// observe returns the state of the connected switches, and the verdicts on gateways.
func (f *Fleet) observe() policy.Observation {
	observation, verdicts := policy.Observation{Dead: map[uint64]bool{}}, f.gateways.Verdicts()
	p := f.writer.Policy()
	for _, sw := range p.Switches() {
		if entry := p.SwitchDocument(sw.ID); entry == nil || !entry.Role.Gateway || entry.Role.Tunnel.Port == "" {
			observation.Dead[sw.ID] = false // Only a gateway with a tunnel can be probed.
		} else if dead, watched := verdicts[sw.ID]; watched {
			observation.Dead[sw.ID] = dead
		}
	}
	for _, d := range f.Datapaths() {
		if d.Conn().Err() == nil { // Otherwise its switch may be back already, with another id.
			observation.Switches = append(observation.Switches, f.observeSwitch(d.Conn()))
		}
	}
	return observation
}

func (f *Fleet) observeSwitch(conn *ofconn.Switch) policy.ObservedSwitch {
	known, _ := f.writer.Policy().Switch(conn.ID())
	return policy.ObservedSwitch{
		ID: conn.ID(), Description: conn.Description(), Interfaces: switchd.Interfaces(conn, f.config.Databases, known.Interfaces),
	}
}

// watchGateways makes an event of each new verdict on a gateway. It never waits for the writer.
func (f *Fleet) watchGateways() {
	f.gateways.Run(f.life, func() (hosts []liveness.Host) {
		p := f.writer.Policy()
		for _, sw := range p.Switches() {
			entry := p.SwitchDocument(sw.ID)
			if entry == nil || entry.Role.Tunnel.Port == "" {
				continue
			}
			host := liveness.Host{ID: sw.ID, Name: entry.Name(), Tunnel: entry.Role.Tunnel, Gateway: entry.Role.Gateway, Dead: sw.Dead}
			if d := f.Datapath(sw.ID); d != nil {
				host.Conn, host.Ready = d.Conn(), d.InSync()
				host.ToTunnel, _ = d.Output(string(host.Tunnel.Port)) // Without the port it probes nobody.
			}
			hosts = append(hosts, host)
		}
		return hosts
	}, f.events.raise)
}

// watchDatabases makes an event of each change in a switch's database.
func (f *Fleet) watchDatabases() {
	for {
		changed := f.config.Databases.Changed()
		f.events.raise()
		select {
		case <-changed:
		case <-f.life.Done():
			return
		}
	}
}
