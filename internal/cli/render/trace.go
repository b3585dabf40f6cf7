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
	if trace.Addressed {
		p.Line("eth.dst was left out, so it is the router's")
	}
	p.ways(trace.Ways, trace.Packet)
	if hint := trace.Hint; hint != nil {
		p.Line("hint: a field that is left out is zero. With more given, the packet meets %s and is not dropped:", hint.Rule)
		p.Line("    %s", hint.Packet)
	}
}

func (p Printer) ways(ways []client.Way, entered string) {
	shared := sharedSteps(ways)
	if shared > 0 {
		p.steps(ways[0].Steps[:shared])
	}
	shown, left := head(p, ways, maxItems)
	for i, way := range shown {
		if len(ways) > 1 {
			p.Line("way %d of %d:", i+1, len(ways))
		}
		from := shared
		// Copies of copies would otherwise repeat whole datapaths.
		if again := sharedSteps(shown[max(i-1, 0) : i+1]); again > shared+2 {
			from = again
			p.Line("    (the first %d steps are those of way %d)", again-shared, i)
		}
		p.steps(way.Steps[from:])
		p.end(way, entered)
		if reply := way.Reply; reply != nil {
			p.Line("%s: %s", choose(reply.Assumed, "reply, if its host is behind this port", "reply"), reply.Packet)
			p.ways(reply.Ways, reply.Packet)
		}
	}
	p.more("", left, "way")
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

// steps gives each visit to a linked switch, or to a logical pipeline, a heading.
func (p Printer) steps(steps []client.Step) {
	for on := ""; len(steps) > 0; {
		first, n := steps[0], 1
		if first.Switch != on {
			on = first.Switch
			p.Line("  switch %s:", on)
		}
		for n < len(steps) && sameSection(steps[n-1], steps[n]) {
			n++
		}
		if first.Table != nil {
			p.Line("  %s of %s:", first.Pipeline, first.Datapath)
		}
		p.section(steps[:n])
		steps = steps[n:]
	}
}

// sameSection keeps the step that leads out of a pipeline with that pipeline.
func sameSection(before, step client.Step) bool {
	if step.Switch != before.Switch {
		return false
	}
	if step.Table == nil {
		return (step.Datapath == "") == (before.Datapath == "")
	}
	return step.Datapath == before.Datapath && step.Pipeline == before.Pipeline
}

func stageOf(step client.Step) string {
	switch {
	case step.Table != nil:
		return fmt.Sprintf("%2d %s", *step.Table, step.StageName)
	case step.Pipeline == client.EgressPipeline:
		return fmt.Sprintf("%s, egress stage %d", step.Transaction, step.Stage)
	case step.Pipeline != "":
		return "   " + step.Pipeline
	}
	return fmt.Sprintf("%s, stage %d", step.Transaction, step.Stage)
}

func (p Printer) section(steps []client.Step) {
	var rows [][]string
	remark := func(text string) { rows = append(rows, []string{"", "  " + text}) }
	for i := 0; i < len(steps); i++ {
		step := steps[i]
		stage := stageOf(step)
		switch rule := step.Rule; {
		case rule == nil && step.Table != nil:
			rows = append(rows, []string{stage, "no flow matches"})
		case step.Table != nil:
			rows = append(rows, []string{stage, fmt.Sprintf("%s (%s), priority %d", rule.Name, place(*rule), rule.Priority)})
			remark(p.ruleText(*rule))
		case rule != nil && step.Pipeline != "" && step.Pipeline != client.EgressPipeline:
			rows = append(rows, []string{stage, p.ruleText(*rule)})
		case rule != nil:
			rows = append(rows, []string{stage, fmt.Sprintf("%s (%s)", rule.Name, place(*rule))})
			remark(p.ruleText(*rule))
		default:
			for ; i+1 < len(steps) && steps[i+1].Rule == nil && steps[i+1].Finding == "" && steps[i+1].Transaction == step.Transaction; i++ {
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
		if step.Finding != "" {
			remark("^ goes wrong here: " + step.Finding)
		}
	}
	p.table("    ", rows)
}

func (p Printer) end(way client.Way, entered string) {
	end := way.End
	if way.Port != "" {
		end += " to " + way.Port
	}
	if way.Switch != "" {
		end += " on switch " + way.Switch
	}
	if way.Reason != "" {
		end += ": " + way.Reason
	}
	if way.Refusal {
		end += ", of the refusal and not the packet"
	}
	p.in(choose(way.End == "drop" || way.Refusal, red, green)).Line("end: %s", end)
	if way.Packet != "" && way.Packet != entered {
		p.Line("  as: %s", way.Packet)
	}
}
