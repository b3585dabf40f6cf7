package memory

import (
	"context"
	"fmt"
	"sync"
)

// An ExceededError is the end of a request that is too large, however idle the controller is.
type ExceededError struct{ Allowance int }

func (e *ExceededError) Error() string {
	return fmt.Sprintf("the request needs more than the %d MiB of memory that one of its size may take; "+
		"split it, let fewer rules name large sets, or give the controller more --request-memory", e.Allowance>>20)
}

// A Meter counts what one request takes. The nil Meter allows anything. It is safe for concurrent use.
type Meter struct {
	pool *Pool

	mu                         sync.Mutex
	taken, reserved, allowance int
	// kept is what Rewind goes back to.
	kept int
	// restore ends the close collection that begins once the request has taken half of its allowance.
	restore func()
	closed  bool
}

type meterKey struct{}

// With returns the context of a request that has a meter, or that has none if that is nil.
func With(ctx context.Context, m *Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// Of returns the meter of a request, or nil.
func Of(ctx context.Context) *Meter {
	m, _ := ctx.Value(meterKey{}).(*Meter)
	return m
}

// Take charges for what is about to be made. A negative number gives back.
func (m *Meter) Take(bytes int) error {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.taken += bytes; bytes <= 0 || m.closed {
		return nil
	}
	if m.taken > m.allowance {
		return &ExceededError{m.allowance}
	}
	if lacking := m.taken - m.reserved - trifle; lacking > 0 {
		if !m.pool.grow(lacking + trifle) {
			return ErrBusy
		}
		m.reserved += lacking + trifle
	}
	if m.restore == nil && m.taken > m.allowance/2 {
		m.restore = collectClosely()
	}
	return nil
}

// Allow sets the allowance to that of a body of some size.
func (m *Meter) Allow(body int) {
	m.update(func() { m.allowance = m.pool.Allowance(body) })
}

// AllowAll lets the request have the whole pool.
func (m *Meter) AllowAll() { m.update(func() { m.allowance = m.pool.size }) }

// Widen adds some sixteenths of the least allowance.
func (m *Meter) Widen(sixteenths int) {
	m.update(func() { m.allowance = min(m.allowance+sixteenths*m.pool.Allowance(0)/16, m.pool.size) })
}

// Keep marks what has been taken so far as lasting.
func (m *Meter) Keep() { m.update(func() { m.kept = m.taken }) }

// Rewind gives back all since [Meter.Keep], for work that is done over again.
func (m *Meter) Rewind() { m.update(func() { m.taken = m.kept }) }

// Close returns the request's memory to the pool.
func (m *Meter) Close() {
	m.update(func() {
		m.pool.release(m.reserved)
		if m.restore != nil {
			m.restore()
		}
		m.reserved, m.restore, m.closed = 0, nil, true
	})
}

func (m *Meter) update(change func()) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		change()
	}
}
