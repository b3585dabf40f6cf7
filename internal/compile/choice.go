package compile

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Priorities in tableChoose.
const (
	priorityPick         = 1 + iota // a new connection
	priorityPicked                  // one that is back from the controller
	priorityKept                    // one that has its option
	prioritySecondChoice            // a packet that has met a choice before
)

var noAddress netip.Addr

// choose returns how a rule's own flows start its choice. A translation to one
// address needs no helper: conntrack keeps an old connection's address by itself.
func (enc *encoder) choose(sl *slot) instructions {
	if c := sl.Does.Choice; enc.isInline(c) {
		return instructions{actions: enc.take(c, c.Options[0])}
	}
	return instructions{wire.Set(regChoice, wire.Uint(uint64(sl.serial))), tableChoose}
}

func (enc *encoder) isInline(c *lang.Choice) bool {
	return len(c.Options) == 1 && c.Kind != lang.Select && enc.needs&needSecondZone == 0
}

// mark returns what a connection that c has taken has in the core's bits of ct_mark.
func (enc *encoder) mark(c *lang.Choice) uint64 {
	if c.Kind == lang.Select {
		return uint64(enc.tag)<<markTagAt | markSelected
	}
	return uint64(enc.tag) << markTagAt
}

// take gives the connection an option, and goes on to the next table.
func (enc *encoder) take(c *lang.Choice, o lang.Option) wire.Actions {
	before, stored := load(regFlags, flagTranslated, flagTranslated|flagPicked), load(wire.CTMark, enc.mark(c), markChoice)
	if c.Kind == lang.Select {
		width := 0
		for _, s := range c.Target {
			width += s.Bits
		}
		stored += wire.Load(wire.CTLabel, wire.Value(o.Value), wire.Ones(0, width))
		return before + enc.edits(c.Edits(o), protocol{}) + commit(enc.number+1, stored)
	}
	kind, bytes := wire.NATDestination, o.Value.Bytes()
	if c.Kind == lang.SNAT {
		kind = wire.NATSource
	}
	address := netip.AddrFrom16(bytes)
	if !c.IPv6 {
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return before + commit(enc.number+1, wire.NAT(kind, address, o.Port)+stored)
}

// keep gives a packet the option that its connection already has, whether or not that is still on offer.
func (enc *encoder) keep(c *lang.Choice) wire.Actions {
	actions := load(regFlags, flagTranslated, flagTranslated|flagPicked)
	if c.Kind != lang.Select {
		return actions + track(enc.number+1, existingNAT)
	}
	at := 0
	for _, s := range c.Target {
		actions += wire.Move(wire.CTLabel, at, protocol{}.field(s.Field), s.Offset, s.Bits)
		at += s.Bits
	}
	return actions + wire.Resubmit(enc.number+1)
}

func (enc *encoder) choiceFlows(sl *slot) (flows []wire.Flow) {
	c := sl.Does.Choice
	if c == nil || enc.isInline(c) {
		return nil
	}
	serial := uint64(sl.serial)
	for _, family := range families(sl.Match) {
		add := func(priority uint16, actions wire.Actions, terms ...wire.Term) {
			m := wire.NewMatch(append(terms, family, bits(regChoice, serial, 1<<serialBits-1))...)
			flows = append(flows, enc.flow(sl, tableChoose, priority, m, instructions{actions: actions}))
		}
		add(priorityKept, enc.keep(c), bits(wire.CTMark, enc.mark(c), markChoice))
		switch {
		case len(c.Options) == 1:
			add(priorityPick, enc.take(c, c.Options[0]))
		case !c.RoundRobin:
			add(priorityPick, wire.ToGroup(sl.serial))
		default:
			add(priorityPick, call(sl.serial, callForTurn))
			for i, o := range c.Options {
				add(priorityPicked, enc.take(c, o), bits(regFlags, flagPicked, flagPicked), bits(regChoice, uint64(i)<<serialBits, 0xff<<serialBits))
			}
		}
	}
	return flows
}

// group returns the group that hashes a rule's new connections, or nil.
func (enc *encoder) group(sl *slot) *wire.Group {
	c := sl.Does.Choice
	if c == nil || len(c.Options) == 1 || c.RoundRobin {
		return nil
	}
	g := &wire.Group{ID: sl.serial}
	for _, o := range c.Options {
		g.Buckets = append(g.Buckets, wire.Bucket{Weight: o.Weight, Actions: enc.take(c, o)})
	}
	return g
}

// Why a packet comes to the controller.
const (
	callModule = iota
	callForTurn
)

func call(serial, why uint32) wire.Actions {
	return wire.Controller(binary.BigEndian.AppendUint32(nil, why<<serialBits|serial))
}

func callsController(a *lang.Actions) bool {
	return a.Notify || a.End == lang.Controller || a.Choice != nil && a.Choice.RoundRobin
}

// A Call says why a packet came to the controller.
type Call struct {
	Rule      conflict.Ref
	Registers [lang.RuleRegisters]uint32
	// Resume is set for the first packet of a round-robin connection. Given how
	// many came before it with the same Turn, it returns the actions of the
	// packet-out that lets it go on.
	Resume func(n uint64) wire.Actions
	Turn   string
}

// Caller returns the rule that sent a packet-in, unless it has gone since.
func (p *Program) Caller(in wire.PacketIn) (Call, bool) {
	if len(in.Userdata) != 4 {
		return Call{}, false
	}
	data := binary.BigEndian.Uint32(in.Userdata)
	sl, ok := p.callers.Get(&slot{serial: data & (1<<serialBits - 1)})
	if !ok {
		return Call{}, false
	}
	c := Call{Rule: p.chain.Ref(sl.Entry)}
	for i := range c.Registers {
		c.Registers[i] = uint32(wire.Lookup(in.Metadata, wire.Reg(i)).Lo)
	}
	if data>>serialBits == callModule {
		return c, true
	}
	choice := sl.Does.Choice
	if choice == nil {
		return Call{}, false
	}
	c.Turn = fmt.Sprint(sl.serial)
	c.Resume = func(n uint64) (actions wire.Actions) {
		for i := range 16 {
			if v := wire.Lookup(in.Metadata, wire.Reg(i)); v.Lo != 0 {
				actions += wire.Set(wire.Reg(i), v)
			}
		}
		// It is tracked again, in case a packet that came just before it has made the choice.
		return actions + load(regChoice, uint64(turn(choice.Options, n))<<serialBits, 0xff<<serialBits) + raise(flagPicked) + track(tableChoose, "")
	}
	return c, true
}

// turn returns whose the n-th turn is. Each round serves every option that has
// weight left, so a heavy one does not get all of its turns in a row.
func turn(options []lang.Option, n uint64) int {
	var total uint64
	for _, o := range options {
		total += uint64(o.Weight)
	}
	n %= total
	for served := uint16(0); ; {
		var waiting []int
		lightest := uint16(0xffff)
		for i, o := range options {
			if o.Weight > served {
				waiting, lightest = append(waiting, i), min(lightest, o.Weight)
			}
		}
		turns := uint64(lightest-served) * uint64(len(waiting))
		if n < turns {
			return waiting[n%uint64(len(waiting))]
		}
		n, served = n-turns, lightest
	}
}
