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
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/txn"
)

// A core is all that only a leader has: the state, its writer and the routes to it.
type core struct {
	store   *store.DB
	manager *txn.Manager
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
	if c.manager, err = txn.Open(ctx, db, s.config.Registry, s.config.Zones, s.config.Log, c.neutron); err != nil {
		return nil, err
	}
	c.manager.SweepInterval, c.manager.UpdateGrace, c.manager.AdoptAll = s.config.SweepInterval, s.config.UpdateGrace, s.config.Adopt
	c.manager.Databases = &s.databases
	c.neutron.Attach(c.manager)

	keys := access.NewKeyring(db, "")
	if term == nil {
		keys = access.NewKeyring(db, s.token)
	}
	c.routes = api.New(api.Parts{
		Manager: c.manager, Neutron: c.neutron, Store: db, Keyring: keys, Log: s.config.Log, Controller: s.describe,
		Memory: s.config.RequestMemory << 20,
	})
	c.metrics = sync.OnceValue(func() *prometheus.Registry {
		registry := prometheus.NewRegistry()
		registry.MustRegister(c.manager)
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
	c.manager.Close()
	return c.store.Close()
}
