package compile_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// reference returns the part of the language's reference between two marks.
func reference(t *testing.T, from, to string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/language.md")
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(page), from)
	require.True(t, found, from)
	part, _, _ := strings.Cut(rest, to)
	return part
}

func TestTheReferenceExampleBalances(t *testing.T) {
	r := newRig(t)
	r.Apply(reference(t, "```yaml\n", "```"))
	outputs := r.Send("p1", packet("tcp dst=10.0.9.9").frame())
	require.Equal(t, []string{"p2"}, ovstest.Ports(outputs))
	backend := outputs[0].Packet().NetworkLayer().NetworkFlow().Dst().String()
	assert.Contains(t, []string{"10.0.1.1", "10.0.1.2"}, backend)
	assert.Equal(t, "p1 10.0.9.9:80 > 10.0.0.1:1000",
		describe(r.Send("p2", packet("tcp flags=0x12 sport=80 dport=1000 dst=10.0.0.1 src="+backend).frame())))
}

func TestTheReferenceCostsAreTrue(t *testing.T) {
	r := newRig(t)
	rows := regexp.MustCompile("(?m)^\\| `(.+?)` \\| (\\d+) \\|").FindAllStringSubmatch(reference(t, "## Cost in flows", "\n## "), -1)
	require.NotEmpty(t, rows)
	for _, row := range rows {
		r.Apply(flows("cost", 1, row[1]+" => flood;"))
		owned := slices.DeleteFunc(r.Controller.Flows("cost"), func(f client.Flow) bool { return f.References == 0 })
		assert.Equal(t, row[2], strconv.Itoa(len(owned)), row[1])
	}
}

// A name that is added to the language must be added to the reference, and so to these tests.
func TestEveryNameMeetsTheSwitch(t *testing.T) {
	var matched, edited string
	for _, table := range append([]matchTable{connectionTable}, matchTables...) {
		for _, c := range table.matches {
			matched += " " + c.match
		}
	}
	for _, c := range editCases {
		edited += " " + c.actions
	}
	for _, c := range stageCases {
		matched, edited = matched+" "+c.second, edited+" "+c.first
	}
	matched += " " + switchedOnly
	words := regexp.MustCompile(`[a-z][\w.]*`)
	for row := range strings.Lines(reference(t, "## Fields", "## Actions")) {
		if !strings.HasPrefix(row, "| `") || strings.HasPrefix(row, "| `reg0`") {
			continue
		}
		names := words.FindAllString(strings.Split(row, "|")[1], -1)
		assert.Subset(t, words.FindAllString(matched, -1), names)
		if strings.Contains(row, "| yes |") {
			assert.Subset(t, words.FindAllString(edited, -1), names)
		}
	}
}

const switchedOnly = "flags.switched"

func TestEgressTellsSwitchedFrames(t *testing.T) {
	r := newRig(t)
	r.run(flows("ways", 100, "udp.dst == 1 => normal;", "1 => flood;") +
		"- {pipeline: egress, match: '" + switchedOnly + ` && outport == "p2"', actions: drop;}`)
	from, to := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	switched, flooded := ovstest.Ports(r.Send("p1", ovstest.UDP(from, to, 9, 1, nil))), ovstest.Ports(r.Send("p1", ovstest.UDP(from, to, 9, 2, nil)))
	assert.Contains(t, flooded, "p2")
	assert.Equal(t, slices.DeleteFunc(flooded, func(port string) bool { return port == "p2" }), switched)
}
