package wire

import (
	"bytes"
	"errors"
	"fmt"
)

// ErrMalformed is returned for bytes that are not valid OpenFlow.
var ErrMalformed = errors.New("malformed OpenFlow")

// decoder reads big-endian values. After a failure it gives only zeros, so
// that a caller can read a whole structure and check once at the end.
type decoder struct {
	rest []byte
	err  *error // shared with the decoders of nested structures
}

func newDecoder(b []byte) decoder { return decoder{rest: b, err: new(error)} }

func (d *decoder) fail(format string, args ...any) {
	if *d.err == nil {
		*d.err = fmt.Errorf(format, args...)
	}
	d.rest = nil
}

func (d *decoder) more() bool { return len(d.rest) > 0 && *d.err == nil }

// take returns the next n bytes, without copying them.
func (d *decoder) take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail("a length of %d where %d bytes are left", n, len(d.rest))
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) skip(n int)      { d.take(n) }
func (d *decoder) takeAll() []byte { return d.take(len(d.rest)) }
func (d *decoder) uint8() uint8    { return uint8(valueOf(d.take(1)).Lo) }
func (d *decoder) uint16() uint16  { return uint16(valueOf(d.take(2)).Lo) }
func (d *decoder) uint32() uint32  { return uint32(valueOf(d.take(4)).Lo) }
func (d *decoder) uint64() uint64  { return valueOf(d.take(8)).Lo }

// text reads a NUL-padded string of n bytes.
func (d *decoder) text(n int) string {
	s, _, _ := bytes.Cut(d.take(n), []byte{0})
	return string(s)
}

// nested returns a decoder for the next n bytes.
func (d *decoder) nested(n int) decoder { return decoder{rest: d.take(n), err: d.err} }

// record reads a structure that starts with its own 16-bit length.
func (d *decoder) record() decoder { return d.nested(int(d.uint16()) - 2) }

// tlv reads a structure that starts with a type and a length, and then the
// padding that its length may leave out.
func (d *decoder) tlv() (kind uint16, body decoder) {
	kind = d.uint16()
	length := int(d.uint16())
	body = d.nested(length - 4)
	d.skip(min(padded(length)-length, len(d.rest)))
	return kind, body
}
