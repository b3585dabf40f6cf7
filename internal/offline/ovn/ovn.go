// Package ovn judges OVN's logical flows, as "ovn-sbctl lflow-list" prints them.
//
// Invariant: no finding rests on a guess. A listing lacks the members of its sets
// and may be newer than our language, so a test that is not understood counts as
// one that any packet may pass or fail.
package ovn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/offline"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// ErrNoFlows means that a listing has only headings.
var ErrNoFlows = errors.New(`no flows found: expected the output of "ovn-sbctl lflow-list"`)

// Looks reports whether data is a listing of logical flows, rather than of a switch's.
func Looks(data []byte) bool {
	const window = 1 << 20
	lines, err := paste.Lines(data[:min(len(data), window)])
	return err == nil && slices.ContainsFunc(lines, func(line string) bool {
		return !isComment(line) && (headingStart.MatchString(line) || flowHead.MatchString(line))
	})
}

// Check judges each table in data. The error is for input that holds no flow or
// passes a limit; a flow that cannot be read is a finding.
func Check(file string, data []byte) (offline.Report, error) {
	lines, err := paste.Lines(data)
	if err != nil {
		return offline.Report{}, err
	}
	tables, unreadable := read(file, lines)
	report := offline.Report{Flows: len(unreadable), Findings: unreadable}
	for _, t := range tables {
		report.Flows += len(t.flows)
	}
	switch {
	case report.Flows == 0:
		return offline.Report{}, ErrNoFlows
	case report.Flows > offline.MaxFlows:
		return offline.Report{}, fmt.Errorf("more than %d flows", offline.MaxFlows)
	}

	if count, first := switchFlows(file, lines); count > 0 {
		report.Flows, report.Unread = report.Flows+count, count
		report.Findings = append(report.Findings, offline.Finding{
			Severity: offline.Warning, Kind: offline.Undecided, Resolution: "kept", Flow: first,
			Message: "the flows of a switch, from this one on, are not judged beside logical flows",
			Advice:  []string{"check them in a file of their own"},
		})
	}

	in, err := newInterpreter()
	if err != nil {
		return offline.Report{}, err
	}
	for _, t := range tables {
		report.Findings = append(report.Findings, judge(in.table(t), in.parser.Names)...)
	}
	report.Findings = slices.Concat(report.Findings, in.problems, in.opaque.findings())
	slices.SortStableFunc(report.Findings, func(a, b offline.Finding) int { return cmp.Compare(a.Flow.Line, b.Flow.Line) })
	return report, nil
}

func invalid(at offline.Place, format string, args ...any) offline.Finding {
	return offline.Finding{Severity: offline.Error, Kind: offline.Invalid, Resolution: "rejected", Flow: at, Message: fmt.Sprintf(format, args...)}
}
