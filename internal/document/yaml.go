package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/flowpact/flowpact/internal/support/memory"
)

// parseYAML reads each document on its own, so that a syntax error in one does
// not hide the mistakes in the others.
func parseYAML(text []byte, line int, r *report) []part {
	var parts []part
	p, chunks := &yamlParser{report: r}, 0
	for line, chunk := range splitYAML(text, line) {
		r.halt.Check()
		chunks++
		r.halt.Afford(chunks * memory.Document)
		roots, failure := p.parse(chunk, line)
		if failure != nil {
			r.errorf(failure.position, "%s", failure.message)
			continue
		}
		if len(roots) == 1 && roots[0].kind == mapping {
			parts = append(parts, part{&roots[0], chunk, line, 1})
			continue
		}
		// These may share lines and anchors, so none has a text of its own.
		for _, root := range roots {
			for _, item := range root.items() {
				last := item.line
				text := appendJSON(nil, &item, &last)
				r.addValues(4)
				r.halt.Take(cap(text))
				parts = append(parts, part{&item, text, int(item.line), 0})
			}
		}
	}
	return parts
}

// splitYAML cuts text before each "---" that follows some content, and yields
// the pieces with their first lines. YAML allows that marker nowhere else.
func splitYAML(text []byte, first int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		start, offset, number, content := 0, 0, first, false
		for line := range bytes.Lines(text) {
			if content && bytes.HasPrefix(line, []byte("---")) && (len(line) == 3 || line[3] <= ' ') {
				if !yield(first, text[start:offset]) {
					return
				}
				start, first = offset, number
			}
			if !content {
				words := bytes.TrimSpace(line)
				content = len(words) > 0 && words[0] != '#' && words[0] != '%'
			}
			offset, number = offset+len(line), number+1
		}
		yield(first, text[start:])
	}
}

// coreTags only restate a type, which the reader knows anyway.
var coreTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge"}

type yamlParser struct {
	*report
	// linesBefore counts the lines of the file above the current document.
	linesBefore int
	// aliasValues and aliasBytes count what aliases have added to the file.
	aliasValues, aliasBytes int
	// anchored counts the anchors around the current node, which an alias may yet need.
	anchored int
	// copied is the memory of the values whose nodes stay.
	copied int
}

func (p *yamlParser) parse(text []byte, line int) ([]node, *syntaxError) {
	p.linesBefore = line - 1
	nodes := countNodes(text)
	p.halt.Take(nodes * memory.YAMLNode)
	// The library's nodes are dropped as they are converted, so both trees are never whole at once.
	before := p.values
	p.copied = 0
	defer func() { p.halt.Take((p.values-before)*memory.Value - nodes*memory.YAMLNode - p.copied) }()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var roots []node
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, p.explain(err, text)
		}
		for _, content := range doc.Content {
			root, failure := p.convert(content, 1, false)
			if failure != nil {
				return nil, failure
			}
			if root.kind != null {
				roots = append(roots, root)
			}
		}
	}
}

func (p *yamlParser) at(line, column int) position {
	return position{int32(p.linesBefore + line), int32(column)}
}

func (p *yamlParser) convert(from *yaml.Node, depth int, aliased bool) (node, *syntaxError) {
	n := node{position: p.at(from.Line, from.Column)}
	if aliased {
		p.aliasValues++
		p.aliasBytes += len(from.Value)
		p.halt.Take(len(from.Value) * memory.BodyByte) // It is copied as if it had been sent again.
	}
	switch {
	case p.aliasValues > MaxAliasValues || p.aliasBytes > MaxAliasBytes:
		return n, &syntaxError{n.position, fmt.Sprintf(
			"aliases expand to more than %d values or %d MiB", MaxAliasValues, MaxAliasBytes>>20)}
	case depth > MaxDepth:
		return n, &syntaxError{n.position, errTooDeep.Error()}
	case from.Tag == "!" || from.Style&yaml.TaggedStyle != 0 && !slices.Contains(coreTags, from.Tag):
		// Passing over the tag would turn "! tcp" into "tcp".
		return n, &syntaxError{n.position, `YAML takes a leading "!" for a tag: put the value in quotes`}
	}

	switch from.Kind {
	case yaml.AliasNode:
		target, failure := p.convert(from.Alias, depth, true)
		if p.verbatim {
			target = node{kind: list, children: []node{target}}
		}
		target.position = n.position
		return target, failure
	case yaml.ScalarNode:
		if from.ShortTag() != "!!null" {
			n.kind, n.text, n.quoted = scalar, from.Value, from.Style != 0
		}
		return n, nil
	}
	if from.Anchor != "" {
		p.anchored++
		defer func() { p.anchored-- }()
	}
	if p.values += len(from.Content); p.anchored > 0 {
		p.copied += len(from.Content) * memory.Value
		p.halt.Take(len(from.Content) * memory.Value)
	}
	n.kind, n.children = list, make([]node, len(from.Content))
	for i, child := range from.Content {
		var failure *syntaxError
		if n.children[i], failure = p.convert(child, depth+1, aliased); failure != nil {
			return n, failure
		}
		if p.anchored == 0 {
			from.Content[i] = nil
		}
	}
	if from.Kind == yaml.MappingNode {
		if n.kind = mapping; !p.verbatim {
			return n, finishMapping(&n)
		}
	}
	return n, nil
}

// finishMapping checks the keys of n and resolves its "<<" merges.
func finishMapping(n *node) *syntaxError {
	var merged []node
	own := n.children[:0]
	for key, value := range n.entries() {
		switch {
		case key.kind != scalar:
			return &syntaxError{key.position, fmt.Sprintf("expected a key, found %v", key)}
		case key.text == "<<" && !key.quoted:
			merged = append(merged, value.items()...)
		default:
			key.quoted = true
			own = append(own, *key, *value)
		}
	}
	n.children = own
	if merged == nil {
		return nil
	}
	present := map[string]bool{}
	for key := range n.entries() {
		present[key.text] = true
	}
	for _, source := range merged {
		if source.kind != mapping {
			return &syntaxError{source.position, fmt.Sprintf("<<: expected a mapping, found %v", &source)}
		}
		for key, value := range source.entries() {
			if !present[key.text] {
				present[key.text] = true
				n.children = append(n.children, *key, *value)
			}
		}
	}
	return nil
}

func (p *yamlParser) explain(err error, text []byte) *syntaxError {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &syntaxError{p.at(1, 1), "invalid YAML: " + err.Error()}
	}
	mark := load.Mark
	if strings.Contains(load.ContextMsg, "simple key") || strings.Contains(load.ContextMsg, "quoted scalar") {
		mark = load.ContextMark // the scanner gave up well after the mistake
	}
	if mark.Line == 0 {
		lines := lineCounter{text: text, line: 1}
		at := lines.at(mark.Index)
		mark.Line, mark.Column = int(at.line), int(at.column)
	}
	if line, cause := pastedIn(text, mark.Line); cause != "" {
		return &syntaxError{p.at(line, 1), cause}
	}
	message := "invalid YAML: " + load.Message
	if strings.Contains(load.ContextMsg, "flow") && load.ContextMark.Line != mark.Line {
		message += fmt.Sprintf(" for the bracket on line %d", p.linesBefore+load.ContextMark.Line)
	}
	return &syntaxError{p.at(mark.Line, mark.Column), message + yamlHint(load, lineOf(text, mark.Line))}
}

// pastedIn looks, up to the line of a syntax error, for what text brings along
// from a web page or another language. The parser trips over it lines later.
func pastedIn(text []byte, last int) (number int, cause string) {
	for line := range bytes.Lines(text) {
		if number++; number > last {
			break
		}
		switch words := bytes.TrimLeft(line, " \t"); {
		case bytes.HasPrefix(words, []byte("#")):
		case bytes.HasPrefix(words, []byte("```")):
			return number, "this is a Markdown fence; remove it"
		case bytes.HasPrefix(words, []byte("//")):
			return number, `a comment starts with "#", not "//"`
		case bytes.HasPrefix(words, []byte("\u00a0")) || bytes.Contains(words, []byte(":\u00a0")):
			return number, "this line has a no-break space (U+00A0); replace it with a plain one"
		}
	}
	return 0, ""
}

// yamlHint names the usual cause of a syntax error.
func yamlHint(load *yaml.LoadError, line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.Contains(indent, "\t"):
		return "; indent with spaces, not tabs"
	case strings.Contains(load.ContextMsg, "alias"):
		return `; write "*" in quotes`
	case strings.Contains(line, ": !"):
		return `; put a value that starts with "!" in quotes`
	case strings.Contains(load.Message, "mapping values are not allowed"):
		return `; check the indentation, and put a value that holds ": " in quotes`
	case strings.Contains(load.ContextMsg, "block"):
		return "; check the indentation, and put a value that starts with a bracket or a quote in quotes"
	}
	return ""
}

// lineOf returns a line of text, counting from 1.
func lineOf(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}
