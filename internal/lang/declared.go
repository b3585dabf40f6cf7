package lang

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Declared is what a transaction has asked for by name, with the bits that it was given. The nil one has nothing.
type Declared struct {
	Registers []Register
	Sets      []DynamicSet
	// Supposed says that each set's Within stands for members that it has or may get, so that expectations must hold with them.
	Supposed bool
}

// RegisterPrefix starts the name of a [Register] in a rule.
const RegisterPrefix = "reg."

// A Register is some bits of a numbered register.
type Register struct {
	Name string
	fs.Slice
}

// A DynamicSet has members that come and go. An address is one if it is in Within and a bit of
// [fs.Lookups] says so. The engine leaves those bits open, and so its verdict holds for any members.
type DynamicSet struct {
	Name   string
	Within []string
	// Bit is that of the source in the first half of the chain. The destination's follows, and then the two of egress if Bits is 4.
	Bit, Bits int
}

// The fields that dynamic sets are asked about.
const (
	SetSources      fs.Fields = 1<<fs.IP4Src | 1<<fs.IP6Src
	SetDestinations fs.Fields = 1<<fs.IP4Dst | 1<<fs.IP6Dst
	SetAddresses              = SetSources | SetDestinations
)

// LookupBits is how many bits of [fs.Lookups] there are for dynamic sets.
const LookupBits = 64

// Mask returns the set's bits.
func (s DynamicSet) Mask() uint64 { return (1<<s.Bits - 1) << s.Bit }

// BitOf returns the bit for one end of a packet, in one half of the chain.
func (s DynamicSet) BitOf(destination, egress bool) int {
	bit := s.Bit
	if destination {
		bit++
	}
	if egress && s.Bits > 2 {
		bit += 2
	}
	return bit
}

// DynamicSets returns the sets.
func (d *Declared) DynamicSets() []DynamicSet {
	if d == nil {
		return nil
	}
	return d.Sets
}

// NamedRegisters returns the registers.
func (d *Declared) NamedRegisters() []Register {
	if d == nil {
		return nil
	}
	return d.Registers
}

// Read returns the values of the named registers, given those of the numbered ones.
func (d *Declared) Read(registers [RuleRegisters]uint32) (values map[string]uint32) {
	for _, r := range d.NamedRegisters() {
		if values == nil {
			values = map[string]uint32{}
		}
		values[r.Name] = registers[r.Field-fs.Reg0] & uint32(r.Mask().Lo) >> r.Offset
	}
	return values
}

// Declare lets the parser's rules name what a transaction has declared. Each set must be among the parser's, with the members of its Within.
func (p *Parser) Declare(d *Declared) {
	p.dynamic, p.registers = d.DynamicSets(), map[string]*symbol{}
	for _, r := range d.NamedRegisters() {
		name := RegisterPrefix + r.Name
		p.registers[name] = &symbol{name: name, slice: r.Slice, notation: hex, needs: "1", requires: fs.Everything()}
	}
}

// SetEgress says which half of the chain the next rules are in.
func (p *Parser) SetEgress(egress bool) { p.egress = egress }

// compareDynamic is [matchParser.compare] with "==" or "!=", for values among which are dynamic sets.
func (p *matchParser) compareDynamic(r reference, equal bool, v values) fs.Match {
	if !r.isWhole() || !SetAddresses.Has(r.slice.Field) || p.table.Datapath != nil {
		p.fail(v.at, "a dynamic set is for a packet's IP source or destination, in a rule of the chain")
	}
	sets := v.dynamic
	v.dynamic = nil
	m := p.compare(r, "==", v, !equal)
	for _, set := range sets {
		within := values{at: v.at, isSet: true, named: []*addressSet{p.sets[set.Name]}}
		bit := fs.V(1 << set.BitOf(SetDestinations.Has(r.slice.Field), p.egress))
		if inside := p.compare(r, "==", within, false); equal {
			m = append(m, inside.Intersect(LookedUp(bit, bit))...)
		} else {
			m = p.intersect(v.at, m, slices.Concat(p.compare(r, "!=", within, false), inside.Intersect(LookedUp(fs.Value{}, bit))))
		}
	}
	return m
}

// LookedUp returns the packets that have a value in some bits of [fs.Lookups].
func LookedUp(value, mask fs.Value) fs.Match {
	return fs.Match{fs.Box{}.Set(fs.Lookups, fs.Masked(fs.Pattern{Value: value, Mask: mask}, fs.Lookups.Width()))}
}

// testedBits returns the bits of a field that a match depends on.
func testedBits(m fs.Match, f fs.Field) (bits fs.Value) {
	for _, b := range m {
		if b.Fields().Has(f) {
			for _, p := range f.Patterns(b.Get(f)) {
				bits = bits.Or(p.Mask)
			}
		}
	}
	return bits
}

// Lookups returns the bits of dynamic sets that a match depends on.
func Lookups(m fs.Match) uint64 { return testedBits(m, fs.Lookups).Lo }

// RegisterBits has a mask for each register that rules have.
type RegisterBits [RuleRegisters]uint32

// Add marks a slice, if it is of such a register.
func (used *RegisterBits) Add(s fs.Slice) { used.add(s.Field, s.Mask()) }

func (used *RegisterBits) add(f fs.Field, bits fs.Value) {
	if fs.Reg0 <= f && f < fs.Reg0+RuleRegisters {
		used[f-fs.Reg0] |= uint32(bits.Lo)
	}
}

// AddRule marks the bits that a rule reads or writes.
func (used *RegisterBits) AddRule(m fs.Match, a *Actions) {
	for f := range (m.Fields() & fs.Registers).All() {
		used.add(f, testedBits(m, f))
	}
	edits := slices.Concat(a.Outcomes...)
	for step := range a.Script.All() {
		edits = slices.Concat(edits, step.Edits, slices.Concat(step.Copies...))
		for _, s := range slices.Concat(step.Port, step.Address, step.MAC, []fs.Slice{step.Result}) {
			used.Add(s)
		}
	}
	for _, e := range append(edits, a.Edits...) {
		if e.Op == fs.Assign {
			used.add(e.Dst.Field, e.To.Mask)
		} else {
			used.Add(e.Dst)
			used.Add(e.Src)
		}
	}
}
