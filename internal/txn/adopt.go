package txn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// A stranger is a switch that held another's flows at first contact. It stays out
// of the policy and the store, so a switch that is known has been adopted.
type stranger struct {
	policy.Switch
	conn  *ofconn.Switch
	flows int
	// adopt lets it in, and gone is closed once it is in or has left.
	adopt context.CancelFunc
	gone  chan struct{}
}

func (s *stranger) isCalled(name string) bool { return policy.ParseSelector(name).Chooses(s.Switch) }

func leftAlone(id uint64, flows int) string {
	held := fmt.Sprint(flows, " foreign flows")
	if flows == 1 {
		held = "a foreign flow"
	}
	return fmt.Sprintf("it holds %s, and is left alone until `flowpact adopt %s`", held, policy.FormatID(id))
}

// isFactoryFlow reports whether Open vSwitch puts a flow on a new bridge by itself.
func isFactoryFlow(held wire.FlowStats) bool {
	return held.Flow == wire.Flow{Actions: wire.Output(wire.PortNormal)}
}

// Admit implements [ofconn.Gatekeeper]. It holds back a new switch with foreign flows until it is adopted.
func (m *Manager) Admit(conn *ofconn.Switch) error {
	if _, known := m.Policy().Switch(conn.ID()); known {
		return nil
	}
	flows, err := conn.FlowStats(context.Background())
	if former, known := m.formerID(flows); known {
		return m.followID(conn, former)
	}
	foreign := len(slices.DeleteFunc(flows, isFactoryFlow))
	if err != nil || foreign == 0 {
		return err
	}
	log := m.log.With("switch", conn.String(), "description", conn.Description(), "flows", foreign)
	if !m.AdoptAll {
		adopted, adopt := context.WithCancel(context.Background())
		defer adopt()
		m.strangers.add(&stranger{policy.Switch{ID: conn.ID(), Description: conn.Description()}, conn, foreign, adopt, make(chan struct{})})
		go func() {
			<-conn.Done()
			m.strangers.dismiss(conn)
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

// Adopt takes over a switch that is being left alone, and returns once it holds its
// chain or has failed to. One that was adopted before is only described.
func (m *Manager) Adopt(ctx context.Context, name string) (*client.Switch, error) {
	selector := policy.ParseSelector(name)
	if entry := m.Policy().Entry(name); entry != nil && entry.Role != nil {
		selector = entry.Role.Selector
	}
	named := slices.DeleteFunc(m.strangers.all(), func(s *stranger) bool { return !selector.Chooses(s.Switch) })
	if len(named) == 0 {
		known, err := m.Policy().FindSwitches(name)
		if err != nil {
			return nil, err
		}
		return m.describe(ctx, known[0].ID)
	}
	id := named[0].ID
	if other := named[len(named)-1].ID; other != id {
		return nil, report.NewProblem(http.StatusBadRequest,
			fmt.Sprintf("%q names both %s and %s; give a datapath id", name, policy.FormatID(id), policy.FormatID(other)))
	}
	for _, s := range named {
		s.adopt()
		select {
		case <-s.gone:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return m.describe(ctx, id)
}

// unknownSwitches returns the selectors of entries that choose no switch, adopted or not.
func (m *Manager) unknownSwitches(p *policy.Policy, entries []*policy.Entry) []string {
	unknown := p.UnknownSwitches(entries)
	for _, s := range m.strangers.all() {
		unknown = slices.DeleteFunc(unknown, s.isCalled)
	}
	return unknown
}

// describe waits until a switch has done what it was given.
func (m *Manager) describe(ctx context.Context, id uint64) (*client.Switch, error) {
	l := m.link(id)
	if l != nil {
		select {
		case <-l.idle():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	for _, sw := range m.Switches().Switches {
		if sw.ID != policy.FormatID(id) || sw.ForeignFlows > 0 {
			continue
		}
		if l != nil && l.Behind() != nil {
			return nil, report.NewProblem(http.StatusBadGateway, fmt.Sprintf("switch %s is adopted, but has yet to take its chain: %s", sw.ID, sw.Reason))
		}
		return &sw, nil
	}
	return nil, report.NewProblem(http.StatusBadGateway, fmt.Sprintf("switch %s disconnected before it could be adopted", policy.FormatID(id)))
}

// strangers are those that are connected now. The zero value has none.
type strangers struct {
	mu     sync.Mutex
	byConn map[*ofconn.Switch]*stranger
}

func (s *strangers) add(one *stranger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byConn == nil {
		s.byConn = map[*ofconn.Switch]*stranger{}
	}
	s.byConn[one.conn] = one
}

func (s *strangers) dismiss(conn *ofconn.Switch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if one := s.byConn[conn]; one != nil {
		delete(s.byConn, conn)
		close(one.gone)
	}
}

// all returns them by datapath id.
func (s *strangers) all() []*stranger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byConn), func(a, b *stranger) int { return cmp.Compare(a.ID, b.ID) })
}

// passedOver reports on those whose chain a proposal would have changed.
func (s *strangers) passedOver(proposal *policy.Proposal) (installs []client.Install) {
	for _, one := range s.all() {
		if proposal.Before.ChainOf(one.Switch).Program != proposal.After.ChainOf(one.Switch).Program {
			installs = append(installs, client.Install{ID: policy.FormatID(one.ID), Description: one.Description, Reason: leftAlone(one.ID, one.flows)})
		}
	}
	return installs
}
