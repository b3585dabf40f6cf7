package compile

import (
	"math"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// asking matches the packets that the first bucket of [encoder.inTurn] has sent back to tableChoose.
var asking = bits(regChoice, choiceAsked, 0xff<<serialBits)

// inTurn returns the buckets of a round robin. The first leads to the controller. The switch scores each live bucket by
// its weight times a 16-bit hash, so the others, which choose by themselves, win only while no controller is connected.
func (enc *encoder) inTurn(sl *slot, options []lang.Option) []wire.Bucket {
	const mostBuckets = 256
	ask := wire.Set(regChoice, wire.Uint(choiceAsked|uint64(sl.serial))) + wire.Resubmit(tableChoose)
	buckets, total := []wire.Bucket{{Weight: math.MaxUint16, Actions: ask, WatchesController: true}}, 0
	for _, o := range options {
		total += int(o.Weight)
	}
	for _, o := range options {
		// Scores keep to the weights only if those are equal, so an option has a bucket for each unit of its own.
		for range (int(o.Weight)*min(total, mostBuckets) + total - 1) / total {
			buckets = append(buckets, wire.Bucket{Weight: 1, Actions: enc.offer(sl, o)})
		}
	}
	return buckets
}

// turn returns the index of the option that gets the n-th connection. Each round serves every
// option that has weight left, so that a heavy option does not get all of its turns in a row.
func turn(options []lang.Option, n uint64) int {
	var total uint64
	for _, o := range options {
		total += uint64(o.Weight)
	}
	n %= total
	for served := uint16(0); ; {
		var waiting []int
		lightest := uint16(0xffff)
		for i, o := range options {
			if o.Weight > served {
				waiting, lightest = append(waiting, i), min(lightest, o.Weight)
			}
		}
		turns := uint64(lightest-served) * uint64(len(waiting))
		if n < turns {
			return waiting[n%uint64(len(waiting))]
		}
		n, served = n-turns, lightest
	}
}
