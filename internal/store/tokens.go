package store

import (
	"context"
	"encoding/json"
)

// ControllerTokens starts the names of the admin tokens of a cluster's
// controllers. They belong to a deployment, so no backup has them.
const ControllerTokens = "admin@"

// Tokens returns the record of each token, by its name.
func (db *DB) Tokens(ctx context.Context) (map[string][]byte, error) {
	pairs, err := db.backend.read(ctx, under(tokenPrefix))
	if err != nil {
		return nil, failure("read", db.backend, err)
	}
	records := make(map[string][]byte, len(pairs))
	for _, p := range pairs {
		// The seal does not cover a controller's token, and a damaged one must not lock out the others.
		if isSealed(p.key) || json.Valid(p.value) {
			records[p.key[len(tokenPrefix):]] = p.value
		}
	}
	return records, nil
}

// SetToken stores a token's record, or deletes it if that is nil.
func (db *DB) SetToken(ctx context.Context, name string, record []byte) (err error) {
	if key := tokenPrefix + name; record == nil {
		err = db.backend.write(ctx, nil, []span{only(key)})
	} else {
		err = db.backend.write(ctx, []pair{{key, record}}, nil)
	}
	if err != nil {
		return failure("write", db.backend, err)
	}
	return nil
}
