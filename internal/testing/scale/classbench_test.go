package scale

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/cli"
	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/modules"
)

// The ClassBench sets (Taylor and Turner, 2007) are not ours to ship, so they
// are read from beside the checkout.
const classBenchDir = "../../../../shared/data/classbench"

func open(t testing.TB, name string) *os.File {
	f, err := os.Open(filepath.Join(classBenchDir, name))
	if os.IsNotExist(err) {
		t.Skip("the ClassBench data is not beside the checkout")
	}
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// classBench reads a set as an ordered list. A rule's id is its line; odd lines
// drop, and even ones leave by p1.
func classBench(t testing.TB, set string) (rules []rule) {
	unzipped, err := gzip.NewReader(open(t, set+".gz"))
	require.NoError(t, err)
	lines := bufio.NewScanner(unzipped)
	for n := 1; lines.Scan(); n++ {
		r := rule{ID: strconv.Itoa(n), Match: classBenchMatch(t, lines.Text()), Actions: "drop;"}
		if n%2 == 0 {
			r.Actions = `outport = "p1"; output;`
		}
		rules = append(rules, r)
	}
	require.NoError(t, lines.Err())
	return rules
}

func classBenchMatch(t testing.TB, line string) string {
	var src, dst string
	var ports [2][2]int
	var proto, mask int
	_, err := fmt.Sscanf(line, "@%s %s %d : %d %d : %d 0x%x/0x%x", &src, &dst, &ports[0][0], &ports[0][1], &ports[1][0], &ports[1][1], &proto, &mask)
	require.NoError(t, err, line)

	var terms []string
	sides := [2]string{"src", "dst"}
	for i, prefix := range [2]string{src, dst} {
		if !strings.HasSuffix(prefix, "/0") {
			terms = append(terms, fmt.Sprintf("ip4.%s == %s", sides[i], prefix))
		}
	}
	if terms == nil {
		terms = []string{"ip4"}
	}
	switch name := map[int]string{6: "tcp", 17: "udp"}[proto]; {
	case mask == 0:
	case name == "":
		terms = append(terms, fmt.Sprint("ip.proto == ", proto))
	default:
		terms = append(terms, name)
		for i, r := range ports {
			if r[0] == r[1] {
				terms = append(terms, fmt.Sprintf("%s.%s == %d", name, sides[i], r[0]))
			} else if r != [2]int{0, 65535} {
				terms = append(terms, fmt.Sprintf("%d <= %s.%s <= %d", r[0], name, sides[i], r[1]))
			}
		}
	}
	return strings.Join(terms, " && ")
}

// deadRules returns the ids of the rules that are reported dormant or shared.
func deadRules(t *testing.T, txn *conflict.Transaction) (ids []string) {
	_, verdict := conflict.New().Admit(conflict.Change{Put: []*conflict.Transaction{txn}})
	require.True(t, verdict.Accepted)
	for _, f := range verdict.Findings {
		require.Contains(t, []conflict.Resolution{conflict.Dormant, conflict.Shared}, f.Resolution, f.Message)
		ids = append(ids, f.Rule.Rule.ID)
	}
	slices.Sort(ids)
	return ids
}

func TestClassBenchDeadRulesAreExact(t *testing.T) {
	table := bufio.NewScanner(open(t, "dead.tsv"))
	table.Buffer(nil, 1<<20)
	for table.Scan(); table.Scan(); {
		row := strings.Split(table.Text(), "\t")
		t.Run(row[0], func(t *testing.T) {
			t.Parallel()
			want := slices.Sorted(slices.Values(strings.FieldsFunc(row[3], func(r rune) bool { return r == ',' })))
			assert.Equal(t, want, deadRules(t, list("acl", 100, classBench(t, row[0])).build(t)))
		})
	}
}

// scan is the baseline: a witness search for each rule against the live rules
// before it, with no index. It returns the ids of the dead ones.
func scan(txn *conflict.Transaction) (dead []string) {
	var live fs.Match
	var p fs.Packet
	for _, r := range txn.Rules {
		if s := (fs.Search{Budget: 1 << 60}); s.Outside(r.Match, live, &p) {
			live = append(live, r.Match...)
		} else {
			dead = append(dead, r.ID)
		}
	}
	slices.Sort(dead)
	return dead
}

func TestClassBenchInAnyOrder(t *testing.T) {
	for _, set := range []string{"acl2_1k", "acl4_1k", "fw1_1k", "fw4_1k", "fw5_1k", "ipc1_1k", "ipc2_1k"} {
		rules := classBench(t, set)
		for seed := range uint64(3) {
			if slices.Reverse(rules); seed > 0 {
				rand.New(rand.NewPCG(seed, 0)).Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
			}
			txn := list("acl", 100, rules).build(t)
			assert.Equal(t, scan(txn), deadRules(t, txn), "%s, order %d", set, seed)
		}
	}
}

// BenchmarkCheck runs "flowpact check --json" on a file.
func BenchmarkCheck(b *testing.B) {
	for _, set := range []string{"fw1_10k", "fw1_100k"} {
		b.Run(set, func(b *testing.B) {
			file := filepath.Join(b.TempDir(), set+".json")
			require.NoError(b, os.WriteFile(file, list("acl", 100, classBench(b, set)).json(b), 0o600))
			b.ReportAllocs()
			for b.Loop() {
				// Each run starts with no heap, as a new process does.
				b.StopTimer()
				debug.FreeOSMemory()
				b.StartTimer()
				require.Zero(b, cli.Run(b.Context(), []string{"check", "--json", file}, cli.Streams{Out: io.Discard, Err: os.Stderr}, modules.All()))
			}
		})
	}
}

// BenchmarkScan is the baseline alone, without reading or reporting. It takes minutes.
func BenchmarkScan(b *testing.B) {
	txn := list("acl", 100, classBench(b, "fw1_100k")).build(b)
	b.ReportAllocs()
	for b.Loop() {
		scan(txn)
	}
}
