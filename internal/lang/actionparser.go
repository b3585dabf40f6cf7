package lang

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

var actionNames = []string{
	"next", "drop", "output", "flood", "controller", "notify",
	"ct_next", "ct_commit", "ct_dnat", "ct_snat", "ct_lb",
}

type actionParser struct {
	scanner
	Actions
	needs []string
}

// ParseActions reads a list of actions. The empty list drops.
func ParseActions(text string) (a *Actions, err error) {
	defer finish(&err)
	p := actionParser{scanner: scanner{part: "actions", source: text}}
	p.requires = everything
	if p.take(); p.token.text == "" {
		p.End = Drop
	}
	for n := 0; p.End == ""; n++ {
		switch {
		case p.token.text == "":
			p.fail(p.token, `the actions must end in "next", "output" or "drop"`)
		case n == MaxActions:
			p.fail(p.token, "a rule has at most %d actions", MaxActions)
		}
		p.action()
		p.endOfAction()
	}
	if p.Tracks && p.End == Next && p.accept("next") { // implied, and harmless to spell out
		p.endOfAction()
	}
	if p.token.text != "" {
		p.fail(p.token, "nothing can follow the action that ends a rule; put %s before it, or in a later stage", p.token)
	}
	p.requiresText = strings.Join(p.needs, " && ")
	done := p.Actions // a copy, so that the parser can be collected
	return done.normalise(), nil
}

func (p *actionParser) endOfAction() {
	if p.token.text != "" {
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

func (p *actionParser) action() {
	at := p.token
	if !slices.Contains(actionNames, at.text) {
		p.edit()
		return
	}
	p.take()
	if strings.HasPrefix(at.text, "ct_") {
		p.Tracks = true
		p.require(at, "ip")
	}
	switch at.text {
	case "notify":
		p.Notify = true
	case "ct_commit":
		p.commit()
	case "ct_next":
		p.End = Next
	case "ct_dnat", "ct_snat", "ct_lb":
		// With no address they ask for what the core does anyway.
		if p.End = Next; p.accept("(") && !p.accept(")") {
			p.translate(at)
		}
	default:
		p.End = End(at.text)
	}
}

func (p *actionParser) edit() {
	dst := p.reference(false, actionNames...)
	op := p.take()
	if op.text != "=" && op.text != "<->" && op.text != "--" {
		p.fail(op, `expected "=" or "<->" after %s, found %s`, dst.name, op)
	}
	p.writing(dst)
	switch {
	case op.text == "--":
		if dst.name != "ip.ttl" || !dst.isWhole() {
			p.fail(op, "only ip.ttl can be decremented")
		}
		p.Edits = append(p.Edits, fs.Edit{Op: fs.Decrement, Dst: dst.slice})
	case op.text == "<->":
		other := p.source(dst)
		p.writing(other)
		for _, pair := range p.paired(dst, other) {
			p.Edits = append(p.Edits, fs.Swap(pair[0], pair[1])...)
		}
	case p.token.text == "ct_select":
		p.selectValue(dst)
	case p.token.isName() && (dst.notation != portName || symbols[p.token.text] != nil):
		for _, pair := range p.paired(dst, p.source(dst)) {
			p.Edits = append(p.Edits, fs.CopyOf(pair[0], pair[1]))
		}
	default:
		to := p.fit(p.constant(), dst)
		for _, c := range dst.pieces() {
			p.Edits = append(p.Edits, fs.SetBits(c.Field, c.place(to)))
		}
	}
}

func (p *actionParser) writing(r reference) {
	switch r.access {
	case writable:
		p.require(r.at, r.needs)
	case commitOnly:
		p.fail(r.at, "%s can only be set inside ct_commit", r.name)
	default:
		p.fail(r.at, "%s is read-only", r.name)
	}
}

// source reads the field that dst is copied from or swapped with.
func (p *actionParser) source(dst reference) reference {
	src := p.reference(false)
	switch {
	case (src.notation == portName) != (dst.notation == portName):
		p.fail(src.at, "%s holds %s, and %s holds %s", dst.name, dst.notation, src.name, src.notation)
	case src.bits != dst.bits:
		p.fail(src.at, "%s has %d bits here, and %s has %d", dst.name, dst.bits, src.name, src.bits)
	}
	p.require(src.at, src.needs)
	p.Tracks = p.Tracks || ConnectionFields.Has(src.slice.Field)
	return src
}

// ConnectionFields are the fields that connection tracking fills in.
const ConnectionFields fs.Fields = 1<<fs.CtState | 1<<fs.CtMark | 1<<fs.CtLabel

// paired cuts two references of one size into slices that each lie in one field.
func (p *actionParser) paired(a, b reference) (pairs [][2]fs.Slice) {
	var aFields, bFields fs.Fields
	for a.bits > 0 {
		x, y := a.pieces()[0].Slice, b.pieces()[0].Slice
		n := min(x.Bits, y.Bits)
		x.Bits, y.Bits = n, n
		pairs, aFields, bFields = append(pairs, [2]fs.Slice{x, y}), aFields.With(x.Field), bFields.With(y.Field)
		a.offset, b.offset, a.bits, b.bits = a.offset+n, b.offset+n, a.bits-n, b.bits-n
	}
	if len(pairs) > 1 && aFields&bFields != 0 {
		p.fail(b.at, "%s and %s overlap here; go through another register", a.name, b.name)
	}
	return pairs
}

// commit reads ct_commit(ct_mark=1, ...) or ct_commit { ct_mark = 1; ... }.
func (p *actionParser) commit() {
	p.Commit = cmp.Or(p.Commit, new(Commit))
	closing, separator := ")", ","
	if p.accept("{") {
		closing, separator = "}", ";"
	} else if !p.accept("(") {
		return
	}
	for !p.accept(closing) {
		r := p.reference(false)
		if r.access != commitOnly {
			p.fail(r.at, "ct_commit sets ct_mark and ct_label, not %s", r.name)
		}
		p.expect("=")
		to, stored := r.pieces()[0].place(p.fit(p.constant(), r)), &p.Commit.Label
		if r.slice.Field == fs.CtMark {
			stored = &p.Commit.Mark
		}
		*stored = fs.Pattern{Value: stored.Value.AndNot(to.Mask).Or(to.Value), Mask: stored.Mask.Or(to.Mask)}
		p.accept(separator)
	}
}

// translate reads what follows the "(" of ct_dnat, ct_snat or ct_lb.
func (p *actionParser) translate(at token) {
	c := &Choice{Kind: DNAT}
	if at.text == "ct_snat" {
		c.Kind = SNAT
	}
	if at.text == "ct_lb" && p.accept("backends") {
		p.expect("=")
	}
	p.options(at, c, func() Option {
		start := p.token
		address, port := p.endpoint()
		if len(c.Options) > 0 && c.IPv6 != (address.notation == ip6Address) {
			p.fail(start, "the backends mix IPv4 and IPv6")
		}
		if c.IPv6 = address.notation == ip6Address; c.IPv6 {
			p.require(at, "ip6")
		} else {
			p.require(at, "ip4")
		}
		if port != 0 {
			p.require(at, "(tcp || udp || sctp)")
		}
		return Option{Value: address.value, Port: port}
	})
	if at.text != "ct_lb" && len(c.Options) > 1 {
		p.fail(at, "%s takes one address; ct_lb takes several", at.text)
	}
}

// endpoint reads IP, IPV4:PORT or [IPV6]:PORT.
func (p *actionParser) endpoint() (address constant, port uint16) {
	bracketed := p.accept("[")
	at := p.take()
	host, portText, hasPort := at.text, "", false
	if bracketed {
		if p.expect("]"); strings.HasPrefix(p.token.text, ":") {
			portText, hasPort = p.take().text[1:], true
		}
	} else if strings.Count(host, ":") == 1 {
		host, portText, hasPort = strings.Cut(host, ":")
	}
	var err error
	if address.value, address.notation, err = parseWord(host); err != nil || address.notation != ip4Address && address.notation != ip6Address {
		p.fail(at, "expected an IP address, found %s", at)
	}
	if address.value.IsZero() { // which the switch reads as "keep the address"
		p.fail(at, "a connection cannot be translated to %s", host)
	}
	n, err := strconv.ParseUint(portText, 10, 16)
	if hasPort && (err != nil || n == 0) {
		p.fail(at, "expected a port from 1 to 65535, found %q", portText)
	}
	return address, uint16(n)
}

func (p *actionParser) selectValue(dst reference) {
	at := p.take()
	if dst.notation == portName {
		p.fail(at, "ct_select cannot choose a port; choose a register, and match on it in the next stage")
	}
	// A new address or port would be stored as another connection, which then never finds its choice.
	if dst.needs != "1" {
		p.fail(at, "ct_select sets a register or an Ethernet address, not %s; choose a register and copy it in the next stage, or use ct_lb", dst.name)
	}
	c := &Choice{Kind: Select}
	for _, piece := range dst.pieces() {
		c.Target = append(c.Target, piece.Slice)
	}
	p.expect("(")
	p.options(at, c, func() Option { return Option{Value: p.fit(p.plainConstant(), dst).Value} })
}

// options reads "A=3, B; round_robin)" and makes c the end of the rule.
func (p *actionParser) options(at token, c *Choice, option func() Option) {
	for more := true; more; more = p.accept(",") {
		if len(c.Options) == MaxOptions {
			p.fail(p.token, "%s chooses among at most %d", at.text, MaxOptions)
		}
		o := option()
		if o.Weight = 1; p.accept("=") {
			o.Weight = uint16(p.number(1, 0xffff, "a weight"))
		}
		c.Options = append(c.Options, o)
	}
	if p.accept(";") {
		p.expect("round_robin")
		c.RoundRobin = len(c.Options) > 1
	}
	p.expect(")")
	if len(c.Options) == 1 {
		c.Options[0].Weight = 1
	}
	slices.SortStableFunc(c.Options, func(a, b Option) int {
		return cmp.Or(a.Value.Compare(b.Value), cmp.Compare(a.Port, b.Port))
	})
	p.require(at, "!ct.rpl && !ct.inv")
	p.Choice, p.End, p.Tracks = c, Next, true
}
