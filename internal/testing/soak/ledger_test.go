package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

// An outcome is what a client was told.
type outcome int

const (
	acknowledged outcome = iota
	refused
	uncertain
)

// A tally counts requests by their outcome, and the uncertain ones that proved to be made.
type tally struct {
	outcomes [uncertain + 1]int
	made     int
	// left counts the requests that their clients gave up, edits those of editors that were made, and stale those that came too late.
	left, edits, stale int
}

func (t tally) String() string {
	return fmt.Sprintf("%d changes acknowledged, %d refused, %d uncertain of which %d were made; %d cancelled; %d edits made, %d stale",
		t.outcomes[acknowledged], t.outcomes[refused], t.outcomes[uncertain], t.made, t.left, t.edits, t.stale)
}

// A ledger has what the clients were told, and works out what the state must be.
//
// The history only proposes an order. Each of its revisions must be the change that was
// acknowledged with that number, or else one of uncertain outcome, and must be all of it.
type ledger struct {
	t      *testing.T
	tenant *tenant
	// first is the revision at which the clients began.
	first uint64
	// states has the one after each revision that has been audited.
	states []state

	mu     sync.Mutex
	tally  tally
	newest uint64
	round  round
}

// A round is what has happened since the last audit.
type round struct {
	// acknowledged goes by revision, and so does idle, which has those that changed nothing.
	acknowledged map[uint64]*change
	idle         map[uint64][]*change
	uncertain    []*change
	// routes are those of every change, whatever became of it.
	routes   []route
	requests int
}

func newRound() round {
	return round{acknowledged: map[uint64]*change{}, idle: map[uint64][]*change{}}
}

func newLedger(r *rig) *ledger {
	l := &ledger{t: r.t, round: newRound()}
	l.tenant = newTenant(r, l)
	r.eventually("the anchor", func() error {
		report, err := r.controllers[0].Apply(r.t.Context(), client.Change{Files: []client.File{{Name: "anchor.yaml", Content: anchor}}})
		if err == nil {
			require.True(r.t, report.Accepted, report.Findings)
			l.first, l.newest = report.Revision, report.Revision
		}
		return err
	})
	l.states = slices.Repeat([]state{{}}, int(l.first)+1)
	r.awaitSync()
	return l
}

// latest returns the highest revision that has been acknowledged.
func (l *ledger) latest() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newest
}

func (l *ledger) unaudited() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.round.requests
}

// classify reads an error as the API's manual tells a client to.
func (l *ledger) classify(ctx context.Context, err error) outcome {
	problem, answered := errors.AsType[*client.Error](err)
	l.mu.Lock()
	defer l.mu.Unlock()
	if answered && problem.Status == http.StatusPreconditionFailed {
		l.tally.stale++
	} else if err != nil && ctx.Err() != nil {
		l.tally.left++
	}
	switch {
	case err == nil:
		return acknowledged
	case !answered:
		assert.False(l.t, ctx.Err() == nil && os.IsTimeout(err), "a request hung: %v", err)
		return uncertain
	case problem.Status == http.StatusGatewayTimeout:
		return uncertain
	}
	assert.NotEqual(l.t, http.StatusInternalServerError, problem.Status, err)
	return refused
}

func (l *ledger) count(o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.round.requests++
	l.tally.outcomes[o]++
}

func (l *ledger) enter(c *change, report *client.Report, o outcome) outcome {
	if o == acknowledged && !report.Accepted {
		assert.NotEmpty(l.t, c.flaw, "%v was rejected: %v", c, report.Findings)
		o = refused
	}
	l.count(o)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.round.routes = append(l.round.routes, c.routes()...)
	switch {
	case o == refused:
	case o == uncertain:
		l.round.uncertain = append(l.round.uncertain, c)
	case !slices.ContainsFunc(report.Transactions, func(t client.TransactionChange) bool { return t.Op != client.Unchanged }):
		assert.GreaterOrEqual(l.t, report.Revision, c.floor, "%v was judged on an old state", c)
		l.round.idle[report.Revision] = append(l.round.idle[report.Revision], c)
	default:
		assert.Greater(l.t, report.Revision, c.floor, "%v was made on an old state", c)
		assert.Nil(l.t, l.round.acknowledged[report.Revision], "revision %d was given again, to %v", report.Revision, c)
		l.round.acknowledged[report.Revision], l.newest = c, max(l.newest, report.Revision)
	}
	return o
}

func (l *ledger) revision() uint64 { return uint64(len(l.states) - 1) }
func (l *ledger) state() state     { return l.states[l.revision()] }

// replay follows the history to its end, while the clients rest. Its error is one of reading.
func (l *ledger) replay(from *client.Client) error {
	for {
		next, err := from.Revision(l.t.Context(), l.revision()+1)
		if problem, ok := errors.AsType[*client.Error](err); ok && problem.Status == http.StatusNotFound {
			break
		}
		if err != nil {
			return err
		}
		l.states = append(l.states, l.explain(next))
	}
	require.Empty(l.t, l.round.acknowledged, "acknowledged changes are lost: the history ends at %d", l.revision())
	for revision, changes := range l.round.idle {
		require.LessOrEqual(l.t, revision, l.revision(), "an acknowledged revision is lost")
		for _, c := range changes {
			require.Equal(l.t, l.states[revision], c.after(l.states[:revision+1]), "%v was acknowledged, and not made", c)
		}
	}
	return nil
}

// explain finds the change behind the next revision, and returns the state after it.
func (l *ledger) explain(next *client.Revision) state {
	c := l.round.acknowledged[next.Revision]
	if c != nil {
		require.True(l.t, l.fits(c, next), "revision %d was acknowledged to %v, but is %.300v", next.Revision, c, next.Documents)
		delete(l.round.acknowledged, next.Revision)
		return l.carryOut(c)
	}
	if next.Owner != "" {
		return l.state()
	}
	n := slices.IndexFunc(l.round.uncertain, func(c *change) bool { return c.floor < next.Revision && l.fits(c, next) })
	require.GreaterOrEqual(l.t, n, 0, "revision %d is a refused change, part of one, or one made twice: %.300v", next.Revision, next.Documents)
	c, l.round.uncertain = l.round.uncertain[n], slices.Delete(slices.Clone(l.round.uncertain), n, n+1)
	l.tally.made++
	return l.carryOut(c)
}

// carryOut returns the state after a change. An edit must find its document as the editor read it.
func (l *ledger) carryOut(c *change) state {
	if c.edited != nil {
		l.tally.edits++
		require.LessOrEqual(l.t, c.edited.Revision, l.revision(), "%v was made on a revision that is lost", c)
		for _, since := range l.states[c.edited.Revision:] {
			require.Same(l.t, l.state()[c.appended.slot], since[c.appended.slot], "%v has erased a change since revision %d", c, c.edited.Revision)
		}
	}
	return c.after(l.states)
}

// fits reports whether a revision is the whole of a change, and no more.
func (l *ledger) fits(c *change, next *client.Revision) bool {
	after := c.after(l.states)
	sameEdit := func(a, b client.Edit) bool { return a.Op == b.Op && a.Name == b.Name }
	if after == nil || !slices.EqualFunc(l.state().edits(after), next.Documents, sameEdit) {
		return false
	}
	if next.Rollback != nil || c.rollback != 0 {
		return next.Rollback != nil && *next.Rollback == c.rollback
	}
	for _, r := range c.routes() {
		added := regexp.MustCompile(`(?m)^\+[#-] .*\b` + r.id() + `\b`)
		if !slices.ContainsFunc(next.Documents, func(e client.Edit) bool { return e.Name == slotName(r.slot) && added.MatchString(e.Diff) }) {
			return false
		}
	}
	return true
}
