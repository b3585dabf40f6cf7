// Package flowspace does arithmetic on sets of packets.
//
// A [Set] holds values of one field, a [Box] is a product of such sets, and a
// [Match] is a union of boxes. All three are immutable and exact. Nothing here
// subtracts one table from another: questions are answered by a [Search] for one
// packet that proves the answer.
package flowspace

import (
	"cmp"
	"encoding/binary"
	"math/bits"
)

// Value is the content of a field, which has at most 128 bits.
type Value struct{ Hi, Lo uint64 }

// V returns n as a Value.
func V(n uint64) Value { return Value{Lo: n} }

// Ones returns the value whose low n bits are set.
func Ones(n int) Value { return Value{}.Not().Shr(128 - n) }

// FromBytes reads up to 16 big-endian bytes.
func FromBytes(b []byte) Value {
	var full [16]byte
	copy(full[16-len(b):], b)
	return Value{binary.BigEndian.Uint64(full[:8]), binary.BigEndian.Uint64(full[8:])}
}

// Bytes returns v in big-endian order.
func (v Value) Bytes() (b [16]byte) {
	binary.BigEndian.PutUint64(b[:8], v.Hi)
	binary.BigEndian.PutUint64(b[8:], v.Lo)
	return b
}

// And returns v & w.
func (v Value) And(w Value) Value { return Value{v.Hi & w.Hi, v.Lo & w.Lo} }

// AndNot returns v &^ w.
func (v Value) AndNot(w Value) Value { return Value{v.Hi &^ w.Hi, v.Lo &^ w.Lo} }

// Or returns v | w.
func (v Value) Or(w Value) Value { return Value{v.Hi | w.Hi, v.Lo | w.Lo} }

// Xor returns v ^ w.
func (v Value) Xor(w Value) Value { return Value{v.Hi ^ w.Hi, v.Lo ^ w.Lo} }

// Not returns ^v.
func (v Value) Not() Value { return Value{^v.Hi, ^v.Lo} }

// Shl returns v << n.
func (v Value) Shl(n int) Value {
	if n >= 64 {
		return Value{Hi: v.Lo << (n - 64)}
	}
	return Value{v.Hi<<n | v.Lo>>(64-n), v.Lo << n}
}

// Shr returns v >> n.
func (v Value) Shr(n int) Value {
	if n >= 64 {
		return Value{Lo: v.Hi >> (n - 64)}
	}
	return Value{v.Hi >> n, v.Lo>>n | v.Hi<<(64-n)}
}

// Next returns v + 1, wrapping around.
func (v Value) Next() Value {
	lo, carry := bits.Add64(v.Lo, 1, 0)
	return Value{v.Hi + carry, lo}
}

// Prev returns v - 1, wrapping around.
func (v Value) Prev() Value {
	lo, borrow := bits.Sub64(v.Lo, 1, 0)
	return Value{v.Hi - borrow, lo}
}

// IsZero reports whether no bit is set.
func (v Value) IsZero() bool { return v.Hi|v.Lo == 0 }

// Bit reports whether bit i, counted from the least significant, is set.
func (v Value) Bit(i int) bool {
	if i >= 64 {
		return v.Hi>>(i-64)&1 != 0
	}
	return v.Lo>>i&1 != 0
}

// Less reports whether v < w.
func (v Value) Less(w Value) bool { return v.Hi < w.Hi || v.Hi == w.Hi && v.Lo < w.Lo }

// Compare orders values as numbers.
func (v Value) Compare(w Value) int {
	if v.Hi != w.Hi {
		return cmp.Compare(v.Hi, w.Hi)
	}
	return cmp.Compare(v.Lo, w.Lo)
}

// Len returns the number of bits that v needs.
func (v Value) Len() int {
	if v.Hi != 0 {
		return 64 + bits.Len64(v.Hi)
	}
	return bits.Len64(v.Lo)
}

// TrailingZeros returns the index of the lowest set bit, or 128.
func (v Value) TrailingZeros() int {
	if v.Lo != 0 {
		return bits.TrailingZeros64(v.Lo)
	}
	return 64 + bits.TrailingZeros64(v.Hi)
}

func bit(i int) Value { return V(1).Shl(i) }

func lesser(a, b Value) Value {
	if b.Less(a) {
		return b
	}
	return a
}

func greater(a, b Value) Value {
	if a.Less(b) {
		return b
	}
	return a
}

// A Pattern stands for the values x with x&Mask == Value.
type Pattern struct{ Value, Mask Value }

// Fits reports whether x is one of the pattern's values.
func (p Pattern) Fits(x Value) bool { return x.And(p.Mask) == p.Value }

// Agrees reports whether some value fits both patterns.
func (p Pattern) Agrees(q Pattern) bool { return p.Value.Xor(q.Value).And(p.Mask).And(q.Mask).IsZero() }

// with joins two patterns that agree.
func (p Pattern) with(q Pattern) Pattern { return Pattern{p.Value.Or(q.Value), p.Mask.Or(q.Mask)} }

// Overwrite returns p with the bits that q fixes replaced by q's.
func (p Pattern) Overwrite(q Pattern) Pattern { return p.without(q.Mask).with(q) }

func (p Pattern) without(mask Value) Pattern {
	return Pattern{p.Value.AndNot(mask), p.Mask.AndNot(mask)}
}

// Moved returns the n bits of p at offset from, placed at offset to.
func (p Pattern) Moved(from, to, n int) Pattern {
	move := func(v Value) Value { return v.Shr(from).And(Ones(n)).Shl(to) }
	return Pattern{move(p.Value), move(p.Mask)}
}

// ceiling returns the least value at or above x that fits.
func (p Pattern) ceiling(x Value) (Value, bool) {
	wrong := x.Xor(p.Value).And(p.Mask)
	if wrong.IsZero() {
		return x, true
	}
	// Some bit must rise from 0 to 1: the top wrong bit if it is a 0, or else
	// the lowest free 0 above it. Everything below then takes its least value.
	rise := wrong.Len() - 1
	if x.Bit(rise) {
		rise = x.Or(p.Mask).Or(Ones(rise)).Not().TrailingZeros()
		if rise == 128 {
			return Value{}, false
		}
	}
	return x.AndNot(Ones(rise)).Or(bit(rise)).Or(p.Value), true
}
