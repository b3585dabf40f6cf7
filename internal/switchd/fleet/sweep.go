package fleet

import (
	"time"

	"github.com/flowpact/flowpact/internal/switchd"
)

// sweep runs the periodic full sync until the fleet's life ends.
func (f *Fleet) sweep() {
	for {
		select {
		case <-time.After(f.config.SweepInterval):
		case <-f.life.Done():
			return
		}
		f.events.pending.Store(true) // This makes up for any event that was lost.
		swept := map[uint64][]uint16{}
		for _, d := range f.Datapaths() {
			f.writer.Lock()
			f.FlushEvents()
			sw, _ := f.writer.Policy().Switch(d.Conn().ID())
			f.writer.Unlock()
			emptied := make(chan bool, 1)
			f.workers.Go(func() { emptied <- d.Sweep(f.life, sw.Released) })
			// Sweeping one switch at a time bounds the memory, but one that stalls must not keep the others waiting.
			select {
			case empty := <-emptied:
				if empty {
					swept[sw.ID] = sw.Released
				}
			case <-time.After(switchd.StallAfter):
			}
		}
		f.freeZones(swept)
	}
}

// freeZones lets the released conntrack zones that are empty be used again.
func (f *Fleet) freeZones(swept map[uint64][]uint16) {
	if len(swept) == 0 {
		return
	}
	f.writer.Lock()
	defer f.writer.Unlock()
	observation := f.observe()
	observation.Swept = swept
	if f.writer.Record(observation) != nil {
		f.events.raise() // The zones stay released until the next sweep.
	}
	f.Announce()
}
