package view

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
)

// maxMissed bounds the changes that are listed for a stale document.
const maxMissed = 10

// A StaleError is a [policy.StaleError] with the changes that its author has missed.
type StaleError struct {
	Documents []client.Stale
	message   string
}

func (e *StaleError) Error() string { return e.message }

// ExplainStale adds to the error of a stale change who got there first. It returns any other error as it is.
func (q *Queries) ExplainStale(err error) error {
	cause, isStale := errors.AsType[*policy.StaleError](err)
	if !isStale {
		return err
	}
	_, events, _ := q.history()
	explained := &StaleError{}
	var lines []string
	for _, doc := range cause.Documents {
		stale := client.Stale{Name: doc.Name, Seen: doc.Seen, Revision: doc.Live, Changes: []client.Revision{}}
		lines = append(lines, staleHeadline(doc))
		for _, event := range slices.Backward(events) {
			at := slices.IndexFunc(event.Documents, func(c store.DocumentChange) bool { return c.Name == doc.Name })
			if at < 0 || event.Revision <= doc.Seen {
				continue
			}
			if len(stale.Changes) == maxMissed {
				lines = append(lines, "  and earlier changes")
				break
			}
			missed := describe(event)
			missed.Documents = missed.Documents[at : at+1]
			stale.Changes = append(stale.Changes, missed)
			lines = append(lines, fmt.Sprintf("  revision %d: %s by %s at %s",
				missed.Revision, missed.Documents[0].Op, missed.Author, missed.Time.UTC().Format(time.RFC3339)))
		}
		explained.Documents = append(explained.Documents, stale)
	}
	explained.message = strings.Join(append(lines, "Nothing was changed."), "\n")
	return explained
}

func staleHeadline(doc policy.Stale) string {
	switch {
	case doc.Live == 0 && doc.Seen == 0:
		return doc.Name + " does not exist"
	case doc.Live == 0:
		return fmt.Sprintf("%s was at revision %d, and does not exist now", doc.Name, doc.Seen)
	case doc.Seen == 0:
		return fmt.Sprintf("%s exists, at revision %d", doc.Name, doc.Live)
	case doc.Seen > doc.Live:
		return fmt.Sprintf("%s is at revision %d, not %d", doc.Name, doc.Live, doc.Seen)
	}
	return fmt.Sprintf("%s has changed since revision %d", doc.Name, doc.Seen)
}
