package wire

import (
	"encoding/binary"
	"fmt"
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
