package liveness

import (
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	healthy  = observations{answered: true, ready: true, asked: true, heard: true}
	gone     = observations{asked: true}
	orphaned = observations{asked: true, heard: true}
	stranded = observations{answered: true, ready: true, asked: true}
	alone    = observations{answered: true, ready: true}
	stale    = observations{answered: true, asked: true, heard: true}
)

func TestVerdicts(t *testing.T) {
	type phase struct {
		rounds        int
		first, second observations
		dead          [2]bool
	}
	const long = 50
	killed := phase{deadAfter, gone, healthy, [2]bool{true, false}}
	for name, phases := range map[string][]phase{
		"killed":                       {{deadAfter - 1, gone, healthy, [2]bool{}}, {1, gone, healthy, [2]bool{true, false}}},
		"killed, with one other host":  {{deadAfter, gone, alone, [2]bool{true, false}}},
		"both killed":                  {{deadAfter, gone, gone, [2]bool{true, true}}},
		"cut off from the tunnels":     {{deadAfter, stranded, healthy, [2]bool{true, false}}, {long, stranded, healthy, [2]bool{true, false}}},
		"only lost the controller":     {{long, orphaned, healthy, [2]bool{}}},
		"nobody is there to ask":       {{long, observations{}, observations{}, [2]bool{}}},
		"all tunnels fail":             {{long, stranded, stranded, [2]bool{}}},
		"all tunnels fail, one away":   {{long, gone, stranded, [2]bool{}}},
		"tunnels fail a round apart":   {{1, stranded, healthy, [2]bool{}}, {long, stranded, stranded, [2]bool{}}},
		"loses most probes":            {{deadAfter - 1, gone, healthy, [2]bool{}}, {1, healthy, healthy, [2]bool{}}, {deadAfter - 1, gone, healthy, [2]bool{}}},
		"back without the controller":  {killed, {long, orphaned, healthy, [2]bool{true, false}}},
		"back with its old flows":      {killed, {long, stale, healthy, [2]bool{true, false}}},
		"back":                         {killed, {aliveAfter - 1, healthy, healthy, [2]bool{true, false}}, {1, healthy, healthy, [2]bool{}}},
		"back, and the last one there": {killed, {deadAfter, alone, gone, [2]bool{false, true}}},
	} {
		t.Run(name, func(t *testing.T) {
			records := map[uint64]*record{1: {}, 2: {}}
			for i, p := range phases {
				for range p.rounds {
					judge(records, map[uint64]observations{1: p.first, 2: p.second})
				}
				require.Equal(t, p.dead, [2]bool{records[1].dead, records[2].dead}, "after phase %d", i+1)
			}
		})
	}
}
