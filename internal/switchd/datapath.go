// Package switchd keeps one connected switch equal to its chain.
//
// Invariant: one goroutine sends every change to a switch, so connecting, port
// changes, learnt rules and transactions never race. Unless the switch is behind,
// it holds exactly the chain's program, its edge flows, its learnt flows,
// its bindings and the members of its dynamic sets.
package switchd

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/packet"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/module"
)

// A switch that is behind is tried again after a wait that doubles between these.
const (
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

var errUnread = errors.New("its flows have not been read back yet")

// Config is what all datapaths of a controller share.
type Config struct {
	Databases *ovsdb.Directory
	// Grace is the time that the switch's cache gets to follow a step of a transition.
	Grace   time.Duration
	Log     *slog.Logger
	OnEvent func(client.Event)
	// Live returns the handle of a document for a reactor.
	Live func(life context.Context, name string) module.Live
}

// A Datapath runs a chain on one connection to a switch.
type Datapath struct {
	sw     *ofconn.Switch
	config Config
	zone   uint16
	log    *slog.Logger

	life    context.Context
	end     context.CancelFunc
	stopped chan struct{}
	// readBack is closed once the switch has been brought up to its chain, or has refused.
	readBack chan struct{}

	queue           queue
	portsChanged    signal
	settingsChanged signal
	learntChanged   signal
	bindingsPut     signal

	// Only the goroutine writes these, and anyone may read them.
	view   atomic.Pointer[view]
	behind atomic.Pointer[error]
	// retiring is set while a transition keeps old flows.
	retiring atomic.Pointer[retiring]

	// These belong to the goroutine.
	members  *dynamic.State
	learnt   *learntSet
	bindings *bindings
	logLimit rate.Sometimes
	retry    *time.Timer
	backoff  time.Duration
	// resumed is set once the switch has been searched for what an earlier connection left, such as stamps.
	resumed bool
	stamps  []wire.Flow
	// transitions counts the transitions, the last of which ended at turned.
	transitions    uint32
	lastTransition time.Time
	// sweepFailure is why the last sweep failed, so that it is logged once.
	sweepFailure string

	expiredMu sync.Mutex
	expired   []wire.FlowKey

	// These two belong to the caller of PacketIn.
	fragments                   packet.Joiner
	turns                       turns
	packetIns, dropped, drifted atomic.Uint64
	// eventLimit is for the events that no meter of the switch bounds, and unreported counts what it has left out.
	eventLimit *rate.Limiter
	unreported atomic.Uint64
	sweeping   atomic.Bool
}

// Start brings a switch up to a chain, in the background, and keeps it there.
func Start(sw *ofconn.Switch, known policy.Switch, chain *policy.Chain, members *dynamic.State, config Config) *Datapath {
	d := &Datapath{
		sw: sw, config: config, zone: known.Zone, members: members, transitions: rand.Uint32(), log: config.Log.With("switch", sw.String()),
		stopped: make(chan struct{}), readBack: make(chan struct{}), queue: queue{ready: newSignal()},
		portsChanged: newSignal(), settingsChanged: newSignal(), learntChanged: newSignal(), bindingsPut: newSignal(),
		eventLimit: rate.NewLimiter(maxEventRate, 2*maxEventRate), bindings: newBindings(), logLimit: rate.Sometimes{Interval: time.Minute},
		learnt: newLearntSet(), retry: time.NewTimer(0),
	}
	d.retry.Stop()
	d.life, d.end = context.WithCancel(context.Background())
	d.behind.Store(&errUnread)
	// The flows that the switch already holds may send packets before it is read back.
	d.view.Store(&view{})
	d.switchTo(d.prepare(chain, Interfaces(sw, config.Databases, known.Interfaces), true))
	d.queueChange(0, func() {}, nil) // Jobs wait for the read-back, so the switch is not idle before it.
	d.EmptyZones(known.Released)
	go d.run()
	return d
}

// Stop ends the datapath and its reactors. The switch keeps its flows.
func (d *Datapath) Stop() {
	d.end()
	<-d.stopped
}

func (d *Datapath) run() {
	defer close(d.stopped)
	defer d.queue.close()
	defer d.retry.Stop()
	var database sync.WaitGroup
	defer database.Wait()
	database.Go(d.followDatabase)
	_ = d.sw.Monitor(d.life) // It fails only if the switch has gone.
	d.catchUp()
	close(d.readBack)
	drifted, rested := d.sw.Drifted(), (<-chan time.Time)(nil)
	for {
		select {
		case <-d.queue.ready:
			d.queue.runNext()
		case <-d.portsChanged:
			d.followPorts()
		case <-d.learntChanged:
			d.flushLearnt()
		case <-d.bindingsPut:
			d.flushBindings()
		case <-drifted:
			d.repair()
			drifted, rested = nil, time.After(repairPause)
		case <-rested:
			drifted = d.sw.Drifted()
		case <-d.retry.C:
			d.catchUp()
		case <-d.life.Done():
			return
		}
	}
}

// Conn returns the connection to the switch.
func (d *Datapath) Conn() *ofconn.Switch { return d.sw }

// Behind tells why the switch does not hold its chain, or returns nil if it does.
func (d *Datapath) Behind() error {
	if reason := d.behind.Load(); reason != nil {
		return *reason
	}
	return nil
}

// catchUp reads the switch back and sends it what differs.
func (d *Datapath) catchUp() {
	wanted := d.wantedAfter(d.currentStep())
	if !d.resumed {
		wanted.Keep, d.resumed = d.takeOver, true
	}
	counts, err := d.sw.Sync(d.life, wanted)
	defer d.unstamp()
	if err != nil {
		d.fallBehind(err)
		return
	}
	d.log.Info("switch in sync", "added", counts.FlowsAdded, "changed", counts.FlowsChanged, "removed", counts.FlowsDeleted)
	d.caughtUp()
}

// currentStep returns the step that changes nothing.
func (d *Datapath) currentStep() step { return step{view: d.view.Load(), learnt: d.learnt} }

// sync makes the switch hold what it should after a step, whatever it holds now.
func (d *Datapath) sync(s step) (ofconn.Counts, error) { return d.sw.Sync(d.life, d.wantedAfter(s)) }

func (d *Datapath) wantedAfter(s step) ofconn.Wanted {
	program := s.view.chain.Program
	local := slices.Concat(localFlows(s.view, s.learnt), d.bindings.flows(s.unbound))
	return ofconn.Wanted{Groups: s.groups(), Meters: program.Meters(), Suffices: compile.SameMember, Flows: func(yield func(wire.Flow) bool) {
		for owned := range program.Flows() {
			if !yield(owned.Flow) {
				return
			}
		}
		for flow := range d.memberFlows(program.Lookups()) {
			if !yield(flow) {
				return
			}
		}
		slices.Values(local)(yield)
	}}
}

func (d *Datapath) caughtUp() {
	d.behind.Store(nil)
	d.retry.Stop()
	d.backoff = 0
}

func (d *Datapath) fallBehind(reason error) {
	d.behind.Store(&reason)
	if d.sw.Err() == nil {
		d.backoff = min(max(2*d.backoff, firstRetry), lastRetry)
		d.retry.Reset(d.backoff)
		d.log.Error("switch does not hold its chain", "reason", reason, "retry", d.backoff)
	}
}

// A signal wakes one goroutine. Raising it again before that is free.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
