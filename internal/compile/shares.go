package compile

import (
	"math"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Open vSwitch deals the values of a hash out to a group's buckets. It uses the least power of
// two, from minSlots, that gives the lightest bucket one. So of nine equal buckets, seven get twice what the others do.
const minSlots, maxSlots = 16, 256

// tolerance is how far a bucket's share may be from its due.
const tolerance = 0.1

// evenOut returns buckets with the same shares, whose weights make the switch keep to them.
func evenOut(buckets []wire.Bucket) []wire.Bucket {
	total, lightest, heaviest := 0, math.MaxUint16, 0
	for _, b := range buckets {
		total, lightest, heaviest = total+int(b.Weight), min(lightest, int(b.Weight)), max(heaviest, int(b.Weight))
	}
	slots := minSlots
	for slots*lightest < total {
		slots *= 2
	}
	if slots > maxSlots || !slices.ContainsFunc(buckets, func(b wire.Bucket) bool { return int(b.Weight)*slots%total != 0 }) {
		return buckets
	}
	dealt, worst := deal(buckets, total)
	if worst > tolerance && lightest == heaviest {
		// With weights that need more slots than it has, the switch scores each bucket by the hash. That is even for equal weights.
		for i := range dealt {
			dealt[i].Weight = math.MaxUint16
		}
	}
	// One slot of the first bucket becomes a bucket of its own, and as the lightest it makes the switch use all slots.
	if dealt[0].Weight == 1 {
		return dealt
	}
	dealt[0].Weight--
	return append(dealt, wire.Bucket{Weight: 1, Actions: dealt[0].Actions})
}

// deal gives each bucket its number of maxSlots as its weight, and returns the largest error of a share.
func deal(buckets []wire.Bucket, total int) (dealt []wire.Bucket, worst float64) {
	dealt = slices.Clone(buckets)
	weight, given := 0, 0
	for i, b := range buckets {
		weight += int(b.Weight)
		slots, due := weight*maxSlots/total-given, float64(b.Weight)*maxSlots/float64(total)
		dealt[i].Weight, given, worst = uint16(slots), given+slots, max(worst, math.Abs(float64(slots)-due)/due)
	}
	return dealt, worst
}
