package neutron

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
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

// Change runs edit on the latest resources, and returns the result once the
// connected switches have committed it. After an error nothing has changed.
// edit may be run twice, and on another goroutine.
func (s *Service) Change(ctx context.Context, edit func(*resource.Tx) error) (resource.View, error) {
	c := &call{ctx: ctx, edit: edit, done: make(chan struct{}), err: errInterrupted}
	err := s.calls.Wait(ctx, c, c.done, func(release func()) {
		defer release()
		s.makeBatch(c)
	})
	if err != nil {
		return resource.View{}, err
	}
	if c.err != nil {
		return resource.View{}, c.err
	}
	view := s.View()
	view.State = c.state
	return view, nil
}

// makeBatch makes one change of a call, if that still waits, and of its author's other calls.
func (s *Service) makeBatch(first *call) {
	var batch []*call
	defer func() {
		for _, c := range batch {
			close(c.done)
		}
	}()
	joins := func(c *call) bool {
		return c == first || batch != nil && len(batch) < maxBatch && rights.Author(c.ctx) == rights.Author(first.ctx)
	}
	for c, waits := s.calls.Take(joins); waits; c, waits = s.calls.Take(joins) {
		batch = append(batch, c)
	}
	if batch != nil && s.carryOut(batch) {
		for _, c := range batch {
			s.carryOut([]*call{c})
		}
	}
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
	if err != nil && len(batch) > 1 && !errors.Is(err, store.ErrUncertain) {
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
