package conflict

import (
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// Traffic is how a change alters what happens to packets.
type Traffic struct {
	// Shifts is empty, unless Undecided, only if no packet's fate changes.
	Shifts []Shift
	// More says that there are shifts past the limit.
	More bool
	// Undecided says that the search ran out of work, or that rules differ whose effects it does not follow.
	Undecided bool
}

// A Shift is a class of packets whose fate changes: those that one rule ended
// before, and one ends now.
type Shift struct {
	Before, After string
	// A zero Ref is the end of the chain.
	BeforeRule, AfterRule Ref
	Witness               string
}

// Compare finds up to limit classes of packets that two chains treat differently:
// in how or where they end, or in the headers that they leave with.
//
// A class of the egress half is shown whether or not the first half sends such packets to that port.
func Compare(before, after *Chain, limit int) Traffic {
	traffic := compareHalves(before, after, limit, nil)
	if before.egress != after.egress && !traffic.More {
		var unswitched fs.Match
		if !before.switches() && !after.switches() {
			unswitched = notSwitched
		}
		second := compareHalves(before.egress, after.egress.Until(after.halt), limit-len(traffic.Shifts), unswitched)
		traffic = Traffic{append(traffic.Shifts, second.Shifts...), second.More, traffic.Undecided || second.Undecided}
	}
	return traffic
}

var notSwitched = lang.MustMatch("!flags.switched")

// leaves stands for the end of the egress half.
var leaves = &Entry{Actions: &lang.Actions{End: lang.Output}}

// compareHalves compares the packets in s, in the same half of two chains.
func compareHalves(before, after *Chain, limit int, s scope) Traffic {
	c := comparison{before: before, after: after, limit: limit, seen: map[[2]Ref]bool{}}
	c.walker = after.walker(newBudget(before.size() + after.size()).perRule)
	region := fs.Everything()
	if after.Follows(before) {
		region = after.region
	}

	// Only the tables between the first and the last that differ need walking twice.
	old, now := before.pipeline.Tables, after.pipeline.Tables
	var head []*ruleset.Table
	for len(old) > 0 && len(now) > 0 && old[0].Rules == now[0].Rules {
		head, old, now = append(head, now[0]), old[1:], now[1:]
	}
	for len(old) > 0 && len(now) > 0 && old[len(old)-1].Rules == now[len(now)-1].Rules {
		old, now = old[:len(old)-1], now[:len(now)-1]
	}
	c.tail = after.pipeline.Tables[len(head)+len(now):]
	tested := ruleset.TestedBy(before.pipeline.Tables) | ruleset.TestedBy(after.pipeline.Tables)
	live := tested | ruleset.HeaderFields
	for _, b := range within(region, s).Intersect(fs.Match{after.entering(tested)}) {
		if len(old)+len(now) == 0 || c.Across(walk.Path{Box: b}, head, nil, live, func(p walk.Path, view fs.Edits) bool {
			return c.Leaving(p, old, view, live, true, func(p walk.Path, was walk.Exit) bool {
				return c.Solve(p) && c.Leaving(p, now, view, live, was.Forwarded || was.Onward, func(p walk.Path, is walk.Exit) bool {
					return c.finish(p, was, is)
				})
			})
		}) {
			break
		}
	}
	c.Undecided = c.Exhausted() || !maps.Equal(before.unfollowed(), after.unfollowed())
	return c.Traffic
}

// unfollowed returns the rules that do more than a comparison sees. Past a rule that strays, all do.
func (c *Chain) unfollowed() map[*Entry]bool {
	entries := map[*Entry]bool{}
	for _, t := range c.byPlace {
		whole, some := t.IsInner() || t.Index >= c.open, false
		for count := range cow.All(t.Actions) {
			some = some || !count.Example.Actions.IsPlain()
		}
		if !whole && !some {
			continue
		}
		for rec := range t.all() {
			if whole || !rec.Actions.IsPlain() {
				entries[rec.Entry] = true
			}
		}
	}
	return entries
}

// finish takes packets on through the tables that both chains end in, unless
// they get there alike, and reports whether to stop.
func (c *comparison) finish(p walk.Path, was, now walk.Exit) bool {
	if was.Onward && now.Onward && slices.Equal(was.AllEdits, now.AllEdits) {
		return false
	}
	onward := func(p walk.Path, e walk.Exit, dropsToo bool, then func(walk.Path, walk.Exit) bool) bool {
		if !e.Onward {
			return then(p, e)
		}
		return c.Solve(p) && c.Leaving(p, c.tail, e.AllEdits, ruleset.HeaderFields|nextHopFields, dropsToo, func(p walk.Path, e walk.Exit) bool {
			if e.Onward && c.after.isEgress() {
				e = walk.Exit{Rule: leaves, AllEdits: e.AllEdits, Forwarded: true}
			}
			return then(p, e)
		})
	}
	return onward(p, was, now.Forwarded || now.Onward, func(p walk.Path, was walk.Exit) bool {
		return onward(p, now, was.Forwarded, func(p walk.Path, now walk.Exit) bool {
			return (was.Forwarded || now.Forwarded) && c.differ(p, was, now) && c.note(p, was, now)
		})
	})
}

type comparison struct {
	walker
	Traffic
	before, after *Chain
	tail          []*ruleset.Table
	limit         int
	seen          map[[2]Ref]bool
}

// differ looks for a packet on p that the two exits treat differently.
func (c *comparison) differ(p walk.Path, was, now walk.Exit) bool {
	if was.Forwarded != now.Forwarded || was.Rule.Actions.End != now.Rule.Actions.End {
		return c.Solve(p)
	}
	if slices.Equal(was.AllEdits, now.AllEdits) {
		return false
	}
	if x, y := walk.Outport(was.AllEdits), walk.Outport(now.AllEdits); was.Rule.Actions.End == lang.Output && x != y {
		// They still agree on a packet that comes in by the port that only one of them names.
		var agree fs.Match
		if x == walk.InputPort || y == walk.InputPort {
			agree = fs.Match{{{Field: fs.InPort, Set: fs.Only(x.And(y))}}}
		}
		if c.Solve(p.Demanding(walk.Demand{Avoid: agree})) {
			return true
		}
	}
	compared := (was.AllEdits.Written() | now.AllEdits.Written()) & ruleset.HeaderFields
	if was.Rule.Learns && was.End == lang.Controller {
		compared |= (was.AllEdits.Written() | now.AllEdits.Written()) & nextHopFields // A resolver sends it on to that neighbour.
	}
	if was.Rule.Actions.End == lang.Flood {
		compared = compared.With(fs.Flags) // with loopback, it includes the input port
	}
	for f := range compared.All() {
		width := f.Width()
		if f == fs.Flags {
			width = 1
		}
		for bit := range width {
			mask := fs.V(1).Shl(bit)
			set := fs.Match{{{Field: f, Set: fs.Masked(fs.Pattern{Value: mask, Mask: mask}, f.Width())}}}
			unset := fs.Match{{{Field: f, Set: fs.Masked(fs.Pattern{Mask: mask}, f.Width())}}}
			for _, m := range [][2]fs.Match{{set, unset}, {unset, set}} {
				if c.Narrow(p, was.AllEdits, m[0], func(p walk.Path) bool { return c.Narrow(p, now.AllEdits, m[1], c.Solve) }) {
					return !c.Exhausted()
				}
			}
		}
	}
	return false
}

// note records the shift of the packet just found, and reports whether to stop.
func (c *comparison) note(p walk.Path, was, now walk.Exit) bool {
	packet := c.Packet
	var shift Shift
	shift.Before, shift.BeforeRule = c.before.describe(&packet, was, p.Steps)
	shift.After, shift.AfterRule = c.after.describe(&packet, now, p.Steps)
	class := [2]Ref{shift.BeforeRule, shift.AfterRule}
	if c.seen[class] {
		return false
	}
	if c.More = len(c.Shifts) == c.limit; !c.More {
		shift.Witness = lang.FormatPacket(&packet, p.Box.Fields()&ruleset.HeaderFields&^(1<<fs.IPTTL))
		c.seen[class], c.Shifts = true, append(c.Shifts, shift)
	}
	return c.More
}

// describe puts an exit in words, and names the rule that it is at.
func (c *Chain) describe(p *fs.Packet, e walk.Exit, taken *walk.Step) (string, Ref) {
	if !e.Forwarded {
		return string(lang.Drop), c.dropper(*p, taken)
	}
	left := *p
	e.AllEdits.Apply(&left)
	text := string(e.Rule.Actions.End)
	switch {
	case e.Rule.Actions.End == lang.Branch:
		text = "taken by " + c.Ref(e.Rule).String()
	case e.End == lang.Controller && e.Rule.Learns && left[fs.Flags].Lo&lang.FlagNextHop != 0:
		text = "routed by way of " + pact.NextHop(&left).String()
	case e.Rule.Actions.End == lang.Flood && left[fs.Flags].Lo&lang.FlagLoopback != 0:
		text += ", to the input port too,"
	case e.Rule.Actions.End != lang.Output, left[fs.OutPort].IsZero():
	case walk.Outport(e.AllEdits) == walk.InputPort:
		text += " to the input port"
	default:
		text += " to " + lang.Quote(fs.PortName(left[fs.OutPort]))
	}
	// A value that was copied or counted down holds for this packet alone.
	derived := e.AllEdits.Written() & ruleset.HeaderFields &^ ruleset.KindOf(lang.Editing(e.AllEdits)).Fixed
	for f := range (derived | ^ruleset.HeaderFields).All() {
		left[f] = p[f]
	}
	changes := lang.FormatChanges(p, &left)
	for _, name := range lang.FieldNames(derived, p) {
		changes = append(changes, "a new "+name)
	}
	if changes != nil {
		text += " with " + wording.List(changes)
	}
	if e.Rule == leaves {
		return text, Ref{}
	}
	if by := c.egressDropper(*p, e); by.Rule != nil {
		text += ", where " + by.String() + " drops it"
	}
	return strings.TrimSuffix(text, ","), c.Ref(e.Rule)
}

// egressDropper returns the egress rule, if any, that drops a packet which the first half outputs.
func (c *Chain) egressDropper(p fs.Packet, e walk.Exit) Ref {
	if c.isEgress() || e.Rule.Actions.End != lang.Output {
		return Ref{}
	}
	for entry := range c.egressEntries(e) {
		e.AllEdits.Then(entry).Apply(&p)
		if by := c.egress.dropper(p, nil); by.Rule != nil && !by.Rule.Actions.Forwards() {
			return by
		}
	}
	return Ref{}
}

// dropper returns the rule at which a dropped packet ends, given the options that it took.
func (c *Chain) dropper(p fs.Packet, taken *walk.Step) Ref {
	for _, t := range c.pipeline.Tables {
		switch hit := t.First(&p); {
		case hit == nil:
		case hit.Ends() || hit.Actions.Expired.Has(&p):
			return c.Ref(hit)
		default:
			option, _ := taken.OptionOf(hit)
			hit.Actions.Outcomes[option].Apply(&p)
		}
	}
	return Ref{}
}
