package memory

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// closePercent is the garbage that may pile up beside a heavy request. Go's default lets the heap double.
const closePercent = 12

// collector counts the requests that want close collection, which is a setting of the whole process.
var collector struct {
	sync.Mutex
	wanting, usual int
}

func collectClosely() (restore func()) {
	collector.Lock()
	defer collector.Unlock()
	if collector.wanting++; collector.wanting == 1 {
		collector.usual = debug.SetGCPercent(closePercent)
	}
	return func() {
		collector.Lock()
		defer collector.Unlock()
		if collector.wanting--; collector.wanting == 0 {
			debug.SetGCPercent(collector.usual)
			go runtime.GC() // Or the next request could have as much garbage as this one had data.
		}
	}
}
