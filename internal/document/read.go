package document

import (
	"regexp"
	"sync/atomic"
	"unicode/utf8"

	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/support/textfile"
)

// Read returns the documents of a file. With [Errors] it still returns those that
// have none, so that their rules can be checked in the same run. It does not keep data.
func Read(file string, data []byte) ([]*Document, error) { return ReadUntil(halt.Signal{}, file, data) }

// ReadUntil is [Read] for a request, which it charges for memory.
func ReadUntil(signal halt.Signal, file string, data []byte) ([]*Document, error) {
	r := &report{file: file}
	text := r.decodeText(data)
	if r.count > 0 {
		return nil, r.Err()
	}
	return read(signal, Source{File: file, Line: 1, Text: text})
}

func (r *report) decodeText(data []byte) []byte {
	if len(data) > MaxSize {
		r.errorf(position{}, "the file is larger than %d MiB", MaxSize>>20)
		return nil
	}
	text := textfile.Decode(data)
	if !utf8.Valid(text) {
		lines := lineCounter{text: text, line: 1}
		r.errorf(lines.at(firstInvalid(text)), "this is not UTF-8 text; save the file as UTF-8")
	}
	return text
}

// Restore reads a stored document again, with the file name and line numbers
// that it had. The document keeps source.Text.
func Restore(source Source) (*Document, error) {
	source.Line = max(source.Line, 1)
	docs, err := read(halt.Signal{}, source)
	if err != nil {
		return nil, err
	}
	if len(docs) > 1 {
		return nil, Errors{{File: source.File, Line: docs[1].Line, Message: "expected a single document"}}
	}
	docs[0].Source = source
	return docs[0], nil
}

// largeText is the size of a document that is worth not parsing twice.
const largeText = 16 << 10

func read(signal halt.Signal, source Source) ([]*Document, error) {
	r := &report{file: source.File, halt: signal}
	var docs []*Document
	named := map[string]*Document{}
	parts := parse(source.Text, source.Line, r)
	unparsed := r.count > 0 // A tree may then have holes.
	for _, part := range parts {
		before := r.count
		signal.Check()
		signal.Take(memory.Document)
		doc := decodeDocument(part.root, r)
		if r.count == before {
			part.dropRevision(r)
			doc.Line = int(part.root.line)
		}
		doc.Source = Source{File: source.File, Line: part.line, Text: part.text}
		if part.column > 0 {
			doc.rulesSpan = spanOfRules(part.root, part.column-1)
		} else if doc.Module == RawModule {
			doc.rulesSpan = spanOfRules(doc.tree(), 0)
		}
		if len(parts) == 1 && part.column == 1 && doc.Module != RawModule && doc.Revision == nil && len(part.text) > largeText {
			doc.unused = new(atomic.Pointer[node])
			doc.unused.Store(part.root)
		}
		if first := named[doc.Name]; first != nil && doc.Name != "" {
			r.errorf(part.root.find("name").position, "duplicate name %q: also on line %d", doc.Name, first.Line)
		} else {
			named[doc.Name] = doc
		}
		if r.count == before {
			docs = append(docs, doc)
		}
	}
	if len(docs) == 0 && r.count == 0 {
		r.errorf(position{int32(source.Line), 1}, "the file is empty: expected a document with name, module and priority")
	}
	signal.Take(-r.values * memory.Value) // A build is charged for its own tree.
	if unparsed {
		docs = nil
	}
	return docs, r.Err()
}

// A part is one document's share of a file.
type part struct {
	root *node
	// text alone gives root again, when read as starting on line.
	text []byte
	line int
	// column is the one that text starts in, or 0 if text is not the file's own.
	column int32
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

func parse(text []byte, line int, r *report) []part {
	if !jsonStart.Match(text) {
		return parseYAML(text, line, r)
	}
	parts, failure := parseJSON(text, line, r)
	if failure == nil {
		return parts
	}
	// With a comment, a "---" or a trailing comma it is still good YAML.
	trial := *r
	trial.Collector = Collector{}
	if parts := parseYAML(text, line, &trial); trial.count == 0 {
		r.values = trial.values
		return parts
	}
	r.errorf(failure.position, "%s", failure.message)
	return nil
}

// A syntaxError ends the reading of a document.
type syntaxError struct {
	position
	message string
}

func firstInvalid(text []byte) int {
	offset := 0
	for offset < len(text) {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return offset
}

// A lineCounter turns rising offsets into positions, in one pass over the text.
type lineCounter struct {
	text   []byte
	offset int
	line   int32
	// column counts the characters of the line before offset.
	column int32
}

func (c *lineCounter) at(offset int) position {
	for offset = min(offset, len(c.text)); c.offset < offset; c.offset++ {
		if b := c.text[c.offset]; b == '\n' {
			c.line, c.column = c.line+1, 0
		} else if utf8.RuneStart(b) {
			c.column++
		}
	}
	return position{c.line, c.column + 1}
}

// seek is the inverse of at, for rising positions.
func (c *lineCounter) seek(p position) int {
	for c.offset < len(c.text) && (c.line < p.line || c.line == p.line && c.column+1 < p.column || !utf8.RuneStart(c.text[c.offset])) {
		c.at(c.offset + 1)
	}
	return c.offset
}
