package build

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// maxRegisters is how many a transaction may name: one for each of the controller's own, which stand in until it has been given bits.
const maxRegisters = 6

// declare reads what a transaction asks for by name. The bits that it gives them are for a first parse, and [Parsed.With] replaces them.
func (b *builder) declare(submitted *module.Transaction) *lang.Declared {
	if len(submitted.Registers)+len(submitted.DynamicSets) == 0 {
		return nil
	}
	d := &lang.Declared{}
	for i, name := range slices.Sorted(maps.Keys(submitted.Registers)) {
		switch size := submitted.Registers[name]; {
		case new(module.SetName).UnmarshalText([]byte(name)) != nil:
			b.blame("", 0, "module %s asks for the register %q, whose name is not letters, digits and _", b.doc.Module, name)
		case size < 1 || size > 32 || i >= maxRegisters:
			b.blame("", 0, "module %s asks for %d bits as %s; it may have %d registers of 1 to 32 bits", b.doc.Module, size, name, maxRegisters)
		default:
			d.Registers = append(d.Registers, lang.Register{Name: name, Slice: fs.Slice{Field: fs.Reg0 + lang.RuleRegisters + fs.Field(i), Bits: size}})
		}
	}
	size, next := 2, 0
	if slices.ContainsFunc(submitted.Rules, func(r module.Rule) bool { return r.Pipeline == module.Egress }) {
		size = 4
	}
	for _, name := range slices.Sorted(maps.Keys(submitted.DynamicSets)) {
		from := submitted.DynamicSets[name]
		set := lang.DynamicSet{Name: name, Bit: next, Bits: size}
		for _, prefix := range from.Within {
			set.Within = append(set.Within, prefix.Masked().String())
		}
		_, static := submitted.Sets[name]
		switch next += size; {
		case new(module.SetName).UnmarshalText([]byte(name)) != nil:
			b.blame(from.Origin, 0, "the name of the dynamic set %q is not letters, digits and _", name)
		case static:
			b.blame(from.Origin, 0, "there is both a set and a dynamic set named %s", name)
		case len(set.Within) == 0:
			b.blame(from.Origin, 0, "the dynamic set %s needs the prefixes that its members will be within", name)
		case next > lang.LookupBits:
			b.blame(from.Origin, 0, "%s", TooManySets)
		default:
			d.Sets = append(d.Sets, set)
		}
	}
	return d
}

// TooManySets is the message for a dynamic set that no bits are left for.
const TooManySets = "a controller has room for 32 dynamic sets, and one in a document with egress rules counts twice"

// checkLookups refuses the uses of dynamic sets that the engine could not judge.
func (b *builder) checkLookups(t *conflict.Transaction, submitted []module.Rule) {
	for i, x := range t.Expect {
		if x.Match.Fields().Has(fs.Lookups) {
			b.mistakes.Add(func() *document.Error {
				return b.spec.BlameHeader(module.Path("expect").Index(i).Key("match"), 0, "match: an expectation cannot name a dynamic set")
			})
		}
	}
	edits := slices.ContainsFunc(t.Rules, func(r *conflict.Rule) bool { return r.Stage >= 0 && r.Actions.Written&lang.SetAddresses != 0 })
	loops := slices.ContainsFunc(t.Rules, func(r *conflict.Rule) bool {
		return r.Actions.Outputs(func(port fs.Value) bool { return port == fs.PortValue(lang.Loop) })
	})
	stageOf := map[uint64]int{}
	for i, rule := range t.Rules {
		tested := lang.Lookups(rule.Match)
		if tested != 0 && rule.Stage < 0 {
			b.blame("", 0, "rule %s: a zone cannot be chosen by a dynamic set", rule.ID)
			continue
		} else if tested != 0 && edits && loops {
			b.blame(submitted[i].Origin, 0, "rule %s: a transaction that edits addresses and outputs to %q cannot name a dynamic set", rule.ID, lang.Loop)
			continue
		}
		for ; tested != 0 && edits; tested &= tested - 1 {
			if stage, seen := stageOf[tested&-tested]; seen && stage != rule.Stage {
				b.blame(submitted[i].Origin, 0, "rule %s: a transaction that edits addresses can name a dynamic set in one stage only", rule.ID)
			}
			stageOf[tested&-tested] = rule.Stage
		}
	}
}

// With returns p with other bits for what it has declared.
func (p *Parsed) With(signal halt.Signal, declared *lang.Declared) (*Parsed, error) {
	b := &builder{halt: signal, doc: p.Document, spec: p.Document.Spec(), old: p, declared: declared}
	moved := *p
	if moved.Transaction = b.transaction(p.Submitted); b.mistakes.Err() != nil {
		return nil, b.mistakes.Err()
	}
	return &moved, nil
}

// numberedIn returns a function for the register bits that a transaction names by their numbers.
func numberedIn(t *conflict.Transaction) func() lang.RegisterBits {
	return sync.OnceValue(func() (used lang.RegisterBits) {
		for _, rule := range t.Rules {
			if rule.Stage >= 0 { // A logical datapath starts with clear registers, and does not return.
				used.AddRule(rule.Match, rule.Actions)
			}
		}
		var named lang.RegisterBits
		for _, r := range t.Declared.NamedRegisters() {
			named.Add(r.Slice)
		}
		for i := range used {
			used[i] &^= named[i]
		}
		return used
	})
}

// Allot gives a copy of d the first bits that are free, and marks them as used. It says what has found no room, if anything.
func Allot(d *lang.Declared, used *lang.RegisterBits, lookups *uint64) (allotted *lang.Declared, lacking string) {
	allotted = &lang.Declared{Registers: slices.Clone(d.Registers), Sets: slices.Clone(d.Sets), Supposed: d.Supposed}
	for i, r := range allotted.Registers {
		if allotted.Registers[i].Slice = freeBits(used, r.Bits); allotted.Registers[i].Bits == 0 {
			return nil, fmt.Sprintf("no register has %d bits free for %s%s, beside those that rules name by number", r.Bits, lang.RegisterPrefix, r.Name)
		}
		used.Add(allotted.Registers[i].Slice)
	}
	for i := range allotted.Sets {
		set := &allotted.Sets[i]
		if set.Bit = bits.Len64(*lookups); set.Bit+set.Bits > lang.LookupBits {
			return nil, TooManySets
		}
		*lookups |= set.Mask()
	}
	return allotted, ""
}

// freeBits searches from the top of each register, as rules that pick their own start at the bottom.
func freeBits(used *lang.RegisterBits, size int) fs.Slice {
	for n, taken := range used {
		for offset := 32 - size; offset >= 0; offset-- {
			if s := (fs.Slice{Field: fs.Reg0 + fs.Field(n), Offset: offset, Bits: size}); uint32(s.Mask().Lo)&taken == 0 {
				return s
			}
		}
	}
	return fs.Slice{}
}
