package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Of two rules that overlap, the earlier has the higher priority. Rules that do
// not overlap may have the same, so a table's size is not bound by their number.
// Yet priorities fall along the list as far as they last: a wide rule can then
// go in anywhere without moving the rules that it overlaps.

// height is how many priorities a rule takes: learnt rules get the one above its own.
func height(e *conflict.Entry) int {
	if e.Learns {
		return 2
	}
	return 1
}

// maxGap is the widest gap that is left between rules.
const maxGap = 256

const (
	priorities = highestRule - lowestRule + 1
	// bands is how many steps the priorities fall in along a long list.
	bands = priorities / 6
	// clauseSharers is about how many rules are led to share clauses, well within what a flow can serve.
	clauseSharers = 1024
)

// largeSet is the most pieces that a set has without being large.
const largeSet = 8

// hasLargeSet reports whether a rule may have clauses, which it can only share
// with rules of its own priority.
func hasLargeSet(m fs.Match) bool {
	return slices.ContainsFunc(m, func(b fs.Box) bool {
		return slices.ContainsFunc(b, func(t fs.Term) bool { return t.Field != fs.CtState && t.Set.Pieces() > largeSet })
	})
}

// layOut gives all of a stage's rules their priorities afresh, with even gaps.
// If the priorities that they have are all in order, they stay.
func (b *stageBuild) layOut() error {
	settled := b.table.Settled()
	slots := make([]*slot, len(settled))
	matches := make([]fs.Match, len(settled))
	for i, s := range settled {
		slots[i], matches[i] = b.slot(s.Entry), s.Match
	}
	if b.inOrder(slots, matches) {
		return nil
	}
	layers := b.layer(slots, matches, min(bands, len(slots)))
	if slices.Max(layers) > priorities {
		layers = b.layer(slots, matches, 0)
	}
	depth := int(slices.Max(layers))
	if depth > priorities {
		return limitError(b.next.chain, slots[slices.Index(layers, int32(depth))].Entry,
			"the rule ends a run of more than %d rules that each overlap the one before, and a table has no more priorities; spread them over stages", priorities)
	}
	gap := max(min(priorities/(depth+1), maxGap), 1)
	top := highestRule + 1 - (priorities-depth*gap)/2
	for i, sl := range slots {
		b.move(sl, top-int(layers[i])*gap)
	}
	return nil
}

// layer returns how far down each rule goes: below those that overlap it, and at
// least as far as its place in the list, out of so many steps.
func (b *build) layer(slots []*slot, matches []fs.Match, steps int) []int32 {
	layers, place := make([]int32, len(slots)), 0
	fs.Layer(matches, func(i int, floor int32) int32 {
		b.halt.Check()
		if i%clauseSharers == 0 || !hasLargeSet(matches[i]) || !hasLargeSet(matches[i-1]) {
			place = i + 1
		}
		layers[i] = max(floor+int32(height(slots[i].Entry)), int32((place*steps+len(slots)-1)/len(slots)))
		return layers[i]
	})
	return layers
}

func (b *build) inOrder(slots []*slot, matches []fs.Match) bool {
	ordered := !slices.ContainsFunc(slots, func(sl *slot) bool { return sl.priority == 0 })
	if ordered {
		fs.Layer(matches, func(i int, floor int32) int32 {
			b.halt.Check()
			depth := highestRule + 1 - int32(slots[i].priority)
			ordered = ordered && depth >= floor+int32(height(slots[i].Entry))
			return depth
		})
	}
	return ordered
}

// fitIn finds each new rule a priority among those that stay, moving as few of
// them as it can. It gives up if that is no cheaper than laying the stage out.
func (b *stageBuild) fitIn(fresh []*slot) bool {
	b.effort = 16*b.slots.Len() + 1<<20
	preferred := make([]int, len(fresh))
	for i, sl := range fresh {
		preferred[i], sl.priority = int(sl.priority), 0
	}
	for i, sl := range fresh {
		b.halt.Check()
		low, high := lowestRule, highestRule+1-height(sl.Entry)
		var above, below bool
		for other := range b.neighbours(sl) {
			if other.Before(sl.Entry) {
				high, above = min(high, int(other.priority)-height(sl.Entry)), true
			} else {
				low, below = max(low, int(other.priority)+height(other.Entry)), true
			}
		}
		priority := (low + high) / 2
		switch inPlace := b.between(sl); {
		case low <= preferred[i] && preferred[i] <= high:
			priority = preferred[i]
		case low <= inPlace && inPlace <= high:
			priority = inPlace
		case low > high:
			priority = high
		case above && !below:
			priority = max(priority, high-maxGap+1)
		case below && !above:
			priority = min(priority, low+maxGap-1)
		}
		if b.effort < 0 || priority < lowestRule || !b.pushDown(b.move(sl, priority), low > high) {
			return false
		}
	}
	return true
}

// between returns the priority that suits sl's place in the list.
func (b *stageBuild) between(sl *slot) int {
	var before, after *slot
	nearest := func(found **slot) func(*slot) bool {
		return func(other *slot) bool {
			if other != sl && other.priority != 0 {
				*found = other
			}
			return other == sl
		}
	}
	b.slots.DescendLessOrEqual(sl, nearest(&before))
	b.slots.AscendGreaterOrEqual(sl, nearest(&after))
	switch {
	case before != nil && sl.serial%clauseSharers != 0 && hasLargeSet(sl.Match) && hasLargeSet(before.Match):
		return int(before.priority)
	case after != nil && sl.serial%clauseSharers != 0 && hasLargeSet(sl.Match) && hasLargeSet(after.Match):
		return int(after.priority)
	case before != nil && after != nil:
		return (int(before.priority) + int(after.priority)) / 2
	case before != nil: // in ever smaller steps, as more may follow
		return int(before.priority) - int(before.priority)/maxGap
	case after != nil:
		return int(after.priority) + (highestRule-int(after.priority))/maxGap
	}
	return 0
}

// neighbours yields the rules with a priority that overlap sl.
func (b *stageBuild) neighbours(sl *slot) func(yield func(*slot) bool) {
	return func(yield func(*slot) bool) {
		for e := range b.table.Overlapping(sl.Match) {
			if b.effort--; b.effort < 0 {
				return
			}
			if other := b.slot(e); other != nil && e != sl.Entry && other.priority != 0 && !yield(other) {
				return
			}
		}
	}
}

// pushDown lowers the later rules that sl now crowds, and those that they crowd in turn.
func (b *stageBuild) pushDown(sl *slot, crowded bool) bool {
	if !crowded {
		return true
	}
	for queue := []*slot{sl}; len(queue) > 0; queue = queue[1:] {
		sl = b.slot(queue[0].Entry)
		for other := range b.neighbours(sl) {
			if most := int(sl.priority) - height(other.Entry); sl.Before(other.Entry) && int(other.priority) > most {
				if most < lowestRule {
					return false
				}
				queue = append(queue, b.move(other, most))
			}
		}
	}
	return b.effort >= 0
}

// move returns sl with another priority.
func (b *stageBuild) move(sl *slot, priority int) *slot {
	if int(sl.priority) == priority {
		return sl
	}
	if sl == b.was.slot(sl.Entry) {
		moved := *sl
		b.removed, b.added, sl = append(b.removed, sl), append(b.added, &moved), &moved
		b.slots.ReplaceOrInsert(sl)
	}
	sl.priority = uint16(priority)
	return sl
}

// numberTables gives the stages rising table numbers. Of those that have one, the
// set with the most rules that leaves room for all the others keeps it.
func numberTables(stages []*stage) {
	// Stages i and j can both stay if their numbers differ by at least j - i.
	slack := func(i int) int { return int(stages[i].number) - tableChain - i }
	best, previous := make([]int, len(stages)), make([]int, len(stages))
	last := -1
	for i, s := range stages {
		if slack(i) < 0 || slack(i) > MaxStages+1-len(stages) {
			continue
		}
		previous[i] = -1
		for j := range i {
			if best[j] > best[i] && slack(j) <= slack(i) {
				best[i], previous[i] = best[j], j
			}
		}
		if best[i] += s.slots.Len(); last < 0 || best[i] > best[last] {
			last = i
		}
	}

	end, high := len(stages), tableLastStage+1
	for {
		low := tableChain - 1
		if last >= 0 {
			low = int(stages[last].number)
		}
		run := stages[last+1 : end]
		const wide = 24
		gap := min((high-low)/(len(run)+1), wide)
		for i, s := range run {
			s.number = uint8(low + (i+1)*gap)
		}
		if last < 0 {
			return
		}
		end, high, last = last, low, previous[last]
	}
}
