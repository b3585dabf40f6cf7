// Package migrate imports an export of Neutron's table of port forwardings.
package migrate

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/flowpact/flowpact/internal/support/textfile"
)

// Limits on a file.
const (
	MaxSize = 64 << 20
	maxRows = 200_000
)

// The columns. Others, such as standard_attr_id, are ignored.
const (
	colID          = "id"
	colFloatingID  = "floatingip_id"
	colFloating    = "floating_ip_address"
	colPort        = "internal_neutron_port_id"
	colProtocol    = "protocol"
	colSocket      = "socket"
	colAddress     = "internal_ip_address"
	colDescription = "description"
	// Each side has this column, and those with "_start", "_end" and "_range" after it.
	colExternal = "external_port"
	colInternal = "internal_port"
)

var columns = []string{
	colID, colFloatingID, colFloating, colPort, colProtocol, colSocket, colAddress, colDescription,
	colExternal, colExternal + "_start", colExternal + "_end", colExternal + "_range",
	colInternal, colInternal + "_start", colInternal + "_end", colInternal + "_range",
}

// column returns the column that a heading names, or "".
func column(heading string) string {
	heading = heading[strings.LastIndex(heading, ".")+1:] // A join puts the table's name first.
	words := strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	joined := strings.Join(words, "")
	if joined == "internalportid" { // As the API calls it.
		return colPort
	}
	if at := slices.IndexFunc(columns, func(name string) bool { return strings.ReplaceAll(name, "_", "") == joined }); at >= 0 {
		return columns[at]
	}
	return ""
}

// A row is the cells that have a value, by column.
type row struct {
	line int
	// item counts the rows of a JSON file, which may all be on one line.
	item  int
	cells map[string]string
	// thousands is the mark that the file's locale groups digits with.
	thousands string
	// err is set if the row could not be read.
	err error
}

func (r *row) set(column, value string) {
	value = strings.TrimSpace(value)
	if column != "" && value != "" && value != `\N` && !strings.EqualFold(value, "null") {
		r.cells[column] = value
	}
}

func (r *row) place() string {
	if r.item > 0 {
		return fmt.Sprintf("row %d", r.item)
	}
	return fmt.Sprintf("line %d", r.line)
}

// A fileError keeps the whole file from being read.
type fileError struct {
	line    int
	message string
}

func tooMany(line int) *fileError {
	return &fileError{line, fmt.Sprintf("the file has more than %d rows", maxRows)}
}

// fence matches the Markdown around an export that was copied from a ticket or a chat.
var fence = regexp.MustCompile("\\A```\\w*|```\\s*\\z")

func read(data []byte) ([]row, *fileError) {
	text := textfile.Decode(data)
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if bytes.HasPrefix(text, []byte("```")) {
		text = fence.ReplaceAll(text, nil)
	}
	switch content := bytes.TrimSpace(text); {
	case len(content) == 0:
		return nil, &fileError{0, "the file is empty"}
	case bytes.IndexByte(content, 0) >= 0:
		return nil, &fileError{0, "this is not UTF-8 text; save it as CSV or JSON"}
	case content[0] == '[' || content[0] == '{':
		return readJSON(text)
	}
	return readTable(string(text))
}
