package oracle_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// samples returns a few packets for each way through the chain.
func samples(twin *oracle.Chain, universe []oracle.Packet, each int) (packets []oracle.Packet) {
	type way struct{ path, end, port string }
	taken := map[way]int{}
	for _, p := range universe {
		fate := twin.Fate(p)
		w := way{strings.Join(twin.Path(p), " "), string(fate.End), fate.Port}
		if taken[w]++; taken[w] <= each {
			packets = append(packets, p)
		}
	}
	return packets
}

func TestTraceGivesTheOraclesFate(t *testing.T) {
	ends := tally[oracle.End]{}
	check(t, 200, func(t *rapid.T) {
		docs := generate(t, (*generator).chain)
		chain, _ := admitAll(t, docs)
		twin := oracle.NewChain(docs...)
		for _, p := range samples(twin, oracle.FineUniverse(twin), 8) {
			trace, err := chain.Trace(p.String())
			require.NoError(t, err)
			require.Len(t, trace.Paths, 1)
			way, want := trace.Paths[0], twin.Fate(p)
			require.Equal(t, want.String(), fateOf(t, way.End, way.Port, way.Packet).String(), "the fate of %v", p)

			var path []string
			for _, step := range way.Hops {
				if step.Rule != nil {
					path = append(path, step.Txn.Name+"/"+step.Rule.ID)
				}
			}
			require.Equal(t, twin.Path(p), path, "the rules that %v hits", p)
			ends[want.End]++
		}
	})
	ends.requireAll(t, oracle.Drop, oracle.Output, oracle.Flood, oracle.Controller)
}

func TestCompareFindsAShiftExactlyIfAFateChanges(t *testing.T) {
	const none, inEnds, inHeadersOnly = "no shift", "another end or port", "only other headers"
	outcomes := tally[string]{}
	check(t, 35, func(t *rapid.T) {
		var live documents
		before := conflict.New()
		for i, c := range generate(t, (*generator).history) {
			next := c.appliedTo(live)
			after, _ := before.Admit(c.limitedTo(live).forEngine(t, live))
			was, is := oracle.NewChain(live...), oracle.NewChain(next...)

			outcome := none
			for _, p := range oracle.FineUniverse(was, is) {
				if a, b := was.Fate(p), is.Fate(p); a.End != b.End || a.Port != b.Port || a.Back != b.Back {
					outcome = inEnds
				} else if a != b && outcome == none {
					outcome = inHeadersOnly
				}
			}
			outcomes[outcome]++

			// A chain that shares nothing with the old one gives Compare no short cut.
			unrelated, _ := admitAll(t, next)
			for _, traffic := range []conflict.Traffic{conflict.Compare(before, after, 5), conflict.Compare(before, unrelated, 5)} {
				require.False(t, traffic.Undecided, "change %d", i)
				require.Equal(t, outcome != none, len(traffic.Shifts) > 0, "change %d: %s, but got %v", i, outcome, traffic.Shifts)
				for _, shift := range traffic.Shifts {
					p := packetOf(t, shift.Witness)
					require.NotEqual(t, was.Fate(p), is.Fate(p), "change %d: the witness %s", i, shift.Witness)
				}
			}
			live, before = next, after
		}
	})
	outcomes.requireAll(t, none, inEnds, inHeadersOnly)
}

func TestRulesAreLeftOutOnlyIfNoFateChanges(t *testing.T) {
	resolutions := tally[conflict.Resolution]{}
	check(t, 400, func(t *rapid.T) {
		docs := generate(t, (*generator).chain)
		chain, _ := admitAll(t, docs)
		twin := oracle.NewChain(docs...)
		requireSettledFates(t, twin, chain)
		for _, f := range chain.Findings() {
			resolutions[f.Resolution]++
		}
	})
	resolutions.requireAll(t, conflict.Shared, conflict.Dormant, conflict.Merged)
}

// requireSettledFates checks that the rules which get flows, with those merged
// into them, treat every packet as all the rules do.
func requireSettledFates(t *rapid.T, twin *oracle.Chain, chain *conflict.Chain) {
	var tables [][]conflict.Settled
	for _, table := range chain.Tables() {
		tables = append(tables, table.Settled())
	}
	for _, p := range oracle.FineUniverse(twin) {
		if want, got := twin.Fate(p), settledFate(tables, p); want != got {
			t.Fatalf("%v: the rules say %v, and the settled tables %v", p, want, got)
		}
	}
}

func settledFate(tables [][]conflict.Settled, entering oracle.Packet) oracle.Fate {
	dropped, p := oracle.Fate{End: oracle.Drop}, toEngine(entering)
	for _, table := range tables {
		hit := slices.IndexFunc(table, func(s conflict.Settled) bool { return s.Match.Has(&p) })
		if hit < 0 {
			continue
		}
		does := table[hit].Does
		if does.End == lang.Drop || does.Expired.Has(&p) {
			return dropped
		}
		does.Edits.Apply(&p)
		switch left := fromEngine(&p); {
		case does.End == lang.Next:
		case does.End != lang.Output:
			back := does.End == lang.Flood && left[oracle.Loopback] == 1
			return oracle.Fate{End: oracle.End(does.End), Headers: left.Headers(), Back: back}
		case left[oracle.OutPort] == 0, left[oracle.OutPort] == left[oracle.InPort] && left[oracle.Loopback] == 0:
			return dropped
		default:
			return oracle.Fate{End: oracle.Output, Port: oracle.Ports[left[oracle.OutPort]], Headers: left.Headers()}
		}
	}
	return dropped
}
