package lang

import (
	"fmt"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// FormatActions writes actions that were read in a table so that they read back
// the same there. Long names need [Names.Spell].
func FormatActions(t Table, a *Actions) string {
	p := actionPrinter{symbols: printable(t), packets: a.requires, dhcpOptions: a.dhcpOptions}
	if m := a.Meter; m.Kbps {
		p.say("meter(%d kbps, %d)", m.Rate, m.Burst)
	} else if m.Rate != 0 {
		p.say("meter(%d, %d)", m.Rate, m.Burst)
	}
	p.script(a.Steps())
	return strings.TrimSpace(p.text.String())
}

type actionPrinter struct {
	text    strings.Builder
	symbols []*symbol
	// packets are those that the actions run on, which tells tcp.dst from udp.dst.
	packets     fs.Match
	dhcpOptions [][]string
}

func (p *actionPrinter) say(format string, args ...any) { fmt.Fprintf(&p.text, format+"; ", args...) }

var plainActions = map[Op]string{OpNotify: "notify", OpTrack: "ct_next", OpUntrack: "ct_clear"}

func (p *actionPrinter) script(s Script) {
	for i := range s {
		switch step := &s[i]; step.Op {
		case OpEdit:
			p.edits(step.Edits)
		case OpCall:
			p.call(step.Stage)
		case OpCommit:
			p.commit(step.Commit)
		case OpChoose, OpTranslate:
			p.choice(step)
		case OpEach, OpSelect:
			p.copies(step)
		case OpClone:
			p.nested("clone", step.Body, p.packets)
		case OpMake:
			p.make(step)
		case OpLookUp, OpBind:
			p.binding(step)
		case OpDHCP:
			options := append([]string{"offerip = " + step.Offer.String()}, p.dhcpOptions[0]...)
			p.dhcpOptions = p.dhcpOptions[1:]
			p.say("%s = put_dhcp_opts(%s)", p.field(step.Result), strings.Join(options, ", "))
			p.script(step.Body)
		case OpOpaque:
			p.text.WriteString(step.Options)
		default:
			p.say("%s%s", plainActions[step.Op], endOfOp[step.Op])
		}
	}
}

// locate returns the narrowest symbol that holds some bits, given from the lowest
// up, and where they lie in it.
func (p *actionPrinter) locate(pieces ...fs.Slice) (s *symbol, offset, bits int) {
	for _, piece := range pieces {
		bits += piece.Bits
	}
	for _, s := range p.symbols {
		offset := pieces[0].Offset - s.slice.Offset
		if pieces[0].Field != s.slice.Field {
			if !fs.Registers.Has(pieces[0].Field) || !fs.Registers.Has(s.slice.Field) {
				continue
			}
			offset += (int(s.slice.Field) - int(pieces[0].Field)) * s.slice.Field.Width()
		}
		if offset >= 0 && offset+bits <= s.slice.Bits && s.requires.Overlaps(p.packets) {
			return s, offset, bits
		}
	}
	panic(fmt.Sprintf("lang: no symbol for %v", pieces))
}

func (p *actionPrinter) field(pieces ...fs.Slice) string {
	switch s, offset, bits := p.locate(pieces...); bits {
	case s.slice.Bits:
		return s.name
	case 1:
		return fmt.Sprintf("%s[%d]", s.name, offset)
	default:
		return fmt.Sprintf("%s[%d..%d]", s.name, offset, offset+bits-1)
	}
}

func (p *actionPrinter) edits(edits fs.Edits) {
	for i := 0; i < len(edits); i++ {
		switch e := edits[i]; {
		case e.Op == fs.Decrement:
			p.say("ip.ttl--")
		case e.Op == fs.Assign:
			p.assign(e.Dst.Field, e.To)
		case e.Dst.Field == fs.Scratch:
			p.say("%s <-> %s", p.field(e.Src), p.field(edits[i+1].Src))
			i += 2
		default:
			p.say("%s = %s", p.field(e.Dst), p.field(e.Src))
		}
	}
}

// assign writes one action for each symbol that the pattern touches.
func (p *actionPrinter) assign(f fs.Field, to fs.Pattern) {
	for _, s := range slices.Backward(symbolsOf(p.symbols, f, p.packets)) {
		if part := s.partOf(to); !part.Mask.IsZero() {
			p.say("%s = %s", s.name, formatPattern(part, s.notation, s.slice.Bits))
			to.Mask = to.Mask.AndNot(s.slice.Mask())
		}
	}
}

func (p *actionPrinter) call(stage int) {
	if stage >= 0 {
		p.say("next(%d)", stage)
	} else if pipeline, table := DescribeStage(stage); table >= 0 {
		p.say("next(pipeline=%s, table=%d)", pipeline, table)
	} else {
		p.say("output")
	}
}

func (p *actionPrinter) commit(c *Commit) {
	if !c.Marks() {
		p.say("ct_commit")
		return
	}
	p.text.WriteString("ct_commit { ")
	p.assign(fs.CtMark, c.Mark)
	p.assign(fs.CtLabel, c.Label)
	p.say("}")
}

func (p *actionPrinter) choice(step *Step) {
	c := step.Choice
	name := "ct_dnat"
	switch {
	case c != nil && c.Kind == Select:
		name = p.field(c.Target...) + " = ct_select"
	case c != nil && c.Kind == SNAT, step.Zone.Second:
		name = "ct_snat"
	case c != nil && len(c.Options) > 1, step.Op == OpTranslate && step.Zone == Zone{}:
		name = "ct_lb"
	}
	if c == nil {
		p.say("%s", name)
		return
	}
	var options []string
	for _, o := range c.Options {
		options = append(options, c.formatOption(o))
	}
	arguments := strings.Join(options, ", ")
	if c.RoundRobin {
		arguments += "; round_robin"
	} else if c.First != 0 {
		arguments += fmt.Sprintf("; from = %d..%d", c.First, c.Last)
	}
	p.say("%s(%s)", name, arguments)
}

func (c *Choice) formatOption(o Option) (text string) {
	switch {
	case c.Kind == Select:
		text = format(o.Value, hex)
	case c.IPv6:
		text = "[" + format(o.Value, ip6Address) + "]"
	default:
		text = format(o.Value, ip4Address)
	}
	if o.Port != 0 {
		text += fmt.Sprint(":", o.Port)
	}
	if o.Weight != 1 {
		text += fmt.Sprint("=", o.Weight)
	}
	return text
}

// copies writes "each" or "select". Every copy assigns to the same pieces of one symbol.
func (p *actionPrinter) copies(step *Step) {
	masks := map[fs.Field]fs.Value{}
	for _, edits := range step.Copies {
		for _, e := range edits {
			masks[e.Dst.Field] = masks[e.Dst.Field].Or(e.To.Mask)
		}
	}
	var pieces []fs.Slice
	for _, e := range step.Copies[0] {
		piece := e.Dst
		if mask := masks[piece.Field]; len(masks) == 1 && !mask.IsZero() {
			piece.Offset, piece.Bits = mask.TrailingZeros(), mask.Len()-mask.TrailingZeros()
		}
		pieces = append(pieces, piece)
	}
	s, _, _ := p.locate(pieces...)
	var values []string
	for _, edits := range step.Copies {
		var value fs.Pattern
		for _, e := range edits {
			part := e.To
			if len(pieces) == 1 {
				part = s.partOf(part)
			}
			shift := int(s.slice.Field-e.Dst.Field) * e.Dst.Bits
			value = value.Overwrite(fs.Pattern{Value: part.Value.Shl(shift), Mask: part.Mask.Shl(shift)})
		}
		values = append(values, formatPattern(value, s.notation, s.slice.Bits))
	}
	p.say("%s = %s(%s)", s.name, map[Op]string{OpEach: "each", OpSelect: "select"}[step.Op], strings.Join(values, ", "))
}

func (p *actionPrinter) nested(name string, body Script, packets fs.Match) {
	p.text.WriteString(name + " { ")
	p.packets, packets = packets, p.packets
	p.script(body)
	p.packets = packets
	p.say("}")
}

func (p *actionPrinter) make(step *Step) {
	for name, maker := range makers {
		if maker.kind == step.Kind {
			if step.MTU != 0 {
				name += fmt.Sprintf("(%d)", step.MTU)
			}
			p.nested(name, step.Body, prerequisite(maker.makes))
			return
		}
	}
}

func (p *actionPrinter) binding(step *Step) {
	protocol := "nd"
	if _, _, bits := p.locate(step.Address...); bits == ip4Address.bits() {
		protocol = "arp"
	}
	if step.Op == OpBind {
		p.say("put_%s(%s, %s, %s)", protocol, p.field(step.Port...), p.field(step.Address...), p.field(step.MAC...))
	} else {
		p.say("get_%s(%s, %s)", protocol, p.field(step.Port...), p.field(step.Address...))
	}
}
