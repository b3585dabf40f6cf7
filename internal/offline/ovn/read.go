package ovn

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/offline"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// A flow is one entry of a listing, still as text.
type flow struct {
	offline.Place
	table          tableKey
	priority       int
	match, actions string
}

// A tableKey tells apart the tables of one pipeline. It needs both parts, because OVN's own
// tests print "??" for the number, and old releases print no stage.
type tableKey struct {
	number int
	stage  string
}

type table struct {
	tableKey
	egress bool
	flows  []*flow
}

var (
	headingEnd = regexp.MustCompile(`Pipeline:\s*(in|e)gress`)
	// Anything may stand before a flow: its uuid, a line number, a mail's quote marks.
	flowStart  = regexp.MustCompile(`\btable=\s*[\w?]*\s*(\(|,.*\bmatch=\()|\bmatch=\(`)
	switchFlow = regexp.MustCompile(`^ ?(?:cookie|table|priority)=\S.*[ ,]actions=`)
	// flowMiddle is between the match and the actions.
	flowMiddle = regexp.MustCompile(`\)\s*,\s*action=\(`)
)

func startsRecord(line string) bool {
	return paste.ListingHeading.MatchString(line) || flowStart.MatchString(line)
}

// A reader sorts flows into tables. Each heading starts a pipeline of its own, so
// that two listings of one datapath are not held against each other.
type reader struct {
	file   string
	lines  []string
	width  int // at which a terminal broke the lines, or 0
	tables []*table

	pipeline map[tableKey]*table
	heading  string // "ingress", "egress", or "" for none
	last     *flow
}

func read(file string, lines []string) (tables []*table, unreadable []client.Finding) {
	r := reader{file: file, lines: lines, width: terminalWidth(lines)}
	r.begin("")
	for i := 0; i < len(lines); i++ {
		at, text := offline.Place{File: file, Line: i + 1}, lines[i]
		switch {
		case !startsRecord(text) && strings.Contains(text, "ovn-sbctl"):
			r.begin("")
		case paste.IsComment(text):
		case flowStart.MatchString(text):
			text, i = r.unwrap(i, isWhole)
			at.Text = strings.Join(strings.Fields(text[flowStart.FindStringIndex(text)[0]:]), " ")
			if f, problem := parseFlow(text); f == nil {
				unreadable = append(unreadable, invalid(at, client.SeverityError, problem))
			} else {
				f.Place = at
				r.add(f)
			}
		case paste.ListingHeading.MatchString(text):
			text, i = r.unwrap(i, headingEnd.MatchString)
			_, name, _ := strings.Cut(headingEnd.FindString(text), ":")
			r.begin(strings.TrimSpace(name))
		}
	}
	return r.tables, unreadable
}

func (r *reader) begin(heading string) {
	r.pipeline, r.heading, r.last = map[tableKey]*table{}, heading, nil
}

func (r *reader) add(f *flow) {
	// Where grep has left no heading, a break in the listing's order shows the next datapath.
	if l := r.last; r.heading == "" && l != nil && (f.table.number < l.table.number || f.table == l.table && !follows(f, l)) {
		r.begin("")
	}
	t := r.pipeline[f.table]
	if t == nil {
		t = &table{tableKey: f.table, egress: r.heading == "egress" || r.heading == "" && strings.Contains(f.table.stage, "_out_")}
		r.pipeline[f.table], r.tables = t, append(r.tables, t)
	}
	t.flows, r.last = append(t.flows, f), f
}

// follows reports whether ovn-sbctl would list f after last in one table.
func follows(f, last *flow) bool {
	return f.priority < last.priority || f.priority == last.priority && f.match > last.match
}

const maxPriority = 65535

func parseFlow(text string) (f *flow, problem string) {
	head := paste.ListingFlow.FindStringSubmatch(text)
	if head == nil {
		return nil, `expected "table=N (STAGE), priority=N, match=(...), action=(...)"`
	}
	f = &flow{table: tableKey{stage: strings.TrimSpace(head[2])}}
	f.table.number, _ = strconv.Atoi(head[1]) // "??" will do as 0
	var err error
	if f.priority, err = strconv.Atoi(head[3]); err != nil || f.priority > maxPriority {
		return nil, "the priority is above 65535"
	}
	_, body, _ := strings.Cut(text, head[0])
	middle := flowMiddle.FindStringIndex(body)
	if middle == nil {
		return nil, `the flow is cut short: it has no "action=(...)"`
	}
	f.match, f.actions = body[:middle[0]], body[middle[1]:]
	end := closing(f.actions)
	if end < 0 {
		return nil, `the actions are cut short, or lack a closing bracket or quote`
	}
	f.actions = f.actions[:end]
	return f, ""
}

func isWhole(text string) bool {
	middle := flowMiddle.FindStringIndex(text)
	return middle != nil && closing(text[middle[1]:]) >= 0
}

// switchFlows counts the lines of a dump of ovs-ofctl. Those that "lflow-list --ovs" prints are indented further.
func switchFlows(file string, lines []string) (count int, first offline.Place) {
	for i, line := range lines {
		if switchFlow.MatchString(line) && !paste.IsComment(line) && !startsRecord(line) {
			if count++; count == 1 {
				first = offline.Place{File: file, Line: i + 1, Text: strings.TrimSpace(line)}
			}
		}
	}
	return count, first
}
