package oracle

import (
	"slices"
	"strings"
)

// Universe returns packets as they enter the chain, chosen so that any real
// packet takes the same way through all the chains as one of these does.
func Universe(chains ...*Chain) []Packet { return vocabularyOf(chains).packets(zeroMetadata) }

// FineUniverse is a larger [Universe], in which every edit shows too: it does
// not happen to write a value that the header had before.
func FineUniverse(chains ...*Chain) []Packet {
	v := vocabularyOf(chains)
	v.fine = true
	return v.packets(zeroMetadata)
}

func vocabularyOf(chains []*Chain) *vocabulary {
	v := new(vocabulary)
	for _, c := range chains {
		v.addRules(c.rules())
		for _, t := range c.transactions {
			for _, e := range t.expectations {
				v.tests = append(v.tests, e.match.tests...)
			}
		}
	}
	// Output depends on the input port, even where no rule names it.
	for port := range Ports {
		v.tests = append(v.tests, oneOf(InPort, uint32(port)))
	}
	return v
}

// A vocabulary is all that some rules can ask of a packet, and do to it.
type vocabulary struct {
	tests []test
	edits []edit
	// fine asks for two values, not one, from each class of an edited header.
	fine bool
}

func (v *vocabulary) addRules(rules []*Rule) *vocabulary {
	for _, r := range rules {
		v.tests = append(v.tests, r.Match.tests...)
		v.edits = append(v.edits, r.Actions.edits...)
	}
	return v
}

type metadata bool

const zeroMetadata, anyMetadata metadata = false, true

// packets returns every combination of the values that v tells apart.
func (v *vocabulary) packets(m metadata) []Packet {
	packets := make([]Packet, 1)
	for f := range numFields {
		if f.isMetadata() && m == zeroMetadata {
			break
		}
		var extended []Packet
		values := v.values(f)
		for _, p := range packets {
			if !p.carries(f) {
				extended = append(extended, p)
				continue
			}
			for _, p[f] = range values {
				extended = append(extended, p)
			}
		}
		packets = extended
	}
	return packets
}

func (p Packet) carries(f Field) bool {
	p[f] = 1
	return p.Real()[f] == 1
}

// values returns one value of f from each class that the rules treat alike.
func (v *vocabulary) values(f Field) (values []uint32) {
	o := v.observers(f)
	perClass := 1
	if v.fine && o.edited && f != InPort && f != TTL && !f.isMetadata() {
		perClass = 2
	}
	seen := map[string]int{}
	for _, value := range o.candidates(f) {
		if class := o.class(value); seen[class] < perClass && !slices.Contains(values, value) {
			seen[class]++
			values = append(values, value)
		}
	}
	return values
}

// observers is what can happen to the value that a field starts with.
type observers struct {
	// tests may see it, in its own field or in one that it is copied to.
	tests          []test
	edited, sliced bool
	decrements     uint32
}

func (v *vocabulary) observers(f Field) (o observers) {
	linked := []Field{f}
	for i := 0; i < len(linked); i++ {
		for _, e := range v.edits {
			for _, pair := range [][2]Field{{e.to.field, e.from.field}, {e.from.field, e.to.field}} {
				if e.readsAnother() && pair[0] == linked[i] && !slices.Contains(linked, pair[1]) {
					linked = append(linked, pair[1])
				}
			}
		}
	}
	for _, t := range v.tests {
		if slices.Contains(linked, t.field) && !slices.ContainsFunc(o.tests, t.equals) {
			o.tests = append(o.tests, t)
		}
	}
	for _, e := range v.edits {
		if slices.Contains(linked, e.to.field) {
			o.edited, o.sliced = true, o.sliced || !e.to.isWhole()
			if e.op == decrement {
				o.decrements++
				o.tests = append(o.tests, oneOf(TTL, 0, 1))
			}
		}
	}
	return o
}

// class returns what the tests say of a value, and of all that edits can make of it.
func (o observers) class(value uint32) string {
	const low = 1<<lowBits - 1
	var class strings.Builder
	variants := []uint32{value}
	for n := range o.decrements {
		variants = append(variants, value-min(n+1, value))
	}
	if o.sliced {
		class.WriteByte(byte(value & low))
		for bits := range uint32(low + 1) {
			variants = append(variants, value&^low|bits)
		}
	}
	for _, variant := range variants {
		for _, t := range o.tests {
			if t.passes(variant) {
				class.WriteByte('y')
			} else {
				class.WriteByte('n')
			}
		}
	}
	return class.String()
}

// candidates returns values among which every class has two members, if it has
// two at all. Ordinary ones come first.
func (o observers) candidates(f Field) []uint32 {
	switch f {
	case InPort:
		return []uint32{4, 1, 2, 3}
	case OutPort:
		return []uint32{0, 4, 1, 2, 3}
	case Loopback:
		return []uint32{0, 1}
	case EthType:
		return []uint32{IPv4, IPv6, NotIP}
	case Proto:
		return []uint32{UDP, TCP, NoPorts}
	case TTL:
		return o.nearBounds(64, 0xff)
	case SrcPort, DstPort:
		return o.nearBounds(4000+16*uint32(f), 0xffff)
	case Src, Dst:
		return o.nearBounds(198<<24|51<<16|100<<8|16*uint32(f), 0xffffffff)
	default:
		return o.nearBounds(0, 0xffffffff)
	}
}

// nearBounds returns a run of values from each place where a test changes its answer.
func (o observers) nearBounds(ordinary, highest uint32) (values []uint32) {
	bounds := []uint32{ordinary, 0}
	for _, t := range o.tests {
		for _, s := range t.spans {
			bounds = append(bounds, s.low, s.high+1)
		}
	}
	for i, bound := range bounds {
		if slices.Contains(bounds[:i], bound) {
			continue
		}
		for n := range 3<<lowBits + o.decrements {
			values = append(values, min(bound>>lowBits<<lowBits+n, highest))
		}
	}
	return values
}
