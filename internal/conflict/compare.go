package conflict

import (
	"maps"
	"slices"
	"strings"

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
func Compare(before, after *Chain, limit int) Traffic {
	c := comparison{before: before, after: after, limit: limit, seen: map[[2]Ref]bool{}}
	c.walker = after.walker(newBudget(before.size() + after.size()).perRule)
	region := fs.Everything()
	if after.Follows(before) {
		region = after.region
	}

	// Only the tables between the first and the last that differ need walking twice.
	old, now := before.tables, after.tables
	var head []*Table
	for len(old) > 0 && len(now) > 0 && old[0].rules == now[0].rules {
		head, old, now = append(head, now[0]), old[1:], now[1:]
	}
	for len(old) > 0 && len(now) > 0 && old[len(old)-1].rules == now[len(now)-1].rules {
		old, now = old[:len(old)-1], now[:len(now)-1]
	}
	c.tail = after.tables[len(head)+len(now):]
	tested := testedBy(before.tables) | testedBy(after.tables)
	live := tested | headerFields
	for _, b := range region.Intersect(fs.Match{entering(tested)}) {
		if len(old)+len(now) == 0 || c.across(path{box: b}, head, nil, live, func(p path, view fs.Edits) bool {
			return c.leaving(p, old, view, live, true, func(p path, was exit) bool {
				return c.solve(p) && c.leaving(p, now, view, live, was.forwarded || was.onward, func(p path, is exit) bool {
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
		whole, some := t.IsInner() || t.at >= c.open, false
		for count := range cow.All(t.actions) {
			some = some || !count.example.Actions.IsPlain()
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
func (c *comparison) finish(p path, was, now exit) bool {
	if was.onward && now.onward && slices.Equal(was.allEdits, now.allEdits) {
		return false
	}
	onward := func(p path, e exit, dropsToo bool, then func(path, exit) bool) bool {
		if !e.onward {
			return then(p, e)
		}
		return c.solve(p) && c.leaving(p, c.tail, e.allEdits, headerFields, dropsToo, then)
	}
	return onward(p, was, now.forwarded || now.onward, func(p path, was exit) bool {
		return onward(p, now, was.forwarded, func(p path, now exit) bool {
			return (was.forwarded || now.forwarded) && c.differ(p, was, now) && c.note(p, was, now)
		})
	})
}

type comparison struct {
	walker
	Traffic
	before, after *Chain
	tail          []*Table
	limit         int
	seen          map[[2]Ref]bool
}

// differ looks for a packet on p that the two exits treat differently.
func (c *comparison) differ(p path, was, now exit) bool {
	if was.forwarded != now.forwarded || was.rule.Actions.End != now.rule.Actions.End {
		return c.solve(p)
	}
	if slices.Equal(was.allEdits, now.allEdits) {
		return false
	}
	if x, y := outport(was.allEdits), outport(now.allEdits); was.rule.Actions.End == lang.Output && x != y {
		// They still agree on a packet that comes in by the port that only one of them names.
		var agree fs.Match
		if x == inputPort || y == inputPort {
			agree = fs.Match{{{Field: fs.InPort, Set: fs.Only(x.And(y))}}}
		}
		if c.solve(p.demanding(demand{avoid: agree})) {
			return true
		}
	}
	compared := (was.allEdits.Written() | now.allEdits.Written()) & headerFields
	if was.rule.Actions.End == lang.Flood {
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
				if c.narrow(p, was.allEdits, m[0], func(p path) bool { return c.narrow(p, now.allEdits, m[1], c.solve) }) {
					return !c.Exhausted()
				}
			}
		}
	}
	return false
}

// note records the shift of the packet just found, and reports whether to stop.
func (c *comparison) note(p path, was, now exit) bool {
	packet := c.packet
	var shift Shift
	shift.Before, shift.BeforeRule = c.before.describe(&packet, was, p.steps)
	shift.After, shift.AfterRule = c.after.describe(&packet, now, p.steps)
	class := [2]Ref{shift.BeforeRule, shift.AfterRule}
	if c.seen[class] {
		return false
	}
	if c.More = len(c.Shifts) == c.limit; !c.More {
		shift.Witness = lang.FormatPacket(&packet, p.box.Fields()&headerFields&^(1<<fs.IPTTL))
		c.seen[class], c.Shifts = true, append(c.Shifts, shift)
	}
	return c.More
}

// describe puts an exit in words, and names the rule that it is at.
func (c *Chain) describe(p *fs.Packet, e exit, taken *step) (string, Ref) {
	if !e.forwarded {
		return string(lang.Drop), c.dropper(*p, taken)
	}
	left := *p
	e.allEdits.Apply(&left)
	text := string(e.rule.Actions.End)
	switch {
	case e.rule.Actions.End == lang.Branch:
		text = "taken by " + c.Ref(e.rule).String()
	case e.rule.Actions.End == lang.Flood && left[fs.Flags].Lo&lang.FlagLoopback != 0:
		text += ", to the input port too,"
	case e.rule.Actions.End != lang.Output:
	case outport(e.allEdits) == inputPort:
		text += " to the input port"
	default:
		text += " to " + lang.Quote(fs.PortName(left[fs.OutPort]))
	}
	// A value that was copied or counted down holds for this packet alone.
	derived := e.allEdits.Written() & headerFields &^ kindOf(lang.Editing(e.allEdits)).fixed
	for f := range (derived | ^headerFields).All() {
		left[f] = p[f]
	}
	changes := lang.FormatChanges(p, &left)
	for _, name := range lang.FieldNames(derived, p) {
		changes = append(changes, "a new "+name)
	}
	if changes != nil {
		text += " with " + list(changes)
	}
	return strings.TrimSuffix(text, ","), c.Ref(e.rule)
}

// dropper returns the rule at which a dropped packet ends, given the options that it took.
func (c *Chain) dropper(p fs.Packet, taken *step) Ref {
	for _, t := range c.tables {
		switch hit := t.first(&p); {
		case hit == nil:
		case hit.ends() || hit.Actions.Expired.Has(&p):
			return c.Ref(hit)
		default:
			option, _ := taken.optionOf(hit)
			hit.Actions.Outcomes[option].Apply(&p)
		}
	}
	return Ref{}
}
