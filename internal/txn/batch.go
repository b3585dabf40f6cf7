package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
)

// A batch takes no further change once it has so many, or has been judged for so long.
const (
	maxBatch    = 64
	batchWindow = 50 * time.Millisecond
)

// writeBatch judges waiting changes in order, each on the outcome of the one
// before, and makes those that are accepted together.
func (w *Writer) writeBatch(release func()) {
	defer release()
	w.lock.Lock()
	defer w.lock.Unlock()
	var batch []*job
	defer func() {
		var failure error
		if cause := recover(); cause != nil {
			failure = store.Uncertain(w.panicked(cause))
		}
		for _, j := range batch {
			if failure != nil {
				j.verdict, j.err, j.judging = nil, failure, false
			}
			j.returned <- struct{}{}
		}
	}()

	if w.life.Err() == nil {
		w.fleet.FlushEvents()
	}
	p := w.Policy()
	for began := time.Now(); len(batch) < maxBatch && time.Since(began) < w.batchWindow; {
		j, waits := w.jobs.Take(func(*job) bool { return true })
		if !waits {
			break
		}
		j.served()
		if after := w.judge(j, p); after != nil {
			batch, p = append(batch, j), after
		} else {
			j.returned <- struct{}{}
		}
	}
	if retry := w.carryOut(batch); retry && len(batch) > 1 {
		// Whose fault it was is not known, and even a rejection may rest on what is now undone.
		for _, j := range slices.Clone(batch) {
			if w.judge(j, w.Policy()) != nil {
				w.carryOut([]*job{j})
			} else {
				batch = slices.DeleteFunc(batch, func(other *job) bool { return other == j })
				j.returned <- struct{}{}
			}
		}
	}
}

// carryOut stores and installs the accepted jobs of a batch. It reports whether
// they have failed, and for certain left nothing behind.
func (w *Writer) carryOut(batch []*job) (retry bool) {
	accepted := slices.DeleteFunc(slices.Clone(batch), func(j *job) bool { return j.accepted == nil })
	if len(accepted) == 0 {
		return false
	}
	err := w.storeAndInstall(accepted)
	if err == nil {
		return false
	}
	for _, j := range batch[slices.Index(batch, accepted[0]):] {
		j.verdict, j.err = nil, err
	}
	return !errors.Is(err, store.ErrUncertain)
}

func (w *Writer) storeAndInstall(jobs []*job) error {
	ctx, terms := context.Background(), fleet.Terms{PureRemoval: true, Early: true}
	steps, proposals := make([]step, len(jobs)), make([]*policy.Proposal, len(jobs))
	for i, j := range jobs {
		steps[i], proposals[i] = *j.accepted, j.accepted.Proposal
		terms = fleet.Terms{PureRemoval: terms.PureRemoval && j.removal, Early: terms.Early && j.early}
	}
	began := time.Now()
	undo, err := w.archive.save(ctx, steps...)
	if err != nil {
		return err
	}
	w.timed(Storing, began)

	began = time.Now()
	whole := policy.Join(proposals)
	finish, err := w.fleet.Install(whole, terms)
	if err != nil {
		if undoErr := undo(ctx); undoErr != nil {
			return store.Uncertain(fmt.Errorf("the store still holds a change that a switch refused, which a restart or failover would install: %w", err))
		}
		return err
	}
	outcome := sync.OnceValue(func() []client.Install {
		defer w.timed(Installing, began)
		return finish()
	})
	for _, proposal := range proposals[:len(proposals)-1] {
		if !w.Dynamic().IsEmpty() { // A set that one change removes and the next declares again must lose its members.
			w.publish(proposal.After)
		}
	}
	w.publish(whole.After)
	w.fleet.Announce()
	for _, j := range jobs {
		if j.trial > 0 {
			select {
			case w.tried <- struct{}{}:
			default:
			}
		}
		if j.installs = outcome; len(jobs) > 1 {
			j.installs = func() []client.Install { return shareOf(j.accepted.Proposal, outcome()) }
		}
	}
	return nil
}

// shareOf returns one proposal's part in how the switches took a batch.
func shareOf(proposal *policy.Proposal, installs []client.Install) (share []client.Install) {
	counts := map[[2]*compile.Program]client.Counts{}
	for _, install := range installs {
		id, _ := strconv.ParseUint(install.ID, 16, 64)
		was, knew := proposal.Before.Switch(id)
		// A switch that waits to be adopted is in no policy, and every change passes it over.
		if sw, knows := proposal.After.Switch(id); knew && knows {
			before, after := proposal.Before.ChainFor(was), proposal.After.ChainFor(sw)
			if before.RunsLike(after) {
				continue
			}
			programs := [2]*compile.Program{before.Program, after.Program}
			if _, counted := counts[programs]; !counted {
				counts[programs] = report.Count(proposal.Diff(before.Program, after.Program).Flows)
			}
			if install.Committed {
				install.Flows = counts[programs]
			}
		}
		share = append(share, install)
	}
	return share
}
