package fleet

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/switchd"
)

const (
	// A switch may keep others waiting for holdUp, and holdUpPerFlow for each flow of the change.
	holdUp        = 500 * time.Millisecond
	holdUpPerFlow = 50 * time.Microsecond
)

// A RefusedError is a change that some switches turned down. Every switch is as it was.
type RefusedError struct{ Refusals []client.Refusal }

func (e *RefusedError) Error() string {
	var lines []string
	for _, refusal := range e.Refusals {
		lines = append(lines, refusal.String())
	}
	return strings.Join(append(lines, e.Summary()), "\n")
}

// Summary is the error without the reasons.
func (*RefusedError) Summary() string {
	return "a switch refused the change, so it was undone everywhere"
}

// A target is a switch whose chain a change alters.
type target struct {
	sw            policy.Switch
	before, after *policy.Chain
	// The rest is not set for a switch that is away.
	datapath *switchd.Datapath
	diff     *compile.Diff
	// depth is the length of the longest path over links that starts at the switch.
	depth int
	// released are the conntrack zones that it no longer needs.
	released []uint16

	change *switchd.Change
	// leftBehind is set once the change goes on without waiting for this switch.
	leftBehind bool
}

// A phaseOf picks one phase of a switch's change.
type phaseOf func(*switchd.Change) *switchd.Phase

func staged(c *switchd.Change) *switchd.Phase    { return &c.Staged }
func committed(c *switchd.Change) *switchd.Phase { return &c.Committed }
func ended(c *switchd.Change) *switchd.Phase     { return &c.Ended }

// Terms say how a change is installed.
type Terms struct {
	PureRemoval bool
	// Early keeps the outcome from waiting for old flows to go.
	Early bool
}

// Install stages a change on every connected switch that it concerns, and then commits it,
// downstream first. If one refuses, it returns a [RefusedError]. The caller holds the writer's lock.
//
// The outcome waits for old flows to go and for slow switches, so call it without the lock.
func (f *Fleet) Install(proposal *policy.Proposal, terms Terms) (outcome func() []client.Install, err error) {
	all := f.targets(proposal)
	connected := slices.DeleteFunc(slices.Clone(all), func(t *target) bool { return t.datapath == nil })
	for _, t := range connected {
		t.leftBehind = t.datapath.IsLagging()
		t.change = t.datapath.Begin(t.before, t.after, t.diff)
	}
	f.await(connected, staged, false)
	err = refusals(connected, staged, false)

	waves := byDepth(connected)
	for n, wave := range waves {
		for _, t := range wave {
			t.change.Decide(err == nil)
		}
		if err == nil {
			f.await(wave, committed, n < len(waves)-1)
			err = refusals(wave, committed, terms.PureRemoval)
		}
	}
	if err != nil {
		for n, wave := range slices.Backward(waves) {
			for _, t := range wave {
				t.change.Undo()
			}
			f.await(wave, ended, n > 0)
		}
		return nil, err
	}

	for _, t := range connected {
		t.change.Keep()
		t.datapath.EmptyZones(t.released)
	}
	unadopted := f.passedOver(proposal)
	return func() []client.Install {
		installs := make([]client.Install, len(all))
		for n, t := range all {
			installs[n] = f.outcome(t, terms)
		}
		return append(installs, unadopted...)
	}, nil
}

// Follow has each switch make a change at its own pace, and never undoes it. The caller holds the writer's lock.
func (f *Fleet) Follow(proposal *policy.Proposal) {
	for _, t := range f.targets(proposal) {
		if t.datapath != nil {
			t.datapath.Follow(t.after, t.diff)
			t.datapath.EmptyZones(t.released)
		}
	}
}

// targets lists the known switches whose chain a proposal changes.
func (f *Fleet) targets(proposal *policy.Proposal) []*target {
	var all []*target
	diffs := map[[2]*compile.Program]*compile.Diff{}
	for _, sw := range proposal.After.Switches() {
		was, known := proposal.Before.Switch(sw.ID)
		if !known {
			continue // It is connecting, and starts from the outcome.
		}
		t := &target{sw: sw, before: proposal.Before.ChainFor(was), after: proposal.After.ChainFor(sw)}
		if t.before.RunsLike(t.after) {
			continue
		}
		all = append(all, t)
		if t.datapath = f.Datapath(sw.ID); t.datapath == nil {
			continue
		}
		programs := [2]*compile.Program{t.before.Program, t.after.Program}
		if diffs[programs] == nil {
			diffs[programs] = proposal.Diff(programs[0], programs[1])
		}
		t.diff, t.depth = diffs[programs], proposal.After.Depth(sw.ID)
		t.released = slices.DeleteFunc(slices.Collect(maps.Values(was.Zones)), func(zone uint16) bool {
			_, found := slices.BinarySearch(sw.Released, zone)
			return !found
		})
	}
	return all
}

// byDepth groups switches so that each comes after those that its links lead to.
func byDepth(all []*target) (waves [][]*target) {
	groups := map[int][]*target{}
	for _, t := range all {
		groups[t.depth] = append(groups[t.depth], t)
	}
	for _, depth := range slices.Sorted(maps.Keys(groups)) {
		waves = append(waves, groups[depth])
	}
	return waves
}

// await waits for some switches to end a phase. It leaves behind those that take too
// long, but only if they keep another switch or another change waiting.
func (f *Fleet) await(all []*target, phase phaseOf, othersWait bool) {
	ticker := time.NewTicker(holdUp / 10)
	defer ticker.Stop()
	pending, since := slices.Clone(all), time.Now()
	for {
		before := len(pending)
		if pending = slices.DeleteFunc(pending, func(t *target) bool { return t.leftBehind || phase(t.change).IsOver() }); len(pending) == 0 {
			return
		}
		if len(pending) < before {
			since, othersWait = time.Now(), true
		}
		// The last change may still be retiring its flows, which takes the grace twice.
		allowed := holdUp + 2*f.config.UpdateGrace + holdUpPerFlow*time.Duration(len(pending[0].diff.Flows))
		if time.Since(since) > allowed && (othersWait || f.writer.Contended()) {
			for _, t := range pending {
				t.leftBehind = true
				t.datapath.MarkLagging()
				f.log.Warn("switch is slow, and changes go on without it until it has caught up", "switch", policy.FormatID(t.sw.ID))
			}
			return
		}
		select {
		case <-phase(pending[0].change).Done():
		case <-ticker.C:
		}
	}
}

// refusals returns the reasons of the switches that turned a phase down, if any did.
func refusals(all []*target, phase phaseOf, pureRemoval bool) error {
	var list []client.Refusal
	for _, t := range all {
		// A switch that is too small for its chain must not stand in the way of shrinking it.
		if reason := phase(t.change).Refusal(); reason != nil && (!pureRemoval || !t.change.WasBehind) {
			list = append(list, client.Refusal{ID: policy.FormatID(t.sw.ID), Description: t.sw.Description, Reason: reason.Error()})
		}
	}
	if list == nil {
		return nil
	}
	return &RefusedError{list}
}

// outcome waits for a change that is kept to end, unless the switch has stalled.
func (f *Fleet) outcome(t *target, terms Terms) client.Install {
	install := client.Install{ID: policy.FormatID(t.sw.ID), Description: t.sw.Description}
	if t.datapath == nil {
		install.Reason = "it is not connected"
		return install
	}
	wait := t.change.Wait
	if terms.Early {
		wait = t.change.WaitInForce
	}
	counts, err := wait()
	if err != nil {
		install.Reason = err.Error()
		return install
	}
	install.Committed, install.Flows, install.EmptyChain = true, counts, len(t.after.Entries) == 0
	install.MissingPorts, install.Problems = t.datapath.MissingPorts(), f.Problems(t.datapath)
	return install
}

// Edit gives each switch the edits that lead to some members. The caller holds the writer's lock, but not for the result, which waits for those that look them up.
func (f *Fleet) Edit(members *dynamic.State, edits []dynamic.Edit) (outcome func() []client.Install) {
	p, set := f.writer.Policy(), cmp.Or(edits[0].New, edits[0].Old).Set
	var installs []client.Install
	var waits []func() error
	for _, sw := range p.Switches() {
		wait := func() error { return errors.New("it is not connected") }
		if d := f.Datapath(sw.ID); d != nil {
			wait = d.EditMembers(members, edits)
		}
		if set.Name != dynamic.Leases && p.ChainOf(sw).Runs(set.Txn) {
			installs, waits = append(installs, client.Install{ID: policy.FormatID(sw.ID), Description: sw.Description}), append(waits, wait)
		}
	}
	return func() []client.Install {
		for i, wait := range waits {
			if err := wait(); err != nil {
				installs[i].Reason = err.Error()
			} else {
				installs[i].Committed = true
			}
		}
		return installs
	}
}
