package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// The harness itself fails unless the switch holds each side's result.
func TestEveryWorkloadRuns(t *testing.T) {
	ovstest.Need(t, "go", "ovn-northd", "ovn-controller")
	netlab.Start(t) // It skips the test if there can be no namespaces.
	var out strings.Builder
	dir := t.TempDir()
	args := strings.Fields("-rounds 1 -repeats 2 -scale 0.01")
	require.NoError(t, run(t.Context(), append(args, "-profile", dir, "-dir", os.TempDir()), &out, t.Output()))

	for _, row := range []string{
		`flow-mods, at worst +0 +met`, `times judged +1 +1 +1 +met`, `groups added +0 +10 +0 +met`,
		`flows in all +\d+ +\d+ +[\d.]+ +met`, `one connection +\d+ Mbit/s +\d+ Mbit/s`, `add one backend +[\d.]+ ms`, `add one floating IP +[\d.]+ ms`, `\d+ of 50 bars are met`,
	} {
		assert.Regexp(t, row, out.String())
	}
	for _, name := range []string{"rules-1000-restart.cpu.pprof", "groups-100-neutron-apply.heap.pprof"} {
		assert.FileExists(t, filepath.Join(dir, name))
	}
}

func TestRowsCompareMedians(t *testing.T) {
	var out strings.Builder
	rows := &table{out: &out}
	rows.start("Title", "ours", "peer")
	rows.row("fast", seconds, figure{0.009, 0.010, 0.013}, figure{0.1, 0.1}, atMost(0.2))
	rows.row("slow", seconds, figure{2, 4}, figure{1}, atMost(1.5))
	rows.row("thin", megabits, figure{1e6}, figure{2e6}, atLeast(0.9))
	rows.row("alone", count, figure{31}, nil, noMoreThan(30))
	require.NoError(t, rows.flush())
	rows.sumUp()
	assert.Equal(t, `
Title
          ours           peer        ratio   bar
  fast    10.0 ms ±20%   100.0 ms    0.1     met: ratio <= 0.2
  slow    3.00 s ±33%    1.00 s      3       MISSED: ratio <= 1.5
  thin    8 Mbit/s       16 Mbit/s   0.5     MISSED: ratio >= 0.9
  alone   31                                 MISSED: at most 30

1 of 4 bars are met.
`, out.String())
}
