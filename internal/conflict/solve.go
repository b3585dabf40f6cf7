package conflict

import (
	"iter"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A path is a set of entering packets that go one way: a box, and demands that
// no box can express, such as "no earlier rule takes it". Paths are values that
// share their tails, so a walk can branch without copying.
type path struct {
	box     fs.Box
	demands *demand
	steps   *step
}

// A demand says which rule of a table must be the first to match a packet, once
// the edits in view have been made to it. One with no table keeps packets out
// of avoid, or only records that the box was cut down to guard.
type demand struct {
	prev  *demand
	table *Table
	view  fs.Edits

	// Either hit is that rule, and the box lies within its match,
	hit *Entry
	// or it is any rule that accept likes, all of them in classes,
	accept  func(*Entry) bool
	classes fs.Class
	miss    bool // or none.
	// among, if set, hides the other rules.
	among func(*Entry) bool
	// last, if set, says that no rule after it need be looked at.
	last *Entry

	avoid fs.Match
	guard fs.Box
}

// A step is a rule whose edits a path has followed, with the option that it took.
type step struct {
	prev   *step
	rule   *Entry
	option int
}

// optionOf returns the option that these steps took at a choice like e's.
func (s *step) optionOf(e *Entry) (option int, met bool) {
	for ; s != nil; s = s.prev {
		if s.rule.Actions.Same(e.Actions) {
			return s.option, true
		}
	}
	return 0, false
}

func (p path) demanding(d demand) path {
	d.prev = p.demands
	p.demands = &d
	return p
}

// A walker looks for packets on paths. Its callbacks return true to end the walk.
type walker struct {
	fs.Search
	packet fs.Packet // the last one found
	edited fs.Packet
	// obstacles, if not nil, gathers the rules that were in the way.
	obstacles *[]*Entry
}

// narrow continues with the parts of p that are in m, once view is applied.
func (w *walker) narrow(p path, view fs.Edits, m fs.Match, then func(path) bool) bool {
	for _, guard := range view.Preimage(m) {
		if b, ok := p.box.Intersect(guard); ok {
			if then(path{b, &demand{prev: p.demands, guard: guard}, p.steps}) {
				return true
			}
		}
	}
	return w.Exhausted()
}

// solve looks for a packet on p, and leaves it in w.packet.
func (w *walker) solve(p path) bool {
	return w.Find(p.box, &w.packet, func(packet *fs.Packet, b fs.Box) (fs.Obstacle, bool) {
		// The newest demand is the nearest to the goal, and the likeliest to fail for good.
		for d := p.demands; d != nil; d = d.prev {
			if d.table != nil {
				if o, rejected := w.test(d, packet, b); rejected {
					return o, true
				}
			} else if box, inside := d.avoid.Holding(packet); inside {
				return fs.Obstacle{Box: box}, true
			}
		}
		return fs.Obstacle{}, false
	})
}

func (w *walker) seen(view fs.Edits, p *fs.Packet) *fs.Packet {
	if len(view) == 0 {
		return p
	}
	w.edited = *p
	view.Apply(&w.edited)
	return &w.edited
}

func (w *walker) test(d *demand, p *fs.Packet, b fs.Box) (fs.Obstacle, bool) {
	var blocker *fs.Entry[*Entry]
	if d.hit != nil {
		if blocker = w.widestEarlier(d, p, b); blocker == nil {
			return fs.Obstacle{}, false
		}
	} else if blocker = w.firstAmong(d, p); blocker == nil && d.miss || blocker != nil && d.accept(blocker.Item) {
		return fs.Obstacle{}, false
	}

	var o fs.Obstacle
	var above *Entry
	if blocker != nil {
		above = blocker.Item
		o.Box, _ = d.view.Preimage(fs.Match{blocker.Box}).Holding(p)
		if w.obstacles != nil {
			*w.obstacles = append(*w.obstacles, above)
		}
	}
	if d.table.rules.Holds(d.classes) {
		o.Holes = func(within fs.Box) iter.Seq[fs.Box] { return w.accepted(d, within, above) }
	}
	return o, true
}

// holding offers the rules of d's table that match p, up to a rank that offer may lower.
func (w *walker) holding(d *demand, p *fs.Packet, maxRank *uint32, offer func(*fs.Entry[*Entry]) bool) {
	seen := 0
	d.table.rules.HoldingUpTo(w.seen(d.view, p), fs.AnyClass, maxRank, func(e *fs.Entry[*Entry]) bool {
		if seen++; seen%4 == 0 && !w.Spend(1+int(e.Item.depth)/32) {
			return false
		}
		return d.among != nil && !d.among(e.Item) || offer(e)
	})
}

func (w *walker) firstAmong(d *demand, p *fs.Packet) (first *fs.Entry[*Entry]) {
	maxRank := d.table.upTo(d.last)
	w.holding(d, p, &maxRank, func(e *fs.Entry[*Entry]) bool {
		if first == nil || e.Item.Before(first.Item) {
			first, maxRank = e, d.table.upTo(e.Item)
		}
		return true
	})
	return first
}

// widestEarlier returns, of the rules above d.hit that take p, one that leaves
// the least of b to search. Lists run from narrow to wide, so the later wins a tie.
func (w *walker) widestEarlier(d *demand, p *fs.Packet, b fs.Box) (widest *fs.Entry[*Entry]) {
	maxRank, fewest := d.table.upTo(d.hit), fs.NumFields+1
	w.holding(d, p, &maxRank, func(e *fs.Entry[*Entry]) bool {
		if !e.Item.Before(d.hit) {
			return true
		}
		if cuts := e.Box.Cuts(b); cuts < fewest || cuts == fewest && widest.Item.Before(e.Item) {
			widest, fewest = e, cuts
		}
		return fewest > 0
	})
	return widest
}

// accepted yields the packets of the rules that d accepts and that come before above.
func (w *walker) accepted(d *demand, within fs.Box, above *Entry) iter.Seq[fs.Box] {
	return func(yield func(fs.Box) bool) {
		seen := 0
		d.table.rules.OverlappingUpTo(d.view.Image(within), d.classes, d.table.upTo(above), func(e *fs.Entry[*Entry]) bool {
			if (above == nil || e.Item.Before(above)) && (d.among == nil || d.among(e.Item)) && d.accept(e.Item) {
				for _, b := range d.view.Preimage(fs.Match{e.Box}) {
					if !yield(b) {
						return false
					}
				}
			}
			seen++
			return seen%8 != 0 || w.Spend(1)
		})
	}
}

// solveIn looks for a packet of m that meets one demand.
func (w *walker) solveIn(m fs.Match, d demand) bool {
	for _, b := range m {
		if w.solve(path{box: b, demands: &d}) {
			return true
		}
	}
	return false
}

// cell returns a box around packet, which is on p, in which every packet meets
// p's demands in the same way.
func (w *walker) cell(p path, packet *fs.Packet) (cell fs.Box) {
	keep := func(m fs.Match) {
		b, _ := m.Holding(packet)
		cell, _ = cell.Intersect(b)
	}
	shun := func(m fs.Match) {
		for _, b := range m {
			cell.Minus(b, func(piece fs.Box) bool {
				if piece.Has(packet) {
					cell = piece
				}
				return !piece.Has(packet)
			})
		}
	}
	for d := p.demands; d != nil; d = d.prev {
		if keep(fs.Match{d.guard}); d.table == nil {
			shun(d.avoid)
			continue
		}
		hit := d.table.first(w.seen(d.view, packet))
		if hit != nil {
			keep(d.view.Preimage(hit.Match))
		}
		for e := range d.table.Overlapping(fs.Match{d.view.Image(cell)}) {
			if w.Spend(1); (hit == nil || e.Before(hit)) && (d.accept == nil || !d.accept(e)) {
				shun(d.view.Preimage(e.Match))
			}
		}
	}
	return cell
}
