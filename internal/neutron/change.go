package neutron

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/txn"
)

// A Rejection is a change whose rules clash with those of another module.
type Rejection struct{ Report *client.Report }

func (r *Rejection) Error() string {
	text := "The change conflicts with another transaction, and nothing was changed."
	for i, finding := range r.Report.Findings {
		if finding.Severity == client.SeverityError && i < maxQuotedFindings {
			text += " " + finding.Rule + ": " + finding.Message + " (packet: " + finding.Witness + ")."
		}
	}
	return text
}

const maxQuotedFindings = 3

// maxBatch is the most calls that share one change.
const maxBatch = 64

var errInterrupted = errors.New("a call that was made together with this one ran into a bug")

// A call is an edit that waits for its turn.
type call struct {
	ctx  context.Context
	edit func(*resource.Tx) error

	// done is closed once the rest is final.
	done  chan struct{}
	state *resource.State
	err   error
}

// A callQueue lines calls up, so that those of one author can share the work of a change.
type callQueue struct {
	// turn is held while a batch is made.
	turn chan struct{}

	mu      sync.Mutex
	waiting []*call
}

func (q *callQueue) push(c *call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, c)
}

// withdraw reports whether a call was still waiting.
func (q *callQueue) withdraw(c *call) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := len(q.waiting)
	q.waiting = slices.DeleteFunc(q.waiting, func(other *call) bool { return other == c })
	return len(q.waiting) < before
}

// takeWith returns a call, if it still waits, and others of its author.
func (q *callQueue) takeWith(first *call) (batch []*call) {
	if !q.withdraw(first) {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	batch = []*call{first}
	q.waiting = slices.DeleteFunc(q.waiting, func(c *call) bool {
		joins := len(batch) < maxBatch && access.Author(c.ctx) == access.Author(first.ctx)
		if joins {
			batch, c.err = append(batch, c), errInterrupted
		}
		return joins
	})
	return batch
}

// makeBatch gives a call and those that join it their outcomes, and gives up the turn.
func (s *Service) makeBatch(first *call) {
	batch := s.calls.takeWith(first)
	defer func() {
		for _, c := range batch {
			close(c.done)
		}
		<-s.calls.turn
	}()
	if batch != nil && s.carryOut(batch) {
		for _, c := range batch {
			s.carryOut([]*call{c})
		}
	}
}

// Change runs edit on the latest resources, and returns the result once the
// connected switches have committed it. After an error nothing has changed.
// edit may be run twice, and on another goroutine.
func (s *Service) Change(ctx context.Context, edit func(*resource.Tx) error) (resource.View, error) {
	c := &call{ctx: ctx, edit: edit, done: make(chan struct{})}
	s.calls.push(c)
	select {
	case s.calls.turn <- struct{}{}:
		s.makeBatch(c)
	case <-c.done:
	case <-ctx.Done():
		if s.calls.withdraw(c) {
			return resource.View{}, ctx.Err()
		}
	}
	<-c.done
	if c.err != nil {
		return resource.View{}, c.err
	}
	view := s.View()
	view.State = c.state
	return view, nil
}

// carryOut makes one change of some calls, and gives each its outcome. It reports
// whether they have failed together, so that none knows yet whose fault it was.
func (s *Service) carryOut(batch []*call) (retry bool) {
	before := s.current.Load()
	view, records := s.view(before), map[string][]byte{}
	states, errs := []*resource.State{before.state}, make([]error, len(batch))
	for i, c := range batch {
		tx := view.Begin(time.Now())
		var written map[string][]byte
		if errs[i] = c.ctx.Err(); errs[i] == nil {
			errs[i] = c.edit(tx)
		}
		if errs[i] == nil {
			written, errs[i] = tx.Records()
		}
		if len(written) > 0 && errs[i] == nil {
			maps.Copy(records, written)
			view.State, states = tx.State, append(states, tx.State)
		}
		c.state = view.State
	}
	var err error
	if len(records) > 0 {
		// Nothing is stored for a caller that has left. The others are then tried one by one.
		ctx, cancel := context.WithCancel(context.WithoutCancel(batch[0].ctx))
		defer cancel()
		for i, c := range batch {
			if errs[i] == nil {
				stop := context.AfterFunc(c.ctx, cancel)
				defer stop()
			}
		}
		err = s.submit(ctx, before, states, txn.Submission{Owner: name, Records: records, Tentative: len(batch) > 1})
	}
	if err != nil && len(batch) > 1 && report.Problem(err).Status != http.StatusGatewayTimeout {
		return true
	}
	for i, c := range batch {
		c.err = cmp.Or(err, errs[i])
	}
	return false
}

// submit makes the last of some states, which follow each other, the current one.
func (s *Service) submit(ctx context.Context, before *edition, states []*resource.State, submission txn.Submission) error {
	after, err := s.build(states[len(states)-1], before)
	if err != nil {
		return err
	}
	submission.Transactions = after.transactions
	verdict, err := s.writer.Submit(ctx, submission)
	if err != nil {
		return err
	}
	if !verdict.Accepted {
		return &Rejection{verdict}
	}
	// The journal goes first, so that it knows every revision that a client can have seen.
	for i, state := range states[1:] {
		s.Journal.Record(states[i], state)
	}
	s.current.Store(after)
	return nil
}
