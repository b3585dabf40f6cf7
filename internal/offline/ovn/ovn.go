// Package ovn judges OVN's logical flows, as "ovn-sbctl lflow-list" prints them.
//
// Invariant: no finding rests on a guess. A listing lacks the members of its sets
// and may be newer than our language, so a test that is not understood counts as
// one that any packet may pass or fail.
package ovn

import (
	"errors"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/offline"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// ErrNoFlows means that a listing has only headings.
var ErrNoFlows = errors.New(`no flows found: expected the output of "ovn-sbctl lflow-list"`)

// Check judges each table in a listing. It returns an error if the listing has no
// flow or exceeds a limit. A flow that cannot be read gets a finding instead.
func Check(file string, data []byte) (*client.Report, error) {
	lines := paste.Lines(data)
	tables, unreadable := read(file, lines)
	report := &client.Report{Rules: len(unreadable), Findings: unreadable}
	for _, t := range tables {
		report.Rules += len(t.flows)
	}
	switch {
	case report.Rules == 0:
		return nil, ErrNoFlows
	case report.Rules > offline.MaxFlows:
		return nil, offline.ErrTooManyFlows
	}

	if count, first := switchFlows(file, lines); count > 0 {
		report.Rules, report.Unread = report.Rules+count, count
		report.Findings = append(report.Findings, first.Finding(client.Finding{
			Severity: client.SeverityWarning, Kind: offline.Undecided,
			Message: "the flows of a switch, from this one on, are not judged beside logical flows",
			Advice:  []string{"check them in a file of their own"},
		}))
	}

	in, err := newInterpreter()
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		report.Findings = append(report.Findings, judge(in.table(t), in.parser.Names)...)
	}
	report.Findings = slices.Concat(report.Findings, in.problems, in.opaque.findings())
	offline.Conclude(report)
	return report, nil
}

func invalid(at offline.Place, severity client.Severity, message string) client.Finding {
	return at.Finding(client.Finding{Severity: severity, Kind: offline.Invalid, Message: message})
}
