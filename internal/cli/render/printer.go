// Package render writes the values of package client as text for a terminal.
//
// Names, matches and messages are other people's text, so everything is printed
// through a [Printer], which escapes what a terminal would act on.
package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Printer writes lines. It ignores write errors: give it a [bufio.Writer] and
// check the flush.
type Printer struct {
	Out io.Writer
	// All lifts the caps on long lists and long lines.
	All bool
	// Details adds the flows to a plan.
	Details bool
	// Colour allows a terminal's styles.
	Colour bool

	style style
}

// Caps that keep a report on 100,000 rules readable.
const (
	maxItems  = 20
	maxEdits  = 10
	maxShifts = 5
	maxNames  = 5
	maxText   = 160
)

// Line writes one line.
func (p Printer) Line(format string, args ...any) {
	p.spans(span{p.style, fmt.Sprintf(format, args...)})
}

// Lines writes text that has its own line breaks and tabs, such as a document.
func (p Printer) Lines(text string) {
	text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	_, _ = io.WriteString(p.Out, escape(text, "\n\t")+"\n")
}

// Verbatim writes text as it is, and ends its last line. A terminal may get only text that has been escaped already.
func (p Printer) Verbatim(text string) {
	_, _ = io.WriteString(p.Out, strings.TrimSuffix(text, "\n")+"\n")
}

// escape spells out control characters, other than those in keep, the
// characters that reverse the direction of text, and bytes that are not UTF-8.
func escape(text, keep string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid || (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r) {
			escaped.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

// brief puts rule text on one line of bounded length.
func (p Printer) brief(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if !p.All && utf8.RuneCountInString(text) > maxText {
		return string([]rune(text)[:maxText-3]) + "..."
	}
	return text
}

// head returns the items to show, and how many that leaves out.
func head[T any](p Printer, items []T, limit int) (shown []T, left int) {
	if p.All || len(items) <= limit {
		return items, 0
	}
	return items[:limit], len(items) - limit
}

// more owns up to what head left out.
func (p Printer) more(indent string, left int, noun string) {
	if left > 0 {
		p.in(faint).Line("%s... and %s; --all shows them", indent, count(left, "more "+noun))
	}
}

func (p Printer) names(names []string) string {
	shown, left := head(p, names, maxNames)
	if left > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), left)
	}
	return strings.Join(shown, ", ")
}

// prefer sets aside the plumbing that would bury what the operator wrote. If
// there is nothing else, it is what there is to see.
func prefer[T any](p Printer, items []T, isPlumbing func(T) bool) (rest []T, plumbing int) {
	if rest, plumbing = fold(p, items, isPlumbing); len(rest) == 0 {
		return items, 0
	}
	return rest, plumbing
}

// fold sets aside all plumbing.
func fold[T any](p Printer, items []T, isPlumbing func(T) bool) (rest []T, plumbing int) {
	if p.All {
		return items, 0
	}
	rest = slices.DeleteFunc(slices.Clone(items), isPlumbing)
	return rest, len(items) - len(rest)
}

// folded owns up to what was set aside.
func (p Printer) folded(n int, noun, whose string) {
	if n > 0 {
		p.in(faint).Line("    (%s of %s own; --all shows them)", count(n, noun), whose)
	}
}

// count returns "1 rule" or "2 rules".
func count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
