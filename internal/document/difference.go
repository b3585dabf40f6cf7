package document

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// MaxCompared is the size of the largest document that [Differences] reads.
const MaxCompared = 1 << 20

// A Difference is one edit to a document. Before is empty for what is added, and After for what is removed.
type Difference struct {
	// Path is as in "spec.rules[ssh].ports". An item is named by its id or name, or else by its place from 1.
	Path          string
	Before, After string
	// Reordered says that the items which a list keeps are in another order.
	Reordered bool
}

// Differences compares two texts of a document by their values. It reports false if either is too large, or is none.
func Differences(before, after []byte) (differences []Difference, compared bool) {
	var roots [2]*node
	for i, text := range [][]byte{before, after} {
		if len(text) > MaxCompared {
			return nil, false
		}
		parts := parse(text, 1, &report{})
		if len(parts) != 1 {
			return nil, false
		}
		roots[i] = parts[0].root
	}
	return appendDifferences(nil, "", roots[0], roots[1]), true
}

func appendDifferences(all []Difference, path string, before, after *node) []Difference {
	switch {
	case before == nil || after == nil:
		return append(all, Difference{Path: path, Before: inline(before), After: inline(after)})
	case before.kind == list || after.kind == list:
		return appendItems(all, path, before.items(), after.items())
	case before.kind != mapping || after.kind != mapping:
		if was, now := inline(before), inline(after); was != now {
			all = append(all, Difference{Path: path, Before: was, After: now})
		}
		return all
	}
	under := func(key *node) string { return strings.TrimPrefix(path+"."+key.text, ".") }
	old := make(map[string]*node, len(before.children)/2)
	for key, value := range before.entries() {
		old[key.text] = value
	}
	for key, value := range after.entries() {
		all = appendDifferences(all, under(key), old[key.text], value)
		delete(old, key.text)
	}
	for key, value := range before.entries() {
		if old[key.text] != nil {
			all = appendDifferences(all, under(key), value, nil)
		}
	}
	return all
}

// appendItems pairs the items of two lists by their names, or else by all that they say. If one is left on each side, that has been edited.
func appendItems(all []Difference, path string, before, after []node) []Difference {
	unpaired := map[string][]int{}
	for i := range before {
		identity := identify(&before[i])
		unpaired[identity] = append(unpaired[identity], i)
	}
	pairs, isKept := make([]*node, len(after)), make([]bool, len(before))
	var order, added []int
	for i := range after {
		identity := identify(&after[i])
		if waiting := unpaired[identity]; len(waiting) > 0 {
			pairs[i], isKept[waiting[0]], order, unpaired[identity] = &before[waiting[0]], true, append(order, waiting[0]), waiting[1:]
		} else {
			added = append(added, i)
		}
	}
	if len(added) == 1 && len(before) == len(after) && !isKept[added[0]] && after[added[0]].kind == mapping && nameOf(&after[added[0]]) == "" {
		pairs[added[0]], isKept[added[0]] = &before[added[0]], true
	}
	item := func(n *node, i int) string {
		if n.kind != mapping {
			return path
		}
		return path + "[" + cmp.Or(nameOf(n), strconv.Itoa(i+1)) + "]"
	}
	for i := range after {
		all = appendDifferences(all, item(&after[i], i), pairs[i], &after[i])
	}
	for i := range before {
		if !isKept[i] {
			all = appendDifferences(all, item(&before[i], i), &before[i], nil)
		}
	}
	if !slices.IsSorted(order) {
		all = append(all, Difference{Path: path, Reordered: true})
	}
	return all
}

func nameOf(n *node) string {
	for _, key := range []string{"id", "name"} {
		if _, value := n.entry(key); value != nil && value.kind == scalar {
			return value.text
		}
	}
	return ""
}

func identify(n *node) string {
	if name := nameOf(n); name != "" {
		return "[" + name + "]"
	}
	return inline(n)
}

// inline writes a value on one line, much as YAML would.
func inline(n *node) string {
	if n == nil {
		return ""
	}
	var parts []string
	switch n.kind {
	case null:
		return "null"
	case scalar:
		return cmp.Or(n.text, `""`)
	case list:
		for i := range n.children {
			parts = append(parts, inline(&n.children[i]))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for key, value := range n.entries() {
		parts = append(parts, key.text+": "+inline(value))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
