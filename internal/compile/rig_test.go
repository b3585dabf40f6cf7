package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// A rig is a controller and a real switch with the ports p1 to p4. No rule names p4.
type rig struct {
	*ovstest.Bridge
	*e2e.Controller
	t   *testing.T
	lab *ovstest.Lab
}

func newRig(t *testing.T, extra ...module.Module) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, lab: ovstest.Start(t), Controller: e2e.Start(t, extra...)}
	r.Bridge = r.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3", "p4"}})
	r.Attach(r.Bridge)
	return r
}

// run makes the documents the whole chain, with no connection known.
func (r *rig) run(documents ...string) {
	r.t.Helper()
	live, err := r.Client.Transactions(r.t.Context())
	require.NoError(r.t, err)
	for _, txn := range live.Transactions {
		r.Delete(txn.Name)
	}
	r.lab.Appctl("dpctl/flush-conntrack")
	r.Apply(documents...)
}

// count returns how many flows of the switch have some text.
func (r *rig) count(text string) int {
	r.t.Helper()
	return len(slices.DeleteFunc(r.Bridge.Flows(), func(flow string) bool { return !strings.Contains(flow, text) }))
}

// requireQuietRestart proves that the switch gives every flow back as it was sent.
func (r *rig) requireQuietRestart() {
	r.t.Helper()
	r.Restart()
	require.Zero(r.t, r.Metric("flowpact_flow_mods_total"))
	require.Zero(r.t, r.Metric("flowpact_group_mods_total"))
}

const nextStage = "then"

// flows writes a transaction that expects all earlier edits. Its rules are an
// ordered list of "match => actions", with [nextStage] between stages.
func flows(name string, priority int, rules ...string) string {
	var doc strings.Builder
	fmt.Fprintf(&doc, "name: %s\nmodule: flows\npriority: %d\nafter: '*'\nshadowed: keep\nrules:\n", name, priority)
	stage := 0
	for _, rule := range rules {
		if match, actions, isRule := strings.Cut(rule, " => "); isRule {
			fmt.Fprintf(&doc, "- {stage: %d, match: %q, actions: %q}\n", stage, match, actions)
		} else {
			stage++
		}
	}
	return doc.String()
}

func out(port string) string { return fmt.Sprintf("outport = %q; output;", port) }

// A caseList puts many cases in one transaction, so that one change and one restart
// serve them all. A frame carries its case's number, which the first stage moves to reg9.
type caseList struct{ stages [3][]string }

// add gives a case its rules, one for each stage.
func (l *caseList) add(number int, rules ...string) {
	for i, rule := range rules {
		match, actions, _ := strings.Cut(rule, " => ")
		l.stages[i] = append(l.stages[i], fmt.Sprintf("reg9 == %d && (%s) => %s", number, match, actions))
	}
}

func (l *caseList) document() string {
	rules := []string{"1 => reg9[0..15] = eth.src[16..31]; eth.src[16..31] = 0; next;"}
	for _, stage := range l.stages {
		rules = append(append(rules, nextStage), stage...)
	}
	return flows("cases", 100, rules...)
}

// sendCase sends a frame to one case of a [caseList].
func (r *rig) sendCase(number int, p packet) []ovstest.Output {
	r.t.Helper()
	frame := p.frame()
	frame[8], frame[9] = byte(number>>8), byte(number)
	return r.Send(p.fields()["inport"], frame)
}
