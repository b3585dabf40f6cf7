package compile

import (
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// In the port registers, a port that some rule names has an id from firstPortID
// up, and any other has its 16-bit OpenFlow number. A port that comes, goes or
// is renumbered then changes two flows of one switch, and none of any rule.
// Logical ports, datapaths and zones take their ids from the same table.
const (
	firstPortID = 1 << 16
	portIDBits  = 17
	// noPort is the switch's number for none. It is also the id of [lang.Loop].
	noPort = 0xffff
	// MaxPorts is how many ports the rules of a chain can name.
	MaxPorts = 1<<portIDBits - firstPortID
)

type portTable struct {
	ids  map[fs.Value]uint32 // replaced, never changed
	uses *btree.BTreeG[portUse]
}

type portUse struct {
	name  fs.Value
	slots int
}

func newPortTable() portTable {
	return portTable{uses: cow.New(func(a, b portUse) bool { return a.name.Less(b.name) })}
}

func isPort(f fs.Field) bool { return f == fs.InPort || f == fs.OutPort || f == fs.Datapath }

var loopPort = fs.PortValue(lang.Loop)

func (t *portTable) id(name fs.Value) uint32 {
	if name == loopPort {
		return noPort
	}
	return t.ids[name]
}

// portsOf returns the names that a rule needs ids for.
func portsOf(s conflict.Settled) []fs.Value {
	return slices.DeleteFunc(namesIn(s), func(name fs.Value) bool { return name.IsZero() || name == loopPort })
}

func namesIn(s conflict.Settled) (names []fs.Value) {
	for _, b := range s.Match {
		for _, t := range b {
			if isPort(t.Field) {
				listed, _ := lang.ListedPorts(t.Set)
				names = append(names, listed...)
			}
		}
	}
	for e := range allEdits(s.Does) {
		if e.Op == fs.Assign && isPort(e.Dst.Field) {
			names = append(names, e.To.Value)
		}
	}
	for step := range s.Does.Script.All() {
		names = append(names, step.Zone.Name)
	}
	return names
}

// allEdits yields the edits that the flows of a rule make, in no order.
func allEdits(a *lang.Actions) iter.Seq[fs.Edit] {
	return func(yield func(fs.Edit) bool) {
		all := a.Edits
		if a.Script != nil {
			all = nil
			for step := range a.Script.All() {
				all = append(append(all, step.Edits...), slices.Concat(step.Copies...)...)
			}
		}
		slices.Values(all)(yield)
	}
}

// count adds to the uses of some names. It returns those that came into use or went out of it.
func (t *portTable) count(delta map[fs.Value]int) (changed []fs.Value) {
	for name, by := range delta {
		use, was := t.uses.Get(portUse{name: name})
		if use = (portUse{name, use.slots + by}); use.slots > 0 {
			t.uses.ReplaceOrInsert(use)
		} else {
			t.uses.Delete(use)
		}
		if was != (use.slots > 0) {
			changed = append(changed, name)
		}
	}
	slices.SortFunc(changed, fs.Value.Compare)
	return changed
}

// renumber gives each name that changed an id, or takes it away. A new name gets its
// stored id if it has one, and otherwise the lowest that was free before the change.
func (t *portTable) renumber(changed []fs.Value, stored map[fs.Value]uint32) bool {
	if len(changed) == 0 {
		return true
	}
	taken := map[uint32]bool{}
	for _, ids := range []map[fs.Value]uint32{t.ids, stored} {
		for _, id := range ids {
			taken[id] = true
		}
	}
	ids := make(map[fs.Value]uint32, len(t.ids)+len(changed))
	maps.Copy(ids, t.ids)
	free := uint32(firstPortID)
	for _, name := range changed {
		switch {
		case ids[name] != 0:
			delete(ids, name)
		case stored[name] != 0:
			ids[name] = stored[name]
		default:
			for taken[free] {
				free++
			}
			ids[name], taken[free] = free, true
		}
	}
	t.ids = ids
	return free < firstPortID+MaxPorts
}

// Zones returns a key for each named pair of conntrack zones, sorted. Keys are the same in every run.
func (p *Program) Zones() []string {
	keys := []string{}
	for name := range p.ports.ids {
		if lang.IsZone(name) {
			keys = append(keys, lang.Name(name))
		}
	}
	slices.Sort(keys)
	return keys
}

// idMask returns the bits of a register that hold an id.
func idMask(register wire.Field) uint64 {
	if register == regNetwork {
		return 1<<networkBits - 1
	}
	return 1<<32 - 1
}
