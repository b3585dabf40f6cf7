package walk

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Claiming follows the packets that hit e when they enter its transaction with
// the edits in view. then gets the edits of the earlier stages.
func (w *Walker) Claiming(p Path, t *ruleset.Table, view fs.Edits, e *ruleset.Entry, then func(p Path, own fs.Edits) bool) bool {
	hit := func(p Path, all fs.Edits) bool {
		return w.Hitting(p, t, all, e, func(p Path) bool { return then(p, all[len(view):]) })
	}
	if t.Jumps {
		return (&Run{Walker: w, Tables: t.Siblings, At: t, Arrive: hit}).Start(Flight{Path: p, View: view}, nil)
	}
	return w.Across(p, t.Earlier(), view, t.Tested, hit)
}

// Missing follows the packets that claiming does not. All of p's packets are
// known to hit e once the edits in hitsAs have been made.
func (w *Walker) Missing(p Path, t *ruleset.Table, view fs.Edits, e *ruleset.Entry, hitsAs fs.Edits, then func(Path) bool) bool {
	if t.Jumps {
		return w.Avoiding(p, t.Siblings, view, func(hit *ruleset.Entry) bool { return hit == e }, true, then)
	}
	var from func(p Path, tables []*ruleset.Table, view fs.Edits) bool
	from = func(p Path, tables []*ruleset.Table, view fs.Edits) bool {
		if len(tables) == 0 {
			// Unless e itself can tell the two views apart, the rule that takes its place must.
			differ := differing(view, hitsAs)
			blind := e.Match.Fields()&differ == 0
			other := func(hit *ruleset.Entry) bool { return hit != e && (!blind || hit.Match.Fields()&differ != 0) }
			return t.Tested&differ != 0 && then(p.Demanding(Demand{Table: t, View: view, Accept: other, Classes: fs.AnyClass, Miss: true}))
		}
		c := Crossing{Table: tables[0], View: view, Live: t.Tested | ruleset.TestedBy(tables[1:]), Anonymous: true}
		return w.Stopping(p, c.Table, view, AnyRule, then) ||
			w.Through(p, c, func(p Path, _ *ruleset.Entry, made fs.Edits) bool { return from(p, tables[1:], view.Then(made)) })
	}
	return from(p, t.Earlier(), view)
}

// Avoiding follows the packets of which no copy hits a wanted rule in the tables of one transaction. It leaves out those that go on, unless asked.
func (w *Walker) Avoiding(p Path, tables []*ruleset.Table, view fs.Edits, wanted func(*ruleset.Entry) bool, onwardToo bool, then func(Path) bool) bool {
	run := Run{Walker: w, Tables: tables, Barred: wanted, Every: true, Visit: func(f Flight, e Exit, rest func(Path) bool) bool {
		return (onwardToo || !e.Onward) && rest(f.Path)
	}}
	return run.Start(Flight{Path: p, View: view}, then)
}

// differing returns the fields that two lists of edits may leave with other values.
func differing(a, b fs.Edits) fs.Fields {
	var shared fs.Edits
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		shared = append(shared, a[len(a)-1])
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	differ := a.Written() | b.Written()
	midSwap := slices.ContainsFunc(slices.Concat(a, b), func(e fs.Edit) bool { return e.Dst.Field == fs.Scratch })
	if shared.Read()&differ != 0 || midSwap {
		differ |= shared.Written()
	}
	return differ
}
