package ovn

import (
	"strings"

	"github.com/flowpact/flowpact/internal/offline/paste"
)

// maxWraps is how many lines one flow is put together from.
const maxWraps = 200

// unwrap joins line i to the lines that were broken off it, and returns the index of the last
// one.
func (r *reader) unwrap(i int, whole func(string) bool) (text string, last int) {
	text = r.lines[i]
	for last = i; last+1 < len(r.lines) && last-i < maxWraps && !whole(text); last++ {
		next := r.lines[last+1]
		// A break ahead of "match=(" makes a line look like the start of a flow.
		if startsRecord(next) && (strings.Contains(next, "table=") && paste.ListingFlow.MatchString(next) || paste.ListingHeading.MatchString(next) || strings.Contains(text, "match=(")) {
			break
		}
		if next == "" {
			continue
		}
		if len(r.lines[last]) != r.width {
			text += "\n"
		}
		text += next
	}
	return text, last
}

// terminalWidth returns the width at which a terminal broke the lines, or 0. A terminal breaks
// all lines at one width, even inside a word, whereas a mail program breaks them between
// words.
func terminalWidth(lines []string) int {
	const narrowest = 60
	var width, full, broken int
	for _, line := range lines {
		if flowStart.MatchString(line) {
			width = max(width, len(line))
		}
	}
	for _, line := range lines {
		if strings.Contains(line, "table=") && flowStart.MatchString(line) && !isWhole(line) {
			if broken++; len(line) == width {
				full++
			}
		}
	}
	if width < narrowest || 3*full <= 2*broken {
		return 0
	}
	return width
}
