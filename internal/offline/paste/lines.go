package paste

import (
	"regexp"
	"strings"

	"github.com/flowpact/flowpact/internal/support/textfile"
)

// typography undoes what terminals, web pages and word processors do to text.
var typography = strings.NewReplacer(
	"\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\u00a0", " ",
	"“", `"`, "”", `"`, "‘", "'", "’", "'", "-&gt;", "->", "&quot;", `"`,
)

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	// margin is what mail, Markdown, "grep -n" and "cat -n" put before a line.
	margin = regexp.MustCompile(`^(?:>\s*)*(?:[-*+]\s+|\d+[.:)]\s*|\d+\s+)?`)
)

// Lines returns the lines of a file, without colours and typographic substitutions.
func Lines(data []byte) []string {
	text := typography.Replace(string(textfile.Decode(data)))
	if strings.Contains(text, "\x1b") {
		text = colour.ReplaceAllString(text, "")
	}
	return strings.Split(strings.ToValidUTF8(text, "\ufffd"), "\n")
}

func trimMargin(line string) string {
	line = strings.Trim(line, " \t`")
	if line != "" && strings.IndexByte(">-*+0123456789", line[0]) >= 0 {
		line = line[len(margin.FindString(line)):]
	}
	return strings.Trim(line, " `")
}

func trimComment(line string) string {
	line, _, _ = strings.Cut(line, "#")
	line, _, _ = strings.Cut(line, " //")
	return strings.TrimSpace(line)
}

// CutActions splits a flow at "actions=", which may also be spelled "action =".
func CutActions(flow string) (match, actions string, found bool) {
	for from := 0; ; {
		i := strings.Index(flow[from:], "action")
		if i < 0 {
			return flow, "", false
		}
		start := from + i
		from = start + len("action")
		rest := strings.TrimLeft(strings.TrimPrefix(flow[from:], "s"), " \t")
		if actions, ok := strings.CutPrefix(rest, "="); ok {
			return flow[:start], actions, true
		}
	}
}

func hasActions(line string) bool {
	_, _, found := CutActions(line)
	return found
}

// unquote returns the flow in a line that holds it in quotes, as a program's source does.
func unquote(line string) string {
	match, _, found := CutActions(line)
	for _, quote := range []string{`"`, "'"} {
		if first, last := strings.Index(line, quote), strings.LastIndex(line, quote); found && strings.Count(match, quote)%2 == 1 && last > len(match) {
			return line[first+1 : last]
		}
	}
	return line
}

// startsFlow reports whether a line opens the way only a flow does.
func startsFlow(line string) bool {
	key, _, found := strings.Cut(line, "=")
	return found && (key == "cookie" || key == "duration" || key == "table" || key == "table_id" || key == "priority")
}

// looksLikeFlow reports whether a line is a flow. It accepts one that has lost its actions, so
// that the checker can report it.
func looksLikeFlow(line string) bool {
	if strings.HasPrefix(line, "group_id=") || strings.HasPrefix(line, "meter=") || strings.HasPrefix(line, "bucket=") {
		return false
	}
	return hasActions(line) || startsFlow(line) || strings.Contains(line, ",priority=") || strings.HasPrefix(line, "in_port=")
}

// hasStatistics reports whether a switch printed the line.
func hasStatistics(line string) bool {
	return strings.Contains(line, "duration=") || strings.Contains(line, "n_packets=")
}

const (
	maxWraps    = 200 // lines that one flow or command is put together from
	minTerminal = 60  // columns
)

// unwrap joins to a flow the lines that a narrow page broke off it.
func (r *reader) unwrap(flow string) string {
	for first := r.next - 1; r.next < len(r.lines) && r.next-first < maxWraps; r.next++ {
		last, raw := r.lines[r.next-1], r.lines[r.next]
		rest := trimComment(strings.TrimSpace(raw))
		if start, ok := strings.CutSuffix(flow, `\`); ok {
			flow = start + rest
			continue
		}
		if rest == "" || isHeader(rest) || isCommand(raw) {
			break
		}
		// A terminal breaks every line at one width, even inside a word.
		width := len(r.lines[first])
		fullWidth := len(last) == width && (r.next-first > 1 && width >= minTerminal || width == 80 || width == 132)
		if !continues(flow, rest, fullWidth) {
			break
		}
		if strings.HasSuffix(last, " ") && fullWidth || strings.HasPrefix(rest, "actions") || strings.HasPrefix(raw, " ") && fullWidth {
			flow += " "
		}
		flow += rest
	}
	return flow
}

func continues(flow, rest string, fullWidth bool) bool {
	if !hasActions(flow) {
		if strings.HasSuffix(flow, ",") || strings.HasPrefix(rest, "actions") {
			return !strings.HasPrefix(rest, "cookie=")
		}
		return hasStatistics(flow) && !strings.HasPrefix(rest, "cookie=") && !strings.Contains(rest, "duration=")
	}
	if hasActions(rest) || hasStatistics(rest) {
		return false
	}
	if strings.Count(flow, "(") > strings.Count(flow, ")") {
		return !startsFlow(rest) || strings.HasSuffix(flow, ",")
	}
	return !strings.ContainsAny(rest, " \t") && !startsFlow(rest) &&
		(strings.HasSuffix(flow, ",") || strings.HasSuffix(flow, "=") || fullWidth && hasStatistics(flow))
}
