package compile

import (
	"errors"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A build is the work of making one program from another.
type build struct {
	old, next *Program
	halt      halt.Signal
	size      flowCount
	stored    *layout // set when restoring
	stages    []*stageBuild
	byPlace   map[conflict.Place]*stageBuild
	// changedPorts lists the names that have come into use, or gone out of it.
	changedPorts []fs.Value
	// changedBackends is likewise.
	changedBackends []backend
}

// A stageBuild is the part of a build for one stage.
type stageBuild struct {
	*build
	*stage
	was   *stage          // nil if it is new
	table *conflict.Table // nil if it has gone
	// A slot that changes in any way is both removed and added.
	removed, added []*slot
	effort         int
}

// Next compiles a chain that came straight from p.Chain().Admit, and says what
// differs. Its cost follows the change. The error is a [*LimitError].
func (p *Program) Next(chain *conflict.Chain) (*Program, *Diff, error) {
	return p.NextUntil(halt.Signal{}, chain)
}

// NextUntil is [Program.Next], and stops at a signal.
func (p *Program) NextUntil(signal halt.Signal, chain *conflict.Chain) (*Program, *Diff, error) {
	// Every empty chain is the same, whoever made it.
	if !chain.Follows(p.chain) && len(p.chain.Transactions()) > 0 {
		return nil, nil, errors.New("compile: the chain does not follow the program's")
	}
	b := p.newBuild(chain)
	b.halt = signal
	touched := chain.Touched()
	if int(p.serial)+len(touched) >= 1<<serialBits {
		touched = b.startOver()
	}
	if err := b.run(touched); err != nil {
		return nil, nil, err
	}
	b.checkMemory()
	diff, err := b.diff()
	if err != nil {
		return nil, nil, err
	}
	return b.next, diff, nil
}

func (p *Program) newBuild(chain *conflict.Chain) *build {
	b := &build{old: p, byPlace: map[conflict.Place]*stageBuild{}, next: &Program{
		chain: chain, serial: p.serial, callers: cow.Clone(p.callers), metered: cow.Clone(p.metered),
		ports: portTable{p.ports.ids, cow.Clone(p.ports.uses)},
	}}
	add := func(s *stageBuild) { b.stages, b.byPlace[s.Place] = append(b.stages, s), s }
	for _, t := range chain.Tables() {
		add(b.newStageBuild(*t.Place, t))
	}
	for _, s := range p.stages {
		if b.byPlace[s.Place] == nil {
			add(b.newStageBuild(s.Place, nil))
		}
	}
	return b
}

func (b *build) newStageBuild(place conflict.Place, t *conflict.Table) *stageBuild {
	was := b.old.stage(place)
	if was == nil {
		return &stageBuild{build: b, stage: newStage(place), table: t}
	}
	s := *was
	s.slots, s.clauses = cow.Clone(was.slots), cow.Clone(was.clauses)
	return &stageBuild{build: b, stage: &s, was: was, table: t}
}

// startOver treats every rule as gone and come again, so that serials start from 1.
func (b *build) startOver() (touched []conflict.Touch) {
	b.next.serial = 0
	for _, s := range b.stages {
		for sl := range cow.All(s.slots) {
			touched = append(touched, conflict.Touch{Old: sl.Entry})
		}
		if s.table != nil {
			for _, rule := range s.table.Settled() {
				touched = append(touched, conflict.Touch{New: rule.Entry})
			}
		}
	}
	return touched
}

func (b *build) run(touched []conflict.Touch) error {
	for _, t := range touched {
		b.halt.Check()
		if err := b.touch(t); err != nil {
			return err
		}
	}
	for _, s := range b.stages {
		if err := s.place(); err != nil {
			return err
		}
		if s.slots.Len() > 0 {
			if b.next.stages = append(b.next.stages, s.stage); len(b.next.stages) > MaxStages {
				return tooManyStages(b.next.chain, s.firstEntry())
			}
		}
	}
	if err := b.gatherLookups(); err != nil {
		return err
	}
	stages := withConnectors(b.next.stages)
	if len(stages) > MaxStages+1 {
		return tooManyStages(b.next.chain, stages[len(stages)-1].firstEntry())
	}
	if err := b.account(); err != nil {
		return err
	}
	if err := b.numberMeters(); err != nil {
		return err
	}
	numberTables(stages)
	return b.tagStages()
}

// withConnectors puts an empty stage where each half of the chain needs a table for its last connector, and a stage for its look-ups.
func withConnectors(stages []*stage) []*stage {
	for _, follows := range []func(*stage) bool{(*stage).IsInner, func(s *stage) bool { return s.Egress }} {
		if i := slices.IndexFunc(stages, follows); i >= 0 {
			stages = slices.Insert(slices.Clone(stages), i, newStage(conflict.Place{}))
		}
	}
	for i := len(stages) - 1; i >= 0; i-- {
		if stages[i].lookups != 0 {
			stages = slices.Insert(slices.Clone(stages), i, newStage(conflict.Place{}))
		}
	}
	return stages
}

func (s *stage) firstEntry() *conflict.Entry {
	first, _ := s.slots.Min()
	return first.Entry
}

// touch works out what becomes of one rule's slot. A rule that was edited keeps
// its serial, and asks for its old priority.
func (b *build) touch(t conflict.Touch) error {
	e := t.New
	if e == nil {
		e = t.Old
	}
	s := b.byPlace[*e.Place]
	if s == nil {
		return nil
	}
	old := s.was.slot(t.Old)
	var rule conflict.Settled
	installed := false
	if t.New != nil {
		rule, installed = s.table.Settle(t.New)
	}
	if old != nil && installed && old.Entry == rule.Entry && old.Does.Same(rule.Does) {
		return nil
	}
	if old != nil {
		s.removed = append(s.removed, old)
	}
	if !installed {
		return nil
	}
	sl := &slot{Settled: rule}
	if old != nil {
		sl.serial, sl.priority = old.serial, old.priority
		if old.Does.Meter == rule.Does.Meter {
			sl.meter = old.meter
		}
	} else if !b.stored.recall(sl) {
		b.next.serial++
		sl.serial = b.next.serial
	}
	s.added = append(s.added, sl)
	return b.size.add(b.next.chain, rule)
}

// place swaps the stage's slots and finds the new ones their priorities.
func (b *stageBuild) place() error {
	if len(b.removed) == b.slots.Len() {
		b.slots.Clear(false)
	}
	for _, sl := range b.removed {
		b.slots.Delete(sl)
	}
	for _, sl := range b.added {
		b.halt.Check()
		b.slots.ReplaceOrInsert(sl)
	}
	if len(b.added) == 0 {
		return nil
	}
	if b.was != nil {
		fresh := slices.Clone(b.added)
		slices.SortFunc(fresh, func(x, y *slot) int { return x.Order(y.Entry) })
		if anchored := len(fresh) < b.slots.Len() || slices.ContainsFunc(fresh, func(sl *slot) bool { return sl.priority != 0 }); anchored && b.fitIn(fresh) {
			return nil
		}
	}
	return b.layOut()
}

// account brings up to date what the program keeps count of.
func (b *build) account() error {
	ports, backends := map[fs.Value]int{}, backends{}
	var last *slot
	count := func(s *stageBuild, sl *slot, by int) {
		b.halt.Check()
		n := needsOf(sl.Settled)
		for i := range s.uses {
			s.uses[i] += by * int(n>>i&1)
		}
		for _, name := range portsOf(sl.Settled) {
			ports[name] += by
		}
		for _, to := range backendsOf(sl.Settled) {
			backends[to] += by
		}
		s.digest += uint64(by) * uint64(fs.Digest(sl.Digest).Add(uint64(sl.priority)))
	}
	for _, s := range b.stages {
		for _, sl := range s.removed {
			count(s, sl, -1)
			b.next.callers.Delete(sl)
		}
	}
	for _, s := range b.stages {
		for _, sl := range s.added {
			if count(s, sl, +1); callsController(sl.Does) || sl.Learns || sl.Logs {
				b.next.callers.ReplaceOrInsert(sl)
			}
			last = sl
		}
		b.next.needs |= s.needs()
	}
	if b.next.chain.TranslatesTwice() && b.next.needs&needTag != 0 {
		b.next.needs |= needSecondZone
	}
	if b.next.needs&needTracking != 0 && b.next.needs&needTransport != 0 {
		b.next.needs |= needReassembly
	}
	b.next.backends, b.changedBackends = b.old.backends.with(backends)
	b.changedPorts = b.next.ports.count(ports)
	if !b.next.ports.renumber(b.changedPorts, b.stored.portIDs()) {
		return limitError(b.next.chain, last.Entry, "the rules name more than %d ports", MaxPorts)
	}
	return nil
}

// tagStages gives a tag to each stage that makes choices. The search starts from
// its name, so a transaction that is deleted and comes back finds its connections.
func (b *build) tagStages() error {
	var taken [maxTag + 1]bool
	for _, s := range b.next.stages {
		if s.needs()&needTag == 0 {
			s.tag = 0
		}
		taken[s.tag] = true
	}
	for _, s := range b.next.stages {
		for try := uint64(0); s.tag == 0 && s.needs()&needTag != 0; try++ {
			if try == maxTag {
				return limitError(b.next.chain, s.firstEntry(), "more than %d stages translate or balance connections", maxTag)
			}
			if tag := (s.cookie>>32+uint64(s.Stage)+try)%maxTag + 1; !taken[tag] {
				s.tag, taken[tag] = uint8(tag), true
			}
		}
	}
	return nil
}
