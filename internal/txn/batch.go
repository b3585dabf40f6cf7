package txn

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// A batch takes no further change once it has so many, or has been judged for so long.
const (
	maxBatch    = 64
	batchWindow = 50 * time.Millisecond
)

// writeBatch judges waiting changes in order, each on the outcome of the one
// before, and makes those that are accepted together. It gives up the turn.
func (m *Manager) writeBatch() {
	defer func() { <-m.jobs.turn }()
	m.writer.Lock()
	defer m.writer.Unlock()
	var batch []*job
	defer func() {
		var failure error
		if cause := recover(); cause != nil {
			failure = report.Uncertain(m.panicked(cause))
		}
		for _, j := range batch {
			if failure != nil {
				j.verdict, j.err = nil, failure
			}
			j.leave <- decided
		}
	}()

	if !m.closed {
		m.hearFirst()
	}
	p := m.Policy()
	for began := time.Now(); len(batch) < maxBatch && time.Since(began) < m.jobs.window; {
		j := m.jobs.pop()
		if j == nil {
			break
		}
		j.served()
		if after := m.judge(j, p); after != nil {
			batch, p = append(batch, j), after
		} else {
			j.leave <- setAside
		}
	}
	if retry := m.carryOut(batch); retry && len(batch) > 1 {
		// Whose fault it was is not known, and even a rejection may rest on what is now undone.
		for _, j := range slices.Clone(batch) {
			if m.judge(j, m.Policy()) != nil {
				m.carryOut([]*job{j})
			} else {
				batch = slices.DeleteFunc(batch, func(other *job) bool { return other == j })
				j.leave <- setAside
			}
		}
	}
}

// carryOut stores and installs the accepted jobs of a batch. It reports whether
// they have failed, and for certain left nothing behind.
func (m *Manager) carryOut(batch []*job) (retry bool) {
	accepted := slices.DeleteFunc(slices.Clone(batch), func(j *job) bool { return j.accepted == nil })
	if len(accepted) == 0 {
		return false
	}
	err := m.storeAndInstall(accepted)
	if err == nil {
		return false
	}
	for _, j := range batch[slices.Index(batch, accepted[0]):] {
		j.verdict, j.err = nil, err
	}
	return !isUncertain(err)
}

// isUncertain reports whether a change that failed may have been made all the same.
func isUncertain(err error) bool {
	return err != nil && report.Problem(err).Status == http.StatusGatewayTimeout
}

func (m *Manager) storeAndInstall(jobs []*job) error {
	ctx, removal := context.Background(), true
	steps, proposals := make([]step, len(jobs)), make([]*policy.Proposal, len(jobs))
	for i, j := range jobs {
		steps[i], proposals[i], removal = *j.accepted, j.accepted.Proposal, removal && j.removal
	}
	began := time.Now()
	undo, err := m.archive.saveAll(ctx, steps)
	if err != nil {
		return err
	}
	m.observe(phaseStore, began)

	began = time.Now()
	whole := policy.Join(proposals)
	finish, err := m.enact(whole, removal)
	if err != nil {
		if undoErr := undo(ctx); undoErr != nil {
			return report.Uncertain(fmt.Errorf("the store still holds a change that a switch refused, which a restart or failover would install: %w", err))
		}
		return err
	}
	outcome := sync.OnceValue(func() []client.Install {
		defer m.observe(phaseInstall, began)
		return finish()
	})
	m.publish(whole.After)
	m.announce()
	for _, j := range jobs {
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
