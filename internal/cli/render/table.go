package render

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// gutter is the space between columns.
const gutter = 2

// table writes rows in aligned columns. A first row in capitals is a heading.
func (p Printer) table(indent string, rows [][]string) {
	p.styledTable(indent, rows, func(i int) style {
		if text := strings.Join(rows[i], ""); i == 0 && len(rows) > 1 && text == strings.ToUpper(text) {
			return bold
		}
		return plain
	})
}

var signStyles = map[string]style{"+": green, "~": yellow, "-": red}

// differences writes a table whose rows start with a sign, or remark on the one above.
func (p Printer) differences(indent string, rows [][]string) {
	p.styledTable(indent, rows, func(i int) style {
		sign, _, _ := strings.Cut(rows[i][0], " ")
		return signStyles[sign]
	})
}

func (p Printer) styledTable(indent string, rows [][]string, styleOf func(row int) style) {
	var widths []int
	for _, row := range rows {
		// A row's last cell is not padded, so it widens no column.
		for i := range len(row) - 1 {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(escape(row[i], "")))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = escape(cell, "")
			if line.WriteString(cell); i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-columns(cell)+gutter))
			}
		}
		_, _ = io.WriteString(p.Out, indent+p.paint(styleOf(n), strings.TrimRight(line.String(), " "))+"\n")
	}
}

// columns is how wide a terminal draws text: Chinese takes two a character, and an accent none.
func columns(text string) (n int) {
	for _, r := range text {
		if r <= unicode.MaxASCII {
			n++
		} else if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n += 2
		} else if !unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
			n++
		}
	}
	return n
}
