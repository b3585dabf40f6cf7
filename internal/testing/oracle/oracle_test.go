package oracle_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// These tests judge the oracle itself, with no engine.

const workedCases = "../../conflict/testdata/cases/*.yaml"

func readDocuments(t *testing.T, text string) (docs []oracle.Document) {
	t.Helper()
	for part := range strings.SplitSeq(text, "\n---\n") {
		var d oracle.Document
		require.NoError(t, yaml.Unmarshal([]byte(part), &d))
		docs = append(docs, d)
	}
	return docs
}

func TestOracleGivesTheVerdictsOfTheWorkedCases(t *testing.T) {
	files, err := filepath.Glob(workedCases)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	statedFinding := regexp.MustCompile(`(?m)^# finding: (.*)$`)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			docs := readDocuments(t, string(text))
			chain := oracle.NewChain(docs...)
			accepted := oracle.Decide(nil, docs).Accepted()
			assert.Equal(t, strings.Contains(string(text), "# verdict: accepted"), accepted)

			var stated []string
			for _, line := range statedFinding.FindAllStringSubmatch(string(text), -1) {
				if !strings.HasSuffix(line[1], " merged") {
					stated = append(stated, line[1])
				}
			}
			findings := chain.Judge(oracle.Universe(chain)).Findings
			assert.Subset(t, summaries(findings), stated)
			for _, f := range findings {
				if f.Severity == oracle.Error || accepted && f.Severity == oracle.Warning {
					assert.Contains(t, stated, f.String())
				}
			}
		})
	}
}

func summaries(findings []oracle.Finding) []string {
	lines := []string{}
	for _, f := range findings {
		lines = append(lines, f.String())
	}
	slices.Sort(lines)
	return lines
}

// If the universe lacked a kind of packet, the oracle would miss what it shows.
func TestEveryPacketBehavesLikeOneOfTheUniverse(t *testing.T) {
	addresses := []uint32{0, 0x0a000001, 0x0a010000, 0x0a010001, 0x0a017fff, 0x0a018000, 0x0a020001, 0x0a02ffff, 0xc0000201}
	ports := []uint32{0, 79, 80, 81, 442, 443, 444, 8080, 65535}
	packets := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) oracle.Packet {
		g := &generator{t: t}
		return oracle.Packet{
			oracle.InPort:  pick[uint32](g, 1, 2, 3, 4),
			oracle.EthType: pick[uint32](g, oracle.IPv4, oracle.IPv4, oracle.IPv4, oracle.IPv6, 0x806),
			oracle.Proto:   pick[uint32](g, oracle.TCP, oracle.TCP, oracle.UDP, 132),
			oracle.TTL:     pick[uint32](g, 0, 1, 2, 3, 4, 5, 6, 255),
			oracle.Src:     pick(g, addresses...), oracle.Dst: pick(g, addresses...),
			oracle.SrcPort: pick(g, ports...), oracle.DstPort: pick(g, ports...),
		}.Real()
	}), 50, 50)
	check(t, 50, func(t *rapid.T) {
		docs := generate(t, (*generator).chain)
		chain := oracle.NewChain(docs...)
		behaviour := func(p oracle.Packet) string {
			fate := chain.Fate(p)
			return strings.Join(append(chain.Path(p), string(fate.End), fate.Port), " ")
		}
		universe, known := oracle.Universe(chain), map[string]bool{}
		for _, p := range universe {
			known[behaviour(p)] = true
		}
		more := slices.Clone(universe)
		for _, p := range packets.Draw(t, "packets") {
			require.True(t, known[behaviour(p)], "no packet is like %v", p)
			more = append(more, p)
		}
		require.Equal(t, summaries(chain.Judge(universe).Findings), summaries(chain.Judge(more).Findings))
	})
}
