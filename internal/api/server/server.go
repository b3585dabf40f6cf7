// Package server assembles a controller: its store, writer, OpenFlow listener
// and HTTP API.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/flowpact/flowpact/internal/api"
	"github.com/flowpact/flowpact/internal/build"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/txn"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// shutdownGrace is how long requests in hand have to finish.
	shutdownGrace = 10 * time.Second
)

// Config says where a controller listens and keeps its state.
type Config struct {
	// OpenFlow is "tcp:HOST:PORT" or "unix:PATH", and API is "HOST:PORT". Port 0 is any free one.
	OpenFlow, API string
	StateDir      string
	Registry      *build.Registry
	Log           *slog.Logger
	// SwitchTimeout is how long a switch may stall before it is disconnected.
	// Zero means [ofconn.DefaultTimeout].
	SwitchTimeout time.Duration
	// SweepInterval is the pause between full syncs. Zero means [txn.DefaultSweepInterval].
	SweepInterval time.Duration
	// Adopt takes over switches that hold foreign flows.
	Adopt bool
	// Neutron has defaults for all that it leaves out.
	Neutron tenant.Settings
}

// Check finds the mistakes that show without binding an address.
func (c Config) Check() error {
	network, address, _ := strings.Cut(c.OpenFlow, ":")
	if valid := network == "unix" && address != "" || network == "tcp" && isHostPort(address); !valid {
		return fmt.Errorf("OpenFlow address %q is neither tcp:HOST:PORT nor unix:PATH", c.OpenFlow)
	}
	if c.SweepInterval < 0 {
		return fmt.Errorf("sweep interval %v is negative", c.SweepInterval)
	}
	if !isHostPort(c.API) {
		return fmt.Errorf("API address %q is not HOST:PORT", c.API)
	}
	return neutron.CheckSettings(c.Neutron)
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

// A Server is a controller.
type Server struct {
	config   Config
	store    *store.DB
	manager  *txn.Manager
	neutron  *neutron.Service
	token    string
	openFlow net.Listener
	api      net.Listener

	http         *http.Server
	stopSwitches context.CancelFunc
	serving      sync.WaitGroup
}

// Open loads the state and binds the addresses. No switch is touched before
// the state has loaded whole, nor before [Server.Serve].
func Open(ctx context.Context, config Config) (*Server, error) {
	db, err := store.OpenBolt(config.StateDir)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, store: db}
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *Server) open(ctx context.Context) (err error) {
	if s.token, err = adminToken(s.config.StateDir); err != nil {
		return fmt.Errorf("admin token: %w", err)
	}
	s.neutron = neutron.New(s.config.Neutron)
	if s.manager, err = txn.Open(ctx, s.store, s.config.Registry, s.config.Log, s.neutron); err != nil {
		return err
	}
	s.manager.SweepInterval = s.config.SweepInterval
	s.manager.AdoptAll = s.config.Adopt
	s.neutron.Attach(s.manager)
	if s.openFlow, err = ofconn.Listen(s.config.OpenFlow); err != nil {
		return fmt.Errorf("OpenFlow: %w", err)
	}
	if s.api, err = new(net.ListenConfig).Listen(ctx, "tcp", s.config.API); err != nil {
		return errors.Join(fmt.Errorf("API: %w", err), s.openFlow.Close())
	}
	return nil
}

// Token returns the admin token.
func (s *Server) Token() string { return s.token }

// OpenFlowAddr returns the bound address, as "ovs-vsctl set-controller" takes it.
func (s *Server) OpenFlowAddr() string { return ofconn.Target(s.openFlow) }

// APIAddr returns the bound address.
func (s *Server) APIAddr() netip.AddrPort { return netip.MustParseAddrPort(s.api.Addr().String()) }

// Serve starts to serve switches and requests, and must be followed by
// [Server.Close]. The channel tells of a listener that has failed.
func (s *Server) Serve() <-chan error {
	log := s.config.Log
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(s.manager, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.http = &http.Server{
		Handler:           api.New(s.manager, s.neutron, s.token, metrics),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	s.http.RegisterOnShutdown(s.neutron.Journal.End)
	log.Info("serving", "openflow", s.OpenFlowAddr(), "api", s.APIAddr().String(), "state", s.config.StateDir,
		"revision", s.manager.Policy().Revision, "transactions", len(s.manager.Policy().Entries()))

	failed := make(chan error, 2)
	ctx, cancel := context.WithCancel(context.Background())
	s.stopSwitches = cancel
	s.serving.Go(func() {
		switches := &ofconn.Server{Handler: s.manager, Logger: log, Timeout: s.config.SwitchTimeout}
		if err := switches.Serve(ctx, s.openFlow); err != nil {
			failed <- err
		}
	})
	s.serving.Go(func() {
		if err := s.http.Serve(s.api); !errors.Is(err, http.ErrServerClosed) {
			failed <- err
		}
	})
	return failed
}

// Close lets the requests in hand finish, and then leaves the switches with their flows.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := s.http.Shutdown(ctx); err != nil {
		s.config.Log.Warn("requests were cut short", "reason", errors.Join(err, s.http.Close()))
	}
	s.stopSwitches()
	s.serving.Wait()
	s.manager.Close()
	s.config.Log.Info("stopped")
	return s.store.Close()
}
