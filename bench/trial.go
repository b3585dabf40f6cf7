package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
)

// A trial is what the test kits need of a [testing.TB], outside a test.
type trial struct {
	testing.TB // nil: only the methods below may be called
	*bench
	cleanups []func()
	failed   bool
}

// try runs f and then its cleanups, and reports whether it failed.
func (b *bench) try(f func(*trial)) (failed bool) {
	t := &trial{bench: b}
	finished := false
	apart(func() {
		f(t)
		finished = true
	})
	t.failed = t.failed || !finished
	for _, cleanup := range slices.Backward(t.cleanups) {
		apart(cleanup)
	}
	return t.failed
}

// apart runs f on a goroutine that it may end.
func apart(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (t *trial) Helper()                          {}
func (t *trial) Name() string                     { return "bench" }
func (t *trial) Context() context.Context         { return t.ctx }
func (t *trial) Cleanup(f func())                 { t.cleanups = append(t.cleanups, f) }
func (t *trial) Failed() bool                     { return t.failed }
func (t *trial) FailNow()                         { runtime.Goexit() }
func (t *trial) Logf(format string, args ...any)  { fmt.Fprintf(t.log, format+"\n", args...) }
func (t *trial) Fatal(args ...any)                { t.Fatalf("%s", fmt.Sprint(args...)) }
func (t *trial) Skip(args ...any)                 { t.Fatal(args...) }
func (t *trial) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *trial) Errorf(format string, args ...any) {
	t.failed = true
	t.Logf(format, args...)
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	t.FailNow()
}

// A system is flowpact or its peer, in charge of a bridge.
type system interface {
	settle()
	resident() float64
	// step runs changes that belong together.
	step(name string, f func() float64) float64
}

// A side is one way to do a workload, with its results so far.
type side[Result any] struct {
	name    string
	measure func(*trial) Result
	results []Result
}

// alternate measures the sides in turn, round by round. A failure ends the workload.
func alternate[Result any](b *bench, sides ...*side[Result]) {
	for round := range b.rounds {
		for _, s := range sides {
			fmt.Fprintf(b.log, "%s, round %d of %d\n", s.name, round+1, b.rounds)
			if b.ctx.Err() != nil || b.try(func(t *trial) { s.results = append(s.results, s.measure(t)) }) {
				runtime.Goexit()
			}
		}
	}
}

// timed returns how long f takes, in seconds.
func timed(f func()) float64 {
	start := time.Now()
	f()
	return time.Since(start).Seconds()
}

const maxRepeats = 120

// repeat makes a small change several times, and returns the median of the times that it reports.
func (t *trial) repeat(change func(k int) float64) float64 {
	times := make([]float64, t.repeats)
	for k := range times {
		times[k] = change(k)
	}
	return median(times)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// await polls finely enough to be timed.
func (t *trial) await(what string, condition func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) || t.ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
