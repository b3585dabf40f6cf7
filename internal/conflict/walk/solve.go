// Package walk follows sets of packets through tables, and finds a packet for each path
// that is not empty. Its callers ask the questions, and it knows no verdict.
package walk

import (
	"iter"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A Path is a set of entering packets that take the same rules: a box, and demands that
// no box can express, such as "no earlier rule takes it". Paths are values that
// share their tails, so a walk can branch without copying.
type Path struct {
	Box     fs.Box
	Demands *Demand
	Steps   *Step
	// InPort, if set, is the port that the packets have come in by again, as a reply does. Their own field then says nothing of that.
	InPort fs.Value
	// variable is the first that no sketch has taken, or 0 if the path takes no sketch. loose says that it has taken one.
	variable fs.Field
	loose    bool
	// answers counts the bits of variables that look-ups have taken.
	answers int
}

// A Demand says which rule of a table must be the first to match a packet, once
// the edits in view have been made to it. One with no table keeps packets out
// of avoid, or only records that the box was cut down to guard.
type Demand struct {
	prev  *Demand
	Table *ruleset.Table
	View  fs.Edits

	// Either hit is that rule, and the box lies within its match,
	Hit *ruleset.Entry
	// or it is any rule that accept likes, all of them in classes,
	Accept  func(*ruleset.Entry) bool
	Classes fs.Class
	Miss    bool // or none.
	// Among, if set, hides the other rules.
	Among func(*ruleset.Entry) bool
	// Last, if set, says that no rule after it need be looked at.
	Last *ruleset.Entry

	Avoid fs.Match
	guard fs.Box
}

// A Step is a rule whose edits a path has followed, with the option that it took.
type Step struct {
	Prev   *Step
	Rule   *ruleset.Entry
	Made   fs.Edits
	option int
}

// anyOption is that of a sketch.
const anyOption = -1

// OptionOf returns the option that these steps took at a choice like e's.
func (s *Step) OptionOf(e *ruleset.Entry) (option int, met bool) {
	for ; s != nil; s = s.Prev {
		if s.option != anyOption && s.Rule.Actions.Same(e.Actions) {
			return s.option, true
		}
	}
	return 0, false
}

// Demanding returns the packets of the path that also meet a demand.
func (p Path) Demanding(d Demand) Path {
	d.prev = p.Demands
	p.Demands = &d
	return p
}

// A Walker looks for packets on paths. Its callbacks return true to end the walk.
type Walker struct {
	fs.Search
	Packet fs.Packet // the last one found
	edited fs.Packet
	// Thorough keeps the demands that a path's box makes needless, for a [Walker.Cell] that goes beyond the box.
	Thorough bool
	// Relooks lets a supposed set answer for an edited address otherwise than for the packet's own. It is not for paths that take sketches.
	Relooks bool
	// Obstacles, if not nil, gathers the rules that were in the way.
	Obstacles *[]*ruleset.Entry
}

// Narrow continues with the parts of p that are in m, once view is applied.
func (w *Walker) Narrow(p Path, view fs.Edits, m fs.Match, then func(Path) bool) bool {
	for _, guard := range view.Preimage(m) {
		if b, ok := p.Box.Intersect(guard); ok {
			part := p.Demanding(Demand{guard: guard})
			if part.Box = b; then(part) {
				return true
			}
		}
	}
	return w.Exhausted()
}

// Solve looks for a packet on p that answers a question, and leaves it in w.Packet.
func (w *Walker) Solve(p Path) bool {
	found := w.Feasible(p)
	if found && p.loose {
		w.Budget -= sketchDebt
	}
	return found && !p.loose
}

// Feasible is [Walker.Solve] for a walk that only asks whether to go on.
func (w *Walker) Feasible(p Path) bool {
	return w.Find(p.Box, &w.Packet, func(packet *fs.Packet, b fs.Box) (fs.Obstacle, bool) {
		// The newest demand is the nearest to the goal, and the likeliest to fail for good.
		for d := p.Demands; d != nil; d = d.prev {
			if d.Table != nil {
				if o, rejected := w.test(d, packet, b); rejected {
					return o, true
				}
			} else if box, inside := d.Avoid.Holding(packet); inside {
				return fs.Obstacle{Box: box}, true
			}
		}
		return fs.Obstacle{}, false
	})
}

func (w *Walker) seen(view fs.Edits, p *fs.Packet) *fs.Packet {
	if len(view) == 0 {
		return p
	}
	w.edited = *p
	view.Apply(&w.edited)
	return &w.edited
}

func (w *Walker) test(d *Demand, p *fs.Packet, b fs.Box) (fs.Obstacle, bool) {
	var blocker *fs.Entry[*ruleset.Entry]
	if d.Hit != nil {
		if blocker = w.widestEarlier(d, p, b); blocker == nil {
			return fs.Obstacle{}, false
		}
	} else if blocker = w.firstAmong(d, p); blocker == nil && d.Miss || blocker != nil && d.Accept(blocker.Item) {
		return fs.Obstacle{}, false
	}

	var o fs.Obstacle
	var above *ruleset.Entry
	if blocker != nil {
		above = blocker.Item
		o.Box, _ = d.View.Preimage(fs.Match{blocker.Box}).Holding(p)
		if w.Obstacles != nil {
			*w.Obstacles = append(*w.Obstacles, above)
		}
	}
	if d.Table.Rules.Holds(d.Classes) {
		o.Holes = func(within fs.Box) iter.Seq[fs.Box] { return w.accepted(d, within, above) }
	}
	return o, true
}

// Holding offers the rules of d's table that match p, up to a rank that offer may lower.
func (w *Walker) Holding(d *Demand, p *fs.Packet, maxRank *uint32, offer func(*fs.Entry[*ruleset.Entry]) bool) {
	seen := 0
	d.Table.Rules.HoldingUpTo(w.seen(d.View, p), fs.AnyClass, maxRank, func(e *fs.Entry[*ruleset.Entry]) bool {
		if seen++; seen%4 == 0 && !w.Spend(1+int(e.Item.Depth)/32) {
			return false
		}
		return d.Among != nil && !d.Among(e.Item) || offer(e)
	})
}

func (w *Walker) firstAmong(d *Demand, p *fs.Packet) (first *fs.Entry[*ruleset.Entry]) {
	maxRank := d.Table.UpTo(d.Last)
	w.Holding(d, p, &maxRank, func(e *fs.Entry[*ruleset.Entry]) bool {
		if first == nil || e.Item.Before(first.Item) {
			first, maxRank = e, d.Table.UpTo(e.Item)
		}
		return true
	})
	return first
}

// widestEarlier returns, of the rules above d.hit that take p, one that leaves
// the least of b to search. Lists run from narrow to wide, so the later wins a tie.
func (w *Walker) widestEarlier(d *Demand, p *fs.Packet, b fs.Box) (widest *fs.Entry[*ruleset.Entry]) {
	maxRank, fewest := d.Table.UpTo(d.Hit), fs.NumFields+1
	w.Holding(d, p, &maxRank, func(e *fs.Entry[*ruleset.Entry]) bool {
		if !e.Item.Before(d.Hit) {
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
func (w *Walker) accepted(d *Demand, within fs.Box, above *ruleset.Entry) iter.Seq[fs.Box] {
	return func(yield func(fs.Box) bool) {
		seen := 0
		d.Table.Rules.OverlappingUpTo(d.View.Image(within), d.Classes, d.Table.UpTo(above), func(e *fs.Entry[*ruleset.Entry]) bool {
			if (above == nil || e.Item.Before(above)) && (d.Among == nil || d.Among(e.Item)) && d.Accept(e.Item) {
				for _, b := range d.View.Preimage(fs.Match{e.Box}) {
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

// SolveIn looks for a packet of m that meets one demand.
func (w *Walker) SolveIn(m fs.Match, d Demand) bool {
	for _, b := range m {
		if w.Solve(Path{Box: b, Demands: &d}) {
			return true
		}
	}
	return false
}

// Cell returns a box around packet, which is on p, in which every packet meets
// p's demands in the same way.
func (w *Walker) Cell(p Path, packet *fs.Packet) (cell fs.Box) {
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
	for d := p.Demands; d != nil; d = d.prev {
		if keep(fs.Match{d.guard}); d.Table == nil {
			shun(d.Avoid)
			continue
		}
		hit := d.Table.First(w.seen(d.View, packet))
		if hit != nil {
			keep(d.View.Preimage(hit.Match))
		}
		for e := range d.Table.Overlapping(fs.Match{d.View.Image(cell)}) {
			if w.Spend(1); (hit == nil || e.Before(hit)) && (d.Accept == nil || !d.Accept(e)) {
				shun(d.View.Preimage(e.Match))
			}
		}
	}
	return cell
}

// FirstPath returns the first path that a walk from each of the boxes finds a packet on.
func (w *Walker) FirstPath(from fs.Match, avoid fs.Match, walk func(start Path, goal func(Path) bool)) (found Path, ok bool) {
	for _, b := range from {
		walk(Path{Box: b, Demands: &Demand{Avoid: avoid}}, func(p Path) bool {
			found, ok = p, w.Solve(p)
			return ok || w.Exhausted()
		})
		if ok {
			break
		}
	}
	return found, ok
}
