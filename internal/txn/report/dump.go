package report

import (
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/offline"
	"github.com/flowpact/flowpact/internal/offline/ovn"
	"github.com/flowpact/flowpact/internal/txn/policy"
)

// AddDump judges a dump of flows or a listing of logical ones, and adds the outcome to a report.
func AddDump(report *client.Report, file policy.File) error {
	check := offline.Check
	if ovn.Looks(file.Content) {
		check = ovn.Check
	}
	judged, err := check(file.Name, file.Content)
	if err != nil {
		return &document.Error{File: file.Name, Message: strings.TrimPrefix(err.Error(), file.Name+": ")}
	}
	if judged.Unread >= judged.Flows && !slices.ContainsFunc(judged.Findings, func(f offline.Finding) bool { return f.Severity == offline.Error }) {
		first := judged.Findings[0]
		return &document.Error{File: file.Name, Line: first.Flow.Line, Message: "no flow of the file could be read: " + strings.TrimSuffix(first.Message, ": this flow is not judged")}
	}
	report.Rules, report.Unread = report.Rules+judged.Flows, report.Unread+judged.Unread
	for _, f := range judged.Findings {
		finding := client.Finding{
			Severity: client.Severity(f.Severity), Kind: f.Kind, Resolution: f.Resolution, Relation: f.Relation,
			Rule: f.Flow.String(), By: convert(f.By, offline.Place.String),
			Sources: convert(append([]offline.Place{f.Flow}, f.By...), dumpedFlow),
			Witness: f.Witness, Message: f.Message, Advice: f.Advice,
		}
		report.Findings = append(report.Findings, finding)
		report.Accepted = report.Accepted && finding.Severity != client.SeverityError
	}
	sortFindings(report.Findings)
	return nil
}

func dumpedFlow(place offline.Place) client.Rule {
	return client.Rule{Name: place.String(), File: place.File, Line: place.Line, Flow: place.Text}
}
