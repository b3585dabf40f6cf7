package offline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
)

// The kinds of finding are the engine's, and one for a flow that is wrong by itself.
const (
	Shadowing    = string(conflict.Shadowing)
	Intersection = string(conflict.Intersection)
	Dependency   = string(conflict.Dependency)
	Redundancy   = string(conflict.Redundancy)
	Undecided    = string(conflict.Undecided)
	Invalid      = "invalid"
)

// A Place is a flow in a file.
type Place struct {
	File string
	Line int
	Text string
}

func (p Place) source() client.Rule {
	return client.Rule{Name: fmt.Sprintf("%s:%d", p.File, p.Line), File: p.File, Line: p.Line, Flow: p.Text}
}

// Finding completes f as a finding on the flow at p, which the flows in by cause.
func (p Place) Finding(f client.Finding, by ...Place) client.Finding {
	f.Sources, f.By = append(make([]client.Rule, 0, 1+len(by)), p.source()), make([]string, len(by))
	f.Rule = f.Sources[0].Name
	for i, other := range by {
		f.Sources = append(f.Sources, other.source())
		f.By[i] = f.Sources[i+1].Name
	}
	f.Resolution = cmp.Or(f.Resolution, string(resolution(f)))
	return f
}

func resolution(f client.Finding) conflict.Resolution {
	switch {
	case isError(f):
		return conflict.Rejected
	case f.Kind == Redundancy:
		return conflict.Shared
	case f.Kind == Shadowing || f.Kind == Dependency:
		return conflict.Dormant
	}
	return conflict.Kept
}

func isError(f client.Finding) bool { return f.Severity == client.SeverityError }

// Conclude sorts a report's findings by line, and accepts the file if none is an error.
func Conclude(report *client.Report) {
	slices.SortStableFunc(report.Findings, func(a, b client.Finding) int { return cmp.Compare(a.Sources[0].Line, b.Sources[0].Line) })
	report.Accepted = !slices.ContainsFunc(report.Findings, isError)
}
