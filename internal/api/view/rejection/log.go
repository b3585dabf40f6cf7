// Package rejection keeps the changes that were rejected, for people to look into.
//
// The log is read from memory, and written through to a journal of the store.
// It is bounded: [Keep] entries, each of at most [MaxSize] bytes.
package rejection

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/search"
	"github.com/flowpact/flowpact/internal/policy"
)

// The bounds of the log.
const (
	Keep    = 2000
	MaxSize = 32 << 10
)

const (
	journalName  = "rejections"
	storeTimeout = 10 * time.Second
)

// A Store has durable journals.
type Store interface {
	Append(ctx context.Context, journal string, entry []byte, keep int) error
	Journal(ctx context.Context, journal string) ([][]byte, error)
}

// A Log is safe for concurrent use. Readers never wait for the store.
type Log struct {
	store Store
	log   *slog.Logger

	adding sync.Mutex
	// entries is oldest first. Those that it has once held never change.
	entries atomic.Pointer[[]entry]
}

// A record is a rejection as it is stored, with what filters need of the errors that it leaves out.
type record struct {
	client.Rejection
	// Scopes has the switches of each kind of error, unless those are all.
	Scopes map[string]client.Scope `json:"scopes"`
	// Named holds the ids of the switches that [client.OtherSwitches] did not stand for. It is nil if that is not known.
	Named []string `json:"named"`
	// Rules are those that have an error.
	Rules []string `json:"rules,omitempty"`
}

type entry struct {
	record
	text search.Text
}

// Open loads the log. It passes over an entry that it cannot read, as no packet depends on one.
func Open(ctx context.Context, store Store, log *slog.Logger) (*Log, error) {
	stored, err := store.Journal(ctx, journalName)
	if err != nil {
		return nil, fmt.Errorf("log of rejections: %w", err)
	}
	var entries []entry
	for _, text := range stored {
		var r record
		if err := json.Unmarshal(text, &r); err != nil || len(r.Findings) == 0 || len(r.Kinds) == 0 {
			log.Warn("a stored rejection is unreadable, and is left out", "entry", clip(string(text), 100))
			continue
		}
		entries = append(entries, newEntry(r))
	}
	l := &Log{store: store, log: log}
	l.entries.Store(&entries)
	return l, nil
}

// Add notes the verdict on a change, and the policy that it would have led to, if that is known. If the store fails, the entry lasts until a restart.
func (l *Log) Add(ctx context.Context, author string, verdict *client.Report, rejected *policy.Policy) {
	r := digest(verdict)
	if r.Errors == 0 {
		return
	} else if rejected != nil {
		r.addEvidence(rejected)
	}
	l.adding.Lock()
	defer l.adding.Unlock()
	r.ID, r.Time, r.Author = l.Last()+1, time.Now().UTC().Truncate(time.Millisecond), author
	r, text := fit(r)

	// A submitter who has stopped waiting was rejected all the same.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := l.store.Append(ctx, journalName, text, Keep); err != nil {
		l.log.Error("a rejection could not be stored", "id", r.ID, "reason", err)
	}
	entries := append(*l.entries.Load(), newEntry(r))
	entries = entries[max(0, len(entries)-Keep):]
	l.entries.Store(&entries)
}

// Last returns the id of the newest rejection, or 0.
func (l *Log) Last() uint64 {
	if entries := *l.entries.Load(); len(entries) > 0 {
		return entries[len(entries)-1].ID
	}
	return 0
}

func newEntry(r record) entry {
	parts := append([]string{r.Author}, r.Rules...)
	for _, txn := range r.Transactions {
		parts = append(parts, txn.Name)
	}
	for _, finding := range r.Findings {
		parts = append(parts, finding.Message, finding.Witness)
		for _, rule := range finding.Sources {
			parts = append(parts, rule.Name, rule.File, rule.Match, rule.Actions)
		}
	}
	return entry{r, search.In(parts...)}
}
