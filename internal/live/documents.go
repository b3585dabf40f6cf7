package live

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// Documents keeps the sources and reports of a controller in step with its policy. It is safe for concurrent use.
type Documents struct {
	controller Controller
	life       context.Context
	log        *slog.Logger
	logLimit   rate.Sometimes
	policy     atomic.Pointer[policy.Policy]

	mu      sync.Mutex
	boards  map[string]*board
	sources map[string]*source
}

// New returns documents that run until life ends.
func New(life context.Context, controller Controller, log *slog.Logger) *Documents {
	d := &Documents{
		controller: controller, life: life, log: log, logLimit: rate.Sometimes{Interval: time.Minute},
		boards: map[string]*board{}, sources: map[string]*source{},
	}
	d.policy.Store(policy.Empty())
	return d
}

// Follow ends the sources that a policy lacks, and starts those that it adds. It waits for none.
func (d *Documents) Follow(p *policy.Policy) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.policy.Swap(p)
	for name := range d.boards {
		if was, entry := before.Entry(name), p.Entry(name); entry == nil || was != nil && was.Document.Module != entry.Document.Module {
			delete(d.boards, name)
		}
	}
	for name, s := range d.sources {
		entry := p.Entry(name)
		if entry == nil || entry.RunsAs != s.entry.RunsAs || entry.Token != s.entry.Token {
			s.end()
		}
		if entry == nil && isClosed(s.ended) { // Until then a new one of that name must wait for it.
			delete(d.sources, name)
		}
	}
	for _, entry := range p.Entries() {
		if previous := d.sources[entry.Name()]; entry.Submitted.Source != nil && (previous == nil || previous.life.Err() != nil) {
			d.sources[entry.Name()] = d.start(entry, previous)
		}
	}
}

// Wait gives the sources a moment to return, once their life has ended.
func (d *Documents) Wait() {
	d.mu.Lock()
	sources := slices.Collect(maps.Values(d.sources))
	d.mu.Unlock()
	patience, stop := context.WithTimeout(context.Background(), hungAfter)
	defer stop()
	for _, s := range sources {
		select {
		case <-s.ended:
		case <-patience.Done():
		}
	}
}

// board makes a document's board when it is first needed. That may be just before the policy has the document.
func (d *Documents) board(name string) *board {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.boards[name] == nil {
		d.boards[name] = newBoard()
	}
	return d.boards[name]
}

// Live returns a document's handle, which works until life ends.
func (d *Documents) Live(life context.Context, name string) module.Live { return handle{d, life, name} }

// Reports returns what modules have said, by the name of the document.
func (d *Documents) Reports() map[string]Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	reports := make(map[string]Report, len(d.boards))
	for name, b := range d.boards {
		reports[name] = b.report()
	}
	return reports
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
