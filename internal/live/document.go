// Package live runs what a document does beside its rules: its source, and the calls by which that and its reactors change and report things.
package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/module"
)

// What one document may report.
const (
	maxMetrics     = 64
	maxStatusLines = 16
	maxLine        = 500
	eventRate      = 100
)

// A Controller is the writer, or what stands in for it in a test.
type Controller interface {
	Dynamic() *dynamic.State
	// Edit changes members or leases, unless ctx has ended.
	Edit(context.Context, dynamic.Draft) (*client.Report, error)
	// ApplyFor makes a change for the source of a document.
	ApplyFor(ctx context.Context, source *policy.Entry, files []policy.File, deleted []string) (*client.Report, error)
	Event(client.Event)
}

// A Report is what a module has said of one document.
type Report struct {
	Status   []string
	Gauges   map[string]float64
	Counters map[string]uint64
}

// A board has the report of one document, for as long as that keeps its module.
type board struct {
	events *rate.Limiter

	mu sync.Mutex
	Report
	// failure says why its source is not running.
	failure string
}

func newBoard() *board {
	return &board{events: rate.NewLimiter(eventRate, eventRate), Report: Report{Gauges: map[string]float64{}, Counters: map[string]uint64{}}}
}

func (b *board) report() Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := Report{slices.Clone(b.Status), maps.Clone(b.Gauges), maps.Clone(b.Counters)}
	if b.failure != "" {
		r.Status = append(r.Status, b.failure)
	}
	return r
}

// A handle is the [module.Live] of one source or reactor.
type handle struct {
	documents *Documents
	life      context.Context
	name      string
}

var errEnded = errors.New("the document has changed or gone, or the controller has stopped")

// outcome words a verdict as a module gets it.
func (h handle) outcome(verdict *client.Report, err error) error {
	switch {
	case err != nil && h.life.Err() != nil:
		return errEnded
	case err == nil && !verdict.Accepted:
		return report.Refusal(verdict)
	}
	return err
}

func (h handle) edit(draft dynamic.Draft) error {
	return h.outcome(h.documents.controller.Edit(h.life, draft))
}

func (h handle) set(name string) dynamic.Set { return dynamic.Set{Txn: h.name, Name: name} }

func (h handle) Add(set string, life time.Duration, members ...netip.Prefix) error {
	return h.edit(dynamic.Add(h.set(set), life, members))
}

func (h handle) Remove(set string, members ...netip.Prefix) error {
	return h.edit(dynamic.Remove(h.set(set), members))
}

func (h handle) Members(set string) []module.Member {
	return h.documents.controller.Dynamic().Members(h.set(set))
}

func (h handle) Grant(lease module.Lease) error { return h.edit(dynamic.Grant(h.name, lease)) }

func (h handle) Release(lease module.Lease) error { return h.edit(dynamic.Release(h.name, lease)) }

func (h handle) Leases() []module.Lease { return h.documents.controller.Dynamic().Leases(h.name) }

// post changes the document's board, unless the handle has ended.
func (h handle) post(change func(*board)) {
	if h.life.Err() == nil {
		b := h.documents.board(h.name)
		b.mu.Lock()
		defer b.mu.Unlock()
		change(b)
	}
}

// line makes a module's text one line that anyone may read.
func (h handle) line(text string) string {
	if entry := h.documents.policy.Load().Entry(h.name); entry != nil {
		text = entry.Secrets.Hide(text)
	}
	return fmt.Sprintf("%.*s", maxLine, strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " "))
}

func (h handle) SetStatus(lines ...string) {
	h.post(func(b *board) {
		b.Status = nil
		for _, text := range lines[:min(len(lines), maxStatusLines)] {
			b.Status = append(b.Status, h.line(text))
		}
	})
}

var metricName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// measure changes a metric, if the document has it or may have one more.
func (h handle) measure(name string, change func(*board)) {
	h.post(func(b *board) {
		_, isGauge := b.Gauges[name]
		_, isCounter := b.Counters[name]
		if isGauge || isCounter || metricName.MatchString(name) && len(b.Gauges)+len(b.Counters) < maxMetrics {
			change(b)
		} else {
			h.documents.logLimit.Do(func() {
				h.documents.log.Warn("a metric is left out: a document has up to 64, whose names are letters, digits and _", "transaction", h.name, "metric", h.line(name))
			})
		}
	})
}

func (h handle) SetGauge(name string, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) { // JSON has no such numbers.
		h.measure(name, func(b *board) { b.Gauges[name] = value })
	}
}

func (h handle) Count(name string, by uint64) {
	h.measure(name, func(b *board) { b.Counters[name] += by })
}

func (h handle) Event(message string, about netip.Addr) {
	h.post(func(b *board) {
		if b.events.Allow() {
			h.documents.controller.Event(client.Event{Time: time.Now().UTC(), Rule: h.name, Verdict: client.VerdictNote, Message: h.line(message), Source: about.WithZone("")})
		} else {
			b.Counters["events_left_out"]++
		}
	})
}
