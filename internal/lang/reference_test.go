package lang

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// referenceTable returns the rows of the table under a heading of the language's reference, without code marks.
func referenceTable(t *testing.T, heading string) (rows [][]string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/language.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		var row []string
		for cell := range strings.SplitSeq(line[1:], " |") {
			row = append(row, strings.TrimSpace(strings.NewReplacer("`", "", `\|`, "|").Replace(cell)))
		}
		rows = append(rows, row)
	}
	require.NotEmpty(t, rows, heading)
	return rows
}

func TestTheReferenceListsEveryName(t *testing.T) {
	var listed []string
	for _, row := range referenceTable(t, "Fields") {
		for name := range strings.SplitSeq(row[0], ", ") {
			s := symbols[name]
			require.NotNil(t, s, name)
			bits := strconv.Itoa(s.slice.Bits)
			if s.notation == portName {
				bits = "name"
			}
			writes := map[access]string{writable: "yes", readOnly: "no", commitOnly: "in ct_commit"}[s.access]
			assert.Equal(t, []string{bits, strings.TrimPrefix(s.needs, "1"), writes}, row[1:4], name)
			listed = append(listed, name)
		}
	}
	covers := func(m, n fs.Match) bool { return !(&fs.Search{Budget: 1e4}).Outside(n, m, new(fs.Packet)) }
	for _, row := range referenceTable(t, "Predicates") {
		name, meaning := MustMatch(row[0]), MustMatch(row[1])
		assert.True(t, covers(name, meaning) && covers(meaning, name), row[0])
		listed = append(listed, row[0])
	}
	assert.ElementsMatch(t, names, listed)
}

func TestTheReferenceExamplesAreRead(t *testing.T) {
	p, err := NewParser(map[string][]string{"office": {"10.0.0.0/24"}})
	require.NoError(t, err)
	p.SetPortGroups(map[string][]string{"guests": {"p1"}})
	for _, row := range append(referenceTable(t, "Constants"), referenceTable(t, "Operators")...) {
		m, err := p.Match(row[0])
		assert.NoError(t, err, row[0])
		assert.NotEmpty(t, m, row[0])
	}
	var shown string
	for _, row := range slices.Concat(referenceTable(t, "Actions"), referenceTable(t, "Answers"), referenceTable(t, "Connections")) {
		_, _, err := p.Rule("1", row[0])
		assert.NoError(t, err, row[0])
		shown += row[0]
	}
	for _, name := range actionNames {
		assert.Contains(t, shown, name)
	}
}
