// Package sarif puts a verdict in SARIF 2.1.0, which code review tools show as
// annotations on the lines of a change.
package sarif

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// A Log is a SARIF file with one run.
type Log struct {
	Schema  string `json:"$schema"`
	Version string `json:"version"`
	Runs    [1]run `json:"runs"`
}

type (
	run struct {
		Tool struct {
			Driver driver `json:"driver"`
		} `json:"tool"`
		Invocations [1]invocation `json:"invocations"`
		ColumnKind  string        `json:"columnKind"`
		Results     []result      `json:"results"`
	}
	driver struct {
		Name    string `json:"name"`
		Version string `json:"version"`
		Rules   []rule `json:"rules"`
	}
	invocation struct {
		ExecutionSuccessful bool `json:"executionSuccessful"`
	}
	rule struct {
		ID string `json:"id"`
	}
	result struct {
		RuleID    string          `json:"ruleId"`
		RuleIndex int             `json:"ruleIndex"`
		Level     client.Severity `json:"level"` // SARIF has the same three words.
		Message   *message        `json:"message"`
		Locations []location      `json:"locations,omitempty"`
		Related   []location      `json:"relatedLocations,omitempty"`
	}
	message struct {
		Text string `json:"text"`
	}
	location struct {
		ID       int `json:"id,omitempty"`
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region region `json:"region,omitzero"`
		} `json:"physicalLocation"`
		Message *message `json:"message,omitempty"`
	}
	region struct {
		StartLine   int `json:"startLine"`
		StartColumn int `json:"startColumn,omitempty"`
	}
)

func newLog(version string, judged bool) *Log {
	log := &Log{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0"}
	log.Runs[0] = run{Invocations: [1]invocation{{judged}}, ColumnKind: "unicodeCodePoints", Results: []result{}}
	log.Runs[0].Tool.Driver = driver{Name: "flowpact", Version: version, Rules: []rule{}}
	return log
}

// OfReport has a result for each finding. The version is flowpact's.
func OfReport(version string, report *client.Report) *Log {
	log := newLog(version, true)
	for _, f := range report.Findings {
		r := result{RuleID: f.Kind, Level: f.Severity, Message: text(describe(f))}
		for i, source := range f.Sources {
			at := locate(source.File, source.Line, 0)
			if i == 0 {
				r.Locations = at
			} else if at != nil {
				at[0].ID, at[0].Message = i, text(source.Name)
				r.Related = append(r.Related, at...)
			}
		}
		log.add(r)
	}
	return log
}

// OfProblem has a result for each mistake that kept files from being judged.
func OfProblem(version string, problem *client.Error) *Log {
	log := newLog(version, false)
	mistakes := problem.Mistakes
	if len(mistakes) == 0 {
		mistakes = []client.Mistake{{Message: problem.Detail}}
	}
	for _, m := range mistakes {
		log.add(result{RuleID: "bad-input", Level: client.SeverityError, Message: text(m.Message), Locations: locate(m.File, m.Line, m.Column)})
	}
	return log
}

func (l *Log) add(r result) {
	rules := &l.Runs[0].Tool.Driver.Rules
	if r.RuleIndex = slices.Index(*rules, rule{r.RuleID}); r.RuleIndex < 0 {
		r.RuleIndex, *rules = len(*rules), append(*rules, rule{r.RuleID})
	}
	l.Runs[0].Results = append(l.Runs[0].Results, r)
}

func describe(f client.Finding) string {
	lines := []string{f.Message}
	if len(f.Switches) > 0 {
		lines = append(lines, "On switches: "+strings.Join(f.Switches, ", "))
	}
	if f.Enters != "" {
		lines = append(lines, fmt.Sprintf("Witness: %s (entering switch %s)", f.Witness, f.Enters))
	} else if f.Witness != "" {
		lines = append(lines, "Witness: "+f.Witness)
	}
	for _, advice := range f.Advice {
		lines = append(lines, "Advice: "+advice)
	}
	return strings.Join(lines, "\n")
}

// literal keeps text from reading as a message's placeholder, {0}, or its link, [text](target).
var literal = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func text(s string) *message { return &message{literal.Replace(s)} }

// locate returns one location, or none without a file. A relative path stays
// relative, which is how a review tool finds it in its repository.
func locate(file string, line, column int) []location {
	if file == "" {
		return nil
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(file))}
	if filepath.IsAbs(file) {
		uri.Scheme = "file"
	}
	var at location
	at.Physical.Artifact.URI = uri.String()
	if line > 0 {
		at.Physical.Region = region{line, column}
	}
	return []location{at}
}
