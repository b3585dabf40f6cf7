package problem

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/internal/txn"
)

func TestEachErrorHasItsStatus(t *testing.T) {
	for status, err := range map[int]error{
		http.StatusBadRequest:          &fleet.AmbiguousError{},
		http.StatusUnauthorized:        access.ErrWrongToken,
		http.StatusForbidden:           &rights.ForbiddenError{},
		http.StatusNotFound:            &policy.NotFoundError{},
		http.StatusRequestTimeout:      context.DeadlineExceeded,
		http.StatusPreconditionFailed:  &policy.StaleError{Documents: []policy.Stale{{}}},
		http.StatusUnprocessableEntity: &document.Error{},
		http.StatusInternalServerError: store.Unstored(errors.New("I/O error")),
		http.StatusBadGateway:          &fleet.RefusedError{},
		http.StatusServiceUnavailable:  txn.ErrClosed,
		// A refusal that could not be undone must not be reported as undone.
		http.StatusGatewayTimeout:      store.Uncertain(&fleet.RefusedError{}),
		http.StatusInsufficientStorage: store.Unstored(store.ErrFull),
	} {
		require.Equal(t, status, Of(err).Status, err)
	}
}
