package paste

import (
	"regexp"
	"strings"
)

var (
	// printedStart is how a switch begins each flow of a dump with statistics.
	printedStart = regexp.MustCompile(`(?:cookie=0x[0-9a-f]+, |table_id=\d+, )?duration=[\d.]+s, `)
	// label matches what syslog, "grep", Docker and parallel shells put before a line.
	label = regexp.MustCompile(`^[^=]*[:|\]](?:\s+|(cookie|table|priority)=)`)
	// lineEscape is what a log or a JSON string has in place of a line break.
	lineEscape = regexp.MustCompile(`(?:(?:\\r)?\\n|#012|["']\s*,\s*["']).*$`)

	// origin finds the names and addresses in a label, and skips its times and counters.
	origin   = regexp.MustCompile(`\b[A-Za-z][\w./-]*|\b\d+\.\d+\.\d+\.\d+\b`)
	calendar = regexp.MustCompile(`^(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M|[IWE]\d{4})$`)
)

// splitJoined separates the flows of a dump that has lost its line breaks.
func splitJoined(line string) (parts []string) {
	if strings.Count(line, "duration=") < 2 && !strings.Contains(line, `\n`) && !strings.Contains(line, "#012") {
		return []string{line}
	}
	starts := printedStart.FindAllStringIndex(line, -1)
	if starts == nil {
		return []string{line}
	}
	parts = []string{line[:starts[0][0]]}
	for i, start := range starts {
		end := len(line)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		parts = append(parts, lineEscape.ReplaceAllString(line[start[0]:end], ""))
	}
	return parts
}

// cutLabel removes the label that a log has put before a flow, and returns the host or file
// that the label names.
func cutLabel(line string) (source, rest string) {
	at := 0
	if startsFlow(line) || IsComment(line) {
		return "", line
	} else if start := printedStart.FindStringIndex(line); start != nil {
		at = start[0]
	} else if header := strings.Index(line, "ST_FLOW reply"); header >= 0 {
		at = len(strings.TrimRight(line[:header], "NXOFP"))
	} else if m := label.FindStringSubmatchIndex(line); m != nil && hasActions(line) && !isOtherOutput(line) {
		if at = m[1]; m[2] >= 0 {
			at = m[2]
		}
	}
	prefix, rest := line[:at], line[at:]
	if hasActions(prefix) || isHeader(prefix) {
		return "", line
	}
	// A log that quotes its message closes the quote after the flow.
	if strings.Count(prefix, `"`)%2 == 1 {
		if end := strings.LastIndexByte(rest, '"'); end >= 0 {
			rest = strings.ReplaceAll(rest[:end], `\"`, `"`)
		}
	}
	for _, word := range origin.FindAllString(prefix, -1) {
		if !calendar.MatchString(word) {
			source += word + " "
		}
	}
	return source, rest
}
