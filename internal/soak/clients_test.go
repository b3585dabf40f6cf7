package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/client"
)

const clientCount = 5

// A crowd is the clients. Each has one request out at a time.
type crowd struct {
	rig     *rig
	ledger  *ledger
	randoms []*rand.Rand
	serial  atomic.Int64
}

func newCrowd(r *rig, l *ledger, seed uint64) *crowd {
	c := &crowd{rig: r, ledger: l}
	for n := range uint64(clientCount) {
		c.randoms = append(c.randoms, rand.New(rand.NewPCG(seed, 100+n)))
	}
	return c
}

// during has the clients work while a function runs, and then waits for their last answers.
func (c *crowd) during(run func()) {
	ctx, abort := context.WithCancel(context.Background())
	var done atomic.Bool
	var working sync.WaitGroup
	defer working.Wait()
	defer abort() // If the test has failed, nobody mends the faults.
	for n, random := range c.randoms {
		working.Go(func() { c.work(ctx, n, random, &done) })
	}
	c.awaitProgress()
	run()
	done.Store(true)
	working.Wait()
}

// awaitProgress waits until changes are taken again, so that the next fault meets some.
func (c *crowd) awaitProgress() {
	wanted := c.ledger.latest() + clientCount
	c.rig.eventually("changes to be accepted", func() error {
		if c.ledger.latest() < wanted && !c.rig.t.Failed() {
			return errors.New("too few are")
		}
		return nil
	})
}

func (c *crowd) work(ctx context.Context, home int, random *rand.Rand, done *atomic.Bool) {
	for at, sure := home, true; !done.Load() && ctx.Err() == nil; {
		time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
		// To call a controller that is down would only bury the doubts that matter under others.
		if to := c.rig.controllers[at%len(c.rig.controllers)]; sure || to.isUp() {
			sure = c.request(ctx, to, random) != uncertain
		}
		if !sure {
			at++
		}
	}
}

func (c *crowd) request(ctx context.Context, to *controller, random *rand.Rand) outcome {
	if random.IntN(20) == 0 {
		var leave context.CancelFunc
		ctx, leave = context.WithTimeout(ctx, time.Duration(random.IntN(30))*time.Millisecond)
		defer leave()
	}
	if random.IntN(6) == 0 {
		return c.ledger.tenant.request(ctx, to, random)
	}
	change := c.invent(random)
	report, err := change.send(ctx, to.Client)
	return c.ledger.enter(change, report, c.ledger.classify(ctx, err))
}

func (c *crowd) invent(random *rand.Rand) *change {
	ch := &change{floor: c.ledger.latest()}
	slots, serial := random.Perm(slotCount), int(c.serial.Add(1))
	put := func(slots ...int) {
		for _, slot := range slots {
			d := &document{routes: []route{{slot, serial, pick(random, exits)}}, translated: random.IntN(4) == 0, large: random.IntN(100) == 0}
			if random.IntN(4) == 0 {
				d.only = switchName(random.IntN(switchCount))
			}
			ch.put = append(ch.put, d)
		}
	}
	switch n := random.IntN(20); {
	case n < 1:
		ch.rollback = max(ch.floor-min(random.Uint64N(20), ch.floor), c.ledger.first)
		return ch
	case n < 3:
		ch.delete = slots[:1]
		return ch
	case n < 8:
		ch.appended = &route{slots[0], serial, pick(random, exits)}
	case n < 14:
		put(slots[0])
	default:
		put(slots[:2+random.IntN(2)]...)
		ch.delete = slots[3:][:random.IntN(2)]
	}
	if random.IntN(6) == 0 {
		ch.flaw = pick(random, []string{conflictingRule, conflictingRule, invalidRule})
	}
	return ch
}

func (c *change) send(ctx context.Context, to *client.Client) (*client.Report, error) {
	switch {
	case c.rollback != 0:
		return to.Rollback(ctx, c.rollback)
	case c.appended != nil:
		return to.Append(ctx, slotName(c.appended.slot), client.File{Name: "more.yaml", Content: c.appended.rule() + c.flaw})
	}
	var request client.Change
	for n, d := range c.put {
		file := client.File{Name: slotName(d.routes[0].slot) + ".yaml", Content: d.text()}
		if n == len(c.put)-1 {
			file.Content += c.flaw
		}
		request.Files = append(request.Files, file)
	}
	for _, slot := range c.delete {
		request.Delete = append(request.Delete, slotName(slot))
	}
	return to.Apply(ctx, request)
}
