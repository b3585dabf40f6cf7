package dynamic

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
)

// Stored returns edits as a store takes them: JSON under "TRANSACTION/SET/PREFIX", or nil for what goes.
func Stored(edits []Edit) map[string][]byte {
	key := func(r *Record) string { return r.Set.String() + "/" + r.Prefix.String() }
	values := make(map[string][]byte, len(edits))
	for _, e := range edits {
		if e.New == nil {
			values[key(e.Old)] = nil
		} else {
			values[key(e.New)], _ = json.Marshal(e.New) // Only a time beyond the year 9999 fails.
		}
	}
	return values
}

// Restore reads what [Stored] has written.
func Restore(values map[string][]byte) (*State, error) {
	edits := make([]Edit, 0, len(values))
	for key, value := range values {
		txn, rest, _ := strings.Cut(key, "/")
		name, prefix, _ := strings.Cut(rest, "/")
		r := &Record{Set: Set{txn, name}}
		var err error
		if r.Prefix, err = netip.ParsePrefix(prefix); err == nil {
			err = json.Unmarshal(value, r)
		}
		if err != nil {
			return nil, fmt.Errorf("the stored record %q: %w", key, err)
		}
		edits = append(edits, Edit{New: r})
	}
	return Empty().After(edits), nil
}
