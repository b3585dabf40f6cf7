package moduletest

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/module"
)

// A Controller has one chain, and no store or switch. It judges changes and members by the code of
// a real one, and runs the sources and reactors of the modules under test.
type Controller struct {
	t     *testing.T
	core  *core
	extra []module.Module
	// switches has a reactor for each document of those modules that reacts.
	switches map[string]*Switch
	followed *policy.Policy
}

// Run calls a test with a new controller, which has the built-in modules and the extra ones.
//
// It runs in a bubble of [testing/synctest]. Time stands still there but for [Controller.Advance],
// so a source may use the timers of package time. It must not wait on a real socket,
// and must return once its context has ended, or the bubble panics.
func Run(t *testing.T, test func(*testing.T, *Controller), extra ...module.Module) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &Controller{t: t, core: newCore(t, extra), extra: extra, switches: map[string]*Switch{}}
		c.core.runsSources = true
		test(t, c)
	})
}

// Apply creates, replaces and deletes documents as one change, and waits until the sources are idle. A conflict is in
// the report, and each [module.Listener] is told of it. An error means bad input.
func (c *Controller) Apply(documents string, deleted ...string) (*client.Report, error) {
	var files []policy.File
	if documents != "" {
		files = []policy.File{{Name: fileName, Content: []byte(documents)}}
	}
	verdict, err := c.core.ApplyFor(c.t.Context(), nil, files, deleted)
	c.settle()
	return verdict, err
}

// MustApply is [Controller.Apply], and ends the test unless the change is accepted.
func (c *Controller) MustApply(documents string, deleted ...string) {
	c.t.Helper()
	if verdict, err := c.Apply(documents, deleted...); err != nil {
		c.t.Fatal(err)
	} else if !verdict.Accepted {
		c.t.Fatalf("the change is rejected:\n%v", report.Refusal(verdict))
	}
}

// Advance lets time pass. Sources run, timers fall due, and members, leases and learnt rules expire.
func (c *Controller) Advance(by time.Duration) {
	for end := time.Now().Add(by); ; c.settle() {
		step := time.Until(end)
		if step <= 0 {
			return
		}
		// Nothing expires between whole seconds, but a source may add a member at any time.
		step = min(step, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		for _, s := range c.switches {
			step = min(step, s.untilNext())
		}
		time.Sleep(step)
		c.core.expire()
		for _, s := range c.switches {
			s.advance(step)
			s.timeOut()
		}
	}
}

// Restart ends every source and reactor, and starts it again. Members, leases and learnt rules stay.
func (c *Controller) Restart() {
	c.core.restart()
	for _, s := range c.switches {
		s.Restart()
	}
	c.settle()
}

// Live returns a document as its source has it, to add members or to read them.
func (c *Controller) Live(name string) module.Live { return c.core.live(name) }

// Report returns the status and metrics that a document's module has set.
func (c *Controller) Report(name string) client.ModuleReport {
	c.core.mu.Lock()
	defer c.core.mu.Unlock()
	r := c.core.documents.Reports()[name]
	return client.ModuleReport{Transaction: name, Status: r.Status, Gauges: r.Gauges, Counters: r.Counters}
}

// Events returns those that modules have made since the last call.
func (c *Controller) Events() []client.Event {
	c.core.logging.Lock()
	defer c.core.logging.Unlock()
	events := c.core.events
	c.core.events = nil
	return events
}

// Switch returns what the reactor of a document has done, or nil if it has none.
func (c *Controller) Switch(name string) *Switch { return c.switches[name] }

// settle waits for the sources, and has the reactors follow the documents.
func (c *Controller) settle() {
	synctest.Wait()
	p := c.core.policy.Load()
	for name := range c.switches {
		if entry := p.Entry(name); entry == nil || entry.React == nil {
			delete(c.switches, name)
		}
	}
	for _, entry := range p.Entries() {
		s, name := c.switches[entry.Name()], entry.Name()
		switch {
		case entry.React == nil || !slices.ContainsFunc(c.extra, func(m module.Module) bool { return m.Name() == entry.Document.Module }):
			continue
		case s == nil:
			s = startSwitch(c.t, c.core, name, entry.Submitted)
		case s.reactsAs != entry.ReactsAs:
			s.replace(entry.Submitted)
		}
		if s.reactsAs, c.switches[name] = entry.ReactsAs, s; p != c.followed {
			s.rejudge()
		}
	}
	c.followed = p
	synctest.Wait()
}
