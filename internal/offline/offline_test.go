package offline

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// mustCheck also holds every report to what is promised of all of them.
func mustCheck(t require.TestingT, text string) *client.Report {
	report, err := Check("f", []byte(text))
	require.NoError(t, err)
	for _, f := range report.Findings {
		if f.Severity == client.SeverityError && f.Kind != Invalid {
			require.NotEmpty(t, f.Witness, "%+v", f)
		}
		if f.Witness != "" {
			_, err := lang.ParsePacket(f.Witness)
			require.NoError(t, err, f.Witness)
		}
	}
	return report
}

// summary writes each finding as "LINE: SEVERITY KIND BY...".
func summary(findings []client.Finding) (lines []string) {
	for _, f := range findings {
		line := fmt.Sprintf("%d: %s %s", f.Sources[0].Line, f.Severity, f.Kind)
		for _, by := range f.Sources[1:] {
			line += " " + strconv.Itoa(by.Line)
		}
		lines = append(lines, line)
	}
	return lines
}

// samples returns the inputs in testdata, by name.
func samples(t testing.TB) map[string]string {
	all := map[string]string{}
	archive, err := txtar.ParseFile("testdata/kinds.txtar")
	require.NoError(t, err)
	for _, f := range archive.Files {
		all[f.Name] = string(f.Data)
	}
	paths, err := filepath.Glob("testdata/cases/*.flows")
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		all["cases/"+filepath.Base(path)] = string(data)
	}
	return all
}

func TestKinds(t *testing.T) {
	for name, text := range samples(t) {
		if strings.HasPrefix(name, "cases/") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			var want []string
			for i, line := range strings.Split(text, "\n") {
				if _, finding, found := strings.Cut(line, "#= "); found {
					want = append(want, fmt.Sprintf("%d: %s", i+1, finding))
				}
			}
			report := mustCheck(t, text)
			assert.Equal(t, want, summary(report.Findings), "%+v", report.Findings)
			assert.Equal(t, strings.Count(text, "\n")-strings.Count(text, "del-flows"), report.Rules)
		})
	}
}

func TestCasesFromBugReports(t *testing.T) {
	header := regexp.MustCompile(`(?m)^# expect: (\w+) ([\d,]+)$`)
	for name, text := range samples(t) {
		if !strings.HasPrefix(name, "cases/") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			expected, findings := header.FindAllStringSubmatch(text, -1), mustCheck(t, text).Findings
			require.Len(t, findings, len(expected))
			for i, f := range findings {
				involved := []string{strconv.Itoa(f.Sources[0].Line)}
				for _, by := range f.Sources[1:] {
					involved = append(involved, strconv.Itoa(by.Line))
				}
				assert.Equal(t, expected[i][1], f.Kind)
				assert.Subset(t, involved, strings.Split(expected[i][2], ","))
			}
		})
	}
}

func TestFinding(t *testing.T) {
	report := mustCheck(t, `$ ovs-ofctl dump-flows br-int
 table=3, priority=9,ip,metadata=0x2 actions=drop
 table=3, priority=8,ct_state=-trk,tcp,reg15=0x1,metadata=0x2,tp_dst=22 actions=output:1
`)
	assert.Equal(t, []client.Finding{{
		Severity: client.SeverityError, Kind: Shadowing, Resolution: "rejected", Relation: "contains",
		Witness: "ip4 && tcp.dst == 22 /* table=3, untracked, metadata=0x2, reg15=0x1 */",
		Message: "never hit: all its packets go to line 2, which has other actions",
		Rule:    "f:3", By: []string{"f:2"},
		Sources: []client.Rule{
			{Name: "f:3", File: "f", Line: 3, Flow: "table=3, priority=8,ct_state=-trk,tcp,reg15=0x1,metadata=0x2,tp_dst=22 actions=output:1"},
			{Name: "f:2", File: "f", Line: 2, Flow: "table=3, priority=9,ip,metadata=0x2 actions=drop"},
		},
		Advice: []string{
			"if it is meant as an exception, raise its priority above 9; otherwise remove it",
			"see it with: ovs-appctl ofproto/trace-packet-out br-int 'tcp,nw_ttl=64,tcp_dst=22,metadata=0x2,reg15=0x1' 'resubmit(,3)'",
		},
	}}, report.Findings)
}

func TestOpaqueFlowNamesWhatIsUnknown(t *testing.T) {
	findings := mustCheck(t, "flux=3,actions=warp(1)").Findings
	require.Len(t, findings, 1)
	assert.Equal(t, `unknown field "flux"; unknown action "warp": this flow is not judged`, findings[0].Message)
}

func TestRefusedInput(t *testing.T) {
	for _, text := range []string{"", "NXST_FLOW reply (xid=0x4):\n", "name: routes\nrules:\n- actions: drop;\n"} {
		_, err := Check("f", []byte(text))
		require.ErrorIs(t, err, ErrNoFlows)
	}
	_, err := Check("f", []byte(repeat(MaxTables+1, "table=t%d,actions=drop\n")))
	require.EqualError(t, err, "line 1025: more than 1024 tables")
}

func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

// pigeonholes hides its last flow in a way that takes any search exponential time to see.
func pigeonholes(holes int) string {
	var b strings.Builder
	for pigeon := range holes + 1 {
		fmt.Fprintf(&b, "table=1,priority=9,reg%d=0/%#x,actions=drop\n", pigeon, 1<<holes-1)
		for other := range pigeon {
			for hole := range holes {
				fmt.Fprintf(&b, "table=1,priority=9,reg%d[%d]=1,reg%d[%[2]d]=1,actions=drop\n", pigeon, hole, other)
			}
		}
	}
	return b.String() + "table=1,priority=8,actions=output:1\n"
}

func TestHardCoverIsUndecided(t *testing.T) {
	easy := mustCheck(t, pigeonholes(3)).Findings
	require.Len(t, easy, 1)
	assert.Equal(t, Shadowing, easy[0].Kind)

	hard := mustCheck(t, pigeonholes(12))
	assert.Equal(t, []string{fmt.Sprintf("%d: warning undecided", hard.Rules)}, summary(hard.Findings))
}

func TestSmallBudgetAddsNoError(t *testing.T) {
	for name, text := range samples(t) {
		wrong := map[int]bool{}
		for _, f := range mustCheck(t, text).Findings {
			wrong[f.Sources[0].Line] = wrong[f.Sources[0].Line] || f.Severity == client.SeverityError
		}
		for share := range 24 {
			report, err := check("f", []byte(text), budget{fs.Pool{Share: share}, fs.Pool{Share: share}})
			require.NoError(t, err)
			for _, f := range report.Findings {
				assert.False(t, f.Severity == client.SeverityError && !wrong[f.Sources[0].Line], "%s with a budget of %d: %+v", name, share, f)
			}
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		small := fs.Pool{Share: 32, Most: 2000, Reserve: 20_000}
		report, err := check("f", []byte(text), budget{small, small})
		if err != nil {
			return
		}
		for _, finding := range report.Findings {
			require.Positive(t, finding.Sources[0].Line)
			require.NotEmpty(t, finding.Message)
			if finding.Witness != "" {
				_, err := lang.ParsePacket(finding.Witness)
				require.NoError(t, err, finding.Witness)
			}
		}
	})
}
