package txn

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// DefaultUpdateGrace is the default of [Manager.UpdateGrace].
const DefaultUpdateGrace = 100 * time.Millisecond

const (
	// A switch may keep others waiting for holdUp, and holdUpPerFlow for each flow of the change.
	holdUp        = 500 * time.Millisecond
	holdUpPerFlow = 50 * time.Microsecond
)

// enact stages a change on every connected switch that it concerns, and then
// commits it, downstream first. If one refuses, every switch is left as it was.
//
// The outcome waits for old flows to go and for slow switches, so it is not for the writer to call.
func (m *Manager) enact(proposal *policy.Proposal, pureRemoval bool) (outcome func() []client.Install, err error) {
	all := m.installations(proposal)
	connected := slices.DeleteFunc(slices.Clone(all), func(i *installation) bool { return i.datapath == nil })
	for _, i := range connected {
		i.begin()
	}
	m.await(connected, staging, false)
	err = refusal(connected, staging, false)

	waves := byDepth(connected)
	for n, wave := range waves {
		for _, i := range wave {
			i.decision <- err == nil
		}
		if err == nil {
			m.await(wave, committing, n < len(waves)-1)
			err = refusal(wave, committing, pureRemoval)
		}
	}
	if err != nil {
		for n, wave := range slices.Backward(waves) {
			for _, i := range wave {
				i.undo()
			}
			m.await(wave, ending, n > 0)
		}
		return nil, err
	}

	for _, i := range connected {
		i.uphold()
	}
	strangers := m.strangers.passedOver(proposal)
	return sync.OnceValue(func() []client.Install {
		installs := make([]client.Install, len(all))
		for n, i := range all {
			installs[n] = i.outcome()
		}
		return append(installs, strangers...)
	}), nil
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
			continue
		}
		if diffs[programs] == nil {
			diffs[programs] = proposal.Diff(programs[0], programs[1])
		}
		i.diff, i.depth = diffs[programs], proposal.After.Depth(sw.ID)
		i.released = slices.DeleteFunc(slices.Collect(maps.Values(was.Zones)), func(zone uint16) bool {
			_, found := slices.BinarySearch(sw.Released, zone)
			return !found
		})
	}
	return all
}

// byDepth groups switches so that each comes after those that its links lead to.
func byDepth(all []*installation) (waves [][]*installation) {
	groups := map[int][]*installation{}
	for _, i := range all {
		groups[i.depth] = append(groups[i.depth], i)
	}
	for _, depth := range slices.Sorted(maps.Keys(groups)) {
		waves = append(waves, groups[depth])
	}
	return waves
}

// await waits for some switches to end a step. It leaves behind those that take too
// long, but only if they keep another switch or another change waiting.
func (m *Manager) await(all []*installation, next func(*installation) *milestone, othersWait bool) {
	ticker := time.NewTicker(holdUp / 10)
	defer ticker.Stop()
	pending, since := slices.Clone(all), time.Now()
	for {
		before := len(pending)
		if pending = slices.DeleteFunc(pending, func(i *installation) bool { return i.unheeded || next(i).isOver() }); len(pending) == 0 {
			return
		}
		if len(pending) < before {
			since, othersWait = time.Now(), true
		}
		// The last change may still be retiring its flows.
		allowed := holdUp + 2*m.updateGrace() + holdUpPerFlow*time.Duration(len(pending[0].diff.Flows))
		if time.Since(since) > allowed && (othersWait || m.writer.contended()) {
			for _, i := range pending {
				i.unheeded = true
				i.datapath.lag()
				m.log.Warn("switch is slow, and changes go on without it until it has caught up", "switch", policy.FormatID(i.sw.ID))
			}
			return
		}
		select {
		case <-next(pending[0]).done:
		case <-ticker.C:
		}
	}
}

func (m *Manager) updateGrace() time.Duration { return cmp.Or(m.UpdateGrace, DefaultUpdateGrace) }

// refusal returns the reasons of the switches that turned a step down, if any
// did. One that has dropped out has not: it catches up when it returns.
func refusal(all []*installation, last func(*installation) *milestone, pureRemoval bool) error {
	var refusals []client.Refusal
	for _, i := range all {
		// A switch that is too small for its chain must not stand in the way of shrinking it.
		if s := last(i); s.isOver() && isRefusal(s.err) && (!pureRemoval || !i.wasBehind) {
			refusals = append(refusals, client.Refusal{ID: policy.FormatID(i.sw.ID), Description: i.sw.Description, Reason: s.err.Error()})
		}
	}
	if refusals == nil {
		return nil
	}
	problem := report.NewProblem(http.StatusBadGateway, "a switch refused the change, so it was undone everywhere")
	problem.Refusals = refusals
	return problem
}

func isRefusal(err error) bool { return err != nil && !errors.Is(err, ofconn.ErrDisconnected) }
