package oracle_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/switchport"
)

type flowTable map[wire.FlowKey]wire.Flow

func flowsOf(t *rapid.T, program *compile.Program) flowTable {
	flows := flowTable{}
	for owned := range program.Flows() {
		if _, twice := flows[owned.Flow.Key()]; twice {
			t.Fatalf("two flows have the table, priority and match of %v", owned.Flow)
		}
		require.NoError(t, owned.Flow.Check())
		flows[owned.Flow.Key()] = owned.Flow
	}
	return flows
}

func (flows flowTable) apply(t *rapid.T, diff *compile.Diff) {
	for _, c := range diff.Flows {
		if c.Old != nil {
			if flows[c.Old.Key()] != *c.Old {
				t.Fatalf("the diff takes away a flow that is not there: %v", c.Old)
			}
			delete(flows, c.Old.Key())
		}
		if c.New != nil {
			if old, taken := flows[c.New.Key()]; taken {
				t.Fatalf("the diff adds %v on top of %v", c.New, old)
			}
			flows[c.New.Key()] = *c.New
		}
	}
}

func requireSameFlows(t *rapid.T, want, got flowTable, what string) {
	lines := func(flows flowTable) (lines []string) {
		for _, f := range flows {
			lines = append(lines, f.String())
		}
		slices.Sort(lines)
		return lines
	}
	if !maps.Equal(want, got) {
		require.Equal(t, lines(want), lines(got), what)
		t.Fatalf("%s: the flows differ, but print alike", what)
	}
}

func TestFlowsFollowAHistory(t *testing.T) {
	conjoined := tally[bool]{}
	check(t, 30, func(t *rapid.T) {
		program, installed, layout := compile.Empty(), flowTable{}, map[string][]byte{}
		replay(t, func(step transition) {
			// A plan compiles what it will not keep, and must leave no trace.
			next, diff, err := program.Next(step.chain)
			require.NoError(t, err)
			if !step.kept {
				requireSameFlows(t, installed, flowsOf(t, program), "after a plan")
				return
			}
			edgeBefore := program.Bind(threePorts).Flows
			program = next
			if !slices.Equal(edgeBefore, program.Bind(threePorts).Flows) {
				require.True(t, diff.EdgeChanged, "the edge flows changed unannounced")
			}

			installed.apply(t, diff)
			requireSameFlows(t, flowsOf(t, program), installed, "after the diff")

			for _, entry := range diff.Layout {
				if layout[entry.Key] = entry.Value; entry.Value == nil {
					delete(layout, entry.Key)
				}
			}
			require.Equal(t, maps.Collect(program.Layout()), layout, "the stored layout")

			scratch, _ := admitAll(t, step.is)
			restarted, err := compile.Restore(scratch, maps.All(layout))
			require.NoError(t, err)
			requireSameFlows(t, installed, flowsOf(t, restarted), "after a restart")
			require.Equal(t, program.Bind(threePorts).Flows, restarted.Bind(threePorts).Flows, "the edge after a restart")

			// Port ids stay, since the masks that match "any other port" depend on them.
			portIDs := map[string][]byte{}
			for key, id := range layout {
				if key[0] == 'p' {
					portIDs[key] = id
				}
			}
			fresh, err := compile.Restore(scratch, maps.All(portIDs))
			require.NoError(t, err)
			shape := shapeOf(program)
			require.Equal(t, shapeOf(fresh), shape, "compiled from scratch")
			conjoined[slices.ContainsFunc(shape, func(line string) bool { return strings.Contains(line, "conj_id") })]++
		})
	})
	conjoined.requireAll(t, true, false)
}

var threePorts = compile.Switch{Interfaces: []switchport.Interface{{Number: 1, Name: "p1"}, {Number: 2, Name: "p2"}, {Number: 3, Name: "p3"}}}

// placement matches what a rule's flow says that depends on the chain's history.
var placement = regexp.MustCompile(`(cookie|table|priority)=\w+[, ]*|(conj_id=|userdata=|goto_table:)[\w.]+|conjunction\(.*\)`)

// shapeOf lists each rule's flows without their table numbers, priorities and ids.
func shapeOf(program *compile.Program) (lines []string) {
	for owned := range program.Flows() {
		for _, owner := range owned.Owners {
			lines = append(lines, fmt.Sprint(owner, ": ", placement.ReplaceAllString(owned.Flow.String(), "$2")))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
