package render

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

func TestOtherPeoplesTextStaysText(t *testing.T) {
	var out strings.Builder
	Printer{Out: &out}.Switches(&client.SwitchList{Switches: []client.Switch{{
		ID: "1", Description: "é\x1b[2J\n\t\u202e\u009b\xff", Connected: true, Reason: "a\rb", Chain: []string{"fw"},
	}}})
	require.Equal(t, `DATAPATH ID  DESCRIPTION                   STATE              PORTS  CHAIN
1            é\x1b[2J\n\t\u202e\u009b\xff  connected, behind  0      fw
switch 1 (é\x1b[2J\n\t\u202e\u009b\xff) has yet to catch up: a\rb
`, out.String())
}

func TestLongReportsKeepEveryError(t *testing.T) {
	report := &client.Report{Rules: 90}
	for _, severity := range severities {
		for range 30 {
			report.Findings = append(report.Findings, client.Finding{Severity: severity, Kind: "shadowing", Rule: "fw/1"})
		}
	}
	text := func(all bool) string {
		var out strings.Builder
		Printer{Out: &out, All: all}.Check(report)
		return out.String()
	}

	capped := text(false)
	require.Equal(t, 30, strings.Count(capped, ": error: "))
	require.Equal(t, maxItems, strings.Count(capped, ": warning: "))
	require.Contains(t, capped, "... and 10 more warnings; --all shows them\n")
	require.NotContains(t, capped, ": note: ")
	require.Contains(t, capped, "30 errors, 30 warnings, 30 notes\n")
	require.Equal(t, 90, strings.Count(text(true), ": shadowing:"))
}

func TestColumnsAlignAsATerminalDrawsThem(t *testing.T) {
	var out strings.Builder
	Printer{Out: &out}.table("", [][]string{{"NAME", "RULES"}, {"防火墙", "1"}, {"e\u0301", "2"}})
	require.Equal(t, "NAME    RULES\n防火墙  1\ne\u0301       2\n", out.String())
}

func TestColourChangesNoTextAndLetsNoneThrough(t *testing.T) {
	rule := &client.Rule{Name: "fw/\x1b[2J", File: "\x1b[2J", Match: "tcp", Actions: "drop;"}
	report := &client.Report{
		Accepted:     true,
		Findings:     []client.Finding{{Severity: client.SeverityWarning, Witness: "\x1b[2J", Advice: []string{"x"}, Sources: []client.Rule{*rule}}},
		Transactions: []client.TransactionChange{{Op: client.Added, Name: "fw"}},
		Plans:        []client.Plan{{Rules: []client.RuleChange{{Op: client.Added, After: rule}}}},
	}
	var plain, coloured strings.Builder
	Printer{Out: &plain}.Plan(report)
	Printer{Out: &coloured, Colour: true}.Plan(report)
	require.NotContains(t, plain.String(), "\x1b")
	require.Contains(t, coloured.String(), "\x1b[32m+ ")
	require.Equal(t, plain.String(), regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured.String(), ""))
}
