package txn

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A cloud is an owner whose records give the address of each port. A switch
// delivers to the ports that are located on it, and has a zone for each.
type cloud struct{ ports map[string][]byte }

func (*cloud) Name() string { return "cloud" }

func (c *cloud) Restore(records map[string][]byte) ([]Owned, error) {
	c.ports = records
	return deliveries(records), nil
}

func deliveries(ports map[string][]byte) []Owned {
	if len(ports) == 0 {
		return nil
	}
	made, _ := module.Together(func(here module.Host, fabric module.Fabric) ([]*module.Transaction, error) {
		t := &module.Transaction{}
		for _, port := range slices.Sorted(maps.Keys(ports)) {
			host, found := fabric.Locate(module.PortName(port))
			if found {
				t.Status = append(t.Status, port+" is on "+host.Name)
			}
			if here.ID == host.ID && (found || here.ID == "") {
				match := module.Match("ip4.dst == " + string(ports[port]))
				t.Rules = append(t.Rules, module.Rule{ID: port, Match: match, Actions: module.Actions(fmt.Sprintf("outport = %q; output;", port))})
				t.Zones = append(t.Zones, module.Zone{Name: port, Match: match})
			}
		}
		return []*module.Transaction{t}, nil
	})
	return []Owned{{Name: "delivery", Module: "flows", Priority: 100, Transaction: made[0]}}
}

// submission gives a port an address, or deletes it if that is "".
func (c *cloud) submission(port, address string) (Submission, map[string][]byte) {
	next := map[string][]byte{}
	maps.Copy(next, c.ports)
	if next[port] = []byte(address); address == "" {
		delete(next, port)
	}
	return Submission{Owner: c.Name(), Records: map[string][]byte{port: next[port]}, Transactions: deliveries(next)}, next
}

// A rig is a writer with a cloud, and the bridges that are attached to it.
type rig struct {
	*Writer
	queries  *view.Queries
	outcomes outcomes
	t        *testing.T
	disk     *fullDisk
	cloud    *cloud
	modules  []module.Module
	sweeps   time.Duration
	// deaf loses the events of ports on their way to the queue.
	deaf atomic.Bool

	bridges []*ovstest.Bridge
	target  string
	stop    func()
}

func newRig(t *testing.T, sweeps time.Duration, extra ...module.Module) *rig {
	db, err := store.OpenBolt(t.TempDir())
	require.NoError(t, err)
	r := &rig{t: t, disk: &fullDisk{Store: db}, modules: append(modules.All(), extra...), sweeps: sweeps, stop: func() {}}
	t.Cleanup(func() {
		r.stop()
		require.NoError(t, db.Close())
	})
	r.restart()
	return r
}

type lossyEvents struct {
	*fleet.Fleet
	deaf *atomic.Bool
}

func (l lossyEvents) PortsChanged(conn *ofconn.Switch) {
	if !l.deaf.Load() {
		l.Fleet.PortsChanged(conn)
	} else if d := l.Datapath(conn.ID()); d != nil {
		d.PortsChanged()
	}
}

func queriesOf(w *Writer) *view.Queries {
	return &view.Queries{Policy: w.Policy, Trials: w.Trials, Dynamic: w.Dynamic, Reports: w.documents.Reports, Store: w.config.Store, Registry: w.config.Registry, Fleet: w.fleet}
}

// outcomes is an observer that keeps the end of each change.
type outcomes struct {
	mu    sync.Mutex
	ended []answer
}

func (*outcomes) Timed(Phase, time.Duration) {}

func (o *outcomes) Ended(_ context.Context, verdict *client.Report, _ *policy.Policy, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = append(o.ended, answer{verdict, err})
}

func open(ctx context.Context, s store.Store, registry *build.Registry, owners ...Owner) (*Writer, error) {
	return Open(ctx, Config{Store: s, Registry: registry, Owners: owners, Observer: &outcomes{}, Log: slog.New(slog.DiscardHandler)})
}

func (r *rig) restart() {
	r.stop()
	registry, err := build.NewRegistry(r.modules...)
	require.NoError(r.t, err)
	log := slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	r.cloud = &cloud{}
	r.Writer, err = Open(r.t.Context(), Config{
		Store: r.disk, Registry: registry, Owners: []Owner{r.cloud}, Observer: &r.outcomes, Log: log,
		Switches: fleet.Config{SweepInterval: r.sweeps, UpdateGrace: time.Millisecond},
	})
	require.NoError(r.t, err)
	r.queries = queriesOf(r.Writer)
	listener, err := ofconn.Listen("tcp:127.0.0.1:0")
	require.NoError(r.t, err)
	r.target = ofconn.Target(listener)

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		assert.NoError(r.t, (&ofconn.Server{Handler: lossyEvents{r.fleet, &r.deaf}, Logger: log}).Serve(ctx, listener))
	})
	r.stop = func() {
		cancel()
		serving.Wait()
		r.Close()
	}
	bridges := r.bridges
	r.bridges = nil
	r.attach(bridges...)
}

// attach connects bridges one by one, so that their moments are in order.
func (r *rig) attach(bridges ...*ovstest.Bridge) {
	for _, bridge := range bridges {
		r.bridges = append(r.bridges, bridge)
		bridge.Connect(r.target)
		ovstest.WaitFor(r.t, bridge.Name+" to be in sync", func() bool {
			return len(slices.DeleteFunc(r.queries.Switches().Switches, func(sw client.Switch) bool { return !sw.InSync })) == len(r.bridges)
		})
	}
}

// twoHosts attaches a and b, each with the port in-NAME, where tests send packets in.
func (r *rig) twoHosts() (lab *ovstest.Lab, a, b *ovstest.Bridge) {
	lab = ovstest.Start(r.t)
	a = lab.Bridge("a", ovstest.BridgeOptions{DatapathID: 0xa, Description: "a", Ports: []string{"in-a"}})
	b = lab.Bridge("b", ovstest.BridgeOptions{DatapathID: 0xb, Description: "b", Ports: []string{"in-b"}})
	r.attach(a, b)
	return lab, a, b
}

func (r *rig) try(port, address string) (*client.Report, error) {
	submission, next := r.cloud.submission(port, address)
	verdict, err := r.Submit(r.t.Context(), submission)
	if err == nil && verdict.Accepted {
		r.cloud.ports = next
	}
	return verdict, err
}

func (r *rig) set(port, address string) *client.Report {
	r.t.Helper()
	return r.accepted(r.try(port, address))
}

func (r *rig) put(text string) (*client.Report, error) {
	return r.Apply(r.t.Context(), Request{Files: []policy.File{{Name: "test.yaml", Content: []byte(text)}}})
}

func (r *rig) remove(names ...string) (*client.Report, error) {
	return r.Apply(r.t.Context(), Request{Delete: names})
}

func (r *rig) accepted(verdict *client.Report, err error) *client.Report {
	r.t.Helper()
	require.NoError(r.t, err)
	require.True(r.t, verdict.Accepted, verdict.Findings)
	return verdict
}

// awaitPort waits, as an owner would, until a port is on a host, or on none if that is "".
func (r *rig) awaitPort(port, on string) {
	r.t.Helper()
	for {
		fabric, changed := r.Fabric()
		if host, _ := fabric.Locate(module.PortName(port)); host.Name == on {
			return
		}
		select {
		case <-changed:
		case <-time.After(time.Minute):
			r.t.Fatalf("port %s is not on %q: %v", port, on, fabric)
		}
	}
}

func (r *rig) flowMods(id uint64) uint64 { return r.fleet.Datapath(id).Totals().FlowMods }

// delivers returns the ports by which a bridge sends out a packet for an address.
func delivers(bridge *ovstest.Bridge, address string) []string {
	from, to := ovstest.NewHost("02:00:00:00:00:01", "10.9.9.9"), ovstest.NewHost("02:00:00:00:00:02", address)
	return ovstest.Ports(bridge.Send("in-"+bridge.Name, ovstest.UDP(from, to, 1000, 2000, nil)))
}
