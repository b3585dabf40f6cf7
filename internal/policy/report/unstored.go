package report

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/store"
)

// Unstored returns the problem of a change that the store did not take, or may not have.
func Unstored(err error) *client.Error {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, store.ErrUncertain):
		return Uncertain(err)
	case errors.Is(err, store.ErrFull):
		status = http.StatusInsufficientStorage
	case errors.Is(err, store.ErrUnavailable):
		status = http.StatusServiceUnavailable
	}
	return NewProblem(status, fmt.Sprintf("the change could not be stored, and nothing was changed: %v", err))
}

// Uncertain returns the one problem after which something may have changed.
func Uncertain(cause error) *client.Error {
	return NewProblem(http.StatusGatewayTimeout,
		fmt.Sprintf("%v\nThe change is made whole or not at all: see \"flowpact history\".", cause))
}
