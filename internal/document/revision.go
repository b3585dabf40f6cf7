package document

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// revisionKey says which revision a document was edited from. It belongs to one
// submission, so it is taken out of the text that is kept.
const revisionKey = "revision"

// preamble matches what may come before a document's first key. Its group is the
// opening brace, if there is one.
var preamble = regexp.MustCompile(`^(?:\s+|[#%].*|---\s|[&!]\S*[ \t]*(?:\r?\n|#.*))*((?:[&!]\S*\s+)*\{\s*)?`)

// WithRevision returns the text of a document with a revision as its first key.
// [Read] gives back the text as it was.
func WithRevision(text string, revision uint64) string {
	match := preamble.FindStringSubmatchIndex(text)
	at, entry, gap := match[1], fmt.Sprintf("%s: %d", revisionKey, revision), " "
	if match[2] >= 0 {
		entry = fmt.Sprintf("%q: %d,", revisionKey, revision)
	}
	if before, indent := cutLastLine([]byte(text[:at])); isBlank(indent) {
		gap = "\n" + string(indent)
		if line, _, _ := bytes.Cut([]byte(text[len(before):]), []byte("\n")); bytes.HasSuffix(line, []byte("\r")) {
			gap = "\r" + gap
		}
	}
	return text[:at] + entry + gap + text[at:]
}

func cutLastLine(text []byte) (before, last []byte) {
	start := bytes.LastIndexByte(text, '\n') + 1
	return text[:start], text[start:]
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

// revisionEntry matches the key and its value. Its groups are the comma that may
// follow, and the brace that may follow instead.
var revisionEntry = regexp.MustCompile(`^["']?revision["']?[ \t]*:[ \t]*["']?[0-9][0-9.]*["']?(?:[ \t]*(,) ?|(\s*\})|[ \t]*(?:[#\r\n]|$))`)

// dropRevision takes the revision out of a part's tree and text. Every other value
// stays on its line.
func (p *part) dropRevision(r *report) {
	key, value := p.root.entry(revisionKey)
	if key == nil {
		return
	} else if value.kind == null {
		r.errorf(key.position, "%q has no value", revisionKey)
		return
	}
	at := key.position
	index := slices.IndexFunc(p.root.children, func(n node) bool { return n.position == at && n.text == revisionKey })
	p.root.children = slices.Delete(p.root.children, index, index+2)
	if p.column == 0 {
		p.text = appendJSON(nil, p.root, new(int32(p.line)))
		return
	}

	inText := at
	if int(at.line) == p.line {
		inText.column -= p.column - 1
	}
	start := offsetOf(p.text, p.line, inText)
	match := revisionEntry.FindSubmatchIndex(p.text[start:])
	if match == nil {
		r.errorf(at, `write the revision on one line, as in "revision: 7"`)
		return
	}
	before, after := p.text[:start], p.text[start+match[1]:]
	switch {
	case match[2] >= 0:
	case match[4] >= 0:
		// JSON allows no comma after what is now the last entry.
		content := bytes.TrimRight(before, " \t\r\n")
		before, after = slices.Concat(bytes.TrimSuffix(content, []byte(",")), before[len(content):]), p.text[start+match[4]:]
	default:
		after = p.text[start+len(bytes.TrimRight(p.text[start:start+match[1]], "#\r\n")):]
	}

	if p.root.position == at { // A mapping without braces starts at its first key.
		defer func() { p.root.position = p.root.children[0].position }()
	}
	above, indent := cutLastLine(before)
	rest, below, _ := bytes.Cut(after, []byte("\n"))
	switch alone := isBlank(indent) && isBlank(rest); {
	case alone && index == 0:
		// Only comments or a brace are above it, so the text can start a line later.
		p.text, p.line, p.column = slices.Concat(above, below), p.line+1, 1
		p.root.line++
	case alone && index == len(p.root.children):
		p.text = slices.Concat(above, below)
	default:
		removed := int32(len(p.text) - start - len(after))
		for i := range p.root.children {
			if n := &p.root.children[i]; n.line == at.line && n.column > at.column {
				n.column -= removed
			}
		}
		p.text = slices.Concat(before, after)
	}
}
