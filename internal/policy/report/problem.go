package report

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// Problem gives an error its HTTP status, and lists the mistakes in bad input.
func Problem(err error) *client.Error {
	if problem, ok := errors.AsType[*client.Error](err); ok {
		return problem
	}
	if _, ok := errors.AsType[*policy.NotFoundError](err); ok {
		return NewProblem(http.StatusNotFound, err.Error())
	}
	if _, ok := errors.AsType[*document.Error](err); ok {
		return BadInput(mistakes(err)...)
	}
	if _, ok := errors.AsType[*memory.ExceededError](err); ok {
		return NewProblem(http.StatusRequestEntityTooLarge, err.Error())
	}
	if errors.Is(err, memory.ErrBusy) {
		return NewProblem(http.StatusServiceUnavailable, err.Error())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return NewProblem(http.StatusRequestTimeout, "the request was given up, and nothing was changed: "+err.Error())
	}
	return NewProblem(http.StatusInternalServerError, err.Error())
}

// NewProblem returns the problem with an HTTP status.
func NewProblem(status int, detail string) *client.Error {
	return &client.Error{Status: status, Title: http.StatusText(status), Detail: detail}
}

// BadInput returns the problem of a request that has mistakes.
func BadInput(mistakes ...client.Mistake) *client.Error {
	problem := NewProblem(http.StatusUnprocessableEntity, "bad input")
	problem.Mistakes = mistakes
	return problem
}

// Unquoted words an error for the log. Of a mistake in a file it gives only the place,
// as the message may quote a secret, and a broken document cannot tell which values are.
func Unquoted(err error) string {
	problem := *Problem(err)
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
