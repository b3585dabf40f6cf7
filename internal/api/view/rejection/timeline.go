package rejection

import (
	"slices"
	"time"

	"github.com/flowpact/flowpact/client"
)

const (
	day = 24 * time.Hour
	// A timeline has a multiple of periodsInTick periods, so that an axis can divide it evenly.
	periodsInTick = 6
	minPeriods    = 30
	maxPeriods    = 72
)

// periodLengths are those that read well on an axis.
var periodLengths = []time.Duration{
	time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 7 * day, 28 * day,
}

type event struct {
	time time.Time
	kind string
}

// timeline goes back to since or, if that is zero, to the oldest event. What lies
// beyond either end, as after the clock was set, is counted at that end.
func timeline(events []event, since, now time.Time) client.Timeline {
	if since.IsZero() {
		since = now
		for _, e := range events {
			if e.time.Before(since) {
				since = e.time
			}
		}
	}
	needed := func(length time.Duration) int {
		return int(now.Truncate(length).Sub(since.Truncate(length))/length) + 1
	}
	length := periodLengths[len(periodLengths)-1]
	if i := slices.IndexFunc(periodLengths, func(length time.Duration) bool { return needed(length) <= maxPeriods }); i >= 0 {
		length = periodLengths[i]
	}
	n := min(max(needed(length), minPeriods), maxPeriods)
	periods := make([]client.Period, (n+periodsInTick-1)/periodsInTick*periodsInTick)
	start := now.UTC().Truncate(length).Add(-time.Duration(len(periods)-1) * length)
	for i := range periods {
		periods[i] = client.Period{Start: start.Add(time.Duration(i) * length), Kinds: map[string]int{}}
	}
	for _, e := range events {
		periods[min(max(int(e.time.Sub(start)/length), 0), len(periods)-1)].Kinds[e.kind]++
	}
	return client.Timeline{PeriodSeconds: int(length / time.Second), Periods: periods}
}
