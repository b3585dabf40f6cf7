// Package fault has the refusals of the Neutron API.
package fault

import (
	"fmt"
	"net/http"
)

// An Error is a refusal, with the status and type that Neutron gives it.
type Error struct {
	Status  int
	Type    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal.
func New(status int, kind, format string, args ...any) error {
	return &Error{status, kind, fmt.Sprintf(format, args...)}
}

// Bad returns a 400 of some type.
func Bad(kind, format string, args ...any) error {
	return New(http.StatusBadRequest, kind, format, args...)
}

// NotFound returns a 404 of some type.
func NotFound(kind, format string, args ...any) error {
	return New(http.StatusNotFound, kind, format, args...)
}

// Conflict returns a 409 of some type.
func Conflict(kind, format string, args ...any) error {
	return New(http.StatusConflict, kind, format, args...)
}

// Malformed refuses the form of a request, or a value taken alone.
func Malformed(format string, args ...any) error { return Bad("HTTPBadRequest", format, args...) }

// BadRequest refuses a request that does not fit other resources.
func BadRequest(format string, args ...any) error { return Bad("BadRequest", format, args...) }

// Invalid refuses values that do not fit each other.
func Invalid(format string, args ...any) error { return Bad("InvalidInput", format, args...) }
