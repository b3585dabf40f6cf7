package lang

import (
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/packet"
)

var (
	sharedActions = []string{
		"next", "drop", "output", "clone", "meter", "set_meter",
		"ct_next", "ct_clear", "ct_commit", "ct_dnat", "ct_snat", "ct_lb",
		"arp", "nd_ns", "nd_na", "nd_na_router", "icmp4", "icmp6", "tcp_reset", "reject",
		"get_arp", "put_arp", "get_nd", "put_nd",
	}
	actionNames        = slices.Concat(sharedActions, []string{"flood", "normal", "controller", "notify", "check_mtu"})
	logicalActionNames = sharedActions
)

type actionParser struct {
	scanner
	context
	meter  Meter
	tracks bool
	hashes bool // a choice needs the rule's group
	count  int

	dhcpOptions [][]string
}

// A context is one list of actions, and the packet that it runs on.
type context struct {
	script   Script
	requires fs.Match
	needs    []string
	depth    int
	untagged bool // an action has removed the VLAN tag
	made     bool // the packet is a new one
}

func parseActions(s scanner) (a *Actions, err error) {
	defer finish(&err)
	s.part = "actions"
	p := actionParser{scanner: s, context: context{requires: everything}}
	p.take()
	p.list("")
	if a = new(Actions); p.isLogical() {
		a = Scripted(p.script)
	} else {
		a.Tracks = p.tracks
		a.summarise(p.script)
	}
	a.Meter, a.requires, a.requiresText = p.meter, p.requires, strings.Join(p.needs, " && ")
	a.dhcpOptions = p.dhcpOptions
	return a.normalise(), nil
}

func (p *actionParser) isLogical() bool { return p.table.Datapath != nil }

func (p *actionParser) add(step Step) { p.script = append(p.script, step) }

// list reads actions up to a closing token, which it leaves.
func (p *actionParser) list(closing string) {
	for p.token.text != closing {
		switch {
		case p.token.text == "":
			p.expect(closing)
		case p.endsIn(OpDrop, OpChoose, OpEach, OpSelect):
			p.fail(p.token, "nothing can follow the action that ends a rule; put %s before it, or in a later stage", p.token)
		case p.count == MaxActions:
			p.fail(p.token, "a rule has at most %d actions", MaxActions)
		}
		p.count++
		name := p.token.text
		p.action()
		p.endOfAction(closing)
		// In the chain these imply "next", and it is harmless to spell out.
		implied := p.endsIn(OpChoose, OpEach, OpSelect) || p.endsIn(OpNext) && name != "next"
		if implied && p.accept("next") {
			p.endOfAction(closing)
		}
	}
	unfinished := p.endsIn(OpEdit, OpLookUp, OpDHCP, OpNotify, OpCommit) || p.script == nil && p.depth == 0 && p.count > 0
	if unfinished && !p.isLogical() {
		p.fail(p.token, `the actions must end in "next", "output" or "drop"`)
	}
	// The controller writes a DHCP answer, so what follows one runs on the packet that it sends back.
	for i := len(p.script) - 1; i >= 0; i-- {
		if p.script[i].Op == OpDHCP {
			p.script[i].Body, p.script = p.script[i+1:], p.script[:i+1:i+1]
		}
	}
}

func (p *actionParser) endsIn(ops ...Op) bool {
	return len(p.script) > 0 && slices.Contains(ops, p.script[len(p.script)-1].Op)
}

func (p *actionParser) endOfAction(closing string) {
	if p.token.text != closing {
		p.expect(";")
	}
}

// require adds a prerequisite of the action at a token.
func (p *actionParser) require(at token, match string) {
	if match == "1" || slices.Contains(p.needs, match) {
		return
	}
	if p.requires = p.requires.Intersect(prerequisite(match)); len(p.requires) == 0 {
		p.fail(at, "%s needs %s, but the actions before it need %s", at.text, match, strings.Join(p.needs, " && "))
	}
	p.needs = append(p.needs, match)
}

func prerequisite(match string) fs.Match {
	if known, ok := predicates[match]; ok {
		return known.holds
	}
	return MustMatch(match)
}

func (p *actionParser) actionNames() []string {
	if p.isLogical() {
		return logicalActionNames
	}
	return actionNames
}

func (p *actionParser) action() {
	at := p.token
	if !slices.Contains(p.actionNames(), at.text) {
		p.edit()
		return
	}
	p.take()
	switch name := at.text; {
	case strings.HasPrefix(name, "ct_"):
		p.connection(at)
	case strings.HasPrefix(name, "get_"), strings.HasPrefix(name, "put_"):
		p.binding(at)
	case strings.HasSuffix(name, "meter"):
		p.limit(at)
	case name == "next":
		p.next(at)
	case name == "output" && p.isLogical() && p.table.Egress:
		p.add(Step{Op: OpCall, Stage: DeliveryStage})
	case name == "output" && p.isLogical():
		p.add(Step{Op: OpCall, Stage: OutputStage})
	case name == "notify":
		p.add(Step{Op: OpNotify})
	case name == "clone":
		inner := p.nested(context{requires: p.requires, needs: p.needs, made: p.made})
		p.requires, p.needs = inner.requires, inner.needs
		p.add(Step{Op: OpClone, Body: inner.script})
	case makers[name].from != "":
		p.make(at)
	default:
		p.add(Step{Op: opOfEnd[End(name)]})
	}
}

// next reads what follows "next": nothing, (N), or in a logical flow (pipeline=P, table=N).
func (p *actionParser) next(at token) {
	if !p.isLogical() {
		if !p.accept("(") {
			p.add(Step{Op: OpNext})
			return
		}
		p.add(Step{Op: OpCall, Stage: p.number(0, 1<<31-1, "a stage")})
		p.expect(")")
		return
	}
	egress, table := p.table.Egress, p.table.Number+1
	if p.accept("(") {
		for more := true; more; more = p.accept(",") {
			if p.accept("pipeline") {
				p.expect("=")
				if egress = p.accept("egress"); !egress && !p.accept("ingress") {
					p.fail(p.token, `expected "ingress" or "egress", found %s`, p.token)
				}
				continue
			}
			if p.accept("table") {
				p.expect("=")
			}
			table = p.number(0, MaxTable, "a table")
		}
		p.expect(")")
	}
	p.add(Step{Op: OpCall, Stage: p.logicalStage(at, egress, table)})
}

func (p *actionParser) logicalStage(at token, egress bool, table int) int {
	if table > MaxTable {
		p.fail(at, "%s cannot go past table %d, which is the last", at.text, MaxTable)
	}
	return LogicalStage(egress, table)
}

// nested reads "{ ... }" in a context of its own, and returns that.
func (p *actionParser) nested(inner context) context {
	const deepest = 8
	outer := p.context
	if inner.depth = outer.depth + 1; inner.depth > deepest {
		p.fail(p.token, "actions are nested more than %d deep", deepest)
	}
	p.expect("{")
	p.context = inner
	p.list("}")
	p.expect("}")
	inner, p.context = p.context, outer
	return inner
}

// makers lists the actions that make a packet: what they need, and what they make.
var makers = map[string]struct {
	kind        packet.Kind
	from, makes string
}{
	"arp":          {packet.ARP, "ip4", "arp"},
	"nd_ns":        {packet.Solicit, "ip6", "nd_ns"},
	"nd_na":        {packet.Advert, "nd_ns", "nd_na"},
	"nd_na_router": {packet.RouterAdvert, "nd_ns", "nd_na"},
	"icmp4":        {packet.ICMP4, "ip4", "icmp4"},
	"icmp6":        {packet.ICMP6, "ip6", "icmp6"},
	"tcp_reset":    {packet.Reset, "tcp", "tcp"},
	"reject":       {packet.Reject, "ip", "ip"},
	"check_mtu":    {packet.TooBig, "ip", "ip"},
}

func (p *actionParser) make(at token) {
	maker := makers[at.text]
	p.require(at, maker.from)
	step := Step{Op: OpMake, Kind: maker.kind}
	if step.Kind == packet.TooBig {
		step.MTU = p.mtu(at)
	}
	inner := p.nested(context{requires: prerequisite(maker.makes), needs: []string{maker.makes}, made: true})
	for _, need := range inner.needs {
		// The new packet has the old one's VLAN tag, and a reset or a rejection its version of IP.
		if need == "vlan.present" || maker.from == maker.makes && (need == "ip4" || need == "ip6") {
			p.require(at, need)
		}
	}
	step.Body = inner.script
	p.add(step)
}

// mtu reads the argument of check_mtu.
func (p *actionParser) mtu(at token) uint16 {
	if p.depth > 0 || slices.ContainsFunc(p.script, func(s Step) bool { return s.Op != OpEdit }) {
		p.fail(at, "only a meter and edits can come before check_mtu")
	}
	p.expect("(")
	const least, most = 68, 65_500 // IPv4's least; the length of a frame must fit 16 bits.
	mtu := p.number(least, most, "an MTU")
	p.expect(")")
	return uint16(mtu)
}

// limit reads meter(RATE[ kbps][, BURST]), or OVN's set_meter, whose rate is in kbps.
func (p *actionParser) limit(at token) {
	if p.depth > 0 || p.meter.Rate != 0 || slices.ContainsFunc(p.script, func(s Step) bool { return s.Op != OpEdit }) {
		p.fail(at, "a rule has one meter, and it limits the whole rule: put it first")
	}
	const most = 1<<32/1000 - 1 // the switch counts in thousandths
	p.expect("(")
	p.meter.Rate = uint32(p.number(1, most, "a rate"))
	if p.meter.Kbps = at.text == "set_meter" || p.accept("kbps"); !p.meter.Kbps {
		p.accept("pktps")
	}
	if p.meter.Burst = p.meter.Rate; p.accept(",") {
		p.meter.Burst = uint32(p.number(1, most, "a burst"))
	}
	p.expect(")")
}
