package server

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/api/outcome"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/api/view/rejection"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/internal/txn"
)

// A core is all that only a leader has: the state, its writer and the routes to it.
type core struct {
	store   *store.DB
	writer  *txn.Writer
	neutron *neutron.Service
	routes  http.Handler
	// metrics are registered on demand, as that takes a pass over all rules.
	metrics func() *prometheus.Registry
	// term is nil for a lone controller.
	term *store.Term
}

// openCore loads the state. In a cluster the admin token is in the store like any other.
func (s *Server) openCore(ctx context.Context, db *store.DB, term *store.Term) (_ *core, err error) {
	c := &core{store: db, neutron: neutron.New(s.config.Neutron), term: term}
	db.Retention.Changes = cmp.Or(s.config.History, db.Retention.Changes)
	rejections, err := rejection.Open(ctx, db, s.config.Log)
	if err != nil {
		return nil, err
	}
	recorder := outcome.NewRecorder(s.config.Registry, []string{c.neutron.Name()}, rejections, s.config.Log)
	keys := access.NewKeyring(db, "")
	if term == nil {
		keys = access.NewKeyring(db, s.token)
	}
	c.writer, err = txn.Open(ctx, txn.Config{
		Store: db, Registry: s.config.Registry, Owners: []txn.Owner{c.neutron}, Zones: s.config.Zones, Token: keys.Find, Observer: recorder, Log: s.config.Log,
		Switches: fleet.Config{
			SweepInterval: s.config.SweepInterval, UpdateGrace: s.config.UpdateGrace, AdoptAll: s.config.Adopt, Databases: &s.databases, LogEvents: s.config.LogEvents,
		},
	})
	if err != nil {
		return nil, err
	}
	c.neutron.Attach(c.writer)
	queries := &view.Queries{
		Policy: c.writer.Policy, Trials: c.writer.Trials, Dynamic: c.writer.Dynamic, Reports: c.writer.Documents().Reports,
		Store: db, Registry: s.config.Registry, Fleet: c.writer.Fleet(), Rejected: rejections,
	}
	c.routes = api.New(api.Parts{
		Writer: c.writer, Queries: queries, Neutron: c.neutron, Store: db, Keyring: keys, Log: s.config.Log, Controller: s.describe,
		Memory: s.config.RequestMemory << 20,
	})
	c.metrics = sync.OnceValue(func() *prometheus.Registry {
		registry := prometheus.NewRegistry()
		registry.MustRegister(append(recorder.Collectors(), queries.Collector())...)
		return registry
	})
	return c, nil
}

func (s *Server) describe() *client.Controller {
	return &client.Controller{OpenFlow: s.OpenFlowAddr(), Clustered: s.config.Etcd.URL != ""}
}

// isCurrent reports whether the core's state is for certain the latest.
func (c *core) isCurrent() bool { return c != nil && (c.term == nil || c.term.Sure()) }

func (c *core) close() error {
	c.neutron.Journal.End()
	c.writer.Close()
	return c.store.Close()
}
