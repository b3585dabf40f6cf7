// Package problem turns the controller's errors into what the API answers, an RFC 9457 problem.
// It is the one place where an error gets its HTTP status, and through that its exit code.
package problem

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/neutron/migrate"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/internal/txn"
)

// Of gives an error its HTTP status, and lists the mistakes in bad input.
func Of(err error) *client.Error {
	if problem, ok := errors.AsType[*client.Error](err); ok {
		return problem
	}
	if refused, ok := errors.AsType[*fleet.RefusedError](err); ok {
		problem := New(http.StatusBadGateway, refused.Summary())
		problem.Refusals = refused.Refusals
		return problem
	}
	if stale, ok := errors.AsType[*view.StaleError](err); ok {
		problem := New(http.StatusPreconditionFailed, stale.Error())
		problem.Stale = stale.Documents
		return problem
	}
	if rows, ok := errors.AsType[*migrate.RowsError](err); ok {
		problem := BadInput(mistakes(rows.Mistakes)...)
		problem.Detail = rows.Summary()
		return problem
	}
	switch status := statusOf(err); {
	case is[*document.Error](err):
		return BadInput(mistakes(err)...)
	case status == http.StatusGatewayTimeout:
		return New(status, err.Error()+"\nThe change is made whole or not at all: see \"flowpact history\".")
	case status == http.StatusRequestTimeout:
		return New(status, "the request was given up, and nothing was changed: "+err.Error())
	default:
		return New(status, err.Error())
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, store.ErrUncertain):
		return http.StatusGatewayTimeout
	case errors.Is(err, store.ErrFull):
		return http.StatusInsufficientStorage
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, txn.ErrClosed), errors.Is(err, memory.ErrBusy), errors.Is(err, access.ErrUnreadable):
		return http.StatusServiceUnavailable
	case errors.Is(err, access.ErrNoToken), errors.Is(err, access.ErrWrongToken):
		return http.StatusUnauthorized
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusRequestTimeout
	case is[*fleet.AmbiguousError](err):
		return http.StatusBadRequest
	case is[*rights.ForbiddenError](err):
		return http.StatusForbidden
	case is[*policy.NotFoundError](err):
		return http.StatusNotFound
	case is[*policy.StaleError](err):
		return http.StatusPreconditionFailed
	case is[*memory.ExceededError](err):
		return http.StatusRequestEntityTooLarge
	case is[*access.InvalidError](err):
		return http.StatusUnprocessableEntity
	case is[*fleet.SwitchError](err):
		return http.StatusBadGateway
	}
	return http.StatusInternalServerError
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// New returns the problem with an HTTP status.
func New(status int, detail string) *client.Error {
	return &client.Error{Status: status, Title: http.StatusText(status), Detail: detail}
}

// BadInput returns the problem of a request that has mistakes.
func BadInput(mistakes ...client.Mistake) *client.Error {
	problem := New(http.StatusUnprocessableEntity, "bad input")
	problem.Mistakes = mistakes
	return problem
}

// Unquoted words an error for the log. Of a mistake in a file it gives only the place,
// as the message may quote a secret, and a broken document cannot tell which values are.
func Unquoted(err error) string {
	problem := *Of(err)
	problem.Mistakes = slices.Clone(problem.Mistakes)
	for i := range problem.Mistakes {
		if mistake := &problem.Mistakes[i]; mistake.Line > 0 {
			mistake.Message = "a mistake"
		}
	}
	return problem.Error()
}

func mistakes(err error) []client.Mistake {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []client.Mistake
		for _, err := range joined.Unwrap() {
			all = append(all, mistakes(err)...)
		}
		return all
	}
	if placed, ok := errors.AsType[*document.Error](err); ok {
		return []client.Mistake{{File: placed.File, Line: placed.Line, Column: placed.Column, Message: placed.Message}}
	}
	return []client.Mistake{{Message: err.Error()}}
}
