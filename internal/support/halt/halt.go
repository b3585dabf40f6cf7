// Package halt stops pure work whose result nobody wants any more, or that takes too much memory.
//
// Judging and compiling recurse deeply and change nothing that others can see. So
// they do not pass an error up from each step: a check unwinds the stack to [Run].
package halt

import (
	"cmp"
	"context"

	"github.com/flowpact/flowpact/internal/support/memory"
)

// A Signal tells work to stop. The zero Signal never does, and only [Run] makes
// another, which must not be checked once that call has returned.
type Signal struct {
	done  <-chan struct{}
	meter *memory.Meter
}

// An unwinding has no cause if the context has ended.
type unwinding struct{ cause error }

// Run calls work, and returns its error, or the cause of ctx's end if that stopped it.
func Run(ctx context.Context, work func(Signal) error) (err error) {
	defer func() {
		if cause := recover(); Unwinds(cause) {
			err = cmp.Or(cause.(unwinding).cause, context.Cause(ctx))
		} else if cause != nil {
			panic(cause)
		}
	}()
	s := Signal{ctx.Done(), memory.Of(ctx)}
	s.Check()
	return work(s)
}

// Check does not return if the work is to stop. It takes a few nanoseconds.
func (s Signal) Check() {
	select {
	case <-s.done:
		panic(unwinding{})
	default:
	}
}

// Take charges the request for memory, or gives some back. It does not return if the request may have no more.
func (s Signal) Take(bytes int) {
	if err := s.meter.Take(bytes); err != nil {
		panic(unwinding{err})
	}
}

// Afford is Take for memory that is needed only for a moment.
func (s Signal) Afford(bytes int) {
	s.Take(bytes)
	s.Take(-bytes)
}

// Done is for work that waits. It should call Check once the channel is closed.
func (s Signal) Done() <-chan struct{} { return s.done }

// Unwinds reports whether a recovered value came from a check, and so must be raised again as it is.
func Unwinds(recovered any) bool {
	_, is := recovered.(unwinding)
	return is
}
