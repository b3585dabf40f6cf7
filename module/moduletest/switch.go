package moduletest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"maps"
	"math"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// A Switch is a [module.Switch] that records what a reactor does to it. It
// forwards nothing: the test calls the reactor's methods itself.
type Switch struct {
	Reactor module.Reactor
	// Learnt holds the learnt rules by key.
	Learnt map[string]module.Learnt
	// Disconnected holds, by zone, the addresses whose connections were cut.
	Disconnected map[string][]netip.Addr

	t           testing.TB
	transaction *module.Transaction
	core        *core
	name        string
	reactsAs    [sha256.Size]byte

	mu     sync.Mutex // for a reactor that has goroutines of its own
	sent   []Frame
	clock  time.Duration
	timers []*timer
	ages   map[string]age
}

type timer struct {
	due  time.Duration
	call func()
}

// A Frame is what a reactor sent out of a port, or into the chain by [module.Loop].
type Frame struct {
	Port      string
	Data      []byte
	TunnelID  uint32
	TunnelDst netip.Addr
}

// loneName is that of the transaction of [NewSwitch].
const loneName = "test"

// NewSwitch starts a transaction's reactor on a new switch.
func NewSwitch(t testing.TB, transaction *module.Transaction) *Switch {
	t.Helper()
	if transaction.React == nil {
		t.Fatal("the transaction has no reactor")
	}
	c := newCore(t, nil)
	if err := c.hold(loneName, transaction); err != nil {
		t.Fatal(err)
	}
	return startSwitch(t, c, loneName, transaction)
}

func startSwitch(t testing.TB, c *core, name string, transaction *module.Transaction) *Switch {
	s := &Switch{
		Learnt: map[string]module.Learnt{}, Disconnected: map[string][]netip.Addr{},
		t: t, core: c, name: name, transaction: transaction, ages: map[string]age{},
	}
	s.Reactor = transaction.React(s)
	return s
}

// Learn implements [module.Switch]. A rule that a controller would refuse fails the test, unless that is for an expectation.
func (s *Switch) Learn(rule module.Learnt) error {
	s.t.Helper()
	if err := s.judge(rule); errors.Is(err, compile.ErrBreaks) {
		return err
	} else if err != nil {
		s.t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Learnt[rule.Key], s.ages[rule.Key] = rule, age{s.clock, s.clock}
	return nil
}

func (s *Switch) judge(rule module.Learnt) error {
	p := s.core.policy.Load()
	chain := p.Chains()[slices.IndexFunc(p.Chains(), func(c *policy.Chain) bool { return c.Runs(s.name) })]
	_, err := chain.Learn(chain.Program.Bind(compile.Switch{}), s.name, rule)
	return err
}

// rejudge expires the learnt rules that the documents no longer allow.
func (s *Switch) rejudge() {
	for _, key := range slices.Sorted(maps.Keys(s.Learnt)) {
		if rule, held := s.Learnt[key]; held && s.judge(rule) != nil {
			s.Expire(key)
		}
	}
}

// An age has the times at which a rule was learnt, and last hit.
type age struct{ learnt, hit time.Duration }

func (s *Switch) hit(key string) { s.ages[key] = age{s.ages[key].learnt, s.clock} }

// timeOut expires the learnt rules whose time is over. Only a [Controller] knows which have had packets.
func (s *Switch) timeOut() {
	for _, key := range slices.Sorted(maps.Keys(s.Learnt)) {
		rule, since := s.Learnt[key], s.ages[key]
		if rule.Life > 0 && s.clock-since.learnt >= rule.Life || rule.Idle > 0 && s.clock-since.hit >= rule.Idle {
			s.Expire(key)
		}
	}
}

// Live implements [module.Switch].
func (s *Switch) Live() module.Live { return s.core.live(s.name) }

// refined returns the index of the declared rule that a learnt one refines, or -1.
func (s *Switch) refined(rule module.Learnt) int {
	return slices.IndexFunc(s.transaction.Rules, func(r module.Rule) bool { return r.Learns && r.ID == rule.Refines })
}

// Forget implements [module.Switch].
func (s *Switch) Forget(key string) { delete(s.Learnt, key) }

// Send implements [module.Switch].
func (s *Switch) Send(port string, frame []byte) error {
	return s.SendTunnel(port, 0, netip.Addr{}, frame)
}

// SendTracked implements [module.Switch].
func (s *Switch) SendTracked(port string, frame []byte) error { return s.Send(port, frame) }

// SendTunnel implements [module.Switch].
func (s *Switch) SendTunnel(port string, tunnelID uint32, to netip.Addr, frame []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = append(s.sent, Frame{port, slices.Clone(frame), tunnelID, to})
	return nil
}

// Forward implements [module.Switch].
func (s *Switch) Forward(packet module.Packet, port string, tunnelID uint32, to netip.Addr) error {
	return s.SendTunnel(port, tunnelID, to, packet.Frame)
}

// Reenter implements [module.Switch].
func (s *Switch) Reenter(tunnelID uint32, frame []byte) error {
	return s.SendTunnel(string(module.Loop), tunnelID, netip.Addr{}, frame)
}

// Disconnect implements [module.Switch].
func (s *Switch) Disconnect(zone string, address netip.Addr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Disconnected[zone] = append(s.Disconnected[zone], address)
	return nil
}

// After implements [module.Switch]. Time passes only in [Switch.Advance].
func (s *Switch) After(wait time.Duration, call func()) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &timer{s.clock + max(wait, 0), call}
	s.timers = append(s.timers, t)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timers = slices.DeleteFunc(s.timers, func(other *timer) bool { return other == t })
	}
}

// Advance lets time pass: it makes the calls that fall due, in order, and has members and leases expire.
func (s *Switch) Advance(by time.Duration) {
	s.advance(by)
	s.core.mu.Lock()
	s.core.ahead += by
	s.core.mu.Unlock()
	s.core.expire()
}

// untilNext returns the time until a call falls due.
func (s *Switch) untilNext() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := time.Duration(math.MaxInt64)
	for _, t := range s.timers {
		wait = min(wait, t.due-s.clock)
	}
	return wait
}

func (s *Switch) advance(by time.Duration) {
	s.mu.Lock()
	end := s.clock + by
	s.mu.Unlock()
	for t := s.nextTimer(end); t != nil; t = s.nextTimer(end) {
		t.call()
	}
}

func (s *Switch) nextTimer(end time.Duration) *timer {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.timers, func(a, b *timer) int { return cmp.Compare(a.due, b.due) })
	if len(s.timers) == 0 || s.timers[0].due > end {
		s.clock = end
		return nil
	}
	t := s.timers[0]
	s.clock, s.timers = t.due, s.timers[1:]
	return t
}

// Change replaces the transaction, as a controller does when its document changes.
func (s *Switch) Change(transaction *module.Transaction) {
	s.t.Helper()
	if err := s.core.hold(s.name, transaction); err != nil {
		s.t.Fatal(err)
	}
	s.replace(transaction)
}

func (s *Switch) replace(transaction *module.Transaction) {
	previous, inherits := s.Reactor.(module.Heir)
	s.mu.Lock()
	s.transaction, s.timers = transaction, nil
	s.mu.Unlock()
	var lost []string
	for key, rule := range s.Learnt {
		if !inherits || s.refined(rule) < 0 {
			delete(s.Learnt, key)
			lost = append(lost, key)
		}
	}
	s.Reactor = transaction.React(s)
	if heir, ok := s.Reactor.(module.Heir); ok && inherits {
		heir.Inherit(previous)
		for _, key := range lost {
			if _, again := s.Learnt[key]; !again {
				heir.Expired(key)
			}
		}
	}
}

// Restart replaces the reactor, as a controller does when it restarts or the switch
// reconnects. The learnt rules stay, and a [module.Recoverer] is given them.
func (s *Switch) Restart() {
	s.mu.Lock()
	s.timers = nil
	s.mu.Unlock()
	rules := slices.SortedFunc(maps.Values(s.Learnt), func(a, b module.Learnt) int { return cmp.Compare(a.Key, b.Key) })
	s.Reactor = s.transaction.React(s)
	if recoverer, ok := s.Reactor.(module.Recoverer); ok {
		recoverer.Recover(rules)
	}
}

// Context implements [module.Switch]. It ends with the test.
func (s *Switch) Context() context.Context { return s.t.Context() }

// Log implements [module.Switch]. It writes to the test's output.
func (s *Switch) Log() *slog.Logger { return slog.New(slog.NewTextHandler(s.t.Output(), nil)) }

// Expire times a learnt rule out.
func (s *Switch) Expire(key string) {
	s.Forget(key)
	s.Reactor.Expired(key)
}

// Sent returns the frames sent since the last call.
func (s *Switch) Sent() []Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := s.sent
	s.sent = nil
	return sent
}
