package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A TextRef names one version of a document's text. The versions of a family
// are one whole text and the splices made to it since, so the live document and
// its history share what they have in common.
type TextRef struct {
	Family  string `json:"family"`
	Version uint64 `json:"version"`
	// Length is that of the text, and Cost what the family takes up to this version.
	Length int `json:"length"`
	Cost   int `json:"cost"`
}

// A Splice replaces some bytes of a text.
type Splice struct {
	Offset, Removed int
	Inserted        []byte
}

const (
	// maxVersions bounds the work of reading a text.
	maxVersions = 1024
	// versionCost is about what a backend spends on a key.
	versionCost = 128
)

// Difference returns the one splice that lies between the common start and the
// common end of two texts.
func Difference(before, after []byte) Splice {
	const stride = 4096
	shorter, start, end := min(len(before), len(after)), 0, 0
	for _, step := range []int{stride, 1} {
		for start+step <= shorter && bytes.Equal(before[start:start+step], after[start:start+step]) {
			start += step
		}
	}
	for _, step := range []int{stride, 1} {
		for start+end+step <= shorter && bytes.Equal(before[len(before)-end-step:len(before)-end], after[len(after)-end-step:len(after)-end]) {
			end += step
		}
	}
	return Splice{Offset: start, Removed: len(before) - start - end, Inserted: after[start : len(after)-end]}
}

func familyPrefix(family string) string { return textPrefix + family + "/" }

func (r TextRef) key() string { return numbered(familyPrefix(r.Family), r.Version) }

func newFamily(text []byte) TextRef {
	return TextRef{Family: rand.Text()[:16], Length: len(text), Cost: len(text) + versionCost}
}

// spliced returns the next version, and whether it is worth more than a new family.
func (r TextRef) spliced(splices []Splice) (next TextRef, worthwhile bool, err error) {
	inserted := versionCost
	for _, s := range splices {
		if s.Offset < 0 || s.Removed < 0 || s.Offset+s.Removed > r.Length {
			return r, false, fmt.Errorf("a splice of %d bytes at %d lies outside a text of %d", s.Removed, s.Offset, r.Length)
		}
		r.Length += len(s.Inserted) - s.Removed
		inserted += len(s.Inserted)
	}
	r.Version++
	r.Cost += inserted
	return r, r.Version < maxVersions && inserted < r.Length/2 && r.Cost < 2*r.Length, nil
}

// encodeSplices writes each as uvarints of its offset, removed and inserted bytes, and then those.
func encodeSplices(splices []Splice) (value []byte) {
	for _, s := range splices {
		for _, n := range []int{s.Offset, s.Removed, len(s.Inserted)} {
			value = binary.AppendUvarint(value, uint64(n))
		}
		value = append(value, s.Inserted...)
	}
	return value
}

var errNoText = errors.New("its text is missing")

// readText returns a version. The last of the family's pairs may be unwritten so far.
func readText(ctx context.Context, from backend, r TextRef, unwritten []pair) ([]byte, error) {
	wanted := span{familyPrefix(r.Family), only(r.key()).to}
	for _, p := range slices.Backward(unwritten) {
		if p.key >= wanted.from && p.key < only(r.key()).to {
			wanted.to = p.key
		}
	}
	versions, err := from.read(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, p := range unwritten {
		if p.key >= wanted.to && p.key <= r.key() {
			versions = append(versions, p)
		}
	}
	if uint64(len(versions)) != r.Version+1 {
		return nil, errNoText
	}
	text, err := splice(versions[0].value, versions[1:])
	if err == nil && len(text) != r.Length {
		err = errMalformed
	}
	return text, err
}

// splice copies the text once, however many versions there are.
func splice(base []byte, versions []pair) ([]byte, error) {
	if len(versions) == 0 {
		return base, nil
	}
	pieces := [][]byte{base}
	// cut returns the index of the piece that starts at an offset, or -1 past the end.
	cut := func(offset uint64) int {
		for i, piece := range pieces {
			if offset < uint64(len(piece)) {
				if offset == 0 {
					return i
				}
				pieces = slices.Replace(pieces, i, i+1, piece[:offset], piece[offset:])
				return i + 1
			}
			offset -= uint64(len(piece))
		}
		if offset > 0 {
			return -1
		}
		return len(pieces)
	}
	for _, version := range versions {
		for d := (decoder{rest: version.value}); len(d.rest) > 0; {
			offset, removed, inserted := d.number(), d.number(), d.bytes()
			from, to := cut(offset), cut(offset+removed)
			if d.err != nil || from < 0 || to < from {
				return nil, errMalformed
			}
			pieces = slices.Replace(pieces, from, to, inserted)
		}
	}
	return bytes.Join(pieces, nil), nil
}
