package flowspace

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// The tests compare with brute force on three fields, of which 3 bits each are used.
var small = []Field{SrcPort, DstPort, CtDstPort}

func drawSet(t *rapid.T, width int) Set {
	number := rapid.Uint64Range(0, 1<<width-1)
	s := Of(rapid.SliceOfN(number, 1, 12).Draw(t, "members")...)
	if rapid.Bool().Draw(t, "range") {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		s = Range(V(min(a, b)), V(max(a, b)))
	}
	if rapid.Bool().Draw(t, "masked") {
		mask := number.Draw(t, "mask")
		s = s.Intersect(Masked(Pattern{V(s.Min().Lo & mask), V(mask)}, width))
	}
	return s
}

func drawBox(t *rapid.T) (b Box) {
	for _, f := range small {
		if rapid.Bool().Draw(t, "limited") {
			b = b.Set(f, drawSet(t, 3))
		}
	}
	return b
}

func drawMatch(t *rapid.T) Match { return rapid.SliceOfN(rapid.Custom(drawBox), 1, 3).Draw(t, "match") }

// everyPacket includes the value 8, which stands for all that no box names.
func everyPacket(visit func(p *Packet)) {
	for n := range uint64(9 * 9 * 9) {
		p := usual
		p[small[0]], p[small[1]], p[small[2]] = V(n%9), V(n/9%9), V(n/81)
		visit(&p)
	}
}

func TestSetsAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawSet(t, 6), drawSet(t, 6)
		overlaps, contains := false, true
		hull, exact := a.Hull(b)
		for n := range uint64(65) {
			v := V(n)
			overlaps = overlaps || a.Has(v) && b.Has(v)
			contains = contains && (a.Has(v) || !b.Has(v))
			require.Equal(t, a.Has(v) && b.Has(v), a.Intersect(b).Has(v))
			pieces := slices.DeleteFunc(a.Minus(b), func(s Set) bool { return !s.Has(v) })
			require.Equal(t, a.Has(v) && !b.Has(v), len(pieces) == 1)
			require.LessOrEqual(t, len(pieces), 1)
			if n < 64 {
				require.Equal(t, a.Has(v), slices.ContainsFunc(a.Patterns(6), func(p Pattern) bool { return p.Fits(v) }))
			}
			if a.Has(v) {
				require.True(t, a.Known().Fits(v))
				require.False(t, v.Less(a.Min()))
			}
			if either := a.Has(v) || b.Has(v); either || exact {
				require.Equal(t, either, hull.Has(v))
			}
		}
		require.Equal(t, overlaps, a.Overlaps(b))
		require.Equal(t, contains, a.Contains(b))
	})
}

func TestRangesTakeTheFewestPrefixes(t *testing.T) {
	for _, c := range []struct{ lo, hi, masks uint64 }{
		{80, 80, 1}, {0, 65535, 1}, {1024, 65535, 6}, {1000, 1999, 7}, {1, 65534, 30}, {8000, 8100, 4},
	} {
		assert.Len(t, Range(V(c.lo), V(c.hi)).Patterns(16), int(c.masks), "%d..%d", c.lo, c.hi)
	}
	assert.Equal(t, []Pattern{{}}, Range(Value{}, Ones(128)).Patterns(128))
}

func TestStateBitsStayOnePattern(t *testing.T) {
	reply := Pattern{V(CtRpl), V(CtRpl)}
	assert.Equal(t, []Pattern{reply}, CtState.Patterns(Masked(reply, 8).Intersect(CtState.Domain())))
}

func TestRelationsAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, n := drawMatch(t), drawMatch(t)
		var both, onlyM, onlyN bool
		everyPacket(func(p *Packet) {
			both, onlyM, onlyN = both || m.Has(p) && n.Has(p), onlyM || m.Has(p) && !n.Has(p), onlyN || n.Has(p) && !m.Has(p)
		})
		want := Equal
		switch {
		case !both:
			want = Disjoint
		case onlyM && onlyN:
			want = Intersect
		case onlyM || onlyN:
			want = Contain
		}
		s := Search{Budget: 1 << 20}
		require.Equal(t, want, s.Relate(m, n))
		var p Packet
		if s.Outside(m, n, &p) {
			require.True(t, m.Has(&p) && !n.Has(&p))
			require.Equal(t, p, p.Pack().Packet())
		}
	})
}

func TestLaterFragmentsHaveNoPorts(t *testing.T) {
	s := Search{Budget: 100}
	later, web := Match{{{IPFrag, Of(FragAny | FragLater)}}}, Match{{{DstPort, Of(80)}}}
	assert.Equal(t, Disjoint, s.Relate(later, web))
}

func drawEdits(t *rapid.T) (es Edits) {
	slice := func(bits int) Slice {
		f := rapid.SampledFrom(small).Draw(t, "field")
		if bits == 3 {
			return f.Whole()
		}
		return Slice{f, rapid.IntRange(0, 3-bits).Draw(t, "offset"), bits}
	}
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		bits := rapid.IntRange(1, 3).Draw(t, "bits")
		switch dst := slice(bits); rapid.IntRange(0, 2).Draw(t, "op") {
		case 0:
			es = append(es, SetBits(dst.Field, Pattern{V(rapid.Uint64Range(0, 7).Draw(t, "to")).And(dst.Mask()), dst.Mask()}))
		case 1:
			es = append(es, CopyOf(dst, slice(bits)))
		default:
			es = append(es, Swap(dst, slice(bits))...)
		}
	}
	return es
}

func TestEditsAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		es, b := drawEdits(t), drawBox(t)
		before, after := es.Preimage(Match{b}), es.Image(b)
		everyPacket(func(p *Packet) {
			edited := *p
			es.Apply(&edited)
			if b.Has(&edited) != before.Has(p) || b.Has(p) && !after.Has(&edited) {
				t.Fatalf("wrong for %v", []Value{p[small[0]], p[small[1]], p[small[2]]})
			}
		})
	})
}

func TestDecrement(t *testing.T) {
	dec := Edits{{Op: Decrement, Dst: IPTTL.Whole()}}
	assert.True(t, dec.Preimage(Match{{{IPTTL, Of(5, 255)}}}).Same(Match{{{IPTTL, Of(6)}}}))
	assert.True(t, Match{dec.Image(Box{{IPTTL, Of(0, 5)}})}.Same(Match{{{IPTTL, Of(4)}}}))
}

func TestIndexAgreesWithAScanAndKeepsOldVersions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		boxes := rapid.SliceOfN(rapid.Custom(drawBox), 20, 150).Draw(t, "boxes")
		var full Index[int]
		for i, b := range boxes {
			full = full.Insert([]Entry[int]{{Box: b, Item: i, Class: 1 << (i % 2), Rank: uint32(i)}})
		}
		thinned := full
		for i := 0; i < len(boxes); i += 3 {
			thinned = thinned.Delete(boxes[i], i)
		}
		query := drawBox(t)
		var p Packet
		query.Corner(&p)
		overlapping, holding := map[int]bool{}, map[int]bool{}
		full.Overlapping(query, 1, func(e *Entry[int]) bool { overlapping[e.Item] = true; return true })
		thinned.HoldingUpTo(&p, AnyClass, new(uint32(100)), func(e *Entry[int]) bool { holding[e.Item] = true; return true })
		for i, b := range boxes {
			require.Equal(t, i%2 == 0 && b.Overlaps(query), overlapping[i])
			require.Equal(t, i%3 != 0 && i <= 100 && b.Has(&p), holding[i])
		}
	})
}

func TestLayerFindsTheHighestEarlierOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		matches := rapid.SliceOfN(rapid.Custom(drawMatch), 1, 40).Draw(t, "matches")
		var ranks []int32
		Layer(matches, func(i int, floor int32) int32 {
			var want int32
			for j := range i {
				if matches[j].Overlaps(matches[i]) {
					want = max(want, ranks[j])
				}
			}
			require.Equal(t, want, floor)
			ranks = append(ranks, floor+1)
			return floor + 1
		})
	})
}
