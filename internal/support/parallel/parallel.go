// Package parallel spreads pure work over the processors. A panic in any part is
// raised again in the caller, where it fails one request and not the controller.
package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/flowpact/flowpact/internal/support/halt"
)

// Each calls a worker's function for every number below n. Workers take so many
// numbers at a time, and there is only the caller unless n is larger than that.
func Each(n, atATime int, newWorker func() func(i int)) {
	var next atomic.Int64
	work := func() {
		do := newWorker()
		for {
			from := int(next.Add(int64(atATime))) - atATime
			if from >= n {
				return
			}
			for i := from; i < min(from+atATime, n); i++ {
				do(i)
			}
		}
	}
	if n <= atATime {
		work()
		return
	}
	workers := make([]func(), min(runtime.GOMAXPROCS(0), (n+atATime-1)/atATime))
	for i := range workers {
		workers[i] = work
	}
	Do(workers...)
}

// Do runs some functions at once, and waits for all.
func Do(parts ...func()) {
	var running sync.WaitGroup
	var panicked atomic.Pointer[any]
	for _, part := range parts {
		running.Go(func() {
			defer func() {
				if cause := recover(); halt.Unwinds(cause) {
					panicked.CompareAndSwap(nil, &cause)
				} else if cause != nil {
					panicked.Store(new(any(fmt.Sprintf("%v\n%s", cause, debug.Stack()))))
				}
			}()
			part()
		})
	}
	running.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
}
