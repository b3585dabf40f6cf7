package switchd

import (
	"cmp"
	"context"
)

// Sweep reads the switch back, puts right what has strayed from its chain, and reports
// whether it has emptied some released conntrack zones. It does nothing while an earlier sweep runs.
func (d *Datapath) Sweep(ctx context.Context, released []uint16) (emptied bool) {
	if !d.sweeping.CompareAndSwap(false, true) {
		return false
	}
	defer d.sweeping.Store(false)
	_ = d.do(ctx, func() error { // It fails only if the sweep is no longer wanted.
		d.flushLearnt()
		err := d.sweep()
		if len(released) > 0 {
			flushErr := d.flushZones(released)
			emptied, err = flushErr == nil, cmp.Or(err, flushErr)
		}
		switch {
		case err == nil:
			d.sweepFailure = ""
		case d.sw.Err() == nil && err.Error() != d.sweepFailure:
			d.sweepFailure = err.Error()
			d.log.Warn("switch could not be swept", "reason", err)
		}
		return nil
	})
	return emptied
}

// EmptyZones has the switch forget the connections of zones that were just released, once
// the flows that used them have gone. The sweep does it again before they are free, and logs a failure.
func (d *Datapath) EmptyZones(zones []uint16) {
	if len(zones) > 0 {
		d.queueChange(0, func() { _ = d.flushZones(zones) }, nil)
	}
}

func (d *Datapath) flushZones(zones []uint16) error {
	if err := d.Behind(); err != nil {
		return err
	}
	return d.sw.FlushZones(d.life, zones)
}

func (d *Datapath) sweep() error {
	counts, err := d.sync(d.currentStep())
	if err != nil {
		d.fallBehind(err)
		return d.explain(err)
	}
	if d.Behind() == nil {
		d.noteDrift(counts, nil)
	}
	d.caughtUp()
	return nil
}
