// Package halt stops pure work whose result nobody wants any more.
//
// Judging and compiling recurse deeply and change nothing that others can see. So
// they do not pass an error up from each step: a check unwinds the stack to [Run].
package halt

import "context"

// A Signal tells work to stop. The zero Signal never does, and only [Run] makes
// another, which must not be checked once that call has returned.
type Signal struct{ done <-chan struct{} }

type unwinding struct{}

// Run calls work, and returns its error, or the cause of ctx's end if that stopped it.
func Run(ctx context.Context, work func(Signal) error) (err error) {
	defer func() {
		if cause := recover(); Unwinds(cause) {
			err = context.Cause(ctx)
		} else if cause != nil {
			panic(cause)
		}
	}()
	s := Signal{ctx.Done()}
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

// Done is for work that waits. It should call Check once the channel is closed.
func (s Signal) Done() <-chan struct{} { return s.done }

// Unwinds reports whether a recovered value came from a check, and so must be raised again as it is.
func Unwinds(recovered any) bool { return recovered == unwinding{} }
