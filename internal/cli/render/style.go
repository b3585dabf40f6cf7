package render

import (
	"io"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// A style holds the parameters of a terminal's "select graphic rendition". Only the
// basic colours are used, which a theme keeps legible, and none carries a meaning alone.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

var severityStyles = map[client.Severity]style{
	client.SeverityError: bold + ";" + red, client.SeverityWarning: bold + ";" + yellow, client.SeverityNote: cyan,
}

// A span is some text of one style.
type span struct {
	style style
	text  string
}

// in returns a printer whose lines have a style.
func (p Printer) in(s style) Printer {
	p.style = s
	return p
}

// spans writes one line. It escapes first, so the only control codes are its own.
func (p Printer) spans(spans ...span) {
	var line strings.Builder
	for _, s := range spans {
		line.WriteString(p.paint(s.style, escape(s.text, "")))
	}
	_, _ = io.WriteString(p.Out, strings.TrimRight(line.String(), " ")+"\n")
}

func (p Printer) paint(s style, escaped string) string {
	if !p.Colour || s == plain || escaped == "" {
		return escaped
	}
	return "\x1b[" + string(s) + "m" + escaped + "\x1b[0m"
}
