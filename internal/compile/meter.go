package compile

import (
	"math"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
)

const (
	firstRuleMeter = 16
	// MaxMeters is how many rules of a chain can have a meter.
	MaxMeters = (math.MaxUint16 - firstRuleMeter) / 2
)

// A MeterChange adds a meter (no Old) or removes one (no New). None is changed
// in place, as the switch cannot do that within a bundle.
type MeterChange struct{ Old, New *wire.Meter }

func (sl *slot) wireMeter() wire.Meter {
	m := sl.Does.Meter
	return wire.Meter{ID: uint32(sl.meter), Rate: m.Rate, Burst: m.Burst, Kbps: m.Kbps}
}

// Meters returns every meter.
func (p *Program) Meters() []wire.Meter {
	meters := p.coreMeters()
	for sl := range cow.All(p.metered) {
		meters = append(meters, sl.wireMeter())
	}
	return meters
}

// numberMeters gives each new meter an id that is free both before and after the change.
func (b *build) numberMeters() error {
	metered := b.next.metered
	var fresh []*slot
	for _, s := range b.stages {
		for _, sl := range s.removed {
			if sl.meter != 0 {
				metered.Delete(sl)
			}
		}
	}
	for _, s := range b.stages {
		for _, sl := range s.added {
			if sl.meter != 0 {
				metered.ReplaceOrInsert(sl)
			} else if sl.Does.Meter.Rate != 0 {
				fresh = append(fresh, sl)
			}
		}
	}
	id := uint16(firstRuleMeter)
	for _, sl := range fresh {
		if metered.Len() == MaxMeters {
			return limitError(b.next.chain, sl.Entry, "more than %d rules have a meter", MaxMeters)
		}
		for sl.meter = id; metered.Has(sl) || b.old.metered.Has(sl); sl.meter = id {
			id++
		}
		metered.ReplaceOrInsert(sl)
	}
	return nil
}

func (b *build) meterChanges() (changes []MeterChange) {
	before, after := b.old.coreMeters(), b.next.coreMeters()
	var was, now []wire.Meter
	if !slices.Equal(before, after) {
		was = slices.DeleteFunc(slices.Clone(before), func(m wire.Meter) bool { return slices.Contains(after, m) })
		now = slices.DeleteFunc(after, func(m wire.Meter) bool { return slices.Contains(before, m) })
	}
	for _, s := range b.stages {
		for _, sl := range s.removed {
			if sl.meter != 0 && !b.next.metered.Has(sl) {
				was = append(was, sl.wireMeter())
			}
		}
		for _, sl := range s.added {
			if sl.meter != 0 && !b.old.metered.Has(sl) {
				now = append(now, sl.wireMeter())
			}
		}
	}
	for i := range was {
		changes = append(changes, MeterChange{Old: &was[i]})
	}
	for i := range now {
		changes = append(changes, MeterChange{New: &now[i]})
	}
	return changes
}
