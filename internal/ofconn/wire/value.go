package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"net/netip"
)

// Value is the value or mask of a field, aligned to the low bits of Lo.
type Value struct{ Hi, Lo uint64 }

// Uint returns n as a Value.
func Uint(n uint64) Value { return Value{Lo: n} }

// IP returns an IPv4 address as a 32-bit Value and an IPv6 address as a
// 128-bit one.
func IP(addr netip.Addr) Value { return valueOf(addr.AsSlice()) }

// MAC returns an Ethernet address as a Value.
func MAC(addr [6]byte) Value { return valueOf(addr[:]) }

// Ones returns the mask of n bits that starts at bit offset.
func Ones(offset, n int) Value {
	return lowOnes(offset + n).andNot(lowOnes(offset))
}

func lowOnes(n int) Value {
	if n > 64 {
		return Value{Hi: 1<<(n-64) - 1, Lo: 1<<64 - 1}
	}
	return Value{Lo: 1<<n - 1}
}

// String returns v in hexadecimal.
func (v Value) String() string {
	if v.Hi == 0 {
		return fmt.Sprintf("%#x", v.Lo)
	}
	return fmt.Sprintf("%#x%016x", v.Hi, v.Lo)
}

func (v Value) isZero() bool         { return v == Value{} }
func (v Value) and(w Value) Value    { return Value{v.Hi & w.Hi, v.Lo & w.Lo} }
func (v Value) andNot(w Value) Value { return Value{v.Hi &^ w.Hi, v.Lo &^ w.Lo} }
func (v Value) or(w Value) Value     { return Value{v.Hi | w.Hi, v.Lo | w.Lo} }

// slice returns the n bits of v that start at offset; n is at most 64.
func (v Value) slice(offset, n int) uint64 {
	if offset >= 64 {
		return v.Hi >> (offset - 64) & (1<<n - 1)
	}
	return (v.Lo>>offset | v.Hi<<(64-offset)) & (1<<n - 1)
}

// runs yields the offset and length of each run of ones, in pieces of at most 64.
func (v Value) runs() iter.Seq2[int, int] {
	return func(yield func(offset, n int) bool) {
		for offset := 0; offset < 128; {
			window := v.slice(offset, 64)
			n := bits.TrailingZeros64(^window)
			if n > 0 && !yield(offset, n) {
				return
			}
			offset += max(n, bits.TrailingZeros64(window))
		}
	}
}

func (v Value) bytes() (b [16]byte) {
	binary.BigEndian.PutUint64(b[:8], v.Hi)
	binary.BigEndian.PutUint64(b[8:], v.Lo)
	return b
}

// appendTo appends the low size bytes of v.
func (v Value) appendTo(b []byte, size int) []byte {
	all := v.bytes()
	return append(b, all[16-size:]...)
}

// valueOf reads a big-endian number of at most 16 bytes.
func valueOf[B ~string | ~[]byte](b B) (v Value) {
	for i := range len(b) {
		v = Value{Hi: v.Hi<<8 | v.Lo>>56, Lo: v.Lo<<8 | uint64(b[i])}
	}
	return v
}

// isPrefix reports whether v is a run of ones at the top of a field of the
// given width, and how long the run is.
func (v Value) isPrefix(width int) (length int, ok bool) {
	length = bits.OnesCount64(v.Hi) + bits.OnesCount64(v.Lo)
	return length, length <= width && v == Ones(width-length, length)
}
