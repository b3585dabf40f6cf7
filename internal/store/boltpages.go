package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"slices"
)

// bbolt trusts its file. It maps it, follows page numbers unchecked, and does so in a
// goroutine where a panic or SIGBUS cannot be caught. So the pages are checked here before
// it sees them. This is version 2 of its file format, as in its package internal/common.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2

	pageHeaderSize   = 16 // id, flags, count, overflow
	elementSize      = 16
	bucketHeaderSize = 16 // root, sequence
	metaSize         = 64

	branchPage    = 0x01
	leafPage      = 0x02
	metaPage      = 0x04
	bucketElement = 0x01

	minPageSize, maxPageSize = 1 << 10, 1 << 16
)

var native = binary.NativeEndian

// A meta is the content of page 0 or 1, which commits write in turn.
type meta [metaSize]byte

func (m *meta) hasMagic() bool  { return native.Uint32(m[0:]) == boltMagic }
func (m *meta) pageSize() int64 { return int64(native.Uint32(m[8:])) }
func (m *meta) root() uint64    { return native.Uint64(m[16:]) }
func (m *meta) pages() uint64   { return native.Uint64(m[40:]) }
func (m *meta) txid() uint64    { return native.Uint64(m[48:]) }

func (m *meta) isValid() bool {
	sum := fnv.New64a()
	_, _ = sum.Write(m[:56]) // A hash takes every write.
	return m.hasMagic() && native.Uint32(m[4:]) == boltVersion && native.Uint64(m[56:]) == sum.Sum64()
}

func readMeta(file io.ReaderAt, page, pageSize int64) (m *meta, err error) {
	m = new(meta)
	if _, err = file.ReadAt(m[:], page*pageSize+pageHeaderSize); errors.Is(err, io.EOF) {
		return new(meta), nil
	}
	return m, err
}

func (m *meta) write(file io.WriterAt, page int64) error {
	header := native.AppendUint64(make([]byte, 0, pageHeaderSize+metaSize), uint64(page))
	header = native.AppendUint16(header, metaPage)[:pageHeaderSize]
	_, err := file.WriteAt(append(header, m[:]...), page*m.pageSize())
	return err
}

// metas are the two meta pages of a file.
type metas struct {
	// current is the one that bbolt goes by, and spare is the other, which may be invalid.
	current, spare *meta
	sparePage      int64
}

func readMetas(file io.ReaderAt) (metas, error) {
	first, err := readMeta(file, 0, 0)
	for size := int64(minPageSize); err == nil && size <= maxPageSize; size *= 2 {
		var second *meta
		if second, err = readMeta(file, 1, size); err != nil {
			break
		}
		switch firstFits := first.isValid() && first.pageSize() == size; {
		case second.isValid() && second.pageSize() == size && (!firstFits || second.txid() > first.txid()):
			return metas{second, first, 0}, nil
		case firstFits:
			return metas{first, second, 1}, nil
		}
	}
	if err != nil {
		return metas{}, damaged("%v", err)
	}
	return metas{}, damaged("it has no valid meta page")
}

// checkPages fails unless bbolt can walk the file's tree safely.
func checkPages(file *os.File) (metas, error) {
	info, err := file.Stat()
	if err != nil {
		return metas{}, err
	}
	if info.Size() == 0 {
		return metas{}, damaged("it is empty")
	}
	m, err := readMetas(file)
	if err != nil {
		return m, err
	}
	if m.current.pages() > uint64(info.Size()/m.current.pageSize()) {
		return m, damaged("it is cut short")
	}
	w := pageWalk{file, m.current.pageSize(), make([]bool, m.current.pages())}
	return m, w.page(m.current.root(), nil, nil)
}

type pageWalk struct {
	file     io.ReaderAt
	pageSize int64
	seen     []bool
}

// page checks a page and those below it, whose keys lie from one up to another. Nil is no bound.
func (w pageWalk) page(id uint64, from, to []byte) error {
	if id < 2 || id >= uint64(len(w.seen)) {
		return malformed(id)
	}
	var header [pageHeaderSize]byte
	if _, err := w.file.ReadAt(header[:], int64(id)*w.pageSize); err != nil {
		return damaged("%v", err)
	}
	end := id + 1 + uint64(native.Uint32(header[12:]))
	if native.Uint64(header[:]) != id || end > uint64(len(w.seen)) || slices.Contains(w.seen[id:end], true) {
		return malformed(id)
	}
	for n := id; n < end; n++ {
		w.seen[n] = true
	}
	content := make([]byte, int64(end-id)*w.pageSize)
	if _, err := w.file.ReadAt(content, int64(id)*w.pageSize); err != nil {
		return damaged("%v", err)
	}
	return w.node(id, content, from, to)
}

func malformed(page uint64) error { return damaged("its page %d is malformed", page) }

// node checks the elements of a page, or of a small bucket that lies within one.
func (w pageWalk) node(id uint64, content, from, to []byte) error {
	kind, count := native.Uint16(content[8:]), int(native.Uint16(content[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeaderSize+count*elementSize > len(content) {
		return malformed(id)
	}
	// Going backwards, each key is the bound of the one before.
	for i := count - 1; i >= 0; i-- {
		element := content[pageHeaderSize+i*elementSize:]
		field := func(n int) int64 { return int64(native.Uint32(element[4*n:])) }
		start, keySize, valueSize := field(0), field(1), int64(0)
		if kind == leafPage {
			start, keySize, valueSize = field(1), field(2), field(3)
		}
		if keySize == 0 || start+keySize+valueSize > int64(len(element)) {
			return malformed(id)
		}
		key, value := element[start:][:keySize], element[start+keySize:][:valueSize]
		var err error
		switch {
		case bytes.Compare(key, from) < 0 || to != nil && bytes.Compare(key, to) >= 0:
			err = malformed(id)
		case kind == branchPage:
			err = w.page(native.Uint64(element[8:]), key, to)
		case field(0)&bucketElement != 0:
			err = w.bucket(id, value)
		}
		if err != nil {
			return err
		}
		to = key
	}
	return nil
}

func (w pageWalk) bucket(id uint64, value []byte) error {
	if len(value) >= bucketHeaderSize && native.Uint64(value) != 0 {
		return w.page(native.Uint64(value), nil, nil)
	}
	if len(value) < bucketHeaderSize+pageHeaderSize || native.Uint16(value[bucketHeaderSize+8:]) != leafPage {
		return malformed(id)
	}
	return w.node(id, value[bucketHeaderSize:], nil, nil)
}
