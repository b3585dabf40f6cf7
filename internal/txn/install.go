package txn

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/txn/datapath"
	"github.com/flowpact/flowpact/internal/txn/policy"
	"github.com/flowpact/flowpact/internal/txn/report"
)

// An installation is one switch's part in a change.
type installation struct {
	sw            policy.Switch
	before, after *policy.Chain
	// datapath and diff are nil for a switch that is away.
	datapath *link
	diff     *compile.Diff

	// released are the zones that it no longer needs.
	released []uint16

	staged *datapath.Staged
	counts client.Counts
	err    error
	// excused is set if the switch's refusal does not undo the change.
	excused bool
}

var errAway = errors.New("it is not connected")

// install stages a change on every connected switch that it concerns, and then
// commits it on all. If one refuses, every switch is left as it was.
func (m *Manager) install(ctx context.Context, proposal *policy.Proposal, pureRemoval bool) ([]client.Install, error) {
	all := m.installations(proposal)
	inParallel(all, func(i *installation) {
		<-i.datapath.idle()
		i.staged, i.err = i.datapath.Stage(ctx, i.after, i.diff)
	})
	if err := refusal(all); err != nil {
		inParallel(all, func(i *installation) { i.staged.Discard() })
		return nil, err
	}

	inParallel(all, func(i *installation) {
		i.counts, i.err = i.staged.Commit()
		// A switch that is too small for its chain must not stand in the way of shrinking it.
		i.excused = pureRemoval && i.staged.WasBehind
	})
	if err := refusal(all); err != nil {
		inParallel(all, func(i *installation) {
			i.err = i.datapath.Impose(ctx, i.before) // A switch that fails here is behind, and says so.
		})
		return nil, err
	}

	installs := make([]client.Install, len(all))
	for n, i := range all {
		if i.err != nil && i.excused {
			i.err = i.datapath.Impose(ctx, i.after)
		}
		installs[n] = client.Install{ID: policy.FormatID(i.sw.ID), Description: i.sw.Description, Committed: i.err == nil}
		if i.err != nil {
			installs[n].Reason = i.err.Error()
		} else {
			installs[n].Flows, installs[n].MissingPorts = i.counts, i.datapath.MissingPorts()
			installs[n].EmptyChain = len(i.after.Entries) == 0
			i.datapath.empty(i.released)
		}
	}
	return installs, nil
}

// installations lists the known switches whose chain a proposal changes.
func (m *Manager) installations(proposal *policy.Proposal) []*installation {
	var all []*installation
	diffs := map[[2]*compile.Program]*compile.Diff{}
	for _, sw := range proposal.After.Switches() {
		was, known := proposal.Before.Switch(sw.ID)
		if !known {
			continue // It is connecting, and starts from the outcome.
		}
		i := &installation{sw: sw, before: proposal.Before.ChainFor(was), after: proposal.After.ChainFor(sw)}
		programs := [2]*compile.Program{i.before.Program, i.after.Program}
		if i.before.RunsLike(i.after) {
			continue
		}
		all = append(all, i)
		if i.datapath = m.link(sw.ID); i.datapath == nil {
			i.err = errAway
			continue
		}
		if diffs[programs] == nil {
			diffs[programs] = proposal.Diff(programs[0], programs[1])
		}
		i.diff = diffs[programs]
		i.released = slices.DeleteFunc(slices.Collect(maps.Values(was.Zones)), func(zone uint16) bool {
			_, found := slices.BinarySearch(sw.Released, zone)
			return !found
		})
	}
	return all
}

// inParallel takes the next step on each switch that has not failed so far.
func inParallel(all []*installation, step func(*installation)) {
	var steps sync.WaitGroup
	for _, i := range all {
		if i.err == nil {
			steps.Go(func() { step(i) })
		}
	}
	steps.Wait()
}

// refusal returns the reasons of the switches that turned the change down, if
// any did. One that has dropped out has not: it catches up when it returns.
func refusal(all []*installation) error {
	var refusals []client.Refusal
	for _, i := range all {
		if i.err != nil && i.datapath != nil && !i.excused && !errors.Is(i.err, ofconn.ErrDisconnected) {
			refusals = append(refusals, client.Refusal{ID: policy.FormatID(i.sw.ID), Description: i.sw.Description, Reason: i.err.Error()})
		}
	}
	if refusals == nil {
		return nil
	}
	problem := report.NewProblem(http.StatusBadGateway, "a switch refused the change, so it was undone everywhere")
	problem.Refusals = refusals
	return problem
}
