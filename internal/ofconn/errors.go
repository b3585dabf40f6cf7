package ofconn

import (
	"errors"
	"fmt"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

var (
	// ErrDisconnected is wrapped by the error of every operation that the end
	// of the connection cut short. A commit that fails so may have happened.
	ErrDisconnected = errors.New("switch disconnected")
	// ErrTimeout is wrapped as well when the connection was closed because the
	// switch made no progress.
	ErrTimeout = errors.New("timed out")

	errReplaced     = errors.New("a newer connection has the same datapath id")
	errShutdown     = errors.New("the controller is shutting down")
	errDeposed      = errors.New("another controller has become the switch's master")
	errTermOver     = errors.New("this controller no longer leads")
	errClosed       = errors.New("closed by the controller")
	errIncompatible = errors.New("the peer does not speak OpenFlow 1.3; add OpenFlow13 to the bridge's protocols")
	errBundleDone   = errors.New("the bundle has been committed or discarded already")
)

// RefusedError says that the switch turned a request down. The switch is
// unchanged and the connection stays up.
type RefusedError struct {
	Reason wire.Error
	// Mod is the change that was refused, or nil if the switch blamed none.
	Mod wire.Mod
}

func (e *RefusedError) Error() string {
	if e.Mod == nil {
		return fmt.Sprint("the switch refused: ", e.Reason)
	}
	// A flow may have thousands of actions.
	const maxShown = 500
	mod := e.Mod.String()
	if len(mod) > maxShown {
		mod = mod[:maxShown] + "..."
	}
	return fmt.Sprintf("the switch refused to %s: %v", mod, e.Reason)
}

func (e *RefusedError) Unwrap() error { return e.Reason }
