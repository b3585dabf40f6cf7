// Package offline judges the flows of Open vSwitch bridges, as ovs-ofctl prints
// and takes them.
//
// Invariant: no error rests on a guess. That a flow is never hit is proved with
// every doubt decided in the flow's favour, and a witness is found with every
// doubt decided against it.
package offline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/offline/paste"
)

// Limits on the input.
const (
	MaxBytes  = 256 << 20
	MaxFlows  = 1_000_000
	MaxTables = 1024 // on one switch, which matters only where tables have names
)

// ErrNoFlows means that the input is not a flow dump.
var ErrNoFlows = errors.New(`no flows found: expected the output of "ovs-ofctl dump-flows", or lines with "actions="`)

// Severities.
const (
	Error   = "error"
	Warning = "warning"
	Note    = "note"
)

// Kinds of finding.
const (
	Shadowing    = "shadowing"
	Intersection = "intersection"
	Dependency   = "dependency"
	Invalid      = "invalid"
	Redundancy   = "redundancy"
	Undecided    = "undecided"
)

// A Place is a flow in a file.
type Place struct {
	File string
	Line int
	Text string
}

// String returns FILE:LINE.
func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// A Finding is something wrong with one flow.
type Finding struct {
	Severity   string
	Kind       string
	Resolution string // rejected, dormant, shared or kept
	Relation   string // of the flow's match and that of the first in By
	Witness    string // a packet in the rule language
	Message    string
	Flow       Place
	By         []Place
	Advice     []string
}

// A Report is the verdict on a file.
type Report struct {
	Flows    int       // read, the malformed ones included
	Unread   int       // those of them that are not judged, as a part of each is unknown
	Findings []Finding // by line
}

// Check judges each switch in data. The error is for input that holds no flow or
// passes a limit; a flow that cannot be read is a finding.
func Check(file string, data []byte) (Report, error) {
	report, err := check(file, data, defaultBudget)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", file, err)
	}
	return report, nil
}

func check(file string, data []byte, work budget) (report Report, err error) {
	if len(data) > MaxBytes {
		return report, fmt.Errorf("larger than %d MiB", MaxBytes>>20)
	}
	switches, err := paste.Read(data)
	if err != nil {
		return report, err
	}
	for _, s := range switches {
		for _, e := range s.Entries {
			if e.Verb != paste.Delete {
				report.Flows++
			}
		}
	}
	switch {
	case report.Flows == 0:
		return report, ErrNoFlows
	case report.Flows > MaxFlows:
		return report, fmt.Errorf("more than %d flows", MaxFlows)
	}
	for _, s := range switches {
		if err := judgeSwitch(file, s, &work, &report); err != nil {
			return report, err
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.Flow.Line, b.Flow.Line) })
	return report, nil
}
