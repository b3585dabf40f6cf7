package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/flowpact/flowpact/internal/support/halt"
)

// An appendix is the text of the rules that were added to a document since it was
// read. It is kept apart, so that one more does not cost a copy of all.
type appendix struct {
	// at is where it goes in the source.
	at   int
	text []byte
	// line is the one that the text ends on.
	line int32
	// In a block list indent comes before each rule. In brackets it is empty.
	indent string
	// claimed is how many rules some version of the document has put in the
	// arrays that they share. Only the version with that many may add in place.
	claimed *atomic.Int64
}

// NoRules is the mistake of a file of rules that has none.
const NoRules = "the file is empty: expected rules with match and actions"

// Append returns a document of raw rules with those of a file, one or a list,
// written at the end of its own. It also returns a document of those alone. Ids are
// checked only against each other.
func (d *Document) Append(signal halt.Signal, file string, data []byte) (*Document, *Document, error) {
	if d.Module != RawModule {
		return nil, nil, &Error{Message: fmt.Sprintf("%s is a document of module %s; rules can be added only to one of module %s", d.Name, d.Module, RawModule)}
	}
	added, items, err := d.readRules(signal, file, data)
	if err != nil {
		return nil, nil, err
	}
	next := *d
	if d.appendix.claimed == nil {
		if next.appendix, err = d.endOfRules(); err != nil {
			return nil, nil, err
		}
	}
	a, had := &next.appendix, len(d.raw.Rules)
	if a.claimed == nil || !a.claimed.CompareAndSwap(int64(had), int64(had+len(items))) {
		a.claimed, a.text = new(atomic.Int64), slices.Clip(a.text)
		next.raw.Rules, next.ruleLines = slices.Clip(d.raw.Rules), slices.Clip(d.ruleLines)
		a.claimed.Store(int64(had + len(items)))
	}
	for i, rule := range added.raw.Rules {
		if a.indent == "" && had+i > 0 {
			a.text = append(a.text, ',')
		}
		a.text, a.line = appendJSON(append(append(a.text, '\n'), a.indent...), &items[i], nil), a.line+1
		rule.Origin = rulesPath.Index(had + i)
		next.raw.Rules, next.ruleLines = append(next.raw.Rules, rule), append(next.ruleLines, a.line)
	}
	if len(d.Source.Text)+len(a.text) > MaxSize {
		return nil, nil, &Error{Message: fmt.Sprintf("%s would be larger than %d MiB", d.Name, MaxSize>>20)}
	}
	next.Expect = slices.Clone(d.Expect)
	for i := range next.Expect {
		if e := &next.Expect[i]; e.Line > int(a.line)-len(items) {
			e.Line += len(items)
		}
	}
	return &next, added, nil
}

// readRules reads a file of rules as a document that has d's name and sets, and only those rules.
func (d *Document) readRules(signal halt.Signal, file string, data []byte) (*Document, []node, error) {
	r := &report{file: file, halt: signal}
	text := r.decodeText(data)
	if r.count > 0 {
		return nil, nil, r.Err()
	}
	var items []node
	for _, part := range parse(text, 1, r) {
		items = append(items, *part.root)
	}
	if r.count == 0 && len(items) == 0 {
		r.errorf(position{1, 1}, NoRules)
	}
	if r.count > 0 {
		return nil, nil, r.Err()
	}
	added := &Document{Name: d.Name, Module: d.Module, Priority: d.Priority, File: file, Line: 1, Source: Source{File: file, Line: 1, Text: text}}
	added.raw.Sets, added.raw.PortGroups = d.raw.Sets, d.raw.PortGroups
	added.raw.Rules, added.ruleLines = decodeRules(items, len(d.raw.Rules), r)
	added.root = &node{kind: mapping, position: position{1, 1}, children: []node{{kind: scalar, text: string(rulesPath)}, {kind: list, children: items}}}
	return added, items, r.Err()
}

// A span is where a value starts, and the key after it, if there is one.
type span struct{ start, next position }

// spanOfRules leaves out some columns of the first line, which the document's text does not have.
func spanOfRules(root *node, cut int32) (s span) {
	for key, value := range root.entries() {
		at := key.position
		if key.text == string(rulesPath) {
			at = value.position
		}
		if at.line == root.line {
			at.column -= cut
		}
		if s.start.line > 0 {
			s.next = at
			break
		} else if key.text == string(rulesPath) {
			s.start = at
		}
	}
	return s
}

// endOfRules returns the empty appendix of a document as it was read.
func (d *Document) endOfRules() (appendix, error) {
	text := d.Source.Text
	rules := d.rulesSpan
	start, end := offsetOf(text, d.Source.Line, rules.start), len(text)
	if rules.next.line > 0 {
		end = offsetOf(text, d.Source.Line, rules.next)
	}
	var a appendix
	switch lineStart := bytes.LastIndexByte(text[:start], '\n') + 1; {
	case start >= end:
	case text[start] == '[':
		a.at = len(bytes.TrimRight(text[:endOfContent(text[:end])], " \t\r\n,}")) - 1
		// A bracket in a comment is not the list's, and a list may end in a comma.
		before := bytes.TrimRight(text[:a.at], " \t\r\n")
		lastLines := text[bytes.LastIndexByte(before, '\n')+1 : a.at]
		if text[a.at] != ']' || bytes.ContainsRune(lastLines, '#') && !json.Valid(text) {
			a.at = 0
		} else {
			a.at = len(bytes.TrimSuffix(before, []byte(",")))
		}
	case text[start] == '-' && len(bytes.TrimLeft(text[lineStart:start], " ")) == 0:
		a.at, a.indent = endOfContent(text[:end]), string(text[lineStart:start])+"- "
	}
	if a.at == 0 {
		return a, &Error{File: d.File, Line: int(rules.start.line),
			Message: `no rule can be added to "rules" as it is written; make it a plain list, with no comment beside a closing bracket`}
	}
	a.line = int32(d.Source.Line + bytes.Count(text[:a.at], []byte("\n")))
	return a, nil
}

// endOfContent returns the end of the last line that is neither blank, a comment nor YAML's end marker.
func endOfContent(text []byte) int {
	for {
		text = bytes.TrimRight(text, " \t\r\n")
		start := bytes.LastIndexByte(text, '\n') + 1
		if line := bytes.TrimSpace(text[start:]); start == 0 || line[0] != '#' && string(line) != "..." {
			return len(text)
		}
		text = text[:start]
	}
}

// offsetOf finds a position in a text that starts on a line.
func offsetOf(text []byte, line int, p position) (offset int) {
	for range int(p.line) - line {
		offset += bytes.IndexByte(text[offset:], '\n') + 1
	}
	column := p.column
	for i := range string(text[offset:]) {
		if column--; column <= 0 {
			return offset + i
		}
	}
	return len(text)
}

// Whole returns the source with the rules that were appended, which is all that [Restore] needs.
func (d *Document) Whole() Source {
	source, a := d.Source, d.appendix
	if len(a.text) > 0 {
		source.Text = slices.Concat(source.Text[:a.at], a.text, source.Text[a.at:])
	}
	return source
}

// Extends reports whether d came from old by [Document.Append], and if so returns
// the text that it has gained, and at what offset.
func (d *Document) Extends(old *Document) (offset int, text []byte, ok bool) {
	was, now := old.appendix.text, d.appendix.text
	if len(now) <= len(was) || &d.Source.Text[0] != &old.Source.Text[0] || !bytes.HasPrefix(now, was) {
		return 0, nil, false
	}
	return d.appendix.at + len(was), now[len(was):], true
}
