package lang

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

func (p *actionParser) edit() {
	dst := p.reference(false, p.actionNames()...)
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
		p.script = p.script.Edit(fs.Edit{Op: fs.Decrement, Dst: dst.slice})
	case op.text == "<->":
		other := p.source(dst)
		p.writing(other)
		for _, pair := range p.paired(dst, other) {
			p.script = p.script.Edit(fs.Swap(pair[0], pair[1])...)
		}
	case p.token.text == "ct_select" && !p.isLogical():
		p.selectValue(dst)
	case (p.token.text == "each" || p.token.text == "select") && !p.isLogical():
		p.several(dst)
	case p.token.text == "put_dhcp_opts":
		p.dhcp(dst)
	case p.token.isName() && (dst.notation != portName || p.knows(p.token.text) || p.isCall()):
		for _, pair := range p.paired(dst, p.source(dst)) {
			p.script = p.script.Edit(fs.CopyOf(pair[0], pair[1]))
		}
	default:
		p.script = p.script.Edit(p.assignment(dst)...)
	}
}

// isCall reports whether a "(" follows the current token.
func (p *actionParser) isCall() bool {
	ahead := p.scanner
	ahead.take()
	return ahead.token.text == "("
}

// assignment reads a constant, and returns the edits that put it in dst.
func (p *actionParser) assignment(dst reference) (edits fs.Edits) {
	value := p.constant()
	to := p.fit(value, dst)
	for _, c := range dst.pieces() {
		edits = append(edits, fs.SetBits(c.Field, c.place(to)))
	}
	if tci := edits[0].To; dst.name == "vlan.tci" && tci.Mask.Lo&vlanPresent != 0 {
		p.untagged = tci.Value.IsZero()
	}
	if tci := edits[0].To; dst.name == "vlan.tci" && (tci.Mask != fs.Ones(16) || !fs.VlanTCI.Domain().Has(tci.Value)) {
		if tci.Value.Lo&vlanPresent == 0 && tci.Mask.Lo&vlanPresent != 0 {
			p.fail(value.at, "vlan.tci is 0 for no tag, or else has bit 12 set")
		}
		if tci.Mask.Lo&vlanPresent == 0 {
			p.require(dst.at, "vlan.present")
		}
	}
	return edits
}

const vlanPresent = 1 << 12

// several reads "each(A, B, ...)" or "select(A, B, ...)".
func (p *actionParser) several(dst reference) {
	step, most := Step{Op: OpEach}, MaxCopies
	at := p.take()
	if at.text == "select" {
		if step.Op, most = OpSelect, MaxOptions; p.depth > 0 {
			p.fail(at, "select cannot be inside braces")
		}
	}
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		if len(step.Copies) == most {
			p.fail(p.token, "%s takes at most %d values; let a later stage divide each further", at.text, most)
		}
		step.Copies = append(step.Copies, p.assignment(dst))
	}
	p.expect(")")
	p.add(step)
}

func (p *actionParser) writing(r reference) {
	switch r.access {
	case writable:
		// A packet made in egress may be turned round and sent to ingress, as OVN itself does.
		if r.slice.Field == fs.OutPort && p.table.Egress && !p.made {
			p.fail(r.at, "outport is read-only in the egress pipeline")
		}
		if r.slice.Field == fs.VlanTCI && r.name != "vlan.tci" && p.untagged {
			p.fail(r.at, "%s cannot be set once the tag is removed", r.name)
		}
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
	if dst.name == "vlan.tci" && dst.offset <= 12 && 12 < dst.offset+dst.bits {
		p.fail(dst.at, "vlan.tci takes only a constant, as it adds or removes the tag; copy to vlan.vid or vlan.pcp")
	}
	p.tracks = p.tracks || ConnectionFields.Has(src.slice.Field)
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
