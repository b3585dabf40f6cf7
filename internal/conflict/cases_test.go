package conflict_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
)

func read(t testing.TB, text string) (txns []*conflict.Transaction) {
	t.Helper()
	registry, err := build.NewRegistry(modules.All()...)
	require.NoError(t, err)
	docs, err := document.Read("test.yaml", []byte(text))
	require.NoError(t, err)
	for _, doc := range docs {
		built, err := registry.Build(doc)
		require.NoError(t, err)
		txns = append(txns, built.Transaction)
	}
	return txns
}

func summary(f conflict.Finding) string {
	return fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Rule, " ", f.Resolution)
}

func summaries(findings []conflict.Finding) (all []string) {
	for _, f := range findings {
		all = append(all, summary(f))
	}
	return all
}

// Each case starts with its verdict and with findings that the report must
// contain. An accepted case has no other warning, and a rejected one no other error.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			var want []string
			for _, line := range regexp.MustCompile(`(?m)^# finding: (.*)$`).FindAllSubmatch(text, -1) {
				want = append(want, string(line[1]))
			}
			accepted := regexp.MustCompile(`(?m)^# verdict: accepted$`).Match(text)

			chain, report := conflict.New().Admit(conflict.Change{Put: read(t, string(text))})
			assert.Equal(t, accepted, report.Accepted)
			assert.Subset(t, summaries(report.Findings), want)
			for _, f := range chain.Advise(report.Findings) {
				t.Log(summary(f), "|", f.Message, "|", f.Witness, "|", f.Advice)
				if f.Severity == conflict.Error || accepted && f.Severity == conflict.Warning {
					assert.True(t, slices.Contains(want, summary(f)), "unexpected: %s", f.Message)
				}
				if f.Severity == conflict.Error {
					_, err := chain.Trace(f.Witness)
					assert.NoError(t, err, "every error has a witness that trace takes")
					assert.NotEmpty(t, f.Advice)
				}
			}
		})
	}
}
