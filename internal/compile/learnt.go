package compile

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Learnt is a rule that a module has learnt on one switch.
type Learnt struct {
	// Refines is the id of the declared rule that it takes packets from. Without one it takes none, and Match only names it.
	Refines        string
	Match, Actions string
	// Idle and Hard are timeouts in seconds; 0 is none.
	Idle, Hard uint16
}

// MayDrop reports whether the rule may be a drop, which is judged against the chain's expectations.
func (l Learnt) MayDrop() bool {
	actions, err := lang.ParseActions(l.Actions)
	return l.Refines != "" && (err != nil || actions.End == lang.Drop)
}

// maxLearntFlows bounds the flows of one learnt rule.
const maxLearntFlows = 64

// ErrBreaks is the error of a learnt rule that is sound in itself.
var ErrBreaks = errors.New("the drop would break the expectation")

var errTooManyFlows = fmt.Errorf("a learnt rule has at most %d flows", maxLearntFlows)

// Learnt returns the flows of a learnt rule. They lie just above the rule that it
// refines, and within its match, so what the engine found of that rule holds for
// them. There are none while that rule has none.
func (p *Program) Learnt(b *Binding, txn string, l Learnt) ([]wire.Flow, error) {
	if l.Refines == "" {
		name := sha256.Sum256([]byte(txn + "/" + l.Match))
		m := wire.NewMatch(routine(routineMemo), wire.Exact(wire.XXReg0, wire.Value(fs.FromBytes(name[:16]))))
		return []wire.Flow{{Table: tableRoutines, Priority: 1, Match: m, Cookie: cookieOf(txn), HardTimeout: l.Hard}}, nil
	}
	refined := p.chain.Find(txn, l.Refines)
	if refined == nil || !refined.Learns {
		return nil, fmt.Errorf("%s has no rule %q that learns", txn, l.Refines)
	}
	if narrow := p.narrower(refined); narrow != nil {
		flows, _, err := narrow(refined, l)
		return flows, err
	}
	parser, err := lang.NewParser(nil)
	if err != nil {
		return nil, err
	}
	parser.Declare(p.chain.Ref(refined).Txn.Declared)
	match, actions, err := parser.Rule(l.Match, l.Actions)
	if err != nil {
		return nil, err
	}
	rule := conflict.Settled{Entry: &conflict.Entry{Match: match}, Does: actions}
	// Without egress rules, the switch floods by itself.
	const switching = needNormal | needFlood
	wanted := needsOf(rule) &^ (needLoop | needTransport)
	if p.needs&needEgress == 0 {
		wanted &^= switching
	}
	switch {
	case !actions.IsPlain():
		return nil, errors.New("a learnt rule has only edits and one end, and no meter")
	case wanted&^(needTunnel|switching) != 0:
		return nil, errors.New("a learnt rule cannot use connection tracking, or negate a protocol")
	case wanted&^p.needs != 0:
		return nil, errors.New("a learnt rule can use tunnels, the loop or flooding only if a declared rule does")
	case refined.Actions.IsPass() && actions.End == lang.Drop:
		if expectation, breaks := p.chain.BrokenBy(refined, match.Intersect(refined.Match), actions); breaks {
			return nil, fmt.Errorf("%w %s", ErrBreaks, expectation)
		}
	case refined.Actions.IsPass() && !actions.IsPass():
		return nil, fmt.Errorf("%s/%s is a plain pass, so a rule that refines it must be one, or a drop", txn, l.Refines)
	case !refined.Actions.IsPass() && (refined.Actions.End == lang.Next || actions.End == lang.Next):
		return nil, fmt.Errorf("%s/%s is not a plain pass, so it and a rule that refines it must both end the chain", txn, l.Refines)
	}
	s := p.stage(*refined.Place)
	declared := s.slot(refined)
	if declared == nil {
		return nil, nil
	}

	enc := p.encoder(s)
	enc.portID = func(name fs.Value) uint32 {
		if id := p.ports.id(name); id != 0 {
			return id
		}
		if port := b.ports[name]; port != nil {
			return port.id
		}
		return 0
	}
	rule.Match = match.Intersect(refined.Match)
	sl := &slot{Settled: rule, serial: declared.serial}
	var out encoded
	size := 0
	enc.products(rule, func(p *product) bool {
		if size += p.multiplied(); size > maxLearntFlows {
			return false
		}
		p.each(func(m wire.Match) {
			f := enc.flow(sl, s.number, declared.priority+1, m, enc.instructions(sl, p.protocol))
			f.IdleTimeout, f.HardTimeout = l.Idle, l.Hard
			out.flows = append(out.flows, f)
		})
		return true
	})
	if size > maxLearntFlows {
		return nil, errTooManyFlows
	}
	out.dropRepeats()
	return out.flows, nil
}
