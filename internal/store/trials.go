package store

import (
	"maps"
	"math"
	"slices"
	"time"
)

// A Trial is a change that is undone unless it is confirmed in time. Trials follow from the history.
type Trial struct {
	Revision uint64
	Author   string
	Deadline time.Time
	// Documents are those that no later change has taken over, each with the revision before which it was as it will be again.
	Documents map[string]uint64
}

// Trials returns those that some events leave open, oldest first.
//
// A later change to a document takes it out of its trial. If that change is on trial too, it goes back to what was last confirmed.
func Trials(events []Event) (open []Trial) {
	for i := range events {
		event := &events[i]
		if open == nil && event.Deadline == nil {
			continue
		}
		documents := make(map[string]uint64, len(event.Documents))
		for _, change := range event.Documents {
			documents[change.Name] = event.Revision
			for _, trial := range open {
				if since, has := trial.Documents[change.Name]; has {
					documents[change.Name] = since
					delete(trial.Documents, change.Name)
				}
			}
		}
		if event.Deadline != nil {
			open = append(open, Trial{event.Revision, event.Author, *event.Deadline, documents})
		}
		open = slices.DeleteFunc(open, func(t Trial) bool {
			return len(t.Documents) == 0 || t.Revision == event.Undoes || slices.Contains(event.Confirms, t.Revision)
		})
		if len(open) == 0 {
			open = nil
		}
	}
	return open
}

// neededFrom returns the earliest revision that an open trial may have to undo.
func neededFrom(events []Event) uint64 {
	earliest := uint64(math.MaxUint64)
	for _, trial := range Trials(events) {
		earliest = min(earliest, slices.Min(slices.Collect(maps.Values(trial.Documents))))
	}
	return earliest
}
