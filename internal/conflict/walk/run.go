package walk

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Run follows sets of packets through some tables as the switch would, with every copy and call.
//
// It answers two kinds of question. Whether any copy gets somewhere is asked of each copy apart. Whether every
// packet has a copy that does is asked of one copy after another, each with the packets that the earlier ones failed.
type Run struct {
	*Walker
	Tables []*ruleset.Table
	// Live holds the fields that matter beyond the tables.
	Live fs.Fields
	// Every asks the second kind of question. Only then is Visit told of drops.
	Every bool
	// Visit, if set, gets the copies that leave the tables. With Every, it passes those that have failed to rest.
	Visit func(f Flight, e Exit, rest func(Path) bool) bool
	// Arrive is told of the packets that come to the table At.
	At     *ruleset.Table
	Arrive func(Path, fs.Edits) bool
	// Barred, if set, names the rules whose packets are not followed.
	Barred func(*ruleset.Entry) bool
}

// A Flight is some packets on their way, with the edits that they have had.
type Flight struct {
	Path
	View fs.Edits
	// Copy is the rule that has sent them this way and another too, if one has.
	Copy *ruleset.Entry
	Connection
	// Request is set in a reply, to what its request has left behind.
	Request *Connection
	calls   int
}

// A Connection is what a request leaves behind in one pass through a chain.
type Connection struct {
	// Translations counts those of the chain's own rules, and Translated is the view after the first.
	Translations int
	Translated   fs.Edits
	// Hop is that of [ruleset.Entry.Hop].
	Hop fs.Edits
	// committed says that a logical datapath has stored it, and undo is how that translates its replies.
	committed bool
	undo      fs.Edits
}

// A sequel is what follows once a table or a step is done with some packets. It is nil if nothing does.
type sequel func(Flight) bool

// on returns the flight with the packets of a path that has gone on from it.
func (f Flight) on(p Path) Flight {
	p.InPort = f.InPort
	f.Path = p
	return f
}

// after returns the flight once a rule has made some edits.
func (f Flight) after(e *ruleset.Entry, made fs.Edits) Flight {
	f.View = f.View.Then(made)
	if c := e.Actions.Choice; c != nil && c.Kind == lang.Select {
		f.Hop = e.Hop(made)
	} else if c != nil {
		if f.Translations++; f.Translations == 1 {
			f.Translated = f.View
		}
	}
	return f
}

// Start follows a flight from the first table. With Every, failed gets the packets of which no copy has passed.
func (r *Run) Start(f Flight, failed func(Path) bool) bool {
	if slices.ContainsFunc(r.Tables, func(t *ruleset.Table) bool { return t.Scripts > 0 }) {
		r.Live = ^fs.Fields(0)
	}
	if !r.Every {
		return r.from(f, 0, nil)
	}
	return r.from(f, 0, func(f Flight) bool { return failed(f.Path) })
}

func (r *Run) from(f Flight, at int, then sequel) bool {
	if at == len(r.Tables) {
		return r.end(f, Exit{AllEdits: f.View, Onward: true}, then)
	}
	return r.table(f, r.Tables[at], r.Live|ruleset.TestedBy(r.Tables[at+1:]), then, func(f Flight) bool { return r.from(f, at+1, then) })
}

// table runs one table. The packets that pass it, or hit nothing, go to onward.
func (r *Run) table(f Flight, t *ruleset.Table, live fs.Fields, then, onward sequel) bool {
	if t == r.At && r.Arrive(f.Path, f.View) {
		return true
	}
	f.Path, f.View = r.lookingUp(f.Path, t, f.View)
	open := func(e *ruleset.Entry) bool { return r.Barred == nil || !r.Barred(e) }
	stops := func(e *ruleset.Entry) bool {
		return open(e) && (e.Actions.End != lang.Drop || e.Scripted()) && (e.Ends() || e.Scripted() || then != nil && e.Actions.Expired != nil)
	}
	classes := ruleset.AnyForward | ruleset.ExpiringEdits
	c := Crossing{Table: t, View: f.View, Live: live, Anonymous: true, Barred: r.Barred}
	if t.Scripts > 0 {
		classes, c.Anonymous, c.Barred = fs.AnyClass, false, func(e *ruleset.Entry) bool { return e.Scripted() || !open(e) }
	}
	dropping := Demand{Table: t, View: f.View, Classes: ruleset.AnyDrop, Accept: func(e *ruleset.Entry) bool { return e.Actions.End == lang.Drop && open(e) }}
	return then != nil && t.Meets(f.View.Image(f.Box), ruleset.AnyDrop) && r.end(f.on(f.Demanding(dropping)), Exit{}, then) ||
		r.EachHit(f.Path, t, f.View, classes, stops, func(p Path, e *ruleset.Entry) bool { return r.hit(f.on(p), t, e, then) }) ||
		r.Through(f.Path, c, func(p Path, e *ruleset.Entry, made fs.Edits) bool {
			if e == nil {
				return onward(f.on(p))
			}
			return onward(f.on(p).after(e, made))
		})
}

func (r *Run) hit(f Flight, t *ruleset.Table, e *ruleset.Entry, then sequel) bool {
	if e.Scripted() {
		if forks(e.Actions.Script) {
			f.Copy = e
		}
		return r.Feasible(f.Path) && (&script{r, t, e}).run(f, e.Actions.Script, then) || r.Exhausted()
	}
	return r.Ending(f.Path, f.View, e, func(p Path, forwarded bool) bool {
		if !forwarded {
			return r.end(f.on(p), Exit{}, then)
		}
		sent := f.on(p).after(e, e.Actions.Edits)
		return r.end(sent, Exit{Rule: e, End: e.Actions.End, AllEdits: sent.View, Forwarded: true}, then)
	})
}

func (r *Run) end(f Flight, e Exit, then sequel) bool {
	seen := r.Visit != nil && (r.Every || e.Forwarded || e.Onward)
	if !seen && then == nil || !r.Feasible(f.Path) {
		return r.Exhausted()
	}
	if r.Every {
		return r.Visit(f, e, func(p Path) bool { return then(f.on(p)) })
	}
	return seen && r.Visit(f, e, nil) || then != nil && then(f)
}
