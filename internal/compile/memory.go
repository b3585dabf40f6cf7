package compile

import (
	"github.com/flowpact/flowpact/internal/support/memory"
)

// encodedAtOnce is how many rules are encoded before their flows are charged for.
const encodedAtOnce = 4096

// checkMemory ends a request whose large rules cannot fit in its memory, before any is encoded.
// A change pays only for what it adds, so those that go count against those that come.
func (b *build) checkMemory() {
	const negligible = 1 << 20
	if b.size.bytes < negligible {
		return
	}
	var gone flowCount
	for _, s := range b.stages {
		for _, sl := range s.removed {
			b.halt.Check()
			_ = gone.add(b.old.chain, sl.Settled) // They were within the limits when they came.
		}
	}
	b.halt.Afford(max(b.size.bytes-gone.bytes, 0))
}

// bytes returns the memory that one rule's flows take in a change and its plan.
func (e *encoded) bytes() int {
	bytes := len(e.parts) * memory.Clause
	for _, f := range e.flows {
		bytes += memory.Flow + len(f.Actions)*memory.ActionByte
	}
	return bytes
}
