package scale

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
)

var workloads = []struct {
	name string
	make func(rules int) workload
}{{"list", oneList}, {"chain", chainOfTen}}

// BenchmarkOneRule adds a rule at a random place and removes it again, through
// judging and compiling. An operation is one of the two.
func BenchmarkOneRule(b *testing.B) {
	for _, kind := range workloads {
		for _, size := range []int{1_000, 100_000} {
			b.Run(fmt.Sprint(kind.name, "/", size), func(b *testing.B) {
				w := kind.make(size)
				p, _ := put(b, compile.Empty(), w.docs...)
				edits := make([]conflict.Edit, 0, 4000)
				for m := newMaker(3); len(edits) < cap(edits); {
					i := m.IntN(len(w.docs))
					d := w.docs[i]
					added := list(d.Name, 1, []rule{w.draw[i]()}).build(b).Rules[0]
					edits = append(edits,
						conflict.Edit{Txn: d.Name, Insert: []conflict.Insertion{{Rule: added, Before: d.Rules[m.IntN(len(d.Rules))].ID}}},
						conflict.Edit{Txn: d.Name, Remove: []string{added.ID}})
				}

				var times []time.Duration
				b.ReportAllocs()
				for b.Loop() {
					start := time.Now()
					p, _ = change(b, p, conflict.Change{Edits: edits[len(times)%len(edits):][:1]})
					times = append(times, time.Since(start))
				}
				slices.Sort(times)
				b.ReportMetric(float64(times[len(times)/2].Nanoseconds())/1e3, "median-µs")
				b.ReportMetric(float64(times[len(times)*99/100].Nanoseconds())/1e3, "p99-µs")
			})
		}
	}
}

// BenchmarkRecheck judges and compiles 100,000 rules from scratch.
func BenchmarkRecheck(b *testing.B) {
	for _, kind := range workloads {
		b.Run(kind.name, func(b *testing.B) {
			var all conflict.Change
			for _, d := range kind.make(100_000).docs {
				all.Put = append(all.Put, d.build(b))
			}
			b.ReportAllocs()
			for b.Loop() {
				change(b, compile.Empty(), all)
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// heapPerRule returns what a judged and compiled chain keeps, its rules' text included.
func heapPerRule(t testing.TB, docs []doc) float64 {
	rules := 0
	for _, d := range docs {
		rules += len(d.Rules)
	}
	before := liveHeap()
	p, _ := put(t, compile.Empty(), docs...)
	used := liveHeap() - before
	runtime.KeepAlive(p)
	runtime.KeepAlive(docs)
	return used / float64(rules)
}

func BenchmarkHeap(b *testing.B) {
	measure := func(name string, docs func(*testing.B) []doc) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(heapPerRule(b, docs(b)), "heap-B/rule")
			}
		})
	}
	for _, kind := range workloads {
		measure(kind.name, func(*testing.B) []doc { return kind.make(100_000).docs })
	}
	measure("fw1_100k", func(b *testing.B) []doc { return []doc{list("acl", 100, classBench(b, "fw1_100k"))} })
}

func TestHeapIsBoundedByRule(t *testing.T) {
	for _, kind := range workloads {
		assert.Less(t, heapPerRule(t, kind.make(5_000).docs), 1536.0, kind.name)
	}
}

func TestInsertingInAListAddsOnlyThatRulesFlows(t *testing.T) {
	// With no ids, the insertion also renames every rule after it.
	d := oneList(10_000).docs[0]
	for i := range d.Rules {
		d.Rules[i].ID = ""
	}
	p, _ := put(t, compile.Empty(), d)
	d.Rules = slices.Insert(d.Rules, 5_000, rule{Match: "ip4.src == 10.0.0.0/8 && tcp.src == 443", Actions: `outport = "p1"; output;`})
	_, diff := put(t, p, d)
	require.Len(t, diff.Flows, 1)
	assert.Nil(t, diff.Flows[0].Old)
	assert.Equal(t, "fw/5001", diff.Flows[0].Owner.String())
}

func TestInsertingAtOnePlaceAgainAndAgainMovesFewRules(t *testing.T) {
	// Every rule overlaps its neighbours, so each needs a priority of its own.
	crossing := func(n int) rule {
		return rule{ID: fmt.Sprint(n), Match: fmt.Sprintf("reg%d == %d", n%2, n), Actions: fmt.Sprintf(`outport = "p%d"; output;`, n%2)}
	}
	d := list("ladder", 1, nil)
	for n := 1; n <= 400; n++ {
		d.Rules = append(d.Rules, crossing(n))
	}
	p, _ := put(t, compile.Empty(), d)
	const inserts = 100
	mods := 0
	for n := 401; n <= 400+inserts; n++ {
		added := list("x", 1, []rule{crossing(n)}).build(t).Rules[0]
		var diff *compile.Diff
		p, diff = change(t, p, conflict.Change{Edits: []conflict.Edit{{Txn: d.Name, Insert: []conflict.Insertion{{Rule: added, Before: "201"}}}}})
		mods += len(diff.Flows)
	}
	assert.Less(t, mods, 4*inserts)
}

func TestANewTransactionInAChainLeavesTheOthersAlone(t *testing.T) {
	p, _ := put(t, compile.Empty(), chainOfTen(2_000).docs...)
	_, diff := put(t, p, list("new", 700, []rule{{Match: "ip4.src == 99.0.0.1", Actions: "drop;"}}))
	var flows []string
	for _, c := range diff.Flows {
		require.NotNil(t, c.New)
		flows = append(flows, fmt.Sprint(c.Owner, " replaces:", c.Old != nil))
	}
	// Its rule, its table's miss and the link after it are new, and the link before it is bent.
	assert.ElementsMatch(t, []string{"new/1 replaces:false", " replaces:false", " replaces:false", " replaces:true"}, flows)
}

func hosts(net, n int) (members []string) {
	for i := range n {
		members = append(members, fmt.Sprintf("%d.0.%d.%d", net, i/100, 2*(i%100)))
	}
	return members
}

func TestSetsAreNotMultipliedOut(t *testing.T) {
	d := list("groups", 1, []rule{
		{Match: "ip4.src == $a && ip4.dst == $b && tcp.dst == {22, 80, 443}", Actions: "next;"},
		{Match: "ip4.src == $a && ip4.dst == $c && tcp.dst == {22, 80, 443}", Actions: "drop;"},
	})
	d.Sets = map[string][]string{"a": hosts(10, 1000), "b": hosts(20, 1000), "c": hosts(30, 1000)}
	p, diff := put(t, compile.Empty(), d)
	const members, ports, rules, core = 3000, 3, 2, 7
	assert.Len(t, diff.Flows, members+ports+rules+core, "the rules share the flows for $a and the ports")

	d.Sets["a"] = append(d.Sets["a"], "10.9.9.9")
	_, diff = put(t, p, d)
	require.Len(t, diff.Flows, 1, "a new member is one flow")
	assert.Contains(t, diff.Flows[0].New.String(), "10.9.9.9")
}

func TestRulesThatNameOneSetShareItsFlows(t *testing.T) {
	d := list("services", 1, nil)
	d.Sets = map[string][]string{"clients": hosts(10, 500)}
	for port := range 50 {
		d.Rules = append(d.Rules, rule{Match: fmt.Sprint("ip4.src == $clients && tcp.dst == ", port+1), Actions: "next;"})
	}
	p, diff := put(t, compile.Empty(), d)
	const core = 7
	assert.Len(t, diff.Flows, 500+2*len(d.Rules)+core)

	d.Sets["clients"] = append(d.Sets["clients"], "10.9.9.9")
	_, diff = put(t, p, d)
	assert.Len(t, diff.Flows, 1)
}

func TestATableHoldsMoreRulesThanThereArePriorities(t *testing.T) {
	d := list("pairs", 1, nil)
	for n := range 35_000 {
		d.Rules = append(d.Rules,
			rule{Match: fmt.Sprintf("reg0 == %d && ip4 && tcp.dst == 80", n), Actions: "next;"},
			rule{Match: fmt.Sprint("reg0 == ", n), Actions: "drop;"})
	}
	_, diff := put(t, compile.Empty(), d)
	priorities := map[string]uint16{}
	for _, c := range diff.Flows {
		if c.Owner.Rule != nil {
			priorities[c.Owner.Rule.ID] = c.New.Priority
		}
	}
	require.Len(t, priorities, len(d.Rules))
	for n := 1; n < len(d.Rules); n += 2 {
		require.Greater(t, priorities[fmt.Sprint(n)], priorities[fmt.Sprint(n+1)])
	}
}
