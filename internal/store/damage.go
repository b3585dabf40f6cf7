package store

import (
	"errors"
	"fmt"
)

// ErrDamaged means that a store does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w (%s)", ErrDamaged, fmt.Sprintf(format, args...))
}

func isDamage(err error) bool { return errors.Is(err, ErrDamaged) }

// A place is where a store is.
type place interface {
	fmt.Stringer
	// remedy tells an operator what to do about damage there.
	remedy() string
}

// failure words the error of an operation on a store. Damage becomes one sentence with the way out.
func failure(verb string, at place, err error) error {
	if isDamage(err) {
		return fmt.Errorf("%s is %w: %s", at, err, at.remedy())
	}
	return fmt.Errorf("%s %s: %w", verb, at, err)
}
