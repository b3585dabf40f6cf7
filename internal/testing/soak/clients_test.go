package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/store"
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
	leaveWithin := time.Duration(0)
	if random.IntN(20) == 0 {
		leaveWithin = 30 * time.Millisecond
	}
	var ch *change
	switch n := random.IntN(60); {
	case n < 1:
		return c.backUp(ctx, to)
	case n < 3:
		ch, leaveWithin = c.inventCrowded(random), 150*time.Millisecond
	case n < 15:
		if ch = c.edit(ctx, to, random); ch == nil {
			return refused
		}
	case n < 50:
		ch = c.invent(random)
	}
	if leaveWithin > 0 {
		var leave context.CancelFunc
		ctx, leave = context.WithTimeout(ctx, time.Duration(random.Int64N(int64(leaveWithin))))
		defer leave()
	}
	if ch == nil {
		return c.ledger.tenant.request(ctx, to, random)
	}
	report, err := ch.send(ctx, to.Client)
	return c.ledger.enter(ch, report, c.ledger.classify(ctx, err))
}

// backUp shows that no fault but damage is taken for damage.
func (c *crowd) backUp(ctx context.Context, from *controller) outcome {
	file, err := from.backUp(ctx)
	if err != nil {
		assert.NotContains(c.rig.t, err.Error(), "damaged")
		return uncertain
	}
	_, err = store.ReadBackup(ctx, bytes.NewReader(file))
	assert.NoError(c.rig.t, err)
	return acknowledged
}

// edit reads a document, and takes its time to add a route. It returns nil if there is none to read.
func (c *crowd) edit(ctx context.Context, from *controller, random *rand.Rand) *change {
	const contested = 2 // Editors keep to a few slots, so that they meet each other.
	added := &route{random.IntN(contested), int(c.serial.Add(1)), pick(random, exits)}
	read, err := from.Transaction(ctx, slotName(added.slot))
	if err != nil {
		return nil
	}
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	return &change{floor: c.ledger.latest(), appended: added, edited: read}
}

func (c *crowd) inventCrowded(random *rand.Rand) *change {
	first := route{random.IntN(slotCount), int(c.serial.Add(1)), pick(random, exits)}
	return &change{floor: c.ledger.latest(), put: []*document{{routes: []route{first}, crowded: true}}}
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
	case c.edited != nil:
		text := strings.TrimRight(c.edited.Document, "\n") + "\n" + c.appended.rule()
		if c.appended.serial%2 == 0 {
			to = to.IfRevision(c.edited.Revision)
		} else {
			text = fmt.Sprintf("revision: %d\n%s", c.edited.Revision, text)
		}
		return to.Apply(ctx, client.Change{Files: []client.File{{Name: c.edited.File, Content: text}}})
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
