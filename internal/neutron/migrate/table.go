package migrate

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	separators = ",;\t|"
	// maxTitleLines is how far down the header is sought.
	maxTitleLines = 50
	// leastColumns tells a header from a title that happens to have a column's name.
	leastColumns = 3
)

// decoration matches what mysql and psql print around the rows.
var decoration = regexp.MustCompile(`^([-+|=: ]+|\(\d+ rows?\)|\d+ rows? in set.*)$`)

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.Comment, r.FieldsPerRecord = separator, '#', -1
	r.TrimLeadingSpace = separator != '\t' // It would swallow empty cells.
	return r
}

// findHeader returns the text from the header on, and the number of lines above it.
func findHeader(text string) (rest string, above int, separator rune, found bool) {
	for line := range strings.Lines(text) {
		for _, separator := range separators {
			headings, _ := newReader(line, separator).Read() // A line that it cannot read is no header.
			if known := slices.DeleteFunc(headings, func(h string) bool { return column(h) == "" }); len(known) >= leastColumns {
				return text, above, separator, true
			}
		}
		if text, above = text[len(line):], above+1; above > maxTitleLines {
			break
		}
	}
	return "", 0, 0, false
}

// readTable reads CSV with any usual separator, and the tables that mysql and psql print.
func readTable(text string) (rows []row, failure *fileError) {
	text, above, separator, found := findHeader(text)
	if !found {
		return nil, &fileError{1, "no line names the columns, such as floatingip_id, protocol and external_port; export the table with its header, as CSV or JSON"}
	}
	in := newReader(text, separator)
	headings, _ := in.Read() // findHeader has read it.
	header := make([]string, len(headings))
	for i, heading := range headings {
		if header[i] = column(heading); header[i] != "" && slices.Contains(header[:i], header[i]) {
			return nil, &fileError{above + 1, fmt.Sprintf("the column %s appears twice", header[i])}
		}
	}
	// Spreadsheets pad rows with empty cells, or trim those at the end.
	needed := len(header)
	for strings.TrimSpace(headings[needed-1]) == "" || header[needed-1] == colDescription {
		needed--
	}

	for {
		cells, err := in.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		r := row{cells: map[string]string{}, thousands: ","}
		if separator == ';' {
			r.thousands = "."
		}
		if unreadable, ok := errors.AsType[*csv.ParseError](err); ok {
			r.line, r.err = above+unreadable.StartLine, unreadable.Err
		} else if joined := strings.TrimSpace(strings.Join(cells, "")); joined == "" || decoration.MatchString(joined) || slices.Equal(cells, headings) {
			continue
		} else {
			line, _ := in.FieldPos(0)
			r.line = above + line
			r.fill(header, cells, needed)
		}
		if rows = append(rows, r); len(rows) > maxRows {
			return nil, tooMany(r.line)
		}
	}
}

func (r *row) fill(header, cells []string, needed int) {
	if len(cells) < needed || len(cells) > len(header) && strings.TrimSpace(strings.Join(cells[len(header):], "")) != "" {
		r.err = fmt.Errorf("the row has %d cells, and the header %d", len(cells), len(header))
		return
	}
	for i, cell := range cells[:min(len(cells), len(header))] {
		r.set(header[i], cell)
	}
}
