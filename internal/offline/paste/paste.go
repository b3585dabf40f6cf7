// Package paste finds the flows in text as people paste it: dumps, flow files,
// shell scripts and terminal transcripts. It says which flows belong to one
// switch, and leaves what is inside a flow to package ofctl.
package paste

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Verb is what an entry does to a switch's flows.
type Verb uint8

// The verbs.
const (
	Add Verb = iota
	Modify
	Delete
)

// An Entry is one flow, free of quoting and comments, and the line where it starts.
type Entry struct {
	Line   int
	Text   string
	Verb   Verb
	Strict bool // Modify and Delete select one flow, by its priority and match
}

// A Switch is one dump, or the commands given to one bridge, in order.
type Switch struct {
	Bridge  string // empty if the text does not say
	Entries []Entry
}

// Read returns the switches in a dump. It skips the lines that are not flows.
func Read(data []byte) []*Switch {
	lines := Lines(data)
	r := reader{lines: lines, script: isScript(lines), typed: map[string]*Switch{}, logged: map[string]*Switch{}}
	r.begin("")
	for r.next < len(lines) {
		r.next++
		number := r.next
		for _, part := range splitJoined(lines[number-1]) {
			r.readLine(part, number)
		}
	}
	var switches []*Switch
	for _, s := range r.switches {
		switches = append(switches, splitRestarts(s)...)
	}
	return switches
}

type reader struct {
	lines  []string
	next   int
	script bool

	switches []*Switch
	current  *Switch            // takes the flows that stand on their own
	typed    map[string]*Switch // by host and bridge
	logged   map[string]*Switch // by the source in a log's label

	more   bool // the last reply header announced another
	header bool // a reply header that no earlier one announced came after the last flow
}

func (r *reader) add(bridge string) *Switch {
	s := &Switch{Bridge: bridge}
	r.switches = append(r.switches, s)
	return s
}

func (r *reader) begin(bridge string) {
	r.current, r.more, r.header = r.add(bridge), false, false
	clear(r.logged)
}

// heading is a line that only names a switch: "*** s1 ---", "br-int:", "# switch edge1".
var heading = regexp.MustCompile(`(?i)^[\s*=#\[-]*(?:flows? (?:on|of|for|in) )?` +
	`(?:(?:switch|bridge)[\s:("]+(br[\w-]*|[\w.-]*\d[\w.-]*|[a-z])|(sw?\d+|switch\d+|br(?:\d+|[-_][\w-]+)))[\s*=#\]:)"-]*$`)

func isHeader(line string) bool { return strings.Contains(line, "ST_FLOW reply") }

func (r *reader) readLine(raw string, number int) {
	if isCommand(raw) {
		r.readCommand(strings.TrimSpace(raw), number)
		return
	}
	if r.skipsTrace(raw) {
		return
	}
	source, line := cutLabel(strings.TrimSpace(raw))
	if line = trimMargin(line); source != "" {
		// The lines of several hosts may take turns.
		if r.logged[source] == nil && len(r.logged) > 0 {
			r.current = r.add("")
		}
		r.current = cmp.Or(r.logged[source], r.current)
		defer func() { r.logged[source] = r.current }()
	}
	if isHeader(line) {
		r.header, r.more = !r.more, strings.Contains(line, "[more]")
		// A lost line break leaves the first flow behind its header.
		_, line, _ = strings.Cut(line, "):")
		line = strings.TrimSpace(strings.Replace(line, "flags=[more]", "", 1))
	}
	line = trimComment(line)
	entry := cutVerb(unquote(line))
	if entry.Verb != Delete && !looksLikeFlow(entry.Text) || isOtherOutput(line) {
		if m := heading.FindStringSubmatch(raw); m != nil {
			r.begin(m[1] + m[2])
		}
		return
	}
	if entry.Line = number; entry.Verb != Delete {
		entry.Text = r.unwrap(entry.Text)
	}
	if r.header && !r.resumes(entry) {
		r.current = r.add("")
	}
	r.header = false
	r.current.Entries = append(r.current.Entries, entry)
}

// traceLine is a packet or a step in the output of "ofproto/trace".
var traceLine = regexp.MustCompile(`^\W*(?:Flow: |Final flow: |Megaflow: |\d+\. .*\bpriority \d+)`)

// skipsTrace passes over a line of "ofproto/trace", whose packets and steps look like flows with no actions.
func (r *reader) skipsTrace(line string) bool {
	if strings.Contains(line, "ofproto/trace") {
		for strings.HasSuffix(strings.TrimSpace(line), `\`) && r.next < len(r.lines) {
			line = r.lines[r.next]
			r.next++
		}
		return true
	}
	return !hasActions(line) && traceLine.MatchString(line)
}

// otherOutput marks the lines that may hold "actions=" but are not flows: groups, other
// commands, and the tools' error messages.
var otherOutput = []string{"group_id=", "packet-out ", "ovs-ofctl", "ovs-vsctl", "ovs-appctl", "OFPT_", "NXT_"}

func isOtherOutput(line string) bool {
	return strings.HasPrefix(line, "//") || slices.ContainsFunc(otherOutput, func(mark string) bool { return strings.Contains(line, mark) })
}

// cutVerb reads the keyword that a line of a flow or bundle file may start with.
func cutVerb(line string) Entry {
	word, rest, _ := strings.Cut(strings.TrimPrefix(line, "flow "), " ")
	word, strict := strings.CutSuffix(word, "_strict")
	switch {
	case word == "add":
		return Entry{Text: rest}
	case word == "modify":
		return Entry{Text: rest, Verb: Modify, Strict: strict}
	case word == "delete" && (strings.Contains(rest, "=") || rest != "" && !strings.Contains(rest, " ")):
		return Entry{Text: rest, Verb: Delete, Strict: strict}
	}
	return Entry{Text: line}
}

// resumes reports whether a flow after a reply header carries on the dump before
// it. Older releases repeat the header in a long reply without announcing it.
func (r *reader) resumes(e Entry) bool {
	if len(r.current.Entries) == 0 {
		return true
	}
	last := tableNumber(r.current.Entries[len(r.current.Entries)-1].Text)
	return last > 0 && tableNumber(e.Text) >= last
}

// tableNumber returns the table of a flow, or 0 if that has a name.
func tableNumber(flow string) int {
	match, _, _ := CutActions(flow)
	_, rest, found := strings.Cut(match, "table=")
	if !found {
		_, rest, _ = strings.Cut(match, "table_id=")
	}
	digits, _, _ := strings.Cut(rest, ",")
	n, _ := strconv.Atoi(digits)
	return n
}

// splitRestarts separates dumps that follow each other with nothing between them. A switch
// prints its tables in order and prints no match twice, so another dump starts where table 0
// comes again and a match repeats.
func splitRestarts(s *Switch) (parts []*Switch) {
	seen := map[string]bool{}
	for _, run := range runsOfTables(s.Entries) {
		if len(parts) == 0 || slices.ContainsFunc(run, func(e Entry) bool { return seen[printedMatch(e)] }) {
			parts, seen = append(parts, &Switch{Bridge: s.Bridge}), map[string]bool{}
		}
		last := parts[len(parts)-1]
		last.Entries = append(last.Entries, run...)
		if len(run) == len(s.Entries) {
			break
		}
		for _, e := range run {
			seen[printedMatch(e)] = hasStatistics(e.Text)
		}
	}
	return parts
}

func runsOfTables(entries []Entry) (runs [][]Entry) {
	start, last := 0, 0
	for i, e := range entries {
		table := tableNumber(e.Text)
		if table == 0 && last > 0 && hasStatistics(e.Text) {
			runs, start = append(runs, entries[start:i]), i
		}
		last = table
	}
	if start < len(entries) {
		runs = append(runs, entries[start:])
	}
	return runs
}

// printedMatch returns the table, priority and match, which a switch prints as one word.
func printedMatch(e Entry) string {
	match, _, _ := CutActions(e.Text)
	match = strings.TrimRight(match, " ,")
	return strconv.Itoa(tableNumber(e.Text)) + match[strings.LastIndexByte(match, ' ')+1:]
}
