package document

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/module"
)

type position struct{ line, column int32 }

type kind uint8

const (
	null kind = iota
	scalar
	list
	mapping
)

// A node is a value of either format.
type node struct {
	text string
	// children holds a list's items, or a mapping's keys and values in turn.
	children []node
	position
	kind kind
	// quoted tells a string from a scalar that may be a number or a boolean.
	quoted bool
}

// entries yields the keys and values of a mapping.
func (n *node) entries() iter.Seq2[*node, *node] {
	return func(yield func(key, value *node) bool) {
		for i := 0; i+1 < len(n.children); i += 2 {
			if !yield(&n.children[i], &n.children[i+1]) {
				return
			}
		}
	}
}

// scalars yields the single values in n, without the keys of mappings.
func (n *node) scalars() iter.Seq[*node] { return func(yield func(*node) bool) { n.eachScalar(yield) } }

func (n *node) eachScalar(yield func(*node) bool) bool {
	for i := range n.children {
		if (n.kind == list || i%2 == 1) && !n.children[i].eachScalar(yield) {
			return false
		}
	}
	return n.kind != scalar || yield(n)
}

// countItems counts the items of all the lists in n, and the entries of mappings that
// are too long to be a struct's.
func (n *node) countItems() (count int) {
	const longestStruct = 32
	if n.kind == list {
		count = len(n.children)
	} else if len(n.children) > 2*longestStruct {
		count = len(n.children) / 2
	}
	for i := range n.children {
		count += n.children[i].countItems()
	}
	return count
}

// entry returns a key of a mapping and its value, or nils.
func (n *node) entry(name string) (key, value *node) {
	if n.kind == mapping {
		for key, value := range n.entries() {
			if key.text == name {
				return key, value
			}
		}
	}
	return nil, nil
}

// items reads n as a list: a lone value is a list of one.
func (n *node) items() []node {
	if n.kind == list || n.kind == null {
		return n.children
	}
	return []node{*n}
}

// find follows a path as far as the tree has it.
func (n *node) find(path module.Path) *node {
	for rest := string(path); rest != ""; {
		var next *node
		if index, ok := strings.CutPrefix(rest, "["); ok {
			index, rest, _ = strings.Cut(index, "]")
			i, err := strconv.Atoi(index)
			if items := n.items(); err == nil && i >= 0 && i < len(items) {
				next = &items[i]
			}
		} else {
			rest = strings.TrimPrefix(rest, ".")
			end := strings.IndexAny(rest, ".[")
			if end < 0 {
				end = len(rest)
			}
			_, next = n.entry(rest[:end])
			rest = rest[end:]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// String describes n for a message.
func (n *node) String() string {
	switch n.kind {
	case null:
		return "nothing"
	case list:
		return "a list"
	case mapping:
		return "a mapping"
	}
	const shown = 60
	if len(n.text) > shown {
		return fmt.Sprintf("%.*q...", shown, n.text)
	}
	return strconv.Quote(n.text)
}
