package server

import (
	"context"
	"io"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flowpact/flowpact/internal/api"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/store"
)

const (
	// leaderWait is how long a request waits for there to be a leader, looking every leaderPoll.
	leaderWait = 10 * time.Second
	leaderPoll = 20 * time.Millisecond
)

// A front takes every request. It answers for the process itself, and hands the
// rest to the leader, which is this controller or another.
type front struct {
	core  atomic.Pointer[core]
	relay atomic.Pointer[relay]

	errorLog *log.Logger
	process  *prometheus.Registry
	// life ends when the controller begins to stop.
	life context.Context
	end  context.CancelFunc
}

func newFront(errorLog *log.Logger) *front {
	f := &front{errorLog: errorLog, process: prometheus.NewRegistry()}
	f.life, f.end = context.WithCancel(context.Background())
	leads := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "flowpact_leader", Help: "1 if this controller leads, as a lone one does."}, func() float64 {
		if f.core.Load().isCurrent() {
			return 1
		}
		return 0
	})
	f.process.MustRegister(leads, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return f
}

// follow says who leads, if another does, and reports whether that is news.
func (f *front) follow(leader store.Leader) bool {
	old := f.relay.Load()
	if old != nil && old.leader == leader {
		return false
	}
	var next *relay
	if leader.Address != "" {
		next = newRelay(leader, f.errorLog)
	}
	if f.relay.Store(next); old != nil {
		old.close()
	}
	return old != next
}

// stop ends the requests that would not end by themselves.
func (f *front) stop() {
	f.end()
	if c := f.core.Load(); c != nil {
		c.neutron.Journal.End()
	}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case reads(r) && r.URL.Path == "/healthz":
		_, _ = io.WriteString(w, "ok\n") // A client that has gone needs no answer.
	case reads(r) && r.URL.Path == "/metrics":
		sources := prometheus.Gatherers{f.process}
		if c := f.core.Load(); c != nil {
			sources = append(sources, c.metrics())
		}
		promhttp.HandlerFor(sources, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	default:
		f.toLeader(w, r)
	}
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (f *front) toLeader(w http.ResponseWriter, r *http.Request) {
	reason := "no controller leads: etcd may have lost its majority"
	for began := time.Now(); time.Since(began) < leaderWait; {
		if c := f.core.Load(); c.isCurrent() {
			c.routes.ServeHTTP(w, r)
			return
		}
		if f.life.Err() != nil {
			reason = "the controller is stopping"
			break
		}
		if to := f.relay.Load(); to != nil {
			if r.Header.Get(relayedHeader) != "" {
				reason = "the request was passed on to a controller that does not lead: the leader has just changed, or its --advertise is wrong"
				break
			}
			err := to.pass(f.life, w, r)
			if err == nil {
				return
			}
			reason = "the leader cannot be reached: " + err.Error()
		}
		select {
		case <-time.After(leaderPoll):
		case <-r.Context().Done():
			return
		}
	}
	w.Header().Set("Retry-After", "1")
	api.Refuse(w, r, problem.New(http.StatusServiceUnavailable, reason+"; nothing was changed"))
}
