package document

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Withheld is shown in place of a document whose secrets cannot be told from the rest.
const Withheld = "# This document may hold secrets, and is shown only to those who may change it.\n"

// Redacted returns the document's text with the [Placeholder] for each secret.
// All else stays on its line.
func (d *Document) Redacted(secrets *Secrets) []byte {
	source := d.Whole()
	if !secrets.Any() {
		return source.Text
	}
	secrets.mu.Lock()
	defer secrets.mu.Unlock()
	r := &redaction{Secrets: secrets, copies: map[string]bool{}, hidden: map[position]string{}}
	for _, value := range secrets.values {
		r.copies[value] = true
	}
	before := parseVerbatim(source)
	if before == nil {
		return []byte(Withheld)
	}
	r.search(before, false)
	source.Text = r.scrubComments(r.replace(source))
	// YAML has many ways to write a value, and none of them may let a secret through.
	if after := parseVerbatim(source); after == nil || !r.confirms(before, after) {
		return []byte(Withheld)
	}
	return source.Text
}

// parseVerbatim returns the tree of one document as it is written: merges are not
// resolved, and an alias is a list that holds its target.
func parseVerbatim(source Source) *node {
	r := &report{verbatim: true}
	if parts := parse(source.Text, source.Line, r); len(parts) == 1 && r.count == 0 {
		return parts[0].root
	}
	return nil
}

type redaction struct {
	*Secrets
	copies map[string]bool
	// hidden has the scalars to replace, by where they are written.
	hidden map[position]string
}

// search finds what to hide. Under a merge, that includes a secret which the mapping's own overrides.
func (r *redaction) search(n *node, merged bool) {
	switch {
	case r.places[n.position] || n.kind == scalar && r.copies[n.text]:
		r.hide(n)
	case n.kind == mapping:
		for key, value := range n.entries() {
			if merged && slices.Contains(r.keys, key.text) {
				r.hide(value)
			} else {
				r.search(value, merged || key.text == "<<")
			}
		}
	default:
		for i := range n.children {
			r.search(&n.children[i], merged)
		}
	}
}

func (r *redaction) hide(value *node) {
	for n := range value.scalars() {
		r.hidden[n.position] = n.text
	}
}

func (r *redaction) replace(source Source) []byte {
	var out []byte
	text, done := source.Text, 0
	lines := lineCounter{text: text, line: int32(source.Line)}
	for _, at := range slices.SortedFunc(maps.Keys(r.hidden), func(a, b position) int {
		return int(cmp.Or(a.line-b.line, a.column-b.column))
	}) {
		start := lines.seek(at)
		start += len(scalarProperties.Find(text[start:]))
		if start < done {
			continue
		}
		written := text[start : start+scalarLength(text[start:], r.hidden[at])]
		out = append(append(out, text[done:start]...), `"`+Placeholder+`"`...)
		out, done = append(out, bytes.Repeat([]byte("\n"), bytes.Count(written, []byte("\n")))...), start+len(written)
	}
	return append(out, text[done:]...)
}

var (
	scalarProperties = regexp.MustCompile(`^(?:[&!]\S*(?:\s|#.*)+)*`)
	quotedScalar     = regexp.MustCompile(`(?s)^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	blockHeader      = regexp.MustCompile(`^[|>].*`)
	comment          = regexp.MustCompile(`(?m)(?:^|\s)#.*`)
)

// scalarLength returns how much of text it takes to write a value.
func scalarLength(text []byte, value string) int {
	if quoted := quotedScalar.Find(text); quoted != nil {
		return len(quoted)
	}
	// Without quotes there are no escapes, so only the spaces differ.
	end := len(blockHeader.Find(text))
	for word := range strings.FieldsSeq(value) {
		rest := bytes.TrimLeftFunc(text[end:], unicode.IsSpace)
		end = min(len(text)-len(rest)+len(word), len(text))
	}
	return end
}

// scrubComments hides a secret that a comment repeats, and the value of a secret key that is commented out.
func (r *redaction) scrubComments(text []byte) []byte {
	replacer := r.replacer()
	return comment.ReplaceAllFunc(text, func(found []byte) []byte {
		words := replacer.Replace(string(found))
		for _, key := range r.keys {
			if before, _, has := strings.Cut(words, key+":"); has {
				words = before + key + ": " + Placeholder
			}
		}
		return []byte(words)
	})
}

// confirms reports whether after is before with all that is hidden replaced.
func (r *redaction) confirms(before, after *node) bool {
	if _, hidden := r.hidden[before.position]; hidden && before.kind == scalar {
		return after.text == Placeholder
	}
	if before.kind != after.kind || len(before.children) != len(after.children) {
		return false
	}
	for i := range before.children {
		if !r.confirms(&before.children[i], &after.children[i]) {
			return false
		}
	}
	return true
}
