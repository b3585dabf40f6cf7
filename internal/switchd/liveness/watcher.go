package liveness

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/module"
)

// Each round, so many switches probe a gateway, and more once it has missed one.
const (
	probers          = 2
	suspicionProbers = 8
)

// A Host is a known switch with a tunnel.
type Host struct {
	ID      uint64
	Name    string
	Tunnel  module.Tunnel
	Gateway bool
	// Dead is the stored verdict, from which the watch of a gateway starts.
	Dead bool
	// Conn is nil if it is away. Ready says that it holds its flows.
	Conn  *ofconn.Switch
	Ready bool
	// ToTunnel sends a packet out of its tunnel port, and is empty if it lacks that.
	ToTunnel wire.Actions
}

// A Watcher watches the gateways among some hosts.
type Watcher struct {
	log *slog.Logger

	mu      sync.Mutex
	records map[uint64]*record
	round   map[uint64]observations
	// waiting holds the connections that owe an answer. They are asked nothing more.
	waiting map[*ofconn.Switch]bool
	// turn moves on the choice of probers.
	turn int
}

// New returns a watcher that has yet to run.
func New(log *slog.Logger) *Watcher {
	return &Watcher{log: log, records: map[uint64]*record{}, round: map[uint64]observations{}, waiting: map[*ofconn.Switch]bool{}}
}

// Verdicts says of each gateway that is being watched whether it is dead.
func (w *Watcher) Verdicts() map[uint64]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	verdicts := make(map[uint64]bool, len(w.records))
	for id, r := range w.records {
		verdicts[id] = r.dead
	}
	return verdicts
}

// PacketIn reports whether a packet from a switch was a probe, and so is dealt with.
func (w *Watcher) PacketIn(from uint64, in wire.PacketIn) bool {
	gateway, ok := reflector(in)
	if ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.saw(gateway, func(s *observations) { s.heard = true })
		w.saw(from, func(s *observations) { s.heard = true })
	}
	return ok
}

func (w *Watcher) saw(id uint64, note func(*observations)) {
	if w.records[id] != nil {
		s := w.round[id]
		note(&s)
		w.round[id] = s
	}
}

// Run watches until ctx ends, and calls changed when the verdicts have.
func (w *Watcher) Run(ctx context.Context, hosts func() []Host, changed func()) {
	var asking sync.WaitGroup
	defer asking.Wait()
	for {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
		now, before := hosts(), w.Verdicts()
		w.endRound(now)
		if !maps.Equal(before, w.Verdicts()) {
			changed()
		}
		for at, gateways := range w.plan(now) {
			asking.Go(func() { w.ask(ctx, now[at], gateways) })
		}
	}
}

func (w *Watcher) endRound(hosts []Host) {
	w.mu.Lock()
	defer w.mu.Unlock()
	gateways := slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !h.Gateway })
	records, wasDead := map[uint64]*record{}, map[uint64]bool{}
	for _, h := range gateways {
		if records[h.ID] = w.records[h.ID]; records[h.ID] == nil {
			records[h.ID] = &record{dead: h.Dead, unheard: recent}
		}
		wasDead[h.ID] = records[h.ID].dead
	}
	judge(records, w.round)
	w.records, w.round = records, map[uint64]observations{}

	for _, h := range gateways {
		switch r := records[h.ID]; {
		case r.dead == wasDead[h.ID]:
		case r.dead:
			w.log.Warn("gateway is dead: it sends no probe back", "switch", h.Name)
			if h.Conn != nil && r.silent >= deadAfter {
				h.Conn.Close() // A change that waits for it would hold up the failover.
			}
		default:
			w.log.Info("gateway is alive again", "switch", h.Name)
		}
	}
}

// plan returns the hosts to hear from, by their index, with the gateways that each is to probe.
func (w *Watcher) plan(hosts []Host) map[int][]Host {
	w.mu.Lock()
	defer w.mu.Unlock()
	plan := map[int][]Host{}
	var able []int
	for at, h := range hosts {
		if h.Conn == nil || w.waiting[h.Conn] {
			continue
		}
		if h.Gateway {
			plan[at] = nil
		}
		if h.Ready {
			able = append(able, at)
		}
	}
	w.turn++
	for _, gateway := range hosts {
		r := w.records[gateway.ID]
		if r == nil {
			continue
		}
		wanted := probers
		if r.missed > 0 && !r.dead {
			wanted = suspicionProbers
		}
		first := w.turn * wanted
		for i := 0; i < len(able) && wanted > 0; i++ {
			if at := able[(first+i)%len(able)]; hosts[at].ID != gateway.ID {
				plan[at], wanted = append(plan[at], gateway), wanted-1
			}
		}
	}
	for at := range plan {
		w.waiting[hosts[at].Conn] = true
	}
	return plan
}

// ask has a host send its probes. They count once it has shown that it did.
func (w *Watcher) ask(ctx context.Context, h Host, gateways []Host) {
	var asked []Host
	for _, gateway := range gateways {
		if h.ToTunnel != "" && h.Conn.PacketOut(ctx, probe(h.ToTunnel, gateway)) == nil {
			asked = append(asked, gateway)
		}
	}
	err := h.Conn.Echo(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiting, h.Conn)
	if err != nil {
		return
	}
	w.saw(h.ID, func(s *observations) { s.answered, s.ready = true, h.Ready })
	for _, gateway := range asked {
		w.saw(gateway.ID, func(s *observations) { s.asked = true })
	}
}
