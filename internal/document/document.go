// Package document reads transaction files, in YAML or JSON.
//
// Both formats become one small tree in which every scalar is text. The place
// that a scalar is read into gives it its type, so "match: 1" is a match and a
// datapath id keeps its leading zeros. A [Document] holds no tree once it is built: what needs
// one later reads the document's [Source] again.
package document

import (
	"sync/atomic"

	"github.com/flowpact/flowpact/module"
)

// Limits on what [Read] accepts.
const (
	// MaxSize is the largest file, in bytes.
	MaxSize = 256 << 20
	// MaxDepth is how deep lists and mappings may nest.
	MaxDepth = 64
	// MaxAliasValues and MaxAliasBytes bound what YAML aliases may add to a file.
	MaxAliasValues = 1_000_000
	MaxAliasBytes  = 64 << 20
	// MaxName is the longest transaction name or rule id, in bytes.
	MaxName = 200
	// MaxErrors is how many mistakes are reported before the rest are only counted.
	MaxErrors = 20
)

// RawModule names the module whose documents hold "rules" instead of a "spec".
const RawModule = "flows"

// SwitchModule marks a document that describes a switch, and has no priority.
const SwitchModule = "switch"

// A Document asks a module for one transaction. It does not change once read.
type Document struct {
	Name     string
	Module   string
	Priority int
	// Switches holds datapath ids and descriptions as written. Empty means all.
	Switches []string
	After    []string
	// Shadowed is empty if the document leaves it to the module.
	Shadowed module.Shadowed
	// Audit says that its drops are events, and drop nothing.
	Audit  bool
	Expect []Expectation
	// Acknowledge holds the keys of the warnings that are meant.
	Acknowledge []string
	// Revision is the one that the file says it was edited from, if it does. Source does not have it.
	Revision *uint64

	// File and Line tell where the document's first key is.
	File string
	Line int
	// Source is the text as it was read. [Document.Whole] has what was appended too.
	Source Source

	raw       module.RuleList
	ruleLines []int32
	rulesSpan span
	appendix  appendix
	// unused holds the tree that it was read into, until a [Spec] takes that.
	unused *atomic.Pointer[node]
	// root is set only if Source is no document.
	root *node
}

// Source is the text of one document.
type Source struct {
	File string
	// Line is the line of the file on which Text starts.
	Line int
	// Text is UTF-8. It is the author's own, unless the document shared its
	// YAML with others in a list: then it is JSON with the same line numbers.
	Text []byte
}

// JSON returns the document as one compact JSON object.
func (d *Document) JSON() []byte { return appendJSON(nil, d.tree(), nil) }

// MarshalJSON implements [encoding/json.Marshaler].
func (d *Document) MarshalJSON() ([]byte, error) { return d.JSON(), nil }

// tree reads the source again. That cannot fail, as it has been read before.
func (d *Document) tree() *node {
	if d.root != nil {
		return d.root
	}
	parts := parse(d.Whole().Text, d.Source.Line, &report{})
	if len(parts) != 1 {
		return &node{kind: mapping, position: position{line: int32(d.Line)}}
	}
	return parts[0].root
}
