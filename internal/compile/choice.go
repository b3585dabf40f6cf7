package compile

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Priorities in tableChoose.
const (
	priorityPick     = 1 + iota // a new connection
	priorityHelped              // the same, if it is to have a helper
	priorityNarrowed            // the same, while a learnt rule leaves it fewer options
	priorityAsking              // one that is to ask the controller for its turn
	priorityAskingNarrowed
	priorityPicked // one for which the controller or a group has picked an option
	priorityPickedHelped
	priorityWithdrawn    // one that has selected a value
	priorityKept         // one that has its option
	prioritySecondChoice // a packet that has met a choice before
	prioritySecondUDP
	priorityStale    // one that has just been translated
	priorityCurrent  // the same, to an option that its rule has
	priorityToItself // and that is its own source
)

var noAddress netip.Addr

// choose returns how a rule's own flows start its choice. A translation to one
// address needs no helper: conntrack keeps an old connection's address by itself.
func (enc *encoder) choose(sl *slot) instructions {
	if c := sl.Does.Choice; enc.isInline(sl) {
		return instructions{actions: enc.take(sl, c.Options[0])}
	}
	return instructions{actions: wire.Set(regChoice, wire.Uint(uint64(sl.serial))), next: tableChoose}
}

func (enc *encoder) isInline(sl *slot) bool {
	c := sl.Does.Choice
	return len(c.Options) == 1 && !sl.Learns && c.Kind != lang.Select && enc.needs&(needSecondZone|needHelper) == 0
}

// mark returns what a connection that c has taken has in the core's bits of ct_mark.
func (enc *encoder) mark(c *lang.Choice) uint64 {
	if c.Kind == lang.Select {
		return uint64(enc.tag)<<markTagAt | markSelected
	}
	return uint64(enc.tag) << markTagAt
}

// take gives the connection an option, and goes on.
func (enc *encoder) take(sl *slot, o lang.Option) wire.Actions {
	c := sl.Does.Choice
	stored := load(wire.CTMark, enc.mark(c), markChoice)
	if c.Kind == lang.Select {
		label := selection(c, o)
		return chosen + enc.edits(c.Edits(o), protocol{}) + commit(enc.number+1, stored+wire.Load(wire.CTLabel, label.Value, label.Mask))
	}
	return translate(sl, 0, translation(c, o)+stored)
}

// offer is [encoder.take] for a bucket. That cannot test whether the connection is to have a helper, so it may leave the rest to flows.
func (enc *encoder) offer(sl *slot, o lang.Option) wire.Actions {
	if c := sl.Does.Choice; len(c.Options) > 1 && enc.helpersFor(sl) != nil {
		return picked(slices.Index(c.Options, o)) + wire.Resubmit(tableChoose)
	}
	return enc.take(sl, o)
}

// picked notes which option of its rule a connection is to take.
func picked(option int) wire.Actions {
	return load(regChoice, uint64(option)<<serialBits, 0xff<<serialBits) + raise(flagPicked)
}

var chosen = load(regFlags, flagTranslated, flagTranslated|flagPicked)

// selection is where a connection stores the value that it has selected.
func selection(c *lang.Choice, o lang.Option) wire.Term {
	width := 0
	for _, s := range c.Target {
		width += s.Bits
	}
	return wire.Term{Field: wire.CTLabel, Value: wire.Value(o.Value), Mask: wire.Ones(0, width)}
}

// translate commits a translation, and has the result checked. An old connection keeps its own whatever the action says.
func translate(sl *slot, helper uint16, actions wire.Actions) wire.Actions {
	return chosen + wire.Set(regChoice, wire.Uint(choiceMade|uint64(sl.serial))) +
		wire.CT(wire.CTSpec{Commit: true, ZoneField: regZones, Table: tableChoose, Helper: helper, Actions: actions})
}

func translation(c *lang.Choice, o lang.Option) wire.Actions {
	kind, bytes := wire.NATDestination, o.Value.Bytes()
	if c.Kind == lang.SNAT {
		kind = wire.NATSource
	}
	address := netip.AddrFrom16(bytes)
	if !c.IPv6 {
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return wire.NAT(kind, address, o.Port)
}

// shifted returns the option that a translation in step gives one port.
func shifted(c *lang.Choice, port int) lang.Option {
	o := c.Options[0]
	o.Port += uint16(port) - c.First
	return o
}

func onePort(e *conflict.Entry, port uint16) *conflict.Entry {
	narrowed := *e
	narrowed.Match = e.Match.Intersect(fs.Match{{{Field: fs.DstPort, Set: fs.Of(uint64(port))}}})
	return &narrowed
}

// portByPort yields the rule or, as the switch cannot add, one for each port that it moves in step.
func (enc *encoder) portByPort(sl *slot) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		c := sl.Does.Choice
		if c == nil || c.First == 0 || !enc.isInline(sl) {
			yield(sl)
			return
		}
		for port := int(c.First); port <= int(c.Last); port++ {
			one, does := *sl, *sl.Does
			does.Choice = &lang.Choice{Kind: c.Kind, IPv6: c.IPv6, Options: []lang.Option{shifted(c, port)}}
			if one.Entry, one.Does = onePort(sl.Entry, uint16(port)), &does; !yield(&one) {
				return
			}
		}
	}
}

func (enc *encoder) choiceFlows(sl *slot) (flows []wire.Flow) {
	c := sl.Does.Choice
	if c == nil || enc.isInline(sl) {
		return nil
	}
	serial, helpers := uint64(sl.serial), enc.helpersFor(sl)
	for _, family := range families(sl.Match) {
		add := func(priority uint16, actions wire.Actions, terms ...wire.Term) {
			m := wire.NewMatch(append(terms, family, bits(regChoice, serial, 1<<serialBits-1))...)
			flows = append(flows, enc.flow(sl, tableChoose, priority, m, instructions{actions: actions}))
		}
		take := func(priority uint16, o lang.Option, helpers []helper, terms ...wire.Term) {
			add(priority, enc.take(sl, o), terms...)
			for _, h := range helpers {
				add(priority+1, translate(sl, h.port, translation(c, o)+load(wire.CTMark, enc.mark(c)|h.mark, markChoice|h.mark)), append(h.wanted(), terms...)...)
			}
		}
		if own := bits(wire.CTMark, enc.mark(c), markChoice); c.Kind == lang.Select {
			add(priorityWithdrawn, callToFlush, own, bits(regNetwork, 0, wasFlushed))
			for _, o := range slices.CompactFunc(slices.Clone(c.Options), func(a, b lang.Option) bool { return a.Value == b.Value }) {
				add(priorityKept, chosen+enc.edits(c.Edits(o), protocol{})+wire.Resubmit(enc.number+1), own, selection(c, o))
			}
		} else {
			// Until a connection has had a reply, the kernel translates it only for a commit that
			// names a kind of NAT. The option counts only if the connection has just expired.
			add(priorityKept, translate(sl, 0, translation(c, c.Options[slices.IndexFunc(c.Options, lang.Option.IsOffered)])), own)
		}
		switch {
		case c.First != 0:
			for _, number := range []uint64{fs.ProtoTCP, fs.ProtoUDP, fs.ProtoSCTP} {
				if !sl.Match.Overlaps(fs.Match{{{Field: fs.IPProto, Set: fs.Of(number)}}}) {
					continue
				}
				own := slices.DeleteFunc(slices.Clone(helpers), func(h helper) bool { return h.protocol != number })
				for port := int(c.First); port <= int(c.Last); port++ {
					take(priorityPick, shifted(c, port), own,
						wire.Exact(wire.IPProto, wire.Uint(number)), wire.Exact(protocol{ipProto: number}.field(fs.DstPort), wire.Uint(uint64(port))))
				}
			}
		case len(c.Options) == 1:
			take(priorityPick, c.Options[0], helpers)
		default:
			if add(priorityPick, wire.ToGroup(sl.serial)); c.RoundRobin {
				add(priorityAsking, call(sl.serial, callForTurn), asking)
			}
			for i, o := range c.Options {
				if c.RoundRobin || helpers != nil {
					take(priorityPicked, o, helpers, bits(regFlags, flagPicked, flagPicked), bits(regChoice, uint64(i)<<serialBits, 0xff<<serialBits))
				}
			}
		}
	}
	return flows
}

// hashing returns the one step of some actions that needs a group, or nil.
func hashing(a *lang.Actions) *lang.Step {
	hashes := func(c *lang.Choice) bool { return c != nil && len(c.Options) > 1 }
	if hashes(a.Choice) {
		return &lang.Step{Op: lang.OpChoose, Choice: a.Choice}
	}
	for step := range a.Script.All() {
		if step.Op == lang.OpSelect || hashes(step.Choice) {
			return step
		}
	}
	return nil
}

// group returns the group that hashes a rule's packets, or nil.
func (enc *encoder) group(sl *slot) *wire.Group {
	step := hashing(sl.Does)
	if step == nil {
		return enc.copyingGroup(sl)
	}
	g := &wire.Group{ID: sl.serial}
	for _, edits := range step.Copies {
		g.Buckets = append(g.Buckets, wire.Bucket{Weight: 1, Actions: enc.edits(edits, protocol{}) + wire.Resubmit(enc.number+1)})
	}
	if step.Op == lang.OpSelect {
		g.Buckets = evenOut(g.Buckets)
		return g
	}
	if step.Choice.RoundRobin {
		g.Buckets = enc.inTurn(sl, step.Choice.Options)
		return g
	}
	for _, o := range step.Choice.Options {
		if !o.IsOffered() {
			continue
		}
		bucket := wire.Bucket{Weight: o.Weight}
		if step.Op == lang.OpChoose {
			bucket.Actions = enc.offer(sl, o)
		} else {
			bucket.Actions = enc.logicalCT(step, true, translation(step.Choice, o))
		}
		g.Buckets = append(g.Buckets, bucket)
	}
	g.Buckets = evenOut(g.Buckets)
	return g
}
