package ofconn_test

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// event is one call of a Handler.
type event struct {
	kind    string
	sw      *ofconn.Switch
	packet  wire.PacketIn
	removed wire.FlowRemoved
}

// controller is a running Server whose handler blocks until the test takes
// each event.
type controller struct {
	t        testing.TB
	listener net.Listener
	events   chan event
	ctx      context.Context
	stop     func()

	mu  sync.Mutex
	log strings.Builder
}

func serve(t testing.TB, server *ofconn.Server, address string) *controller {
	t.Helper()
	listener, err := ofconn.Listen(address)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	c := &controller{t: t, listener: listener, events: make(chan event), ctx: ctx}
	server.Handler = c
	server.Logger = slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: slog.LevelDebug}))

	result := make(chan error)
	go func() { result <- server.Serve(ctx, listener) }()
	c.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-result)
	})
	t.Cleanup(c.stop)
	return c
}

const loopback = "tcp:127.0.0.1:0"

func (c *controller) Connected(sw *ofconn.Switch)    { c.emit(event{kind: "connected", sw: sw}) }
func (c *controller) Disconnected(sw *ofconn.Switch) { c.emit(event{kind: "disconnected", sw: sw}) }
func (c *controller) PortsChanged(sw *ofconn.Switch) { c.emit(event{kind: "ports", sw: sw}) }

func (c *controller) PacketIn(sw *ofconn.Switch, p wire.PacketIn) {
	c.emit(event{kind: "packet", sw: sw, packet: p})
}

func (c *controller) FlowRemoved(sw *ofconn.Switch, r wire.FlowRemoved) {
	c.emit(event{kind: "removed", sw: sw, removed: r})
}

func (c *controller) emit(e event) {
	select {
	case c.events <- e:
	case <-c.ctx.Done():
	}
}

// next returns the next event, which must be of the given kind.
func (c *controller) next(kind string) event {
	c.t.Helper()
	e := receive(c.t, c.events)
	require.Equal(c.t, kind, e.kind)
	return e
}

func (c *controller) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *controller) logged(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.log.String(), text)
}

func (c *controller) waitForLog(text string) {
	c.t.Helper()
	ovstest.WaitFor(c.t, "the log to say "+text, func() bool { return c.logged(text) })
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing was received for a minute")
	}
	return value
}

// bench is a controller with one real switch.
type bench struct {
	*controller
	lab *ovstest.Lab
	br  *ovstest.Bridge
	sw  *ofconn.Switch
}

func newBench(t testing.TB) *bench {
	t.Helper()
	b := &bench{lab: ovstest.Start(t), controller: serve(t, &ofconn.Server{}, loopback)}
	b.br = b.lab.Bridge("br0", ovstest.BridgeOptions{DatapathID: 0xa1, Description: "edge one", Ports: []string{"p1", "p2"}})
	b.br.Connect(ofconn.Target(b.listener))
	b.sw = b.next("connected").sw
	return b
}

var (
	alice = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	bob   = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	ping  = ovstest.ICMP(alice, bob, 8, 0)
	ipv4  = wire.Exact(wire.EthType, wire.Uint(0x0800))
)

func put(flows ...wire.Flow) ofconn.Delta { return ofconn.Delta{PutFlows: flows} }

func manyFlows(n int) []wire.Flow {
	flows := make([]wire.Flow, n)
	for i := range flows {
		flows[i] = wire.Flow{
			Priority: 10,
			Match:    wire.NewMatch(ipv4, wire.Exact(wire.IPv4Dst, wire.Uint(0x0a000000+uint64(i)))),
			Actions:  wire.Output(2),
		}
	}
	return flows
}
