package soak

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/etcdtest"
)

// taken has the addresses that were given out, as one may be unbound for a while.
var taken sync.Map

func freeAddress(t *testing.T) string {
	for {
		address := etcdtest.FreeAddress(t)
		if _, again := taken.LoadOrStore(address, true); !again {
			return address
		}
	}
}

// A weather is how a proxy treats what crosses it.
type weather struct {
	// refusing takes no new connection.
	refusing bool
	// These hold back the bytes of the side that dialled, and of the other.
	holdCaller, holdCallee bool
}

// A proxy is a cable to one address, that can be cut or made to stall.
type proxy struct {
	address string

	t       *testing.T
	target  string
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	weather weather
	// listener is nil while the proxy is refusing.
	listener net.Listener
	open     map[net.Conn]bool
}

func startProxy(t *testing.T, target string) *proxy {
	p := &proxy{address: freeAddress(t), t: t, target: target, open: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.set(weather{})
	t.Cleanup(func() {
		p.cut(weather{refusing: true})
		p.running.Wait()
	})
	return p
}

func (p *proxy) accept(listener net.Listener) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(caller) })
	}
}

func (p *proxy) serve(caller net.Conn) {
	defer p.hangUp(caller)
	if !p.admit(caller) {
		return
	}
	callee, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer p.hangUp(callee)
	if !p.admit(callee) {
		return
	}
	var back sync.WaitGroup
	back.Go(func() { p.pump(callee, caller, &p.weather.holdCallee) })
	p.pump(caller, callee, &p.weather.holdCaller)
	back.Wait()
}

func (p *proxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[conn] = true
	return !p.weather.refusing
}

func (p *proxy) hangUp(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, conn)
	_ = conn.Close()
}

// pump holds back the end of a stream too, as a silent network does.
func (p *proxy) pump(from, to net.Conn, held *bool) {
	defer p.hangUp(to)
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		p.mu.Lock()
		for *held {
			p.changed.Wait()
		}
		p.mu.Unlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// set lets through what was held, unless it is held still.
func (p *proxy) set(w weather) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn(w)
}

// cut is set, but first closes every connection, and so loses what was held.
func (p *proxy) cut(w weather) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.open {
		_ = conn.Close()
	}
	p.turn(w)
}

func (p *proxy) turn(w weather) {
	p.weather = w
	p.changed.Broadcast()
	switch {
	case w.refusing && p.listener != nil:
		_ = p.listener.Close()
		p.listener = nil
	case !w.refusing && p.listener == nil:
		listener, err := net.Listen("tcp", p.address)
		require.NoError(p.t, err)
		p.listener = listener
		p.running.Go(func() { p.accept(listener) })
	}
}
