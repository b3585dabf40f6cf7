// Package fleet runs all switches together: it admits them, installs a change on
// all or none, and tells the writer what has changed among them.
//
// Invariant: between changes, the datapath of every connected switch has, or has
// queued, the chain that the published policy gives it.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/switchd"
	"github.com/flowpact/flowpact/internal/switchd/eventlog"
	"github.com/flowpact/flowpact/internal/switchd/liveness"
	"github.com/flowpact/flowpact/module"
)

// The defaults of [Config].
const (
	DefaultSweepInterval = time.Minute
	DefaultUpdateGrace   = 100 * time.Millisecond
)

// Config says how switches are run. The zero value has the defaults.
type Config struct {
	// SweepInterval is the pause between full syncs.
	SweepInterval time.Duration
	// UpdateGrace is the time that a switch's cache gets to follow each step of a consistent update.
	UpdateGrace time.Duration
	// AdoptAll takes over a switch that holds foreign flows without being asked.
	AdoptAll bool
	// LogEvents writes the events of rules to the log too.
	LogEvents bool
	// Databases says what the ports of switches are.
	Databases *ovsdb.Directory
}

// A Writer is the one that changes the policy. Its lock is held for the whole of a change.
type Writer interface {
	sync.Locker
	// Contended reports whether anyone waits for the lock.
	Contended() bool
	Policy() *policy.Policy
	Dynamic() *dynamic.State
	// Live returns the handle of a document for one of its reactors.
	Live(life context.Context, name string) module.Live
	// Record stores what was observed, calls [Fleet.Follow], and publishes the new policy. The caller holds the lock.
	Record(policy.Observation) error
}

// A Fleet runs the connected switches. It is the handler of the OpenFlow server,
// and is safe for concurrent use.
type Fleet struct {
	config Config
	writer Writer
	log    *slog.Logger

	// life ends, under the writer's lock, when the writer closes.
	life    context.Context
	started sync.Once
	workers sync.WaitGroup

	eventLog  *eventlog.Log
	events    events
	fabric    publishedFabric
	gateways  *liveness.Watcher
	unadopted unadoptedSet

	mu        sync.Mutex
	datapaths map[uint64]*switchd.Datapath
	// past counts the connections that have ended, and connections counts all.
	past        switchd.Totals
	connections uint64
}

// New returns a fleet that has no switch yet, and runs until life ends.
func New(life context.Context, config Config, writer Writer, log *slog.Logger) *Fleet {
	config.SweepInterval = cmp.Or(config.SweepInterval, DefaultSweepInterval)
	config.UpdateGrace = cmp.Or(config.UpdateGrace, DefaultUpdateGrace)
	config.Databases = cmp.Or(config.Databases, new(ovsdb.Directory))
	return &Fleet{
		config: config, writer: writer, log: log, life: life, eventLog: eventlog.New(),
		events:   events{wake: make(chan struct{}, 1)},
		fabric:   publishedFabric{fabric: writer.Policy().Fabric(), changed: make(chan struct{})},
		gateways: liveness.New(log), datapaths: map[uint64]*switchd.Datapath{},
	}
}

// Life ends when the controller stops, or no longer leads.
func (f *Fleet) Life() context.Context { return f.life }

// Log returns the recent events of rules.
func (f *Fleet) Log() *eventlog.Log { return f.eventLog }

// LogEvent keeps an event.
func (f *Fleet) LogEvent(e client.Event) {
	if f.eventLog.Add(e); f.config.LogEvents && e.Message != "" {
		f.log.Info("event", "rule", e.Rule, "message", e.Message, "source", e.Source)
	} else if f.config.LogEvents {
		f.log.Info("event", "switch", e.Switch, "rule", e.Rule, "verdict", e.Verdict, "in_port", e.InPort, "out_port", e.OutPort, "protocol", e.Protocol,
			"source", e.Source, "source_port", e.SourcePort, "destination", e.Destination, "destination_port", e.DestinationPort)
	}
}

// Wait waits for the fleet's goroutines, which end with its life.
func (f *Fleet) Wait() { f.workers.Wait() }

// Connected implements [ofconn.Handler]. It takes the writer's lock, so that a
// switch is either part of a change or starts from its outcome.
func (f *Fleet) Connected(conn *ofconn.Switch) {
	defer f.unadopted.remove(conn)
	f.writer.Lock()
	defer f.writer.Unlock()
	observation := f.observe()
	observation.Switches = append(observation.Switches, f.observeSwitch(conn))
	err := f.writer.Record(observation)
	defer f.Announce()
	p := f.writer.Policy()
	sw, known := p.Switch(conn.ID())
	if f.life.Err() != nil || !known || sw.Description != conn.Description() {
		f.log.Error("switch turned away, with its flows as they were", "switch", conn.String(), "reason", err)
		conn.Close()
		return
	}
	d := switchd.Start(conn, sw, p.ChainFor(sw), f.writer.Dynamic(), switchd.Config{
		Databases: f.config.Databases, Grace: f.config.UpdateGrace, Log: f.log, OnEvent: f.LogEvent, Live: f.writer.Live,
	})

	f.mu.Lock()
	f.datapaths[sw.ID] = d
	f.connections++
	f.mu.Unlock()
	f.started.Do(func() {
		for _, work := range []func(){f.handleEvents, f.sweep, f.watchGateways, f.watchDatabases} {
			f.workers.Go(work)
		}
	})
	if err != nil {
		f.events.raise() // Its ports have yet to be stored.
	}
}

// Disconnected implements [ofconn.Handler].
func (f *Fleet) Disconnected(conn *ofconn.Switch) {
	d := f.Datapath(conn.ID())
	if d == nil {
		return
	}
	d.Stop()
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.datapaths, conn.ID())
	f.past = f.past.Plus(d.Totals())
}

// PortsChanged implements [ofconn.Handler].
func (f *Fleet) PortsChanged(conn *ofconn.Switch) {
	if d := f.Datapath(conn.ID()); d != nil {
		d.PortsChanged()
		f.events.raise()
	}
}

// PacketIn implements [ofconn.Handler].
func (f *Fleet) PacketIn(conn *ofconn.Switch, in wire.PacketIn) {
	if d := f.Datapath(conn.ID()); d != nil && !f.gateways.PacketIn(conn.ID(), in) {
		d.PacketIn(in)
	}
}

// FlowRemoved implements [ofconn.Handler].
func (f *Fleet) FlowRemoved(conn *ofconn.Switch, removed wire.FlowRemoved) {
	if d := f.Datapath(conn.ID()); d != nil {
		d.FlowRemoved(removed)
	}
}

// Datapath returns nil for a switch that is away.
func (f *Fleet) Datapath(id uint64) *switchd.Datapath {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.datapaths[id]
}

// Datapaths returns those of the connected switches, by datapath id.
func (f *Fleet) Datapaths() []*switchd.Datapath {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.datapaths), func(a, b *switchd.Datapath) int { return cmp.Compare(a.Conn().ID(), b.Conn().ID()) })
}

// IDs returns the datapath ids of the connected switches, in order.
func (f *Fleet) IDs() []uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.datapaths))
}

// Stats counts switches by their state, and what has crossed every connection so far.
type Stats struct {
	Connected, Behind, Unadopted int
	Connections                  uint64
	switchd.Totals
}

// Stats returns the counts as they are now.
func (f *Fleet) Stats() Stats {
	unadopted := len(f.Unadopted())
	f.mu.Lock()
	defer f.mu.Unlock()
	stats := Stats{Connected: len(f.datapaths), Unadopted: unadopted, Connections: f.connections, Totals: f.past}
	for _, d := range f.datapaths {
		stats.Totals = stats.Plus(d.Totals())
		if d.Behind() != nil {
			stats.Behind++
		}
	}
	return stats
}

// A SwitchError is a request that a switch has failed to answer.
type SwitchError struct{ Message string }

func (e *SwitchError) Error() string { return e.Message }

// Tables reads the flows and counters of a switch. For one that is away it returns [ofconn.ErrDisconnected].
func (f *Fleet) Tables(ctx context.Context, id uint64) (report.Tables, error) {
	d := f.Datapath(id)
	if d == nil {
		return report.Tables{}, ofconn.ErrDisconnected
	}
	tables, err := d.Tables(ctx)
	if err != nil && !errors.Is(err, ofconn.ErrDisconnected) {
		err = &SwitchError{fmt.Sprintf("switch %s: %v", policy.FormatID(id), err)}
	}
	return tables, err
}
