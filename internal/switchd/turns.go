package switchd

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/flowpact/flowpact/internal/packet"
)

// turnKept is how long a connection may ask again and get the same turn.
const turnKept = 3 * time.Second

// turns numbers the connections of each round robin.
//
// One connection can ask more than once: for each packet that comes before its choice is committed, and
// for a segment that meets conntrack while direct return replaces its entry. It must not use up two turns.
type turns struct {
	next map[uint32]uint64
	// recent is a cache with one place for each hash, so a flood only makes it forget sooner.
	recent []turnTaken
	seed   maphash.Seed
}

type turnTaken struct {
	by     asker
	number uint64
	at     time.Time
}

type asker struct {
	robin    uint32
	src, dst netip.Addr
	protocol uint8
	ports    [4]byte
}

// take returns the turn of a frame's connection in one round robin.
func (t *turns) take(robin uint32, frame []byte, now time.Time) uint64 {
	if t.next == nil {
		*t = turns{next: map[uint32]uint64{}, recent: make([]turnTaken, 4096), seed: maphash.MakeSeed()}
	}
	h, _ := packet.ReadHeaders(frame)
	by := asker{robin: robin, src: h.Src, dst: h.Dst, protocol: h.Protocol}
	copy(by.ports[:], h.Transport)
	taken := &t.recent[maphash.Comparable(t.seed, by)%uint64(len(t.recent))]
	if taken.by != by || now.Sub(taken.at) > turnKept {
		*taken = turnTaken{by, t.next[robin], now}
		t.next[robin]++
	}
	return taken.number
}
