package paste

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/support/textfile"
)

// A Format is a kind of file that "flowpact check" reads.
type Format uint8

// The formats.
const (
	Documents Format = iota // flowpact's own, in YAML or JSON
	Dump                    // the flows of a switch, in the syntax of ovs-ofctl
	Listing                 // OVN's logical flows, as ovn-sbctl prints them
)

var (
	// ListingHeading matches the start of a datapath's heading in a listing.
	ListingHeading = regexp.MustCompile(`\bDatapath: +("|[0-9a-f]{8}-)`)
	// ListingFlow matches a logical flow up to its match, and captures its table, stage and priority.
	ListingFlow = regexp.MustCompile(`\btable=\s*(\d{1,3}|\?\?)\s*(?:\(([^()]*)\))?\s*,\s*priority=\s*(\d+)\s*,\s*match=\(`)

	// documentStart matches a line that may start a document, and would not be in the prose above a dump.
	documentStart = regexp.MustCompile(`^\s*(%YAML|(-\s+)?\{|\[\s*($|[]{#"])|(-\s+)?["']?(name|match|actions)["']?\s*:)`)
	moduleLine    = regexp.MustCompile(`^\s*(-\s+)?["']?module["']?\s*:`)
	// flowLine matches a flow of ovs-ofctl or ovn-sbctl, or the header of either.
	flowLine = regexp.MustCompile(`(^|[\s,"'])actions?\s*=|^\s*(NXST|OFPST)_FLOW|^Datapath: `)
)

// FormatOf says what a file is meant to be, however broken it is. It looks at the first MiB.
func FormatOf(data []byte) Format {
	start := data[:min(len(data), 1<<20)]
	switch {
	case !hasForeignFlows(textfile.Decode(start)):
		return Documents
	case slices.ContainsFunc(Lines(start), isListingLine):
		return Listing
	}
	return Dump
}

// hasForeignFlows reports whether text has a flow, with nothing above it that
// only a document starts with, and no key "module" anywhere.
func hasForeignFlows(text []byte) (hasFlow bool) {
	for line := range bytes.Lines(text) {
		line = bytes.TrimRight(line, "\r\n")
		switch {
		case bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")):
		case bytes.Contains(line, []byte("module")) && moduleLine.Match(line), !hasFlow && documentStart.Match(line):
			return false
		case !hasFlow:
			hasFlow = flowLine.Match(line)
		}
	}
	return hasFlow
}

func isListingLine(line string) bool {
	return !IsComment(line) && (ListingHeading.MatchString(line) || ListingFlow.MatchString(line))
}

// IsComment reports whether a line starts with "#" or "//".
func IsComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")
}
