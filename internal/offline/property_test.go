package offline

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// TestMain fixes the seed. Pass -rapid.seed=0 to try a fresh one.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// The model is a switch small enough to try every packet on: four fields of two bits.
var modelFields = [...]struct {
	name  string
	field fs.Field
}{{"nw_src", fs.IP4Src}, {"nw_dst", fs.IP4Dst}, {"tcp_dst", fs.DstPort}, {"reg0", fs.Reg0}}

const (
	modelTables = 4
)

type modelPacket [len(modelFields)]int

type modelAction struct {
	verb         string
	field, value int
}

type modelFlow struct {
	line, table, priority int
	value, mask           modelPacket
	actions               []modelAction
}

func (f modelFlow) matches(p modelPacket) bool {
	for i := range p {
		if p[i]&f.mask[i] != f.value[i] {
			return false
		}
	}
	return true
}

func (f modelFlow) String() string {
	text := fmt.Sprintf("table=%d,priority=%d,tcp", f.table, f.priority)
	for i, field := range modelFields {
		format := ",%s=%d/%d"
		if strings.HasPrefix(field.name, "nw_") {
			format = ",%s=0.0.0.%d/0.0.0.%d"
		}
		text += fmt.Sprintf(format, field.name, f.value[i], f.mask[i])
	}
	text += ",actions="
	for _, a := range f.actions {
		switch name := modelFields[a.field].name; a.verb {
		case "load":
			text += fmt.Sprintf("load:%d->%s[0..1],", a.value, name)
		case "move":
			text += fmt.Sprintf("move:%s[0..1]->%s[0..1],", modelFields[a.value].name, name)
		case "resubmit":
			text += fmt.Sprintf("resubmit(,%d),", a.value)
		case "clone":
			text += fmt.Sprintf("clone(load:0->%s[0..1],resubmit(,%d)),", name, a.value)
		default:
			text += fmt.Sprintf("output:%d,", a.value+1)
		}
	}
	return strings.TrimSuffix(text, ",")
}

// drawFlows leaves no table empty or unreached by the text, and makes no loop.
func drawFlows(t *rapid.T) (flows []modelFlow) {
	small := rapid.IntRange(0, 3)
	for table := range modelTables {
		for i := range rapid.IntRange(1, 5).Draw(t, "flows") {
			f := modelFlow{line: len(flows) + 1, table: table, priority: rapid.IntRange(1, 3).Draw(t, "priority")}
			for field := range f.mask {
				f.mask[field] = rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2, 3}).Draw(t, "mask")
				f.value[field] = small.Draw(t, "value") & f.mask[field]
			}
			for range small.Draw(t, "actions") {
				a := modelAction{rapid.SampledFrom([]string{"load", "resubmit", "load", "move", "clone", "output"}).Draw(t, "verb"), small.Draw(t, "field"), small.Draw(t, "value")}
				if (a.verb == "resubmit" || a.verb == "clone") && a.value <= table {
					a.verb = "load"
				}
				f.actions = append(f.actions, a)
			}
			if i == 0 && table < modelTables-1 {
				f.actions = append(f.actions, modelAction{verb: "resubmit", value: table + 1})
			}
			if !slices.ContainsFunc(flows, func(g modelFlow) bool {
				return g.table == table && g.priority == f.priority && g.value == f.value && g.mask == f.mask
			}) {
				flows = append(flows, f)
			}
		}
	}
	return flows
}

// A modelRun is every way that one packet may go, as a tie may fall either way.
type modelRun struct {
	flows []modelFlow
	hit   map[int]bool
	tied  map[[2]int]bool
}

func (r modelRun) lookup(table int, p modelPacket) (returned []modelPacket) {
	var best []modelFlow
	for _, f := range r.flows {
		switch {
		case f.table != table || !f.matches(p):
		case best == nil || f.priority > best[0].priority:
			best = []modelFlow{f}
		case f.priority == best[0].priority:
			best = append(best, f)
		}
	}
	if best == nil {
		return []modelPacket{p}
	}
	for _, f := range best {
		r.hit[f.line] = true
		for _, other := range best {
			r.tied[[2]int{f.line, other.line}] = true
		}
		returned = append(returned, r.apply(f.actions, p)...)
	}
	slices.SortFunc(returned, func(a, b modelPacket) int { return slices.Compare(a[:], b[:]) })
	return slices.Compact(returned)
}

func (r modelRun) apply(actions []modelAction, p modelPacket) (returned []modelPacket) {
	if len(actions) == 0 {
		return []modelPacket{p}
	}
	switch a := actions[0]; a.verb {
	case "load":
		p[a.field] = a.value
	case "move":
		p[a.field] = p[a.value]
	case "clone":
		cloned := p
		cloned[a.field] = 0
		r.lookup(a.value, cloned)
	case "resubmit":
		for _, back := range r.lookup(a.value, p) {
			returned = append(returned, r.apply(actions[1:], back)...)
		}
		return returned
	}
	return r.apply(actions[1:], p)
}

func runModel(flows []modelFlow, table int, packets ...modelPacket) modelRun {
	r := modelRun{flows, map[int]bool{}, map[[2]int]bool{}}
	for _, p := range packets {
		r.lookup(table, p)
	}
	return r
}

func TestFindingsAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flows := drawFlows(t)
		var text string
		for _, f := range flows {
			text += f.String() + "\n"
		}
		// A register that some flow writes starts at zero.
		var packets []modelPacket
		for n := range 256 {
			if n < 64 || !strings.Contains(text, "->reg0") {
				packets = append(packets, modelPacket{n & 3, n >> 2 & 3, n >> 4 & 3, n >> 6})
			}
		}
		all := runModel(flows, 0, packets...)
		dead, excuses := map[int]bool{}, false
		for _, f := range mustCheck(t, text).Findings {
			line := f.Sources[0].Line
			require.NotEqual(t, Undecided, f.Kind, "%+v\n%s", f, text)
			if f.Kind != Intersection {
				dead[line], excuses = true, excuses || f.Severity != client.SeverityNote
				require.False(t, all.hit[line], "%+v\n%s", f, text)
			}
			if f.Witness == "" {
				continue
			}
			witness, err := lang.ParsePacket(f.Witness)
			require.NoError(t, err)
			var p modelPacket
			for i, field := range modelFields {
				p[i] = int(witness[field.field].Lo & 3)
			}
			start := 0
			if strings.Contains(f.Witness, "table=") {
				start = flows[line-1].table
			} else if f.Kind != Shadowing {
				require.Contains(t, packets, p)
			}
			run := runModel(flows, start, p)
			require.True(t, run.hit[f.Sources[1].Line], "%+v\n%s", f, text)
			require.Equal(t, f.Kind == Intersection, run.tied[[2]int{line, f.Sources[1].Line}], "%+v\n%s", f, text)
		}
		// Flows behind a mistake are excused. Short of one, nothing is missed.
		for _, f := range flows {
			require.True(t, excuses || all.hit[f.line] || dead[f.line], "line %d\n%s", f.line, text)
		}
	})
}
