package lang

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// connection reads what follows the name of a ct_ action.
func (p *actionParser) connection(at token) {
	if at.text == "ct_clear" {
		if !p.isLogical() && (p.count > 1 || !p.accept(";") || p.token.text != "drop") {
			p.fail(at, `in the chain, ct_clear is only written as "ct_clear; drop;"`)
		}
		if p.add(Step{Op: OpUntrack}); !p.isLogical() {
			p.action()
		}
		return
	}
	p.require(at, "ip")
	step := Step{Op: OpChoose}
	switch {
	case at.text == "ct_commit":
		step = Step{Op: OpCommit, Commit: p.commit()}
	case at.text == "ct_next" && p.accept("("):
		p.unknown(at, "ct_next takes no argument here")
	case p.accept("(") && !p.accept(")"):
		step.Choice = p.translation(at)
	default:
		step.Op = OpNext // In the chain, they ask for what the core does anyway.
	}
	if p.isLogical() {
		p.add(p.explicit(at, step))
		return
	}
	p.inChain(at, step)
}

// inChain adds a step that leaves the tracking to the core.
func (p *actionParser) inChain(at token, step Step) {
	if p.depth > 0 {
		p.fail(at, "%s cannot be inside braces: the chain tracks the packet itself, not a copy", at.text)
	}
	if step.Choice != nil {
		p.require(at, "!ct.rpl && !ct.inv")
	}
	p.tracks = true
	p.add(step)
}

// explicit turns a step into one of a logical flow, which says where and when to track.
func (p *actionParser) explicit(at token, step Step) Step {
	step.Zone = p.table.trackingZone()
	if step.Op == OpCommit {
		return step
	}
	step.Op, step.Stage = OpTranslate, p.logicalStage(at, p.table.Egress, p.table.Number+1)
	switch at.text {
	case "ct_next":
		step.Op = OpTrack
	case "ct_dnat":
		step.Zone = p.table.zone(DNAT)
	case "ct_snat":
		step.Zone = p.table.zone(SNAT)
	}
	switch c := step.Choice; {
	case c == nil:
	case c.RoundRobin || c.First != 0:
		p.fail(at, `a logical flow has no "round_robin" and no "from"`)
	case len(c.Options) > 1 && p.hashes:
		p.fail(at, "a flow can choose among backends once")
	case len(c.Options) > 1:
		p.hashes = true
	}
	return step
}

// commit reads ct_commit(ct_mark=1, ...) or ct_commit { ct_mark = 1; ... }.
func (p *actionParser) commit() *Commit {
	c := new(Commit)
	closing, separator := ")", ","
	if p.accept("{") {
		closing, separator = "}", ";"
	} else if !p.accept("(") {
		return c
	}
	for !p.accept(closing) {
		if at := p.token; !p.isLogical() && p.accept("alg") {
			c.Helper = p.helper(at)
			p.accept(separator)
			continue
		}
		r := p.reference(false)
		if r.access != commitOnly {
			p.fail(r.at, "ct_commit sets ct_mark and ct_label, not %s", r.name)
		}
		if p.expect("="); p.knows(p.token.text) {
			p.unknown(p.token, "ct_commit takes a constant, not the field %s", p.token)
		}
		to, stored := r.pieces()[0].place(p.fit(p.constant(), r)), &c.Label
		if r.slice.Field == fs.CtMark {
			stored = &c.Mark
		}
		*stored = stored.Overwrite(to)
		p.accept(separator)
	}
	return c
}

// helper reads "= ftp" or "= tftp".
func (p *actionParser) helper(at token) Helper {
	if p.expect("="); p.accept("ftp") {
		p.require(at, "tcp")
		return FTP
	}
	if !p.accept("tftp") {
		p.fail(p.token, `expected "ftp" or "tftp", found %s`, p.token)
	}
	p.require(at, "udp")
	return TFTP
}

// translation reads what follows the "(" of ct_dnat, ct_snat or ct_lb.
func (p *actionParser) translation(at token) *Choice {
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
	return c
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
	c := &Choice{Kind: Select, Target: dst.slices()}
	p.expect("(")
	p.options(at, c, func() Option { return Option{Value: p.fit(p.plainConstant(), dst).Value} })
	p.require(at, "ip")
	p.inChain(at, Step{Op: OpChoose, Choice: c})
}

// options reads "A=3, B; round_robin)" into c.
func (p *actionParser) options(at token, c *Choice, option func() Option) {
	for more := true; more; more = p.accept(",") {
		if len(c.Options) == MaxOptions {
			p.fail(p.token, "%s chooses among at most %d", at.text, MaxOptions)
		}
		if at.text != "ct_lb" && at.text != "ct_select" && len(c.Options) == 1 && !strings.ContainsAny(p.token.text, ".:[") {
			p.unknown(at, "%s takes no range of ports here", at.text)
		}
		o := option()
		if o.Weight = 1; p.accept("=") {
			o.Weight = uint16(p.number(0, 0xffff, "a weight"))
		}
		c.Options = append(c.Options, o)
	}
	if p.accept(";") {
		switch word := p.take(); word.text {
		case "round_robin":
			c.RoundRobin = len(c.Options) > 1
		case "from":
			p.shift(at, c)
		default:
			p.unknown(word, `expected "round_robin" or "from", found %s`, word)
		}
	}
	p.expect(")")
	if !slices.ContainsFunc(c.Options, Option.IsOffered) {
		p.fail(at, "%s needs an option whose weight is above 0", at.text)
	}
	if len(c.Options) == 1 {
		c.Options[0].Weight = 1
	}
	slices.SortStableFunc(c.Options, func(a, b Option) int {
		return cmp.Or(a.Value.Compare(b.Value), cmp.Compare(a.Port, b.Port))
	})
}

// shift reads "= FIRST..LAST", the ports that a translation moves in step.
func (p *actionParser) shift(at token, c *Choice) {
	to := int(c.Options[0].Port)
	if at.text != "ct_dnat" || to == 0 {
		p.fail(at, `"from" goes with ct_dnat to an address and the first port, as in ct_dnat(10.0.0.1:8000; from = 9000..9009)`)
	}
	if slices.ContainsFunc(p.script, func(s Step) bool { return s.Edits.Written().Has(fs.DstPort) }) {
		p.fail(at, `"from" cannot follow an edit of the destination port`)
	}
	p.expect("=")
	first := p.number(1, 0xffff, "a port")
	p.expect("..")
	last := p.number(first, min(0xffff, first+0xffff-to), "the last port")
	p.require(at, fmt.Sprintf("(%d <= tcp.dst <= %d || %[1]d <= udp.dst <= %[2]d || %[1]d <= sctp.dst <= %[2]d)", first, last))
	switch {
	case first == to:
		c.Options[0].Port = 0
	case first < last:
		c.First, c.Last = uint16(first), uint16(last)
	}
}
