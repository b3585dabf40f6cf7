package oracle_test

import (
	"flag"
	"os"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// check runs a property on the same cases every time. RAPID_SEED and
// RAPID_CHECKS in the environment choose others; a seed of 0 is a random one.
// With another seed ask for more checks too, or a rare outcome may not turn up.
func check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	for _, setting := range []struct{ flag, variable, value string }{
		{"rapid.checks", "RAPID_CHECKS", strconv.Itoa(cases)},
		{"rapid.seed", "RAPID_SEED", "1"},
		{"rapid.nofailfile", "RAPID_NOFAILFILE", "true"},
	} {
		if os.Getenv(setting.variable) != "" {
			continue
		}
		if err := flag.Set(setting.flag, setting.value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// A tally counts how often the cases of a property reach each outcome.
type tally[T comparable] map[T]int

// requireAll fails a property that passed without reaching one of the outcomes.
func (seen tally[T]) requireAll(t *testing.T, outcomes ...T) {
	t.Helper()
	for _, outcome := range outcomes {
		t.Logf("%6d %v", seen[outcome], outcome)
		if seen[outcome] == 0 {
			t.Errorf("no case reached: %v", outcome)
		}
	}
}
