package server

import (
	"context"
	"errors"

	"github.com/flowpact/flowpact/internal/store"
)

// openState takes over a store, and closes it if that fails. The store is upgraded only once
// its documents have built, so that the release before can still be started to mend one.
func (s *Server) openState(ctx context.Context, db *store.DB, term *store.Term) (*core, error) {
	c, err := s.openCore(ctx, db, term)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := db.Upgrade(ctx); err != nil {
		return nil, errors.Join(err, c.close())
	}
	if db.Repaired {
		s.config.Log.Warn("a meta page of the state was unreadable and has been rewritten from its copy; nothing is lost, but check the disk")
	}
	return c, nil
}
