package compile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// The layout is the choices that depend on a program's history. Stored with the
// documents, it lets a restart arrive at the very same flows. It is only advice:
// Restore checks it, and chooses anew where it is missing or does not fit.
//
//	p VALUE-OF-NAME         port id:4
//	s TXN 0 STAGE:8         table:1 tag:1
//	r TXN 0 STAGE:8 RULE:8  serial:4 priority:2, and meter:2 if it has one
//
// STAGE has bit 62 set in the egress half.

// A LayoutEntry sets one key of the stored layout, or deletes it if Value is nil.
type LayoutEntry struct {
	Key   string
	Value []byte
}

func placeKey(kind byte, p *conflict.Place) []byte {
	key := append(make([]byte, 0, len(p.Txn)+18), kind)
	stage := uint64(p.Stage)
	if p.Egress {
		stage |= 1 << 62
	}
	return binary.BigEndian.AppendUint64(append(append(key, p.Txn...), 0), stage)
}

func (s *stage) entry() LayoutEntry {
	return LayoutEntry{string(placeKey('s', &s.Place)), []byte{s.number, s.tag}}
}

func (sl *slot) key() string {
	return string(binary.BigEndian.AppendUint64(placeKey('r', sl.Place), sl.Digest))
}

func (sl *slot) entry() LayoutEntry {
	value := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(make([]byte, 0, 8), sl.serial), sl.priority)
	if sl.meter != 0 {
		value = binary.BigEndian.AppendUint16(value, sl.meter)
	}
	return LayoutEntry{sl.key(), value}
}

func portEntry(name fs.Value, id uint32) LayoutEntry {
	raw := name.Bytes()
	e := LayoutEntry{Key: "p" + string(bytes.TrimLeft(raw[:], "\x00"))}
	if id != 0 {
		e.Value = binary.BigEndian.AppendUint32(nil, id)
	}
	return e
}

// Layout yields the whole layout.
func (p *Program) Layout() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		more := true
		give := func(e LayoutEntry) bool {
			more = more && yield(e.Key, e.Value)
			return more
		}
		for _, name := range slices.SortedFunc(maps.Keys(p.ports.ids), fs.Value.Compare) {
			give(portEntry(name, p.ports.ids[name]))
		}
		for _, s := range p.stages {
			give(s.entry())
			s.slots.Ascend(func(sl *slot) bool { return give(sl.entry()) })
		}
	}
}

// layoutChanges returns the entries that differ, each key once.
func (b *build) layoutChanges() (changes []LayoutEntry) {
	for _, name := range b.changedPorts {
		changes = append(changes, portEntry(name, b.next.ports.ids[name]))
	}
	for _, s := range b.stages {
		switch {
		case s.slots.Len() > 0 && (s.was == nil || s.was.number != s.number || s.was.tag != s.tag):
			changes = append(changes, s.entry())
		case s.slots.Len() == 0 && s.was != nil:
			changes = append(changes, LayoutEntry{Key: s.entry().Key})
		}
		staying := make(map[uint64]bool, min(len(s.added), len(s.removed)))
		changes = slices.Grow(changes, len(s.added))
		for _, sl := range s.added {
			if changes = append(changes, sl.entry()); len(s.removed) > 0 {
				staying[sl.Digest] = true
			}
		}
		for _, sl := range s.removed {
			if !staying[sl.Digest] {
				changes = append(changes, LayoutEntry{Key: sl.key()})
			}
		}
	}
	return changes
}

// A layout is a stored one, read back. The nil layout remembers nothing.
type layout struct {
	ports  map[fs.Value]uint32
	stages map[string][2]uint8
	slots  map[string]slot
}

func (l *layout) portIDs() map[fs.Value]uint32 {
	if l == nil {
		return nil
	}
	return l.ports
}

// recall gives sl its stored serial and priority, if it has them.
func (l *layout) recall(sl *slot) bool {
	if l == nil {
		return false
	}
	key := sl.key()
	stored, ok := l.slots[key]
	delete(l.slots, key)
	sl.serial, sl.priority, sl.meter = stored.serial, stored.priority, stored.meter
	return ok
}

// Restore compiles a whole chain as it was laid out before.
func Restore(chain *conflict.Chain, stored iter.Seq2[string, []byte]) (*Program, error) {
	b := Empty().newBuild(chain)
	touched := b.startOver()
	l := &layout{map[fs.Value]uint32{}, map[string][2]uint8{}, make(map[string]slot, len(touched))}
	for key, value := range stored {
		switch kind := (key + " ")[0]; {
		case kind == 'p' && len(value) == 4 && len(key) <= 1+16:
			l.ports[fs.FromBytes([]byte(key[1:]))] = binary.BigEndian.Uint32(value)
		case kind == 's' && len(value) == 2 && value[1] <= maxTag:
			l.stages[key] = [2]uint8(value)
		case kind == 'r' && (len(value) == 6 || len(value) == 8):
			sl := slot{serial: binary.BigEndian.Uint32(value), priority: binary.BigEndian.Uint16(value[4:])}
			if len(value) == 8 {
				sl.meter = binary.BigEndian.Uint16(value[6:])
			}
			l.slots[key], b.next.serial = sl, max(b.next.serial, sl.serial)
		default:
			return nil, fmt.Errorf("the stored layout has the unknown entry %q", key)
		}
	}
	b.stored = l
	for _, s := range b.stages {
		kept := l.stages[s.entry().Key]
		s.number, s.tag = kept[0], kept[1]
	}
	if err := b.run(touched); err != nil {
		return nil, err
	}
	return b.next, b.gatherClauses()
}

// gatherClauses fills in the clauses of a program that is not reached by a diff.
func (b *build) gatherClauses() error {
	for _, s := range b.stages {
		edits, slots := clauseEdits{}, slices.Collect(cow.All(s.slots))
		for i, out := range b.next.encodeAll(b.halt, s.stage, slots) {
			for _, p := range out.parts {
				edits.join(slots[i], p, out.owner)
			}
		}
		if err := edits.apply(s, nil, new(differ)); err != nil {
			return err
		}
	}
	return nil
}
