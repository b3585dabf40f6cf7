package ofctl

import (
	"fmt"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// readEdit reads the actions that change fields, and reports whether verb is one.
func (r *actionReader) readEdit(verb, argument string) (known bool, err error) {
	switch verb {
	case "set_field", "load":
		return true, r.load(verb, argument)
	case "move":
		return true, r.move(argument)
	case "push_vlan":
		r.pushVLAN(argument)
		return true, nil
	case "strip_vlan", "pop_vlan":
		r.popVLAN()
		return true, nil
	case "dec_ttl":
		// The ids say only which controllers hear of an expired packet.
		r.does(effect{text: verb})
		r.edit(fs.Edit{Op: fs.Decrement, Dst: fs.IPTTL.Whole()})
		return true, nil
	case "push":
	case "pop", "delete_field":
		err = r.overwrite(argument)
	case "dec_mpls_ttl", "dec_nsh_ttl":
		err = r.overwrite(strings.TrimPrefix(verb, "dec_"))
	case "multipath", "bundle_load":
		position := map[string]int{"multipath": 5, "bundle_load": 4}[verb]
		arguments := strings.Split(argument, ",")
		if len(arguments) <= position {
			return true, fmt.Errorf("%s names no field to write", verb)
		}
		err = r.overwrite(strings.TrimSpace(arguments[position]))
	case "check_pkt_larger":
		err = r.overwrite(argument)
	case "push_mpls", "pop_mpls", "encap", "decap":
		r.clobber(headers)
		r.reframed = true
	default:
		return false, nil
	}
	r.does(effect{text: verb + canonical(argument)})
	return true, err
}

var innerTag = fs.Slice{Field: InnerVLAN, Bits: 16}

func (r *actionReader) pushVLAN(ethertype string) {
	// On an untagged frame, this push and a set_field are the same as mod_vlan_vid.
	if ethertype = canonical(ethertype); !r.untagged || ethertype != canonical("0x8100") {
		r.does(effect{text: "push_vlan" + ethertype})
	}
	r.untagged = false
	r.edit(fs.CopyOf(innerTag, fs.VlanTCI.Whole()), fs.SetTo(fs.VlanTCI, fs.V(vlanPresent)))
}

// popVLAN has the same key as clearing vlan_tci, which removes the tag too.
func (r *actionReader) popVLAN() {
	if r.assigned.Written().Has(fs.VlanTCI) {
		r.flush()
	}
	r.assigned = append(r.assigned, fs.SetTo(fs.VlanTCI, fs.Value{}))
	r.edit(fs.CopyOf(fs.VlanTCI.Whole(), innerTag), fs.SetTo(InnerVLAN, fs.Value{}))
}

// destination returns the fields that hold "FIELD[..]" or "SOURCE->FIELD[..]".
func (r *actionReader) destination(text string) (fields fs.Fields, err error) {
	if _, after, found := strings.Cut(text, "->"); found {
		text = after
	}
	s, err := parseSubfield(text)
	if err != nil {
		return 0, err
	}
	parts, err := r.spread(s.field, shifted(fs.Pattern{Mask: fs.Ones(s.bits)}, s.from))
	for _, b := range parts {
		if !b.Mask.IsZero() {
			fields = fields.With(b.field)
		}
	}
	return fields, err
}

func (r *actionReader) overwrite(text string) error {
	fields, err := r.destination(text)
	r.clobber(fields)
	return err
}

func (r *actionReader) load(verb, argument string) error {
	value, name, found := strings.Cut(argument, "->")
	if !found || value == "" {
		return fmt.Errorf("%s:%s is not of the form %[1]s:VALUE->FIELD", verb, argument)
	}
	to, err := parseSubfield(name)
	if err != nil {
		return err
	}
	r.require(verb+" to "+to.name, to.needs)
	if verb == "set_field" {
		return r.set(to.whole(), value)
	}
	number, err := parseNumber(value)
	switch {
	case err != nil && to.bits == to.width || to.name == "in_port":
		return r.set(to.whole(), value)
	case err != nil || number.Len() > to.bits:
		return fmt.Errorf("%s does not fit the %d bits of %s", value, to.bits, name)
	}
	return r.write(to.field, shifted(fs.Pattern{Value: number, Mask: fs.Ones(to.bits)}, to.from))
}

func (r *actionReader) set(to subfield, value string) error {
	pattern, err := r.parseValue(to, value)
	if err != nil {
		return err
	}
	if value == "" {
		return fmt.Errorf("no value to set %s to", to.name)
	}
	t := tagged(term{field: to.field, Pattern: pattern})
	return r.write(t.field, t.Pattern)
}

func (r *actionReader) write(f *field, pattern fs.Pattern) error {
	// The VLAN fields apply to a tag that is there, and leave it there.
	if f.name == "vlan_vid" {
		pattern = pattern.Overwrite(withBit(vlanPresent))
	}
	parts, err := r.spread(f, pattern)
	r.assign(parts...)
	if f.home == fs.VlanTCI {
		r.untagged = false
		if tag := parts[0].Pattern; tag.Value.Lo&vlanPresent == 0 && tag != exactly(0, 16) {
			r.clobber(fs.FieldsOf(fs.VlanTCI)) // The result may be a value that no frame has.
		}
	}
	return err
}

func (r *actionReader) move(argument string) error {
	source, target, found := strings.Cut(argument, "->")
	if !found {
		return fmt.Errorf("move:%s is not of the form move:FIELD->FIELD", argument)
	}
	from, err := parseSubfield(source)
	if err != nil {
		return err
	}
	to, err := parseSubfield(target)
	if err != nil {
		return err
	}
	r.require("move from "+from.name, from.needs)
	r.require("move to "+to.name, to.needs)
	r.does(effect{text: fmt.Sprintf("move %s+%d %s+%d %d", from.name, from.from, to.name, to.from, min(from.bits, to.bits))})
	if edits, ok := r.copies(from, to); ok {
		r.edit(edits...)
		return nil
	}
	return r.overwrite(target)
}

// copies returns the edits that put one subfield in another, a register at a time.
func (r *actionReader) copies(from, to subfield) (edits fs.Edits, ok bool) {
	if from.bits != to.bits || to.home == fs.VlanTCI || from.home == CtState {
		return nil, false
	}
	for from.bits > 0 {
		src, haveSrc := r.slice(from)
		dst, haveDst := r.slice(to)
		if !haveSrc || !haveDst || edits.Written().Has(src.Field) {
			return nil, false
		}
		n := min(src.Bits, dst.Bits)
		src.Bits, dst.Bits = n, n
		edits = append(edits, fs.CopyOf(dst, src))
		from.from, from.bits, to.from, to.bits = from.from+n, from.bits-n, to.from+n, to.bits-n
	}
	return edits, true
}
