package ovsdb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// firstReplyTimeout is how long a server has to send its tables.
	firstReplyTimeout = 10 * time.Second
	redialPause       = 250 * time.Millisecond
)

// A Directory follows the databases of any number of hosts, and finds their bridges
// by datapath id. The zero Directory follows none. It is safe for concurrent use.
type Directory struct {
	mu sync.Mutex
	// sources are the databases that are being followed, the latest last.
	sources []*source
	// localFailure says why the local database is not among them.
	localFailure error
	changed      chan struct{}
}

type source struct{ switches map[uint64]*Switch }

// Switch returns the bridge with a datapath id, or says why it is unknown.
func (d *Directory) Switch(id uint64) (*Switch, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range slices.Backward(d.sources) {
		if sw := s.switches[id]; sw != nil {
			return sw, nil
		}
	}
	if d.localFailure != nil {
		return nil, d.localFailure
	}
	return nil, errors.New("no database that the controller follows has this bridge")
}

// Changed returns a channel that is closed at the next change of any database.
func (d *Directory) Changed() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.changed == nil {
		d.changed = make(chan struct{})
	}
	return d.changed
}

func (d *Directory) change(edit func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if edit(); d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

// FollowLocal follows the database at a Unix socket of this host until ctx ends, and
// dials again whenever it must. It calls tried once the first attempt has an outcome.
func (d *Directory) FollowLocal(ctx context.Context, path string, log *slog.Logger, tried func()) {
	tried = sync.OnceFunc(tried)
	log = log.With("socket", path)
	for {
		conn, err := Dial(ctx, path)
		if err == nil {
			err = d.follow(ctx, conn, true, func() {
				d.change(func() { d.localFailure = nil })
				log.Info("following the local switch's database")
				tried()
			})
		}
		d.mu.Lock()
		if d.localFailure == nil && ctx.Err() == nil {
			log.Info("the local switch's database cannot be read", "reason", err)
		}
		d.localFailure = err
		d.mu.Unlock()
		tried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(redialPause):
		}
	}
}

// Serve follows the databases that connect to l, as "ovs-vsctl set-manager" has them
// do. It returns once ctx has ended, and closes l.
func (d *Directory) Serve(ctx context.Context, l net.Listener, log *slog.Logger) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = l.Close() })
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			connections.Go(func() {
				log := log.With("address", socket.RemoteAddr().String())
				err := d.follow(ctx, NewConn(socket), socket.LocalAddr().Network() == "unix", func() { log.Info("following a switch's database") })
				if ctx.Err() == nil {
					log.Warn("a switch's database cannot be read", "reason", err)
				}
			})
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept databases: %w", err)
		default: // Most likely file descriptors have run out, which passes.
			log.Warn("cannot accept a switch's database", "error", err)
			time.Sleep(redialPause)
		}
	}
}

// follow lists a database's bridges for as long as the connection lasts, and returns why it has ended.
func (d *Directory) follow(ctx context.Context, conn *Conn, local bool, loaded func()) error {
	s := new(source)
	d.change(func() { d.sources = append(d.sources, s) })
	defer d.change(func() { d.sources = slices.DeleteFunc(d.sources, func(other *source) bool { return other == s }) })
	defer conn.Close()
	// The timer closes the connection, as a TLS handshake that stalls heeds no context.
	timer := time.AfterFunc(firstReplyTimeout, conn.Close)
	defer timer.Stop()
	defer context.AfterFunc(ctx, conn.Close)()
	err := conn.Monitor(ctx, func(t Tables) {
		switches := t.switches(conn, local)
		d.change(func() { s.switches = switches })
	})
	if !timer.Stop() {
		return fmt.Errorf("the database has not answered in %v", firstReplyTimeout)
	} else if err != nil {
		return err
	}
	loaded()
	<-conn.life.Done()
	return context.Cause(conn.life)
}
