package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/flowpact/flowpact/module"
)

// announceTimeout is how long a switch that stalls may keep a new fabric from being shown.
const announceTimeout = 2 * time.Second

// Fabric returns the known switches, and a channel that is closed when they are
// next different. A change shows here once the switches have its flows.
func (f *Fleet) Fabric() (fabric module.Fabric, changed <-chan struct{}) {
	f.fabric.mu.Lock()
	defer f.fabric.mu.Unlock()
	return f.fabric.fabric, f.fabric.changed
}

// Announce has [Fleet.Fabric] return the published policy's fabric, once the switches
// have done what they were given. The caller holds the writer's lock.
func (f *Fleet) Announce() {
	if f.life.Err() != nil {
		return
	}
	var busy []<-chan struct{}
	for _, d := range f.Datapaths() {
		busy = append(busy, d.Idle())
	}
	f.fabric.announced++
	serial, fabric := f.fabric.announced, f.writer.Policy().Fabric()
	f.workers.Go(func() {
		ctx, cancel := context.WithTimeout(f.life, announceTimeout)
		defer cancel()
		for _, done := range busy {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
		f.fabric.publish(serial, fabric)
	})
}

type publishedFabric struct {
	// announced numbers the announcements, so that a late one gives way to a newer one. The writer's lock guards it.
	announced uint64

	mu      sync.Mutex
	serial  uint64
	fabric  module.Fabric
	changed chan struct{}
}

func (p *publishedFabric) publish(serial uint64, fabric module.Fabric) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if serial < p.serial {
		return
	}
	if p.serial = serial; !p.fabric.Same(fabric) {
		close(p.changed)
		p.fabric, p.changed = fabric, make(chan struct{})
	}
}
