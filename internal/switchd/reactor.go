package switchd

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/flowpact/flowpact/internal/packet"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/fair"
)

const (
	// packetQueue is how many packets of one port may wait for one reactor.
	packetQueue = 256
	// hungAfter is how long a call may take before a change of the transaction gives up on the reactor.
	hungAfter = 5 * time.Second
)

// A reactor runs a module's [module.Reactor], and its heirs, on a goroutine of
// its own, so that a slow one delays nothing else. It is also their [module.Switch].
type reactor struct {
	datapath *Datapath
	txn      string
	log      *slog.Logger

	life     context.Context
	stop     context.CancelFunc
	arrived  signal
	calls    chan func()
	notified signal
	// hasHeir is set while the target is a [module.Heir].
	hasHeir atomic.Bool
	// target belongs to the goroutine.
	target module.Reactor
	// recovered is set by the first read-back, and then belongs to the goroutine too.
	recovered *recovered
	// calledAt is when the module's running method was called, if one is.
	calledAt atomic.Pointer[time.Time]
	logLimit rate.Sometimes

	mu        sync.Mutex
	packets   *fair.Queue[module.Sender, module.Packet]
	fragments packet.Joiner
	// Only the goroutine writes generation.
	generation *generation
	// keys are those of the rules that the module believes to be installed, with when it learnt them.
	keys map[string]*generation
	// pending waits for the next flush. A nil rule is to be removed.
	pending map[string]*learntSpec
	// Unlike packets, these are never dropped. As sets, they are bounded.
	expired, portsDown map[string]bool
}

// A generation is the time in which one version of a transaction reacts.
type generation struct {
	entry *policy.Entry
	life  context.Context
	end   context.CancelFunc
}

func newReactor(d *Datapath, txn string) *reactor {
	return &reactor{
		datapath: d, txn: txn, log: d.log.With("transaction", txn),
		packets: fair.NewQueue[module.Sender, module.Packet](packetQueue), arrived: newSignal(),
		calls: make(chan func()), notified: newSignal(),
		keys: map[string]*generation{}, pending: map[string]*learntSpec{},
		expired: map[string]bool{}, portsDown: map[string]bool{}, logLimit: rate.Sometimes{Interval: time.Minute},
	}
}

// launch starts the reactor, which then runs until it or its datapath is stopped.
func (r *reactor) launch() {
	r.life, r.stop = context.WithCancel(r.datapath.life)
	r.notified.raise()
	go r.run()
}

func (r *reactor) run() {
	// What a reactor sends into the chain as it starts must find the flows there.
	select {
	case <-r.datapath.readBack:
	case <-r.life.Done():
	}
	for {
		event := func() {}
		select {
		case <-r.arrived:
			if next, ok := r.nextPacket(); ok {
				r.arrived.raise() // There may be more.
				event = func() { r.target.PacketIn(next) }
			}
		case event = <-r.calls:
		case <-r.notified:
		case <-r.life.Done():
		}
		v := r.datapath.view.Load()
		if r.life.Err() != nil || v.reactors[r.txn] != r {
			return
		}
		r.follow(v.reacting[r.txn])
		r.deliverNotices() // The event may have come because of one.
		r.guard(event)
	}
}

// follow makes the target that of an entry, unless it is already.
func (r *reactor) follow(entry *policy.Entry) {
	if r.generation != nil {
		if r.generation.entry.ReactsAs == entry.ReactsAs {
			return
		}
		r.generation.end()
	}
	next := &generation{entry: entry}
	next.life, next.end = context.WithCancel(r.life)
	r.mu.Lock()
	r.generation = next
	r.mu.Unlock()

	previous := r.target
	r.target = nil
	if r.guard(func() { r.target = entry.React(r) }); r.target == nil {
		r.target = module.Ignore{}
	}
	heir, inherits := r.target.(module.Heir)
	r.hasHeir.Store(inherits)
	switch {
	case previous == nil:
		r.handOverRecovered()
	case inherits:
		r.guard(func() { heir.Inherit(previous) })
	default:
		r.forgetEarlierGenerations()
	}
}

// forgetEarlierGenerations removes what was learnt in earlier generations.
func (r *reactor) forgetEarlierGenerations() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.expired)
	for key, learntIn := range r.keys {
		if learntIn != r.generation {
			delete(r.keys, key)
			r.pending[key] = nil
		}
	}
	r.datapath.learntChanged.raise()
}

func (r *reactor) guard(call func()) {
	r.calledAt.Store(new(time.Now()))
	defer func() {
		r.calledAt.Store(nil)
		if cause := recover(); cause != nil {
			r.log.Error("module panicked", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	call()
}

func (r *reactor) hangs() bool {
	since := r.calledAt.Load()
	return since != nil && time.Since(*since) > hungAfter
}

func (r *reactor) deliverNotices() {
	for name, ok := r.take(r.portsDown); ok; name, ok = r.take(r.portsDown) {
		r.guard(func() { r.target.PortDown(name) })
	}
	for key, ok := r.take(r.expired); ok; key, ok = r.take(r.expired) {
		r.guard(func() { r.target.Expired(key) })
	}
}

// take removes any one member of a set of notices.
func (r *reactor) take(notices map[string]bool) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for notice := range notices {
		delete(notices, notice)
		return notice, true
	}
	return "", false
}

// offer reports whether the reactor had room for a packet.
func (r *reactor) offer(p module.Packet) bool {
	if r.hangs() {
		r.logLimit.Do(func() { r.log.Error("module hangs, and gets no packets; its rules stay") })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.arrived.raise()
	return r.packets.Push(p.Sender(), p)
}

func (r *reactor) nextPacket() (module.Packet, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.packets.Pop()
}

// tellExpired says that a rule is gone, unless the module has since replaced or forgotten it.
func (r *reactor) tellExpired(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, superseded := r.pending[key]; !superseded {
		delete(r.keys, key)
		r.expired[key] = true
		r.notified.raise()
	}
}

func (r *reactor) tellPortDown(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.portsDown[name] = true
	r.notified.raise()
}

func (r *reactor) takePending() map[string]*learntSpec {
	r.mu.Lock()
	defer r.mu.Unlock()
	pending := r.pending
	r.pending = map[string]*learntSpec{}
	return pending
}
