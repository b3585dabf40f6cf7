package datapath

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/txn/policy"
	"github.com/flowpact/flowpact/module"
)

// packetQueue is how many packets may wait for one reactor.
const packetQueue = 256

var errStopped = errors.New("the transaction has changed, or the switch has gone")

// A reactor runs a module's [module.Reactor] on a goroutine of its own, so that
// a slow one delays nothing else. It is also that Reactor's [module.Switch].
type reactor struct {
	datapath *Datapath
	txn      string
	reactsAs [sha256.Size]byte
	start    func(module.Switch) module.Reactor
	log      *slog.Logger

	life    context.Context
	stop    context.CancelFunc
	packets chan module.Packet
	noticed signal

	mu sync.Mutex
	// keys are those of the rules that the module believes to be installed.
	keys map[string]bool
	// pending waits for the next flush. A nil rule is to be removed.
	pending map[string]*compile.Learnt
	// Unlike packets, these are never dropped. As sets, they are bounded.
	expired, portsDown map[string]bool
}

func newReactor(d *Datapath, entry *policy.Entry) *reactor {
	return &reactor{
		datapath: d, txn: entry.Name(), reactsAs: entry.ReactsAs, start: entry.React,
		log:     d.log.With("transaction", entry.Name()),
		packets: make(chan module.Packet, packetQueue), noticed: newSignal(),
		keys: map[string]bool{}, pending: map[string]*compile.Learnt{},
		expired: map[string]bool{}, portsDown: map[string]bool{},
	}
}

// launch starts the reactor, which then runs until it or its datapath is stopped.
func (r *reactor) launch() {
	r.life, r.stop = context.WithCancel(r.datapath.life)
	go r.run()
}

func (r *reactor) run() {
	var target module.Reactor
	if r.guard(func() { target = r.start(r) }); target == nil {
		target = module.Ignore{}
	}
	for r.life.Err() == nil {
		select {
		case packet := <-r.packets:
			r.deliverNotices(target) // The packet may have come because of one.
			r.guard(func() { target.PacketIn(packet) })
		case <-r.noticed:
			r.deliverNotices(target)
		case <-r.life.Done():
		}
	}
}

func (r *reactor) guard(call func()) {
	defer func() {
		if cause := recover(); cause != nil {
			r.log.Error("module panicked", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	call()
}

func (r *reactor) deliverNotices(target module.Reactor) {
	for name, ok := r.take(r.portsDown); ok; name, ok = r.take(r.portsDown) {
		r.guard(func() { target.PortDown(name) })
	}
	for key, ok := r.take(r.expired); ok; key, ok = r.take(r.expired) {
		r.guard(func() { target.Expired(key) })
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
func (r *reactor) offer(packet module.Packet) bool {
	select {
	case r.packets <- packet:
		return true
	default:
		return false
	}
}

// tellExpired says that a rule is gone, unless the module has since replaced or forgotten it.
func (r *reactor) tellExpired(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, superseded := r.pending[key]; !superseded {
		delete(r.keys, key)
		r.expired[key] = true
		r.noticed.raise()
	}
}

func (r *reactor) tellPortDown(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.portsDown[name] = true
	r.noticed.raise()
}

func (r *reactor) takePending() map[string]*compile.Learnt {
	r.mu.Lock()
	defer r.mu.Unlock()
	pending := r.pending
	r.pending = map[string]*compile.Learnt{}
	return pending
}

// Learn implements [module.Switch].
func (r *reactor) Learn(rule module.Learnt) error {
	if r.life.Err() != nil {
		return errStopped
	}
	idle, idleErr := seconds(rule.Idle)
	hard, hardErr := seconds(rule.Life)
	learnt := compile.Learnt{
		Refines: rule.Refines, Match: string(rule.Match), Actions: string(rule.Actions), Idle: idle, Hard: hard,
	}
	v := r.datapath.view.Load()
	_, err := v.chain.Program.Learnt(v.binding, r.txn, learnt)
	if err := errors.Join(idleErr, hardErr, err); err != nil {
		return fmt.Errorf("learn %s: %w", rule.Key, err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	// Forgotten rules take room too, until the switch has been told.
	if !r.keys[rule.Key] && (len(r.keys) >= module.MaxLearnt || len(r.pending) >= 2*module.MaxLearnt) {
		return fmt.Errorf("learn %s: the limit is %d learnt rules", rule.Key, module.MaxLearnt)
	}
	r.keys[rule.Key], r.pending[rule.Key] = true, &learnt
	delete(r.expired, rule.Key)
	r.datapath.learntChanged.raise()
	return nil
}

// seconds rounds up, as zero would mean never.
func seconds(timeout time.Duration) (uint16, error) {
	if timeout < 0 || timeout > math.MaxUint16*time.Second {
		return 0, fmt.Errorf("timeout %v is not within 0 to %d seconds", timeout, math.MaxUint16)
	}
	return uint16((timeout + time.Second - 1) / time.Second), nil
}

// Forget implements [module.Switch].
func (r *reactor) Forget(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.expired, key)
	if r.keys[key] {
		delete(r.keys, key)
		r.pending[key] = nil
		r.datapath.learntChanged.raise()
	}
}

// Send implements [module.Switch].
func (r *reactor) Send(port string, frame []byte) error {
	if r.life.Err() != nil {
		return errStopped
	}
	number, bound := r.datapath.view.Load().binding.Ports[port]
	if !bound {
		return fmt.Errorf("the switch has no port %q", port)
	}
	return r.datapath.sw.PacketOut(r.life, wire.PacketOut{Actions: wire.Output(number), Packet: frame})
}

// Log implements [module.Switch].
func (r *reactor) Log() *slog.Logger { return r.log }
