package txn

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
)

// undoRetry is the pause after an undoing has failed.
const undoRetry = 2 * time.Second

// history returns the events that led to the live policy.
func (w *Writer) history() []store.Event {
	events, _ := w.config.Store.History(w.Policy().Revision)
	return events
}

// Trials lists the changes that wait to be confirmed, oldest first.
func (w *Writer) Trials() (trials []client.Trial) {
	for _, t := range store.Trials(w.history()) {
		trials = append(trials, client.Trial{Revision: t.Revision, Author: t.Author, Deadline: t.Deadline, Documents: slices.Sorted(maps.Keys(t.Documents))})
	}
	return trials
}

// Confirm makes a trial last. Revision 0 stands for all those of the caller.
func (w *Writer) Confirm(ctx context.Context, revision uint64) (*client.Report, error) {
	w.settling.Lock()
	defer w.settling.Unlock()
	events := w.history()
	var confirmed, others []uint64
	for _, trial := range store.Trials(events) {
		switch {
		case trial.Revision != revision && (revision != 0 || trial.Author != rights.Author(ctx)):
			others = append(others, trial.Revision)
		case time.Now().After(trial.Deadline):
			return nil, &policy.NotFoundError{Message: fmt.Sprintf("the time of revision %d has run out, and it is being undone", trial.Revision)}
		default:
			confirmed = append(confirmed, trial.Revision)
		}
	}
	if confirmed == nil {
		return nil, nothingToConfirm(events, revision, others)
	}
	verdict, err := w.write(ctx, &job{draft: fixed(policy.Change{Confirms: true, Time: now()}), cause: store.Cause{Confirms: confirmed}})
	if err == nil {
		verdict.Confirmed = confirmed
	}
	return verdict, err
}

func nothingToConfirm(events []store.Event, revision uint64, open []uint64) error {
	message := "no change of yours waits to be confirmed"
	if revision != 0 {
		message = fmt.Sprintf("revision %d does not wait to be confirmed", revision)
	}
	for _, event := range slices.Backward(events) {
		if event.Undoes != 0 && (revision == 0 || revision == event.Undoes) {
			message += fmt.Sprintf("; revision %d was undone at %s", event.Undoes, event.Time.Format(time.RFC3339))
			break
		} else if revision == 0 && event.Confirms != nil {
			break
		}
	}
	if open != nil {
		message += fmt.Sprintf("; to confirm revision %d, name it", open[0])
	}
	return &policy.NotFoundError{Message: message}
}

// undoOverdue undoes each trial when its time has run out, for as long as the writer lives.
func (w *Writer) undoOverdue() {
	for {
		var due <-chan time.Time
		if wait, open := w.undoNext(); open {
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-w.tried:
		case <-w.life.Done():
			return
		}
	}
}

// undoNext undoes the trials that are due. It returns when to look again, if any is left.
func (w *Writer) undoNext() (wait time.Duration, open bool) {
	w.settling.Lock()
	defer w.settling.Unlock()
	wait = math.MaxInt64
	events := w.history()
	for _, trial := range slices.Backward(store.Trials(events)) {
		left := time.Until(trial.Deadline)
		if left <= 0 {
			err := w.undo(trial, events)
			if err == nil {
				w.config.Log.Warn("change undone, as it was not confirmed", "revision", trial.Revision, "author", trial.Author)
				continue
			}
			w.config.Log.Error("an unconfirmed change could not be undone yet", "revision", trial.Revision, "reason", err)
			left = undoRetry
		}
		wait, open = min(wait, left), true
	}
	return wait, open
}

// undo puts the documents of a trial back. All others stay as they are now.
func (w *Writer) undo(trial store.Trial, events []store.Event) error {
	changeAt := func(revision uint64, name string) store.DocumentChange {
		changes := events[len(store.EventsUpTo(events, revision))-1].Documents
		return changes[slices.IndexFunc(changes, func(c store.DocumentChange) bool { return c.Name == name })]
	}
	change := policy.Change{Undoes: true, Time: now()}
	for _, name := range slices.Sorted(maps.Keys(trial.Documents)) {
		// A change that gets in first takes the document over, and this one fails and is drawn up again.
		tried := policy.Precondition{Name: name, Revisions: []uint64{0}}
		if changeAt(trial.Revision, name).After != nil {
			tried.Revisions[0] = trial.Revision
		}
		change.Preconditions = append(change.Preconditions, tried)
		if before := changeAt(trial.Documents[name], name).Before; before != nil {
			entry, err := w.rebuild(w.life, *before)
			if err != nil {
				return err
			}
			change.Put = append(change.Put, entry)
		} else if tried.Revisions[0] != 0 {
			change.Delete = append(change.Delete, name)
		}
	}
	_, err := w.write(w.life, &job{draft: fixed(change), cause: store.Cause{Undoes: trial.Revision}})
	return err
}
