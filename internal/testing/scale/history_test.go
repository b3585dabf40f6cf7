package scale

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
)

// crowded draws rules in a space so small that they overlap, nest and repeat.
func (m *maker) crowded(stages int, actions []string) rule {
	prefix := func() string {
		bits := 24 + m.IntN(6)
		return fmt.Sprintf("10.0.0.%d/%d", m.IntN(256)&^(1<<(32-bits)-1), bits)
	}
	r := rule{ID: m.id(), Stage: m.IntN(stages), Actions: actions[m.IntN(len(actions))], Override: m.IntN(3) == 0, Fallback: m.IntN(3) == 0}
	r.Match = fmt.Sprintf("ip4.src == 10.0.0.%d/29 && ip4.dst == %s", 8*m.IntN(12), prefix())
	if m.IntN(8) == 0 {
		r.Match = fmt.Sprintf("ip4.src == %s && ip4.dst == 10.0.0.%d/28", prefix(), 16*m.IntN(16))
	}
	if more := []string{"tcp", "tcp.dst == 80", "udp", "ct.est", "reg0 == 1"}; m.IntN(2) == 0 {
		r.Match += " && " + more[m.IntN(len(more))]
	}
	return r
}

// state lists a chain's findings and installed rules, without the witnesses that happened to be found.
func state(c *conflict.Chain) (lines []string) {
	for _, f := range c.Findings() {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Rule, " ", f.Resolution))
	}
	for _, table := range c.Tables() {
		for _, s := range table.Settled() {
			lines = append(lines, fmt.Sprint("installed ", c.Ref(s.Entry), " ", s.Does.Digest()))
		}
	}
	return append(lines, fmt.Sprint("translates twice: ", c.TranslatesTwice()))
}

// The oracle's tables are so short that most of its changes redo them whole, and
// it knows nothing of connections. Here a change is a small part of each table.
func TestLongTablesStayAsFromScratch(t *testing.T) {
	actions := [][]string{
		{"next;", "next;", "drop;"},
		{"ct_lb(10.0.0.1:80,10.0.0.130:80);", "ip4.dst = 10.0.0.77; next;", "reg0 = 1; next;", "ct_snat(10.0.0.9);", "next;"},
		{`outport = "p1"; output;`, `outport = "p1"; output;`, `outport = "p2"; output;`, "drop;", "ip.ttl--; ip4.dst = 10.0.0.5; next;"},
	}
	for seed := range uint64(4) {
		m := newMaker(seed)
		docs := []doc{list("filter", 3, nil), list("edit", 2, nil), list("route", 1, nil)}
		docs[2].Shadowed = "promote"
		docs[2].After = []string{"edit", "absent"}[seed%2:]
		draw := func(i int) rule { return m.crowded([]int{1, 1 + int(seed/2%2), 2}[i], actions[i]) }
		var all conflict.Change
		for i := range docs {
			for range []int{60, 16, 90}[i] {
				docs[i].Rules = append(docs[i].Rules, draw(i))
			}
			all.Put = append(all.Put, docs[i].build(t))
		}
		chain, _ := conflict.New().Admit(all)
		program, _, err := compile.Empty().Next(chain)
		require.NoError(t, err)

		for step := range 8 {
			i := m.IntN(len(docs))
			at := m.IntN(len(docs[i].Rules))
			if m.IntN(2) == 0 {
				docs[i].Rules = slices.Delete(docs[i].Rules, at, at+1)
			} else {
				docs[i].Rules = slices.Insert(docs[i].Rules, at, draw(i))
			}
			all.Put[i] = docs[i].build(t)
			chain, _ = chain.Admit(conflict.Change{Put: all.Put[i : i+1]})
			scratch, _ := conflict.New().Admit(all)
			require.Equal(t, state(scratch), state(chain), "seed %d, step %d", seed, step)

			// Restore keeps a stored layout only if every overlapping pair is in order.
			program, _, err = program.Next(chain)
			require.NoError(t, err)
			restored, err := compile.Restore(scratch, program.Layout())
			require.NoError(t, err)
			require.Equal(t, maps.Collect(program.Layout()), maps.Collect(restored.Layout()), "seed %d, step %d", seed, step)
		}
	}
}
