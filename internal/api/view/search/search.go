// Package search matches what someone types into a search box.
package search

import (
	"slices"
	"strings"
)

// Text is what a [Query] looks through.
type Text string

// In joins the parts of an item, so that no word spans two of them.
func In(parts ...string) Text { return Text(strings.ToLower(strings.Join(parts, "\n"))) }

// A Query is words that must all occur, in any order and case. The empty one finds everything.
type Query []string

// For reads a query.
func For(typed string) Query {
	words := strings.Fields(strings.ToLower(typed))
	slices.Sort(words)
	return slices.Compact(words)
}

// Finds reports whether the text has every word.
func (q Query) Finds(text Text) bool {
	return !slices.ContainsFunc(q, func(word string) bool { return !strings.Contains(string(text), word) })
}
