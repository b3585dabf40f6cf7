// Package table keeps immutable rows under any number of keys. A copy takes
// constant time, so a change works on its own, and a refusal needs no undo.
package table

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/support/cow"
)

// An Index is one way of finding rows.
type Index uint8

// A Key files a row under a value of an index.
type Key struct {
	Index Index
	Value string
	// Rank orders the rows of one value. Those of equal rank come oldest first.
	Rank uint64
}

// A Table holds rows of one type.
type Table[T any] struct{ entries *btree.BTreeG[entry[T]] }

type entry[T any] struct {
	Key
	serial uint64
	row    *T
}

// New returns an empty table.
func New[T any]() Table[T] {
	return Table[T]{cow.New(func(a, b entry[T]) bool {
		if a.Index != b.Index {
			return a.Index < b.Index
		}
		return cmp.Or(strings.Compare(a.Value, b.Value), cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.serial, b.serial)) < 0
	})}
}

// Clone returns a table that can be changed while others read this one.
func (t Table[T]) Clone() Table[T] { return Table[T]{cow.Clone(t.entries)} }

// Insert files a row. Its serial is unique, and greater than those of older rows.
func (t Table[T]) Insert(row *T, serial uint64, keys []Key) {
	for _, key := range keys {
		t.entries.ReplaceOrInsert(entry[T]{key, serial, row})
	}
}

// Remove undoes an Insert.
func (t Table[T]) Remove(serial uint64, keys []Key) {
	for _, key := range keys {
		t.entries.Delete(entry[T]{Key: key, serial: serial})
	}
}

// Find yields the rows under a value. The table must not change meanwhile.
func (t Table[T]) Find(index Index, value string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		t.entries.AscendGreaterOrEqual(entry[T]{Key: Key{Index: index, Value: value}}, func(e entry[T]) bool {
			return e.Index == index && e.Value == value && yield(e.row)
		})
	}
}

// Down yields the rows under a key's value, from its rank downwards.
func (t Table[T]) Down(from Key) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		t.entries.DescendLessOrEqual(entry[T]{Key: from, serial: math.MaxUint64}, func(e entry[T]) bool {
			return e.Index == from.Index && e.Value == from.Value && yield(e.row)
		})
	}
}

// First returns the first row under a value, or nil.
func (t Table[T]) First(index Index, value string) *T {
	for row := range t.Find(index, value) {
		return row
	}
	return nil
}
