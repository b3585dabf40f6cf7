package netlab

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// Attach connects every switch that is running, and waits until each holds its
// chain. Call it again after the controller's Restart.
func (l *Lab) Attach(c *e2e.Controller) {
	l.t.Helper()
	running := slices.DeleteFunc(slices.Clone(l.switches), func(s *Switch) bool { return !s.listens("vswitchd.ctl") })
	for _, s := range running {
		s.Connect(c.Server.OpenFlowAddr())
	}
	for _, s := range running {
		s.WaitFor(c, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	}
}

// WaitFor waits until what the controller says of the switch meets a condition.
func (s *Switch) WaitFor(c *e2e.Controller, what string, condition func(client.Switch) bool) {
	t := s.lab.t
	t.Helper()
	ovstest.WaitFor(t, s.Name+" to "+what, func() bool {
		list, err := c.Client.Switches(t.Context())
		require.NoError(t, err)
		return slices.ContainsFunc(list.Switches, func(sw client.Switch) bool { return sw.ID == s.ID && condition(sw) })
	})
}

// Connect leads the switch to a controller outside its namespace, such as
// "tcp:127.0.0.1:6653", and does not wait. Only the first call clears its flows.
func (s *Switch) Connect(target string) {
	s.lab.t.Helper()
	if s.relay != nil {
		s.relay.retarget(target)
		return
	}
	listener, err := net.Listen("unix", s.file("controller.sock"))
	require.NoError(s.lab.t, err)
	s.relay = &relay{target: target}
	s.relay.running.Go(func() { s.relay.serve(listener) })
	s.lab.t.Cleanup(func() {
		_ = listener.Close()
		s.Disconnect()
		s.relay.running.Wait()
	})
	s.Vsctl("--id=@c", "create", "Controller", fmt.Sprintf("target=%q", "unix:"+listener.Addr().String()),
		"max_backoff=1000", "connection_mode=out-of-band", "--", "set", "Bridge", Bridge, "controller=@c")
}

// Disconnect keeps the switch from its controller until the next Connect or
// Attach. It goes on forwarding.
func (s *Switch) Disconnect() { s.relay.retarget("") }

// A relay passes connections from a unix socket, which any namespace can reach, to a controller.
type relay struct {
	running sync.WaitGroup

	mu     sync.Mutex
	target string
	open   []net.Conn
}

func (r *relay) retarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if target == r.target {
		return
	}
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.target, r.open = target, nil
}

func (r *relay) serve(listener net.Listener) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := r.dial()
		if err != nil {
			_ = near.Close() // the switch tries again
			continue
		}
		r.running.Go(func() { pour(near, far) })
		r.running.Go(func() { pour(far, near) })
	}
}

func (r *relay) dial() (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	network, address, _ := strings.Cut(r.target, ":")
	conn, err := net.Dial(network, address)
	if err == nil {
		r.open = append(r.open, conn)
	}
	return conn, err
}

// pour copies until either end closes, and then closes both.
func pour(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
	_ = from.Close()
}
