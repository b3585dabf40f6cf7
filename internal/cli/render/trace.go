package render

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// Trace writes a packet's way, stage by stage.
func (p Printer) Trace(trace *client.Trace) {
	p.Line("packet: %s", trace.Packet)
	if len(trace.Switches) > 0 {
		p.Line("on: %s", p.scope(trace.Switches))
	}
	shared := sharedSteps(trace.Ways)
	if shared > 0 {
		p.steps(trace.Ways[0].Steps[:shared])
	}
	shown, left := head(p, trace.Ways, maxItems)
	for i, way := range shown {
		if len(trace.Ways) > 1 {
			p.Line("way %d of %d:", i+1, len(trace.Ways))
		}
		p.steps(way.Steps[shared:])
		p.end(way, trace.Packet)
	}
	p.more("", left, "way")
	if hint := trace.Hint; hint != nil {
		p.Line("hint: a field that is left out is zero. With more given, the packet meets %s and is not dropped:", hint.Rule)
		p.Line("    %s", hint.Packet)
	}
}

// sharedSteps counts the steps before several ways part.
func sharedSteps(ways []client.Way) (n int) {
	if len(ways) < 2 {
		return 0
	}
	for ; n < len(ways[0].Steps); n++ {
		for _, way := range ways[1:] {
			if n == len(way.Steps) || !reflect.DeepEqual(way.Steps[n], ways[0].Steps[n]) {
				return n
			}
		}
	}
	return n
}

func (p Printer) steps(steps []client.Step) {
	var rows [][]string
	remark := func(text string) { rows = append(rows, []string{"", "  " + text}) }
	for i := 0; i < len(steps); i++ {
		step := steps[i]
		stage := fmt.Sprintf("%s, stage %d", step.Transaction, step.Stage)
		if step.Rule != nil {
			rows = append(rows, []string{stage, fmt.Sprintf("%s (%s)", step.Rule.Name, place(*step.Rule))})
			remark(p.ruleText(*step.Rule))
		} else {
			for ; i+1 < len(steps) && steps[i+1].Rule == nil && steps[i+1].Transaction == step.Transaction; i++ {
				stage = fmt.Sprintf("%s, stages %d-%d", step.Transaction, step.Stage, steps[i+1].Stage)
			}
			rows = append(rows, []string{stage, "no rule matches"})
		}
		if len(step.Edits) > 0 {
			remark("edits: " + strings.Join(step.Edits, ", "))
		}
		if step.Note != "" {
			remark(step.Note)
		}
	}
	p.table("    ", rows)
}

func (p Printer) end(way client.Way, entered string) {
	end := way.End
	if way.Port != "" {
		end += " to " + way.Port
	}
	if way.Reason != "" {
		end += ": " + way.Reason
	}
	p.Line("end: %s", end)
	if way.Packet != "" && way.Packet != entered {
		p.Line("  as: %s", way.Packet)
	}
}
