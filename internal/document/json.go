package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var errTooDeep = fmt.Errorf("lists and mappings nest more than %d deep", MaxDepth)

type jsonParser struct {
	report  *report
	decoder *jsontext.Decoder
	// text is the input once more, so that a scalar without escapes is a slice of it.
	text  string
	lines lineCounter
	// open holds the children of the lists and mappings being read.
	open []node
	// slab is where the children of small ones go, to save allocations.
	slab []node
}

// parseJSON reads objects, and arrays of them, one after another.
func parseJSON(text []byte, line int, r *report) ([]part, *syntaxError) {
	p := &jsonParser{
		report: r,
		// Duplicate keys are found later, for both formats alike.
		decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)),
		text:    string(text),
		lines:   lineCounter{text: text, line: int32(line)},
	}
	var parts []part
	for {
		var err error
		if next := p.decoder.PeekKind(); p.decoder.StackDepth() == 0 && next == '[' || next == ']' {
			_, err = p.decoder.ReadToken()
		} else {
			start := p.nextOffset()
			var root node
			r.addValues(4) // It is a part too.
			if root, err = p.value(); err == nil {
				parts = append(parts, part{&root, text[start:p.decoder.InputOffset()], int(root.line), root.column})
			}
		}
		if errors.Is(err, io.EOF) {
			return parts, nil
		} else if err != nil {
			return nil, p.explain(err)
		}
	}
}

// nextOffset returns where the next token starts.
func (p *jsonParser) nextOffset() int {
	i := int(p.decoder.InputOffset())
	for i < len(p.text) && (p.text[i] <= ' ' || p.text[i] == ',' || p.text[i] == ':') {
		i++
	}
	return i
}

func (p *jsonParser) value() (node, error) {
	start := p.nextOffset()
	token, err := p.decoder.ReadToken()
	if err != nil {
		return node{}, err
	}
	n := node{kind: scalar, position: p.lines.at(start), text: p.text[start:p.decoder.InputOffset()]}
	switch token.Kind() {
	case 'n':
		n.kind, n.text = null, ""
	case '"':
		n.quoted, n.text = true, n.text[1:len(n.text)-1]
		if strings.Contains(n.text, `\`) {
			n.text = token.String()
		}
	case '[':
		n.kind, n.text = list, ""
		n.children, err = p.children(']')
	case '{':
		n.kind, n.text = mapping, ""
		n.children, err = p.children('}')
	}
	return n, err
}

func (p *jsonParser) children(closer jsontext.Kind) ([]node, error) {
	if p.decoder.StackDepth() > MaxDepth {
		return nil, errTooDeep
	}
	first := len(p.open)
	for p.decoder.PeekKind() != closer {
		child, err := p.value()
		if err != nil {
			return nil, err
		}
		if len(p.open) == cap(p.open) {
			p.report.addValues(2 * len(p.open))
			p.open = slices.Grow(p.open, len(p.open)+1)
		}
		p.open = append(p.open, child)
	}
	children := p.keep(p.open[first:])
	p.open = p.open[:first]
	_, err := p.decoder.ReadToken()
	return children, err
}

func (p *jsonParser) keep(nodes []node) []node {
	const maxSlab = 4096
	if len(nodes) > cap(p.slab)-len(p.slab) {
		size := max(len(nodes), min(2*cap(p.slab), maxSlab))
		p.report.addValues(size)
		p.slab = make([]node, 0, size)
	}
	first := len(p.slab)
	p.slab = append(p.slab, nodes...)
	return p.slab[first:len(p.slab):len(p.slab)]
}

func (p *jsonParser) explain(err error) *syntaxError {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		end := len(strings.TrimRight(p.text, " \t\r\n"))
		return &syntaxError{p.lines.at(end), "invalid JSON: the file ends before a bracket or a string is closed"}
	case ok:
		return &syntaxError{p.lines.at(int(syntax.ByteOffset)), "invalid JSON: " + syntax.Err.Error()}
	}
	return &syntaxError{p.lines.at(0), err.Error()}
}

// bareJSON matches the scalars that any JSON reader takes exactly as written.
var bareJSON = regexp.MustCompile(`^(true|false|0|-?[1-9][0-9]{0,14})$`)

// appendJSON writes n as JSON. Given the line that out ends on, it puts every
// value on the line that it came from.
func appendJSON(out []byte, n *node, line *int32) []byte {
	for ; line != nil && *line < n.line; *line++ {
		out = append(out, '\n')
	}
	switch n.kind {
	case null:
		return append(out, "null"...)
	case scalar:
		if !n.quoted && bareJSON.MatchString(n.text) {
			return append(out, n.text...)
		}
		out, _ = jsontext.AppendQuote(out, n.text) // fails only for text that is not UTF-8
		return out
	}
	brackets, separators := "[]", ",,"
	if n.kind == mapping {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i := range n.children {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		out = appendJSON(out, &n.children[i], line)
	}
	return append(out, brackets[1])
}
