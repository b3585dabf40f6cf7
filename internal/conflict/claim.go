package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// before returns the tables of t's transaction that come before it.
func (t *Table) before() []*Table { return t.txn.tables[:t.at-t.txn.tables[0].at] }

// claiming follows the packets that hit e when they enter its transaction with
// the edits in view. then gets the edits of the earlier stages.
func (w *walker) claiming(p path, t *Table, view fs.Edits, e *Entry, then func(p path, own fs.Edits) bool) bool {
	return w.across(p, t.before(), view, t.tested, func(p path, all fs.Edits) bool {
		return w.hitting(p, t, all, e, func(p path) bool { return then(p, all[len(view):]) })
	})
}

// missing follows the packets that claiming does not. All of p's packets are
// known to hit e once the edits in hitsAs have been made.
func (w *walker) missing(p path, t *Table, view fs.Edits, e *Entry, hitsAs fs.Edits, then func(path) bool) bool {
	var from func(p path, tables []*Table, view fs.Edits) bool
	from = func(p path, tables []*Table, view fs.Edits) bool {
		if len(tables) == 0 {
			// Unless e itself can tell the two views apart, the rule that takes its place must.
			differ := differing(view, hitsAs)
			blind := e.Match.Fields()&differ == 0
			other := func(hit *Entry) bool { return hit != e && (!blind || hit.Match.Fields()&differ != 0) }
			return t.tested&differ != 0 && then(p.demanding(demand{table: t, view: view, accept: other, classes: fs.AnyClass, miss: true}))
		}
		c := crossing{table: tables[0], view: view, live: t.tested | testedBy(tables[1:]), anonymous: true}
		return w.stopping(p, c.table, view, anyRule, then) ||
			w.through(p, c, func(p path, _ *Entry, made fs.Edits) bool { return from(p, tables[1:], view.Then(made)) })
	}
	return from(p, t.before(), view)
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
