package walk

import (
	"slices"
	"sort"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// maxCalls is how many calls that do not go forwards are followed. Packets that need more are taken to go round until the switch drops them.
const maxCalls = 12

// A script is one rule's actions, as a [Run] takes packets through them.
type script struct {
	*Run
	table *ruleset.Table
	rule  *ruleset.Entry
}

var endOf = map[lang.Op]lang.End{lang.OpOutput: lang.Output, lang.OpFlood: lang.Flood, lang.OpNormal: lang.Normal, lang.OpController: lang.Controller}

// forks reports whether some steps send a packet more than one way.
func forks(steps lang.Script) bool {
	ways := 0
	for step := range steps.All() {
		switch step.Op {
		case lang.OpNext, lang.OpCall, lang.OpChoose, lang.OpSelect, lang.OpEach, lang.OpOutput, lang.OpFlood, lang.OpNormal, lang.OpController:
			ways++
		default:
		}
	}
	return ways > 1
}

func (then sequel) do(f Flight) bool { return then != nil && then(f) }

func (s *script) run(f Flight, steps lang.Script, then sequel) bool {
	if len(steps) == 0 {
		return then.do(f)
	}
	step, rest := &steps[0], then
	if len(steps) > 1 {
		rest = func(f Flight) bool { return s.run(f, steps[1:], then) }
	}
	next := func(f Flight, then sequel) bool { return s.from(f, s.table.Index+1-s.Tables[0].Index, then) }
	switch step.Op {
	case lang.OpEdit:
		does := lang.Editing(step.Edits)
		return s.Narrow(f.Path, f.View, does.Survives, func(p Path) bool { return rest.do(s.edited(f.on(p), step.Edits)) }) ||
			s.Narrow(f.Path, f.View, does.Expired, func(p Path) bool { return s.end(f.on(p), Exit{}, then) })
	case lang.OpLookUp:
		return rest.do(s.edited(f, lang.LookUp))
	case lang.OpDrop:
		return s.end(f, Exit{}, then)
	case lang.OpNext:
		return next(f, rest)
	case lang.OpCall:
		return s.call(f, step.Stage, rest)
	case lang.OpOutput, lang.OpFlood, lang.OpNormal, lang.OpController:
		return s.send(f, endOf[step.Op], rest)
	case lang.OpClone:
		return s.aside(f, rest, func(f Flight, then sequel) bool { return s.run(f, step.Body, then) })
	case lang.OpChoose, lang.OpSelect:
		return slices.ContainsFunc(step.Alternatives(), func(made fs.Edits) bool { return next(s.edited(f, made), rest) })
	case lang.OpEach:
		return s.each(f, step.Copies, rest, next)
	case lang.OpDHCP:
		return s.aside(f, rest, func(f Flight, then sequel) bool { return s.run(s.edited(f, step.Answered(false)), step.Body, then) })
	default:
		return s.track(f, step, rest)
	}
}

func (s *script) edited(f Flight, made fs.Edits) Flight {
	f.Steps, f.View = &Step{Prev: f.Steps, Rule: s.rule, Made: made, option: anyOption}, f.View.Then(made)
	return f
}

// aside runs something on a copy, whose edits the rest does not see.
func (s *script) aside(f Flight, rest sequel, do func(Flight, sequel) bool) bool {
	if !s.Every {
		return do(f, nil) || rest.do(f)
	}
	return do(f, func(ended Flight) bool { return rest(f.on(ended.Path)) })
}

func (s *script) each(f Flight, copies []fs.Edits, rest sequel, do func(Flight, sequel) bool) bool {
	if len(copies) == 0 {
		return rest.do(f)
	}
	return !s.Spend(1) || s.aside(f, func(f Flight) bool { return s.each(f, copies[1:], rest, do) }, func(f Flight, then sequel) bool {
		return do(s.edited(f, copies[0]), then)
	})
}

func (s *script) send(f Flight, end lang.End, rest sequel) bool {
	return s.aside(f, rest, func(f Flight, then sequel) bool {
		sent := Exit{Rule: s.rule, End: end, AllEdits: f.View, Forwarded: true}
		if end != lang.Output {
			return s.end(f, sent, then)
		}
		unsent := undelivered(f.Path, f.View)
		return s.end(f.on(f.Demanding(Demand{Avoid: unsent})), sent, then) ||
			s.Narrow(f.Path, nil, unsent, func(p Path) bool { return s.end(f.on(p), Exit{}, then) })
	})
}

// call runs a stage of the rule's transaction. In the chain, a stage that it lacks stands for the next.
func (s *script) call(f Flight, stage int, then sequel) bool {
	if stage <= s.table.Stage {
		f.calls++
	}
	if f.calls > maxCalls || !s.Spend(1) {
		return s.end(f, Exit{}, then)
	}
	if stage >= 0 {
		own := s.table.Siblings
		before := sort.Search(len(own), func(i int) bool { return own[i].Stage >= stage })
		return s.from(f, own[0].Index+before-s.Tables[0].Index, then)
	}
	run := func(f Flight, then sequel) bool {
		missed := func(f Flight) bool { return s.end(f, Exit{}, then) }
		if at := slices.IndexFunc(s.table.Inner, func(t *ruleset.Table) bool { return t.Stage == stage }); at >= 0 {
			return s.Run.table(f, s.table.Inner[at], s.Live, then, missed)
		}
		return missed(f)
	}
	if stage == lang.OutputStage || stage == lang.DeliveryStage { // Their rules work on copies.
		return s.aside(f, then, run)
	}
	return run(f, then)
}

// Calling follows packets from a logical table on.
func (r *Run) Calling(f Flight, t *ruleset.Table) bool {
	r.Live = ^fs.Fields(0)
	return r.table(f, t, r.Live, nil, func(Flight) bool { return false })
}

var (
	tracked   = fs.Edits{fs.SetBits(fs.Flags, fs.Pattern{Value: fs.V(lang.FlagTracked), Mask: fs.V(lang.FlagTracked)})}
	untracked = fs.Edits{fs.SetBits(fs.Flags, fs.Pattern{Mask: fs.V(lang.FlagTracked)})}
)

// track runs the steps by which a logical flow tracks connections. Tracking finds what the packets entered with. Other steps change nothing.
func (s *script) track(f Flight, step *lang.Step, rest sequel) bool {
	switch step.Op {
	case lang.OpUntrack:
		f.View = f.View.Then(untracked)
	case lang.OpCommit:
		f.committed = true
	case lang.OpTrack, lang.OpTranslate:
		return s.aside(f, func(f Flight) bool { return rest.do(s.edited(f, untracked)) }, func(f Flight, then sequel) bool {
			f.View = f.View.Then(tracked)
			return slices.ContainsFunc(f.found(step), func(made fs.Edits) bool { return s.call(s.edited(f, made), step.Stage, then) })
		})
	default:
	}
	return rest.do(f)
}

// found returns the edits that a step of tracking may make, and notes a translation for the reply.
func (f *Flight) found(step *lang.Step) []fs.Edits {
	switch {
	case f.Request != nil && !f.Request.committed:
		return []fs.Edits{{fs.SetTo(fs.CtState, fs.CtState.Usual())}}
	case f.Request != nil && step.Op == lang.OpTranslate:
		return []fs.Edits{f.Request.undo}
	case step.Choice == nil:
		return []fs.Edits{nil}
	}
	f.committed, f.undo = true, f.undo.Then(step.Choice.Undo())
	return step.Alternatives()
}
