// Package cow makes copy-on-write B-trees for state that is never changed once
// it has been shared.
package cow

import (
	"iter"
	"sync"

	"github.com/google/btree"
)

// New returns an empty tree. Its nodes are small, as each change copies a path of them.
func New[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	const degree = 16 // A power of two, so that a node that fills up does not outgrow its slice by one.
	return btree.NewG(degree, less)
}

// Cloning writes to the original, which readers don't mind but another clone does.
var cloning sync.Mutex

// Clone returns a copy of t in constant time. It is safe while others read or clone t.
func Clone[T any](t *btree.BTreeG[T]) *btree.BTreeG[T] {
	cloning.Lock()
	defer cloning.Unlock()
	return t.Clone()
}

// All yields the items of t in order.
func All[T any](t *btree.BTreeG[T]) iter.Seq[T] {
	return func(yield func(T) bool) { t.Ascend(yield) }
}
