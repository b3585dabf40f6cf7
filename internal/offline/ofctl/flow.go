// Package ofctl reads one flow in the syntax of ovs-ofctl, and says what Open
// vSwitch would make of it: which packets it matches, and what later tables see.
//
// Reading never fails. What cannot be read or followed becomes a [Problem] of the
// flow, whose match is then wider than the truth and whose actions may do anything.
package ofctl

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// A Table is a table's number in decimal, or its name.
type Table string

// FirstTable is where packets enter.
const FirstTable Table = "0"

// Number returns the table's number, unless it has a name.
func (t Table) Number() (int, bool) {
	n, err := strconv.Atoi(string(t))
	return n, err == nil
}

func parseTable(text string) (Table, error) {
	text = strings.Trim(text, `"' `)
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "" || err == nil && (n < 0 || n > 255):
		return FirstTable, fmt.Errorf("there is no table %q", text)
	case err != nil:
		return Table(text), nil
	}
	return Table(strconv.FormatInt(n%255, 10)), nil // 255 is "no table given"
}

// A Flow is one flow entry.
type Flow struct {
	Table    Table
	HasTable bool // the text names the table
	Priority int
	Cookie   fs.Pattern
	Packets  uint64 // its counter, if a switch printed it
	Match    Match
	Actions  *Actions
	Problems []Problem
}

// A Fault is a kind of problem.
type Fault uint8

// The faults, from the gravest.
const (
	Malformed  Fault = iota // the switch refuses the flow
	Dropped                 // the switch leaves a field out of the match
	Impossible              // no packet has what the match asks for
	Unknown                 // the flow has a part that cannot be followed
	Inert                   // the flow matches no packet, and such flows are commonly written on purpose
	Surprising              // the switch reads it otherwise than it is written
)

// A Problem is something wrong with one flow, whatever the others are.
type Problem struct {
	Fault   Fault
	Message string
	Advice  string
	// Meant is what a Dropped field was to match, where that is known.
	Meant fs.Box
}

// unknownError names what is perhaps valid, but cannot be followed.
type unknownError string

func (e unknownError) Error() string { return "unknown " + string(e) }

func unknownf(format string, args ...any) error { return unknownError(fmt.Sprintf(format, args...)) }

func problemOf(err error) Problem {
	if _, ok := errors.AsType[unknownError](err); ok {
		return Problem{Fault: Unknown, Message: err.Error()}
	}
	return Problem{Fault: Malformed, Message: err.Error()}
}

// A Parser reads the flows of one switch, which share a layout of the rarer fields.
type Parser struct {
	places    map[*field]fs.Slice
	taken     [fs.NumFields]int // bits handed out
	state     fs.Fields
	longPorts map[fs.Value]string
	portNames map[string]bool
	states    map[fs.Pattern]fs.Set
	actions   map[actionsKey]*Actions
	stages    []Table
	stageOf   map[Table]int
	printed   bool // the flow at hand has statistics
}

// NewParser returns a parser that has read nothing.
func NewParser() *Parser {
	return &Parser{
		state: fixedState, places: map[*field]fs.Slice{}, longPorts: map[fs.Value]string{}, portNames: map[string]bool{},
		states: map[fs.Pattern]fs.Set{}, actions: map[actionsKey]*Actions{}, stageOf: map[Table]int{},
	}
}

const defaultPriority = 0x8000

// Parse reads a flow.
func (p *Parser) Parse(text string) *Flow {
	match, actions, found := paste.CutActions(text)
	f := p.Selector(match)
	if !found {
		if !strings.Contains(text, "$") { // A variable may hold them.
			f.fail(errors.New("the flow has no actions="))
		}
		f.Actions = unknownActions()
		return f
	}
	f.Actions = p.parseActions(actions, f.Match.context())
	for _, problem := range f.Actions.problems {
		// A missing prerequisite is not reported if part of the match could not be read, or if
		// a switch has accepted the flow.
		if problem.Advice == "" || f.Match.Exact && !p.printed {
			f.Problems = append(f.Problems, problem)
		}
	}
	return f
}

// Selector reads a flow that has no actions, as a deletion has.
func (p *Parser) Selector(text string) *Flow {
	f := &Flow{Table: FirstTable, Priority: defaultPriority}
	p.printed = hasStatistics(text)
	m := matchReader{Parser: p, flow: f}
	for key, value := range pairs(text) {
		if err := m.read(key, value); err != nil {
			f.fail(err)
		}
	}
	m.finish()
	return f
}

func (f *Flow) fail(err error) { f.Problems = append(f.Problems, problemOf(err)) }

// setting reads a key that is not part of the match, and reports whether key is one.
func (f *Flow) setting(key, value string) (known bool, err error) {
	switch key {
	case "table", "table_id":
		f.Table, err = parseTable(value)
		f.HasTable = true
	case "priority":
		var n uint64
		if n, err = strconv.ParseUint(value, 0, 16); err != nil {
			err = fmt.Errorf("priority %q is not a number from 0 to 65535", value)
		}
		f.Priority = int(n)
	case "cookie":
		number, mask, _ := strings.Cut(value, "/")
		f.Cookie.Value, _ = parseNumber(number)
		if f.Cookie.Mask, _ = parseNumber(mask); mask == "-1" {
			f.Cookie.Mask = fs.Ones(64)
		}
	case "n_packets":
		f.Packets, _ = strconv.ParseUint(value, 10, 64)
	case "duration", "n_bytes", "n_offload_packets", "n_offload_bytes", "idle_age", "hard_age", "idle_timeout", "hard_timeout",
		"importance", "send_flow_rem", "check_overlap", "reset_counts", "no_packet_counts", "no_byte_counts",
		"no_readonly_table", "allow_hidden_fields", "out_port", "out_group", "eth":
	default:
		return false, nil
	}
	return true, err
}

// pairs yields the parts of a list: "key", "key=value", "key:value" or "key(value)".
func pairs(text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for item := range items(text) {
			key, value := item, ""
			if i := strings.IndexAny(item, "=:("); i >= 0 {
				key, value = item[:i], item[i+1:]
				if item[i] == '(' {
					value = strings.TrimSuffix(value, ")")
				}
			}
			if !yield(key, value) {
				return
			}
		}
	}
}

// items splits at the commas and spaces that are outside parentheses and quotes.
func items(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, depth, quoted := 0, 0, false
		for i := range len(text) {
			switch c := text[i]; {
			case c == '"':
				quoted = !quoted
			case quoted:
			case c == '(':
				depth++
			case c == ')':
				depth--
			case depth <= 0 && (c == ',' || c == ' ' || c == '\t'):
				if i > start && !yield(text[start:i]) {
					return
				}
				start = i + 1
			}
		}
		if start < len(text) {
			yield(text[start:])
		}
	}
}
