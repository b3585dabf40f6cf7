package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// Destinations say where a packet is going, and sources who sent it.
const (
	destinations fs.Fields = 1<<fs.EthDst | 1<<fs.VlanTCI | 1<<fs.IP4Dst | 1<<fs.IP6Dst | 1<<fs.DstPort | 1<<fs.TunID | 1<<fs.TunDst
	sources      fs.Fields = 1<<fs.InPort | 1<<fs.EthSrc | 1<<fs.IP4Src | 1<<fs.IP6Src | 1<<fs.SrcPort | 1<<fs.TunSrc
)

// A nextHop is how a rule has a router deliver to another address than the packet's.
type nextHop struct {
	chosen fs.Match
	// asDestination gives the packet that address.
	asDestination fs.Edits
}

// The next hop is in xxreg1, of which an IPv4 address takes the last register.
const nextHopFields fs.Fields = 0xf << (fs.Reg0 + 4)

var nextHops = func() []nextHop {
	var v6 fs.Edits
	for i := range 4 {
		v6 = append(v6, fs.CopyOf(fs.Slice{Field: fs.IP6Dst, Offset: 32 * i, Bits: 32}, (fs.Reg0+7-fs.Field(i)).Whole()))
	}
	return []nextHop{
		{lang.MustMatch("ip4 && flags.nexthop"), fs.Edits{fs.CopyOf(fs.IP4Dst.Whole(), (fs.Reg0 + 7).Whole())}},
		{lang.MustMatch("ip6 && flags.nexthop"), v6},
	}
}()

// A probe looks for a packet with which one rule undoes a rule outside its author's limits.
type probe struct {
	*walker
	chain *Chain
	// upstreamChains are those of the switches whose links lead here.
	upstreamChains []*Chain
	table          *ruleset.Table
	rule           *Entry
	// The tables of outside transactions, by where they run.
	earlier, later, upstream []*ruleset.Table
	latest                   breach
}

func (a *admission) newProbe(c *Chain, t *ruleset.Table, e *Entry) *probe {
	pr := &probe{walker: &a.walker, chain: c, upstreamChains: a.bounds.Upstream, table: t, rule: e}
	outside := func(tables []*ruleset.Table) []*ruleset.Table {
		return slices.DeleteFunc(slices.Clone(tables), func(t *ruleset.Table) bool { return t.Undo || !a.bounds.Outside[t.Txn] })
	}
	if !t.IsInner() {
		pr.earlier, pr.later = outside(c.pipeline.Tables[:t.Index]), outside(c.later(t))
		for _, other := range a.bounds.Upstream {
			pr.upstream = append(pr.upstream, outside(other.pipeline.Tables)...)
		}
	}
	return pr
}

// A threat is one way for the rule to undo some outside rules.
type threat struct {
	how    wording.Breach
	tables []*ruleset.Table
	// made is the outcome of the rule that is meant, and hop is set if its next hop is.
	made fs.Edits
	hop  *nextHop
	// fields, unless empty, are those of which a rule must test one to be at risk.
	fields fs.Fields
	// anyPort says that the tables are another switch's, where the packet came in by any port.
	anyPort bool
}

// threats lists those of one outcome of the rule.
func (pr *probe) threats(made fs.Edits) (all []threat) {
	does := pr.rule.Actions
	leading := func(how wording.Breach, fields fs.Fields, hop *nextHop, laterToo bool) {
		if fields &= destinations; fields == 0 {
			return
		}
		all = append(all, threat{how, pr.earlier, made, hop, fields, false}, threat{how, pr.upstream, made, hop, fields, true})
		if laterToo {
			all = append(all, threat{how, pr.later, made, hop, fields, false})
		}
	}
	if does.Forwards() {
		leading(wording.LeadsTo, made.Written()|ruleset.WrittenBy(pr.table.Earlier()), nil, true)
	} else if does.End == lang.Next {
		leading(wording.LeadsTo, made.Written(), nil, false)
	}
	if does.End == lang.Next && made.Written()&(nextHopFields|1<<fs.Flags) != 0 {
		for i := range nextHops {
			leading(wording.LeadsTo, nextHops[i].asDestination.Written(), &nextHops[i], true)
		}
	}
	if does.End == lang.Next && len(made) > 0 {
		// A transaction that does not expect the edit has an error of its own.
		expecting := slices.DeleteFunc(slices.Clone(pr.later), func(t *ruleset.Table) bool { return !t.Header.Expects(pr.table.Txn) })
		all = append(all, threat{how: wording.LeadsPast, tables: expecting, made: made})
	}
	if does.Forwards() && pr.rule.Overrides() {
		all = append(all, threat{how: wording.Overrides, tables: pr.later})
	}
	if does.Forks {
		all = append(all, threat{how: wording.CopiesPast, tables: pr.later})
		leading(wording.Unfollowable, pr.scriptWrites(), nil, true)
	}
	return all
}

// scriptWrites returns the fields that any step may write, also in the datapaths that it calls.
func (pr *probe) scriptWrites() (written fs.Fields) {
	add := func(does *lang.Actions) {
		written |= does.Steps().Written()
	}
	if add(pr.rule.Actions); pr.rule.Actions.Script.Has(lang.OpCall) {
		for _, t := range pr.chain.transaction(pr.table.Txn).allTables() {
			for rec := range t.all() {
				add(rec.Actions)
			}
		}
	}
	if written&nextHopFields != 0 {
		written |= 1<<fs.IP4Dst | 1<<fs.IP6Dst
	}
	return written
}

// atRisk offers the rules that a threat may undo, given a box that holds the packets as they meet the probed rule.
func (pr *probe) atRisk(th *threat, b fs.Box, offer func(*ruleset.Table, *Entry) bool) bool {
	if th.how == wording.Unfollowable {
		b = b.Free(ruleset.HeaderFields)
	}
	if th.how == wording.LeadsTo {
		if b = th.made.Image(b); th.hop != nil {
			if !th.hop.chosen.Overlaps(fs.Match{b}) {
				return false
			}
			b = th.hop.asDestination.Image(b)
		}
		b = b.Free(sources)
	}
	classes := ruleset.AnyDrop
	if th.how == wording.Overrides {
		classes = fs.AnyClass &^ ruleset.Passes
	}
	for _, t := range th.tables {
		if !t.Rules.Overlapping(b.Free(ruleset.PipelineFields|ruleset.WrittenBy(t.Earlier())), classes, func(found *fs.Entry[*Entry]) bool {
			return !pr.protects(th, t, found.Item) || !offer(t, found.Item)
		}) {
			return true
		}
	}
	return false
}

// protects reports whether an outside rule has a say in a threat. A fallback takes
// only what others leave, and a drop that names no destination forbids none.
func (pr *probe) protects(th *threat, t *ruleset.Table, e *Entry) bool {
	tested := e.Match.Fields()
	if tested&ruleset.PipelineFields != 0 {
		tested |= ruleset.TestedBy(t.Earlier())
	}
	switch th.how {
	case wording.LeadsTo, wording.Unfollowable:
		return tested&th.fields != 0 && (!e.Fallback || !e.Quiet)
	case wording.LeadsPast:
		// To translate a destination is what "after" is for, unless the drop names it.
		return !e.Fallback && (tested&th.made.Written() != 0 || th.made.Written()&^(destinations|lang.ConnectionFields)&ruleset.TestedBy(t.Siblings) != 0)
	}
	return !e.Fallback && !e.Actions.Same(pr.rule.Actions)
}

// mayBreach is the quick look, which spares most rules a walk.
func (pr *probe) mayBreach() bool {
	for _, made := range pr.rule.Actions.Outcomes {
		for _, th := range pr.threats(made) {
			for _, b := range pr.rule.Match {
				if pr.Halt.Check(); pr.atRisk(&th, b, func(*ruleset.Table, *Entry) bool { return true }) {
					return true
				}
			}
		}
	}
	return false
}

// ask is the probe's [question].
func (pr *probe) ask(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
	t, e := pr.table, pr.rule
	live := ruleset.TestedBy(c.pipeline.Tables) | ruleset.TestedBy(pr.upstream) | destinations | nextHopFields | 1<<fs.Flags
	from := within(c.pipeline.Origins(e.Match, t.Index), s).Intersect(fs.Match{c.entering(live)})
	return pr.FirstPath(from, avoid, func(start walk.Path, goal func(walk.Path) bool) {
		pr.Across(start, c.pipeline.Tables[:t.Index], nil, live, func(p walk.Path, view fs.Edits) bool {
			return pr.Hitting(p, t, view, e, func(p walk.Path) bool {
				return pr.Solve(p) && walk.EachOutcome(p, e, func(p walk.Path, made fs.Edits) bool {
					return slices.ContainsFunc(pr.threats(made), func(th threat) bool { return pr.followThreat(p, view, &th, goal) })
				})
			})
		})
	})
}

// followThreat follows the packets of p that make a threat come true. view has the edits before the rule.
func (pr *probe) followThreat(p walk.Path, view fs.Edits, th *threat, goal func(walk.Path) bool) bool {
	all := view.Then(th.made)
	if th.how == wording.LeadsTo && th.hop == nil {
		if th.fields &= redirected(all); th.fields == 0 {
			return false
		}
	}
	each := func(p walk.Path) bool {
		return pr.Solve(p) && pr.atRisk(th, view.Image(p.Box), func(t *ruleset.Table, e *Entry) bool {
			return !pr.Spend(1) || pr.undoing(p, view, th, t, e, func(p walk.Path) bool {
				stop := goal(p)
				pr.latest = breach{th.how, pr.refOf(t, e), e, pr.Packet}
				return stop
			})
		})
	}
	if th.hop != nil {
		return pr.Narrow(p, all, th.hop.chosen, each)
	}
	return each(p)
}

// undoing follows the packets of p for which a threat undoes e.
func (pr *probe) undoing(p walk.Path, view fs.Edits, th *threat, t *ruleset.Table, e *Entry, then func(walk.Path) bool) bool {
	claimed := func(p walk.Path, _ fs.Edits) bool { return then(p) }
	switch th.how {
	case wording.Unfollowable:
		return then(p)
	case wording.Overrides, wording.CopiesPast:
		return pr.Claiming(p, t, view, e, claimed)
	case wording.LeadsPast:
		return pr.Claiming(p, t, view, e, func(p walk.Path, own fs.Edits) bool {
			return pr.Missing(p, t, view.Then(th.made), e, view.Then(own), then)
		})
	}

	// The question is whether the real sender may send straight to the new destination.
	all := view.Then(th.made)
	if readsNewSource(all) {
		return then(p)
	}
	direct := slices.DeleteFunc(slices.Clone(all), func(edit fs.Edit) bool { return sources.Has(edit.Dst.Field) })
	if th.hop != nil {
		direct = direct.Then(th.hop.asDestination)
	}
	direct = direct.Then(fs.Clear(ruleset.TestedBy(t.Siblings) & ruleset.PipelineFields))
	if !th.anyPort {
		return pr.Claiming(p, t, direct, e, claimed)
	}
	return slices.ContainsFunc(e.Match, func(b fs.Box) bool {
		var corner fs.Packet
		b.Corner(&corner)
		return pr.Claiming(p, t, direct.Then(fs.Edits{fs.SetTo(fs.InPort, corner[fs.InPort])}), e, claimed)
	})
}

// redirected returns the destinations that edits change. It leaves out those that they
// turn back to the sender of the packet or of its connection, as an answer's are.
func redirected(edits fs.Edits) (fields fs.Fields) {
	for _, sender := range [...]fs.Value{fs.V(1), fs.V(2)} { // No constant is both.
		p := fs.Packet{fs.EthSrc: sender, fs.IP4Src: sender, fs.IP6Src: sender, fs.SrcPort: sender, fs.TunSrc: sender, fs.CtSrc: sender, fs.CtSrcPort: sender}
		edits.Apply(&p)
		for f := range (edits.Written() & destinations).All() {
			if p[f] != sender {
				fields = fields.With(f)
			}
		}
	}
	return fields
}

// readsNewSource reports whether edits copy from a source that they have changed. They cannot then be told apart from those to the source.
func readsNewSource(edits fs.Edits) bool {
	for i, edit := range edits {
		if edit.Op == fs.Copy && !sources.Has(edit.Dst.Field) && (edits[:i].Written() & sources).Has(edit.Src.Field) {
			return true
		}
	}
	return false
}

// refOf returns the rule of an entry, whose table may be another switch's.
func (pr *probe) refOf(t *ruleset.Table, e *Entry) Ref {
	for _, c := range pr.upstreamChains {
		if slices.Contains(c.pipeline.Tables, t) {
			return c.Ref(e)
		}
	}
	return pr.chain.Ref(e)
}
