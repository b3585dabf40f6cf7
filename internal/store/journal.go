package store

import (
	"context"
)

// journalEnds are the numbers of a journal's oldest entry, and of its next.
type journalEnds struct{ first, next uint64 }

func journalKeys(journal string) string { return journalPrefix + journal + "/" }

// Append implements [Store].
func (db *DB) Append(ctx context.Context, journal string, entry []byte, keep int) error {
	db.appending.Lock()
	defer db.appending.Unlock()
	prefix := journalKeys(journal)
	ends, known := db.journals[journal]
	if !known {
		entries, err := db.backend.read(ctx, under(prefix))
		if err == nil && len(entries) > 0 {
			ends.next, err = numberOf(entries[len(entries)-1].key, prefix)
			ends.next++
		}
		if err != nil {
			return failure("read", db.backend, err)
		}
	}
	put := pair{numbered(prefix, ends.next), entry}
	var drops []span
	if ends.next++; ends.next > uint64(keep) {
		ends.first = ends.next - uint64(keep)
		drops = []span{{prefix, numbered(prefix, ends.first)}}
	}
	if err := db.backend.write(ctx, []pair{put}, drops); err != nil {
		return failure("write", db.backend, err)
	}
	db.journals[journal] = ends
	return nil
}

// Journal implements [Store].
func (db *DB) Journal(ctx context.Context, journal string) ([][]byte, error) {
	db.appending.Lock()
	first := db.journals[journal].first
	db.appending.Unlock()
	prefix := journalKeys(journal)
	pairs, err := db.backend.read(ctx, span{numbered(prefix, first), under(prefix).to})
	if err != nil {
		return nil, failure("read", db.backend, err)
	}
	entries := make([][]byte, len(pairs))
	for i, p := range pairs {
		entries[i] = p.value
	}
	return entries, nil
}
