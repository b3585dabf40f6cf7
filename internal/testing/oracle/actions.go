package oracle

import "slices"

// An End is the last action of a rule, or what became of a packet.
type End string

// The ends.
const (
	Next       End = "next"
	Drop       End = "drop"
	Output     End = "output"
	Flood      End = "flood"
	Controller End = "controller"
)

// Actions are edits, made in order, and an end.
type Actions struct {
	edits []edit
	End   End
}

type operation int

const (
	assign    operation = iota // to = value
	copyFrom                   // to = from
	swap                       // to <-> from
	decrement                  // to--
)

type edit struct {
	op       operation
	to, from slice
	value    uint32
}

func (e edit) readsAnother() bool { return e.op == copyFrom || e.op == swap }

func (e edit) writesFieldOf(m Match) bool {
	return m.names(e.to.field) || e.op == swap && m.names(e.from.field)
}

func (e edit) apply(p Packet) Packet {
	old := e.to.get(p)
	switch e.op {
	case assign:
		e.to.set(&p, e.value)
	case copyFrom:
		e.to.set(&p, e.from.get(p))
	case swap:
		e.to.set(&p, e.from.get(p))
		e.from.set(&p, old)
	case decrement:
		e.to.set(&p, old-1)
	}
	return p
}

func applyEdits(edits []edit, p Packet) Packet {
	for _, e := range edits {
		p = e.apply(p)
	}
	return p
}

// expires reports whether the actions find p's TTL too low to decrement.
func (a Actions) expires(p Packet) bool {
	for _, e := range a.edits {
		if e.op == decrement && p[TTL] <= 1 {
			return true
		}
		p = e.apply(p)
	}
	return false
}

// run returns p as the actions leave it, and what really becomes of it: an
// expired TTL drops it, and so does output to no port or back where it came from.
func (a Actions) run(p Packet) (Packet, End) {
	if a.expires(p) {
		return p, Drop
	}
	p = applyEdits(a.edits, p)
	if a.End == Output && (p[OutPort] == 0 || p[OutPort] == p[InPort] && p[Loopback] == 0) {
		return p, Drop
	}
	return p, a.End
}

func (a Actions) isPlainPass() bool { return a.End == Next && len(a.edits) == 0 }

// An effect is what some edits do: constants and decrements, whose order does
// not matter, and then perhaps a copy or a swap, whose place does.
type effect struct {
	written, values Packet
	decrements      int
	then            edit
}

func (a Actions) normalised() []effect {
	if a.End == Drop {
		return nil
	}
	effects := make([]effect, 1)
	for _, e := range a.edits {
		switch last := &effects[len(effects)-1]; e.op {
		case assign:
			last.written[e.to.field] |= e.to.mask()
			e.to.set(&last.values, e.value)
		case decrement:
			last.decrements++
		case copyFrom, swap:
			last.then = e
			effects = append(effects, effect{})
		}
	}
	return effects
}

// same reports whether the two are spelled alike after normalising.
func (a Actions) same(b Actions) bool {
	return a.End == b.End && slices.Equal(a.normalised(), b.normalised())
}
