// Package server assembles a controller: its store, writer, OpenFlow listener
// and HTTP API, alone or as one of a cluster.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/store"
)

// Limits on the API's clients.
const (
	// MaxConnections are served at a time. Further ones wait.
	MaxConnections = 1024
	maxHeaderSize  = 64 << 10
	// headerTimeout also bounds a TLS handshake.
	headerTimeout  = 10 * time.Second
	requestTimeout = 2 * time.Minute
	idleTimeout    = time.Minute
)

// shutdownGrace is how long requests in hand have to finish.
const shutdownGrace = 10 * time.Second

// A Server is a controller.
type Server struct {
	config   Config
	token    string
	apiTLS   *tls.Config
	openFlow net.Listener
	api      net.Listener
	front    *front
	switches *ofconn.Server

	databases ovsdb.Directory
	// managers is where switches' databases connect. It is nil if there is no such address.
	managers net.Listener

	// cluster is nil for a lone controller, whose core lasts as long as it does.
	cluster *store.Cluster
	self    store.Leader

	http    *http.Server
	stop    context.CancelFunc
	serving sync.WaitGroup
}

// Open loads the state or joins the cluster, and binds the addresses. No switch
// is touched before the state has loaded whole, nor before [Server.Serve].
func Open(ctx context.Context, config Config) (*Server, error) {
	s := &Server{
		config: config, front: newFront(slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn)),
		switches: &ofconn.Server{Logger: config.Log, Timeout: config.SwitchTimeout},
	}
	open := s.openAlone
	if config.Etcd.URL != "" {
		open = s.openInCluster
	}
	if err := open(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) openAlone(ctx context.Context) error {
	db, err := store.OpenBolt(s.config.StateDir)
	if err != nil {
		return err
	}
	if s.token, err = adminToken(s.config.StateDir); err != nil {
		return errors.Join(fmt.Errorf("admin token: %w", err), db.Close())
	}
	c, err := s.openState(ctx, db, nil)
	if err != nil {
		return err
	}
	if err := s.listen(ctx); err != nil {
		return errors.Join(err, c.close())
	}
	s.front.core.Store(c)
	s.switches.Handler = c.writer.Fleet()
	return nil
}

func (s *Server) openInCluster(ctx context.Context) (err error) {
	if s.token, err = adminToken(s.config.StateDir); err != nil {
		return fmt.Errorf("admin token: %w", err)
	}
	if err := s.listen(ctx); err != nil {
		return err
	}
	if err := s.join(ctx); err != nil {
		return errors.Join(err, s.unbind())
	}
	return nil
}

func (s *Server) listen(ctx context.Context) (err error) {
	if s.apiTLS, err = s.config.APITLS.load(); err != nil {
		return fmt.Errorf("TLS for the API: %w", err)
	}
	if s.openFlow, err = s.listenForSwitches(s.config.OpenFlow); err != nil {
		return fmt.Errorf("OpenFlow: %w", err)
	}
	if s.config.OVSDB != "" {
		if s.managers, err = s.listenForSwitches(s.config.OVSDB); err != nil {
			return errors.Join(fmt.Errorf("OVSDB: %w", err), s.unbind())
		}
	}
	if s.api, err = new(net.ListenConfig).Listen(ctx, "tcp", s.config.API); err != nil {
		return errors.Join(fmt.Errorf("API: %w", err), s.unbind())
	}
	if s.api = netutil.LimitListener(s.api, MaxConnections); s.apiTLS != nil {
		// It offers no HTTP/2, so the limit on connections is one on requests too.
		s.api = tls.NewListener(s.api, s.apiTLS)
	}
	return nil
}

func (s *Server) listenForSwitches(address string) (net.Listener, error) {
	if !strings.HasPrefix(address, "ssl:") {
		return ofconn.Listen(address)
	}
	security, err := s.config.OpenFlowTLS.load()
	if err != nil {
		return nil, fmt.Errorf("TLS: %w", err)
	}
	return ofconn.ListenTLS(address, security)
}

// unbind closes the listeners of a server that will never serve.
func (s *Server) unbind() (err error) {
	for _, l := range []net.Listener{s.openFlow, s.managers, s.api} {
		if l != nil {
			err = errors.Join(err, l.Close())
		}
	}
	return err
}

// Token returns the admin token.
func (s *Server) Token() string { return s.token }

// OpenFlowAddr returns the bound address, as "ovs-vsctl set-controller" takes it.
func (s *Server) OpenFlowAddr() string { return ofconn.Target(s.openFlow) }

// OVSDBAddr returns the address that [Config.OVSDB] has bound, as "ovs-vsctl set-manager" takes it.
func (s *Server) OVSDBAddr() string { return ofconn.Target(s.managers) }

// APIAddr returns the bound address.
func (s *Server) APIAddr() netip.AddrPort { return netip.MustParseAddrPort(s.api.Addr().String()) }

// Serve starts to serve switches and requests, and must be followed by
// [Server.Close]. The channel tells why it cannot go on.
func (s *Server) Serve() <-chan error {
	s.http = &http.Server{
		Handler: s.front, ErrorLog: s.front.errorLog, MaxHeaderBytes: maxHeaderSize,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
	}
	s.http.RegisterOnShutdown(s.front.stop)
	facts := []any{"openflow", s.OpenFlowAddr(), "api", s.APIAddr().String(), "state", cmp.Or(s.config.Etcd.URL, s.config.StateDir)}
	if c := s.front.core.Load(); c != nil {
		facts = append(facts, "revision", c.writer.Policy().Revision, "transactions", len(c.writer.Policy().Entries()))
	}
	s.config.Log.Info("serving", facts...)

	failed := make(chan error, 4)
	run := func(part func() error) {
		s.serving.Go(func() {
			if err := part(); err != nil && !errors.Is(err, http.ErrServerClosed) {
				failed <- err
			}
		})
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	run(func() error {
		// The local database comes first, so that its switches have their true ports from the start.
		if socket := s.config.OVSDBSocket; socket != "" {
			tried := make(chan struct{})
			s.serving.Go(func() { s.databases.FollowLocal(ctx, socket, s.config.Log, func() { close(tried) }) })
			<-tried
		}
		return s.switches.Serve(ctx, s.openFlow)
	})
	if s.managers != nil {
		run(func() error {
			return s.databases.Serve(ctx, netutil.LimitListener(s.managers, ofconn.DefaultMaxConnections), s.config.Log)
		})
	}
	run(func() error { return s.http.Serve(s.api) })
	if s.cluster != nil {
		run(func() error { return s.contend(ctx) })
	}
	return failed
}

// Close lets the requests in hand finish, and then leaves the switches with their
// flows. In a cluster another controller takes over at once.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := s.http.Shutdown(ctx); err != nil {
		s.config.Log.Warn("requests were cut short", "reason", errors.Join(err, s.http.Close()))
	}
	s.stop()
	s.serving.Wait()
	defer s.config.Log.Info("stopped")
	if s.cluster != nil {
		return s.cluster.Close()
	}
	return s.front.core.Load().close()
}
