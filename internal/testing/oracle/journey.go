package oracle

import (
	"fmt"
	"slices"
)

// A step is a packet's visit to one stage.
type step struct {
	owner         *transaction
	stage         *stage
	rule          *Rule // nil if it hit nothing
	before, after Packet
	end           End
}

// A journey is the steps of a packet, up to the one that ended it.
type journey []*step

func firstHit(rules []*Rule, p Packet) *Rule {
	for _, r := range rules {
		if r.Match.Has(p) {
			return r
		}
	}
	return nil
}

// travel takes p through the transactions. A packet that hits nothing goes on.
func travel(p Packet, transactions ...*transaction) (j journey) {
	for _, t := range transactions {
		for _, stage := range t.stages {
			s := &step{owner: t, stage: stage, rule: firstHit(stage.rules, p), before: p, after: p, end: Next}
			if s.rule != nil {
				s.after, s.end = s.rule.Actions.run(p)
			}
			if j, p = append(j, s), s.after; s.end != Next {
				return j
			}
		}
	}
	return j
}

func (j journey) hits(r *Rule) bool {
	return slices.ContainsFunc(j, func(s *step) bool { return s.rule == r })
}

// split returns the steps before t, those within it, and those after it.
func (j journey) split(t *transaction) (earlier, here, later journey) {
	first := 0
	for first < len(j) && j[first].owner.priority > t.priority {
		first++
	}
	end := first
	for end < len(j) && j[end].owner == t {
		end++
	}
	return j[:first], j[first:end], j[end:]
}

// edits returns those that "next" rules really made, in order.
func (j journey) edits() (edits []edit) {
	for _, s := range j {
		if s.rule != nil && s.end == Next {
			edits = append(edits, s.rule.Actions.edits...)
		}
	}
	return edits
}

// A Fate is what the world sees of a packet's way through the chain.
type Fate struct {
	End End
	// Port is set if End is Output.
	Port string
	// Headers is zero if End is Drop.
	Headers Packet
	// Back says that a flood includes the input port.
	Back bool
}

// String gives what a trace does: the end, the port and the headers.
func (f Fate) String() string {
	if f.End == Drop {
		return string(Drop)
	}
	return fmt.Sprintf("%s %q as %v", f.End, f.Port, f.Headers)
}

// Fate returns what becomes of p. At the end of the chain it is dropped.
func (c *Chain) Fate(p Packet) Fate {
	for _, s := range travel(p, c.transactions...) {
		switch s.end {
		case Output:
			return Fate{End: Output, Port: Ports[s.after[OutPort]], Headers: s.after.Headers()}
		case Flood, Controller:
			return Fate{End: s.end, Headers: s.after.Headers(), Back: s.end == Flood && s.after[Loopback] == 1}
		case Next, Drop:
		}
	}
	return Fate{End: Drop}
}

// Path names the rules that p hits.
func (c *Chain) Path(p Packet) (names []string) {
	for _, s := range travel(p, c.transactions...) {
		if s.rule != nil {
			names = append(names, s.rule.Name)
		}
	}
	return names
}
