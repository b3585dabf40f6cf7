package neutron

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/internal/txn"
	"github.com/flowpact/flowpact/module"
)

// A pickyWriter rejects what project "clash" makes, and counts the changes that it takes.
type pickyWriter struct{ taken int }

func (w *pickyWriter) Fabric() (module.Fabric, <-chan struct{}) { return module.Fabric{}, nil }

func (w *pickyWriter) Submit(_ context.Context, s txn.Submission) (*client.Report, error) {
	for _, record := range s.Records {
		if bytes.Contains(record, []byte("clash")) {
			return &client.Report{}, nil
		}
	}
	w.taken++
	return &client.Report{Accepted: true}, nil
}

func TestCallsThatWaitShareAChangeAndKeepTheirOwnOutcomes(t *testing.T) {
	errInvalid := errors.New("invalid")
	for changes, projects := range map[int][]string{1: {"a", "invalid", "b", "c"}, 3: {"a", "clash", "b", "invalid", "c"}} {
		s, writer := New(tenant.Settings{}), &pickyWriter{}
		_, err := s.Restore(nil)
		require.NoError(t, err)
		s.Attach(writer)

		var calls sync.WaitGroup
		release := s.calls.Hold()
		for _, project := range projects {
			calls.Go(func() {
				view, err := s.Change(t.Context(), func(tx *resource.Tx) error {
					if tx.DefaultGroup(project); project == "invalid" {
						return errInvalid
					}
					return nil
				})
				switch project {
				case "invalid":
					assert.ErrorIs(t, err, errInvalid)
				case "clash":
					assert.ErrorAs(t, err, new(*Rejection))
				default:
					assert.True(t, assert.NoError(t, err) && view.HasDefaultGroup(project))
				}
			})
		}
		ovstest.WaitFor(t, "all calls to wait", func() bool {
			return s.calls.Len() == len(projects)
		})
		release()
		calls.Wait()

		assert.Equal(t, changes, writer.taken)
		for _, project := range projects {
			assert.Equal(t, len(project) == 1, s.View().HasDefaultGroup(project), project)
		}
	}
}

// A slowWriter takes no submission with the project "leaves", but waits for it to be given up.
type slowWriter struct {
	pickyWriter
	waits chan struct{}
}

func (w *slowWriter) Submit(ctx context.Context, s txn.Submission) (*client.Report, error) {
	for _, record := range s.Records {
		if bytes.Contains(record, []byte("leaves")) {
			close(w.waits)
			<-ctx.Done()
			return nil, ctx.Err()
		}
	}
	return w.pickyWriter.Submit(ctx, s)
}

func TestNothingIsStoredForACallerThatLeaves(t *testing.T) {
	s, writer := New(tenant.Settings{}), &slowWriter{waits: make(chan struct{})}
	_, err := s.Restore(nil)
	require.NoError(t, err)
	s.Attach(writer)
	create := func(ctx context.Context, project string) error {
		_, err := s.Change(ctx, func(tx *resource.Tx) error {
			tx.DefaultGroup(project)
			return nil
		})
		return err
	}

	ctx, leave := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	release := s.calls.Hold()
	calls.Go(func() { assert.ErrorIs(t, create(ctx, "leaves"), context.Canceled) })
	calls.Go(func() { assert.NoError(t, create(t.Context(), "stays")) })
	ovstest.WaitFor(t, "both calls to wait", func() bool {
		return s.calls.Len() == 2
	})
	release()
	<-writer.waits

	gone, giveUp := context.WithCancel(t.Context())
	giveUp()
	require.ErrorIs(t, create(gone, "queued"), context.Canceled, "it does not wait for its turn")
	leave()
	calls.Wait()
	for project, stored := range map[string]bool{"leaves": false, "queued": false, "stays": true} {
		assert.Equal(t, stored, s.View().HasDefaultGroup(project), project)
	}
}
