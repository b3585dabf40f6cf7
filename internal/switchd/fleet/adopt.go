package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
)

// Unadopted is a switch that held another program's flows at first contact. It stays out
// of the policy and the store, so a switch that is known has been adopted.
type Unadopted struct {
	policy.Switch
	// Flows counts its foreign flows.
	Flows int

	// adopt lets it in, and gone is closed once it is in or has left.
	adopt context.CancelFunc
	gone  chan struct{}
}

// Reason tells an operator why the switch does not hold its chain.
func (u *Unadopted) Reason() string {
	held := fmt.Sprint(u.Flows, " foreign flows")
	if u.Flows == 1 {
		held = "a foreign flow"
	}
	return fmt.Sprintf("it holds %s, and is left alone until `flowpact adopt %s`", held, policy.FormatID(u.ID))
}

// isFactoryFlow reports whether Open vSwitch puts a flow on a new bridge by itself.
func isFactoryFlow(held wire.FlowStats) bool {
	return held.Flow == wire.Flow{Actions: wire.Output(wire.PortNormal)}
}

// Admit implements [ofconn.Gatekeeper]. It holds back a new switch with foreign flows until it is adopted.
func (f *Fleet) Admit(conn *ofconn.Switch) error {
	if _, known := f.writer.Policy().Switch(conn.ID()); known {
		return nil
	}
	flows, err := conn.FlowStats(context.Background())
	if former, known := f.formerID(flows); known {
		return f.followID(conn, former)
	}
	foreign := len(slices.DeleteFunc(flows, isFactoryFlow))
	if err != nil || foreign == 0 {
		return err
	}
	log := f.log.With("switch", conn.String(), "description", conn.Description(), "flows", foreign)
	if !f.config.AdoptAll {
		adopted, adopt := context.WithCancel(context.Background())
		defer adopt()
		f.unadopted.add(conn, &Unadopted{policy.Switch{ID: conn.ID(), Description: conn.Description()}, foreign, adopt, make(chan struct{})})
		go func() {
			<-conn.Done()
			f.unadopted.remove(conn)
		}()
		log.Warn("switch holds foreign flows, and is left alone until it is adopted")
		select {
		case <-adopted.Done():
		case <-conn.Done():
			return conn.Err()
		}
	}
	log.Warn("switch adopted: its foreign flows are replaced")
	return nil
}

// An AmbiguousError is a name that fits two switches where one is needed.
type AmbiguousError struct {
	Name string
	IDs  [2]uint64
}

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("%q names both %s and %s; give a datapath id", e.Name, policy.FormatID(e.IDs[0]), policy.FormatID(e.IDs[1]))
}

// Adopt takes over a switch that is being left alone, and returns its datapath id once it holds
// its chain. A switch that was adopted before is only waited for.
func (f *Fleet) Adopt(ctx context.Context, name string) (uint64, error) {
	p, selector := f.writer.Policy(), policy.ParseSelector(name)
	if entry := p.Entry(name); entry != nil && entry.Role != nil {
		selector = entry.Role.Selector
	}
	named := slices.DeleteFunc(f.Unadopted(), func(u *Unadopted) bool { return !selector.Chooses(u.Switch) })
	if len(named) == 0 {
		known, err := f.writer.Policy().FindSwitches(name)
		if err != nil {
			return 0, err
		}
		return known[0].ID, f.awaitChain(ctx, known[0].ID)
	}
	id := named[0].ID
	if other := named[len(named)-1].ID; other != id {
		return 0, &AmbiguousError{name, [2]uint64{id, other}}
	}
	for _, u := range named {
		u.adopt()
		select {
		case <-u.gone:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return id, f.awaitChain(ctx, id)
}

// awaitChain waits until a switch has done what it was given.
func (f *Fleet) awaitChain(ctx context.Context, id uint64) error {
	if _, known := f.writer.Policy().Switch(id); !known {
		return &SwitchError{fmt.Sprintf("switch %s disconnected before it could be adopted", policy.FormatID(id))}
	}
	d := f.Datapath(id)
	if d == nil {
		return nil
	}
	select {
	case <-d.Idle():
	case <-ctx.Done():
		return ctx.Err()
	}
	if reason := d.Behind(); reason != nil {
		return &SwitchError{fmt.Sprintf("switch %s is adopted, but has yet to take its chain: %s", policy.FormatID(id), reason)}
	}
	return nil
}

// UnknownSwitches returns the selectors of some entries that choose no switch, adopted or not.
func (f *Fleet) UnknownSwitches(p *policy.Policy, entries []*policy.Entry) []string {
	unknown := p.UnknownSwitches(entries)
	for _, u := range f.Unadopted() {
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return policy.ParseSelector(name).Chooses(u.Switch) })
	}
	return unknown
}

// Unadopted returns the switches that wait to be adopted, by datapath id.
func (f *Fleet) Unadopted() []*Unadopted {
	f.unadopted.mu.Lock()
	defer f.unadopted.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.unadopted.byConn), func(a, b *Unadopted) int { return cmp.Compare(a.ID, b.ID) })
}

// passedOver reports on the unadopted switches whose chain a proposal would have changed.
func (f *Fleet) passedOver(proposal *policy.Proposal) (installs []client.Install) {
	for _, u := range f.Unadopted() {
		if proposal.Before.ChainOf(u.Switch).Program != proposal.After.ChainOf(u.Switch).Program {
			installs = append(installs, client.Install{ID: policy.FormatID(u.ID), Description: u.Description, Reason: u.Reason()})
		}
	}
	return installs
}

type unadoptedSet struct {
	mu     sync.Mutex
	byConn map[*ofconn.Switch]*Unadopted
}

func (s *unadoptedSet) add(conn *ofconn.Switch, u *Unadopted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byConn == nil {
		s.byConn = map[*ofconn.Switch]*Unadopted{}
	}
	s.byConn[conn] = u
}

func (s *unadoptedSet) remove(conn *ofconn.Switch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.byConn[conn]; u != nil {
		delete(s.byConn, conn)
		close(u.gone)
	}
}
