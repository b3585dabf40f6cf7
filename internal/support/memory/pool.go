// Package memory bounds what requests take of the controller's memory, each alone
// and all together.
//
// Go cannot tell what one goroutine has allocated. So each step of the work charges
// its request's [Meter] with an estimate before it makes something, and whether a
// request is too large follows from the request and the state alone.
package memory

import (
	"context"
	"errors"
	"sync"
	"time"
)

// DefaultPool is the size of a pool, in bytes, unless the operator gives another.
const DefaultPool = 1 << 30

const (
	// step is the size of body for which a request may take a quarter of its pool.
	step = 8 << 20
	// perBodyByte is what a byte of a usual body comes to.
	perBodyByte = 32
	// trifle is what any request may take without asking the pool, so that a small change never waits.
	trifle = 512 << 10
	// maxWait is how long a request waits for room.
	maxWait = time.Minute
)

// ErrBusy is the end of a request that would have fitted if it had been alone.
var ErrBusy = errors.New("other requests have the memory that this one needs; nothing was changed, so try again")

// A Pool is the memory that some requests share.
type Pool struct {
	size int
	wait time.Duration

	mu   sync.Mutex
	used int
	// freed is closed and replaced whenever used falls.
	freed chan struct{}
}

// NewPool returns a pool of so many bytes.
func NewPool(size int) *Pool { return &Pool{size: size, wait: maxWait, freed: make(chan struct{})} }

// MaxBody is the size of the largest body that the pool has room for.
func (p *Pool) MaxBody() int { return p.size / perBodyByte }

// Allowance is the most that a request with a body of some size may take.
func (p *Pool) Allowance(body int) int { return min(max((body+step-1)/step, 1)*(p.size/4), p.size) }

// Usual is what a request with a body of some size is likely to take.
func (p *Pool) Usual(body int) int { return min(body*perBodyByte, p.Allowance(body)) }

// Admit waits until it can set some bytes aside for a request. Close the meter when that ends.
func (p *Pool) Admit(ctx context.Context, bytes int) (*Meter, error) {
	if bytes <= trifle {
		bytes = 0
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.wait, ErrBusy)
	defer cancel()
	for {
		freed, ok := p.reserve(bytes, p.size)
		if ok {
			return &Meter{pool: p, reserved: bytes, allowance: p.Allowance(0)}, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// grow gives more to a request that is under way. It cannot wait, as two such might wait
// for each other, so there is a quarter beyond the pool that only they can have.
func (p *Pool) grow(bytes int) bool {
	_, ok := p.reserve(bytes, p.size+p.size/4)
	return ok
}

func (p *Pool) reserve(bytes, limit int) (freed <-chan struct{}, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytes > 0 && p.used+bytes > limit {
		return p.freed, false
	}
	p.used += bytes
	return nil, true
}

func (p *Pool) release(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used -= bytes; bytes > 0 {
		close(p.freed)
		p.freed = make(chan struct{})
	}
}
