package document

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/flowpact/flowpact/module"
)

// A Spec is a document as its module sees it. It holds the document's tree once
// that is needed, so keep it for one build only.
type Spec struct {
	doc     *Document
	root    *node
	secrets *Secrets
}

// Spec opens the document for a build.
func (d *Document) Spec() *Spec { return &Spec{doc: d, secrets: new(Secrets)} }

// Decode implements [module.Spec]. Its mistakes are [Errors].
func (s *Spec) Decode(into any) error {
	if rules, ok := into.(*module.RuleList); ok && s.doc.Module == RawModule {
		*rules = s.doc.raw
		return nil
	}
	return subtree{s.doc.File, "spec", s.body(), s.secrets}.Decode(into)
}

// A subtree is a value of a spec that its module hands on for another to decode.
type subtree struct {
	file, name string
	root       *node
	secrets    *Secrets
}

func (p subtree) Decode(into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return errors.New("a spec decodes only into a pointer")
	}
	root := p.root
	if root.kind == null {
		root = &node{kind: mapping, position: root.position}
	}
	r := &report{file: p.file, secrets: p.secrets}
	r.decode(root, target.Elem(), anyValue(p.name))
	return r.Err()
}

func (p subtree) MarshalJSON() ([]byte, error) { return appendJSON(nil, p.root, nil), nil }

// JSON returns all that the module can read, without comments or layout.
func (s *Spec) JSON() []byte { return appendJSON(nil, s.body(), nil) }

func (s *Spec) tree() *node {
	if s.root == nil && s.doc.unused != nil {
		s.root = s.doc.unused.Swap(nil)
	}
	if s.root == nil {
		s.root = s.doc.tree()
	}
	return s.root
}

// body returns what a module's paths start from.
func (s *Spec) body() *node {
	root := s.tree()
	if s.doc.Module == RawModule {
		return root
	}
	if _, spec := root.entry("spec"); spec != nil && spec.kind != null {
		return spec
	}
	return &node{kind: mapping, position: root.position}
}

// Line returns the line of the value at path, or of the nearest one around it.
func (s *Spec) Line(path module.Path) int {
	if index, ok := strings.CutPrefix(string(path), string(rulesPath)+"["); ok {
		i, err := strconv.Atoi(strings.TrimSuffix(index, "]"))
		if err == nil && i >= 0 && i < len(s.doc.ruleLines) {
			return int(s.doc.ruleLines[i])
		}
	}
	return int(s.body().find(path).line)
}

// Blame places a mistake at a path of the spec. A column above zero points
// into the text there.
func (s *Spec) Blame(path module.Path, column int, message string) *Error {
	return s.blame(s.body().find(path), column, message)
}

// BlameHeader is [Spec.Blame] for a path that starts at the document's own keys.
func (s *Spec) BlameHeader(path module.Path, column int, message string) *Error {
	return s.blame(s.tree().find(path), column, message)
}

func (s *Spec) blame(n *node, column int, message string) *Error {
	e := &Error{File: s.doc.File, Line: int(n.line), Column: int(n.column), Message: message}
	if column <= 0 || n.kind != scalar {
		return e
	}
	// Escapes and folding move the text, and then the value's start has to do.
	line := []rune(lineOf(s.doc.Whole().Text, e.Line-s.doc.Source.Line+1))
	start := e.Column - 1
	if n.quoted {
		start++
	}
	before := n.text[:min(column-1, len(n.text))]
	if start <= len(line) && strings.HasPrefix(string(line[start:]), n.text[:min(column, len(n.text))]) {
		e.Column = start + utf8.RuneCountInString(before) + 1
	}
	return e
}
