package moduletest

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/module"
)

// A Switch is a [module.Switch] that records what a reactor does to it. It
// forwards nothing: the test calls the reactor's methods itself.
type Switch struct {
	Reactor module.Reactor
	// Learnt holds the learnt rules by key.
	Learnt map[string]module.Learnt

	t           testing.TB
	transaction *module.Transaction
	parser      *lang.Parser
	sent        []Frame
}

// A Frame is what a reactor sent out of a port.
type Frame struct {
	Port string
	Data []byte
}

// NewSwitch starts a transaction's reactor on a new switch.
func NewSwitch(t testing.TB, transaction *module.Transaction) *Switch {
	t.Helper()
	parser, _ := lang.NewParser(nil) // only a set can be wrong
	if transaction.React == nil {
		t.Fatal("the transaction has no reactor")
	}
	s := &Switch{Learnt: map[string]module.Learnt{}, t: t, transaction: transaction, parser: parser}
	s.Reactor = transaction.React(s)
	return s
}

// Learn implements [module.Switch]. A rule that a controller would refuse fails the test.
func (s *Switch) Learn(rule module.Learnt) error {
	s.t.Helper()
	i := slices.IndexFunc(s.transaction.Rules, func(r module.Rule) bool { return r.Learns && r.ID == rule.Refines })
	if i < 0 {
		s.t.Fatalf("learnt rule %q: there is no rule %q with Learns", rule.Key, rule.Refines)
	}
	_, actions, err := s.parser.Rule(string(rule.Match), string(rule.Actions))
	if err != nil {
		s.t.Fatalf("learnt rule %q: %v", rule.Key, err)
	}
	refined, err := lang.ParseActions(string(s.transaction.Rules[i].Actions))
	if err != nil || refined.IsPass() != actions.IsPass() || (refined.End == lang.Next) != (actions.End == lang.Next) {
		s.t.Fatalf("learnt rule %q must end the chain, or be a plain pass, as rule %q does", rule.Key, rule.Refines)
	}
	s.Learnt[rule.Key] = rule
	return nil
}

// Forget implements [module.Switch].
func (s *Switch) Forget(key string) { delete(s.Learnt, key) }

// Send implements [module.Switch].
func (s *Switch) Send(port string, frame []byte) error {
	s.sent = append(s.sent, Frame{port, slices.Clone(frame)})
	return nil
}

// Log implements [module.Switch]. It writes to the test's output.
func (s *Switch) Log() *slog.Logger { return slog.New(slog.NewTextHandler(s.t.Output(), nil)) }

// Expire times a learnt rule out.
func (s *Switch) Expire(key string) {
	s.Forget(key)
	s.Reactor.Expired(key)
}

// Sent returns the frames sent since the last call.
func (s *Switch) Sent() []Frame {
	sent := s.sent
	s.sent = nil
	return sent
}
