// Package neutron keeps Neutron's resources, and has the switches follow them.
//
// A call changes a private copy of the resources. That comes down to a topology,
// and the topology to transactions, which the writer judges, stores and installs
// together with the changed records. Only then does anyone see the copy.
package neutron

import (
	"context"
	"sync/atomic"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/neutron/sgsync"
	"github.com/flowpact/flowpact/internal/support/batch"
	"github.com/flowpact/flowpact/internal/txn"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// name is the owner of the records, and the module of the transactions.
const name = "neutron"

// A Writer is the controller's, a [txn.Writer].
type Writer interface {
	Submit(context.Context, txn.Submission) (*client.Report, error)
	Fabric() (module.Fabric, <-chan struct{})
}

// A Service is a [txn.Owner]. Once it is restored and attached, it is safe for concurrent use.
type Service struct {
	// Journal has the recent changes to groups.
	Journal *sgsync.Journal

	builder *tenant.Builder
	writer  Writer
	current atomic.Pointer[edition]
	calls   *batch.Queue[*call]
}

// An edition is resources with all that is made of them.
type edition struct {
	state        *resource.State
	topology     *topology.Topology
	transactions []txn.Owned
}

// New returns a service for [txn.Open] to restore.
func New(settings tenant.Settings) *Service {
	return &Service{builder: tenant.New(settings), calls: batch.NewQueue[*call]()}
}

// Name returns the name that its records are stored under.
func (s *Service) Name() string { return name }

// Restore loads the resources, and returns their transactions.
func (s *Service) Restore(records map[string][]byte) ([]txn.Owned, error) {
	state, err := resource.Load(records)
	if err != nil {
		return nil, err
	}
	first, err := s.build(state, &edition{})
	if err != nil {
		return nil, err
	}
	s.current.Store(first)
	s.Journal = sgsync.NewJournal(state.Revision)
	return first.transactions, nil
}

// Attach gives it the writer that has restored it.
func (s *Service) Attach(writer Writer) { s.writer = writer }

func (s *Service) build(state *resource.State, previous *edition) (*edition, error) {
	next := &edition{state: state, topology: state.Topology()}
	switch {
	case len(next.topology.Networks) == 0: // Who does not use Neutron has none of its tables.
		return next, nil
	case next.topology.Equal(previous.topology):
		return &edition{state, previous.topology, previous.transactions}, nil
	}
	transactions, err := s.builder.Build(next.topology)
	if err != nil {
		return nil, err
	}
	for i, place := range s.builder.Places() {
		next.transactions = append(next.transactions, txn.Owned{Name: place.Name, Module: name, Priority: place.Priority, Transaction: transactions[i]})
	}
	return next, nil
}

// View returns the resources as they are now, for one goroutine. It waits for no change.
func (s *Service) View() resource.View { return s.view(s.current.Load()) }

func (s *Service) view(e *edition) resource.View {
	fabric, _ := s.writer.Fabric()
	return resource.View{State: e.state, Fabric: &placement{topology: e.topology, fabric: fabric}}
}
