package report

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
)

// maxMissed bounds the changes that are listed for a stale document.
const maxMissed = 10

// Stale returns the problem of a change that came too late, with the events that its author has missed.
func Stale(err *policy.StaleError, events []store.Event) *client.Error {
	problem := NewProblem(http.StatusPreconditionFailed, "")
	var lines []string
	for _, doc := range err.Documents {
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
			missed := Revision(event)
			missed.Documents = missed.Documents[at : at+1]
			stale.Changes = append(stale.Changes, missed)
			lines = append(lines, fmt.Sprintf("  revision %d: %s by %s at %s",
				missed.Revision, missed.Documents[0].Op, missed.Author, missed.Time.UTC().Format(time.RFC3339)))
		}
		problem.Stale = append(problem.Stale, stale)
	}
	problem.Detail = strings.Join(append(lines, "Nothing was changed."), "\n")
	return problem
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
