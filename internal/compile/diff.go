package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// A Diff is what turns one program into the next. It has each flow once.
type Diff struct {
	Flows  []FlowChange
	Groups []GroupChange
	Meters []MeterChange
	Layout []LayoutEntry
	// EdgeChanged says that [Program.Bind] and [Program.Learnt] may give other flows now.
	EdgeChanged bool
}

// A FlowChange adds a flow (no Old), removes one (no New), or replaces it.
type FlowChange struct {
	Old, New *wire.Flow
	// Owner is the rule of New, or else of Old. It is zero for a flow of the core.
	Owner conflict.Ref
}

// A GroupChange adds a group (no Old), removes one (no New), or replaces it.
type GroupChange struct{ Old, New *wire.Group }

// A differ pairs the flows that go with those that come. All that go must be told first.
type differ struct {
	Diff
	halt    halt.Signal
	flowAt  map[wire.FlowKey]int
	groupAt map[uint32]int
}

func (d *differ) removeFlow(f *wire.Flow, owner conflict.Ref) {
	d.flowAt[f.Key()] = len(d.Flows)
	d.Flows = append(d.Flows, FlowChange{Old: f, Owner: owner})
}

func (d *differ) addFlow(f *wire.Flow, owner conflict.Ref) {
	d.halt.Check()
	if i, ok := d.flowAt[f.Key()]; ok {
		d.Flows[i].New, d.Flows[i].Owner = f, owner
	} else {
		d.Flows = append(d.Flows, FlowChange{New: f, Owner: owner})
	}
}

func (d *differ) removeGroup(g *wire.Group) {
	d.groupAt[g.ID] = len(d.Groups)
	d.Groups = append(d.Groups, GroupChange{Old: g})
}

func (d *differ) addGroup(g *wire.Group) {
	if i, ok := d.groupAt[g.ID]; ok {
		d.Groups[i].New = g
	} else {
		d.Groups = append(d.Groups, GroupChange{New: g})
	}
}

func (b *build) diff() (*Diff, error) {
	d := &differ{halt: b.halt, flowAt: map[wire.FlowKey]int{}, groupAt: map[uint32]int{}}
	d.Layout = b.layoutChanges()
	d.Meters = b.meterChanges()
	d.EdgeChanged = (len(b.old.stages) == 0) != (len(b.next.stages) == 0) || len(b.changedPorts) > 0 ||
		(b.old.needs^b.next.needs)&(needMACBindings|needTunnel|needEgress|needNormal|needFlood) != 0 ||
		slices.ContainsFunc(b.stages, (*stageBuild).regroupsPorts)
	moved := !slices.EqualFunc(b.old.stages, b.next.stages, func(s, t *stage) bool {
		return s.Place == t.Place && s.number == t.number && s.firstTable() == t.firstTable()
	})

	// The flows of all of a stage's rules change with its table number.
	for _, s := range b.stages {
		if was := s.was; was != nil && s.slots.Len() > 0 &&
			(was.number != s.number || was.lookups != s.lookups && was.lookups != 0 || moved && was.needs()&needTables != 0 ||
				was.needs()&needEach != 0 && b.old.hashesAfter(was) != b.next.hashesAfter(s.stage) ||
				was.tag != s.tag && was.tag != 0 && s.tag != 0 || (b.old.needs^b.next.needs)&encodingNeeds != 0) {
			s.removed, s.added = slices.Collect(cow.All(was.slots)), slices.Collect(cow.All(s.slots))
		}
	}

	edits := make([]clauseEdits, len(b.stages))
	for _, f := range b.old.coreFlows() {
		d.removeFlow(&f, conflict.Ref{})
	}
	for _, to := range b.changedBackends {
		if b.next.backends[to] == 0 {
			d.removeFlow(new(to.flow()), conflict.Ref{})
		} else {
			d.addFlow(new(to.flow()), conflict.Ref{})
		}
	}
	for i, s := range b.stages {
		edits[i] = clauseEdits{}
		d.encode(b.old, -1, s.was, s.removed, d.removeFlow, d.removeGroup, edits[i].leave)
	}
	// A clause may give its match up to a plain flow, so what it was is told before any flow comes.
	added := make([]differ, len(b.stages))
	for i, s := range b.stages {
		added[i].Flows = make([]FlowChange, 0, len(s.added))
		d.encode(b.next, +1, s.stage, s.added, added[i].addFlow, added[i].addGroup, edits[i].join)
		if err := edits[i].apply(s, d, &added[i]); err != nil {
			return nil, err
		}
	}
	for _, f := range b.next.coreFlows() {
		d.addFlow(&f, conflict.Ref{})
	}
	for i := range added {
		d.Flows = slices.Grow(d.Flows, len(added[i].Flows))
		for _, c := range added[i].Flows {
			d.addFlow(c.New, c.Owner)
		}
		for _, c := range added[i].Groups {
			d.addGroup(c.New)
		}
	}

	d.dropUnchanged()
	return &d.Diff, nil
}

// encode tells of all that some slots of a program put in the switch, and charges sign times its memory.
func (d *differ) encode(p *Program, sign int, s *stage, slots []*slot,
	flow func(*wire.Flow, conflict.Ref), group func(*wire.Group), addPart func(*slot, clausePart, conflict.Ref),
) {
	if len(slots) == 0 {
		return
	}
	enc := p.encoder(s)
	for slots := range slices.Chunk(slots, encodedAtOnce) {
		for i, out := range p.encodeAll(d.halt, s, slots) {
			d.halt.Check()
			d.halt.Take(sign * out.bytes())
			sl, owner := slots[i], out.owner
			for i := range out.flows {
				flow(&out.flows[i], owner)
			}
			for _, needed := range out.parts {
				addPart(sl, needed, owner)
			}
			if g := enc.group(sl); g != nil {
				group(g)
			}
			d.EdgeChanged = d.EdgeChanged || sl.Learns
		}
	}
}

type clauseKey struct {
	priority uint16
	match    wire.Match
}

// clauseEdits holds the conjunctions that leave and join each clause flow of a stage.
type clauseEdits map[clauseKey]*clauseEdit

type clauseEdit struct {
	leaving, joining []member
	owner            conflict.Ref
}

func (e clauseEdits) at(sl *slot, p clausePart, owner conflict.Ref) *clauseEdit {
	key := clauseKey{sl.priority, p.match}
	if e[key] == nil {
		e[key] = new(clauseEdit)
	}
	e[key].owner = owner
	return e[key]
}

func (e clauseEdits) leave(sl *slot, p clausePart, owner conflict.Ref) {
	edit := e.at(sl, p, owner)
	edit.leaving = append(edit.leaving, p.member)
}

func (e clauseEdits) join(sl *slot, p clausePart, owner conflict.Ref) {
	edit := e.at(sl, p, owner)
	edit.joining = append(edit.joining, p.member)
}

// apply changes the stage's clauses, and tells gone and come of their flows.
func (e clauseEdits) apply(s *stageBuild, gone, come *differ) error {
	var clauses []clause
	for key := range e {
		clauses = append(clauses, clause{priority: key.priority, match: key.match})
	}
	slices.SortFunc(clauses, clause.compare)
	for _, c := range clauses {
		s.halt.Check()
		edit := e[clauseKey{c.priority, c.match}]
		if was, ok := s.clauses.Get(c); ok {
			s.halt.Take(-memory.Flow)
			f := s.was.clauseFlow(was)
			gone.removeFlow(&f, edit.owner)
			slices.SortFunc(edit.leaving, member.compare)
			c.members = slices.DeleteFunc(slices.Clone(was.members), func(m member) bool {
				_, leaves := slices.BinarySearchFunc(edit.leaving, m, member.compare)
				return leaves
			})
		}
		if c.members = append(c.members, edit.joining...); len(c.members) == 0 {
			s.clauses.Delete(c)
			continue
		}
		slices.SortFunc(c.members, member.compare)
		s.halt.Take(memory.Flow)
		s.clauses.ReplaceOrInsert(c)
		f := s.clauseFlow(c)
		if f.Size()+stampSize > wire.MaxSize {
			return &LimitError{edit.owner, "more than 4,000 rules that do not overlap share a member of a large set, and one flow cannot serve them all"}
		}
		come.addFlow(&f, edit.owner)
	}
	return nil
}
