package document

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/support/halt"
)

const (
	blockHead = "name: t\nmodule: flows\npriority: 1\n"
	jsonHead  = `{"name": "t", "module": "flows", "priority": 1, `
	jsonRule  = `{"match": "tcp && é", "actions": "drop;"}`
	expecting = "expect:\n- {match: udp, drop: true}\n"
)

func TestAnAppendedDocumentIsAsItsTextReads(t *testing.T) {
	for name, text := range map[string]string{
		"block":             blockHead + "rules:\n- match: tcp\n  actions: drop; # why\n\n# the end\n",
		"no last newline":   blockHead + "rules:\n  - match: tcp\n    actions: drop;",
		"block scalar":      blockHead + "rules:\n  - match: tcp\n    actions: |\n      drop;\n",
		"with a key after":  "# top\n" + blockHead + "rules:\n- {match: tcp, actions: drop;}\n# about these\n" + expecting,
		"with a key before": blockHead + expecting + "rules:\n- {match: tcp, actions: drop;}\n...\n",
		"CRLF":              "name: t\r\nmodule: flows\r\npriority: 1\r\nrules:\r\n- {match: tcp, actions: drop;}\r\n",
		"empty":             blockHead + "rules: []\n" + expecting,
		"trailing comma":    blockHead + "rules: [\n  {match: tcp, actions: drop;},\n]\n",
		"flow style":        "{name: t, module: flows, rules: [{match: tcp, actions: drop;}], priority: 1}",
		"JSON":              jsonHead + `"rules": [` + "\n" + jsonRule + "\n]}\n",
		"JSON in an array":  `[{"name": "u", "module": "flows", "priority": 2, "rules": []}, ` + jsonHead + `"rules": [` + jsonRule + `], "after": ["#"]}]`,
		"YAML in a list":    "- name: t\n  module: flows\n  rules:\n  - {match: tcp, actions: drop;}\n  priority: 1\n",
		"a later document":  "name: u\nmodule: l2\npriority: 2\n---\n" + blockHead + "rules:\n- {match: tcp, actions: drop;}\n",
	} {
		t.Run(name, func(t *testing.T) {
			docs, err := Read("t.yaml", []byte(text))
			require.NoError(t, err)
			doc := docs[len(docs)-1]
			had := len(doc.raw.Rules)
			for _, more := range []string{"{match: arp, actions: 'flood;'}", "\ufeff- id: '1 # x'\r\n  match: inport == \"p1\"\r\n  actions: drop;\r\n- {match: 1, actions: next;, priority: 5}"} {
				next, _, err := doc.Append(halt.Signal{}, "more.yaml", []byte(more))
				require.NoError(t, err)
				sibling, _, err := doc.Append(halt.Signal{}, "more.yaml", []byte("{match: sctp, actions: drop;}"))
				require.NoError(t, err)

				for _, d := range []*Document{doc, next, sibling} {
					again, err := Restore(d.Whole())
					require.NoError(t, err, "%s", d.Whole().Text)
					assert.Equal(t, again.raw, d.raw)
					assert.Equal(t, again.ruleLines, d.ruleLines)
					assert.Equal(t, again.Expect, d.Expect)
				}
				offset, gained, ok := next.Extends(doc)
				require.True(t, ok)
				old := string(doc.Whole().Text)
				assert.Equal(t, old[:offset]+string(gained)+old[offset:], string(next.Whole().Text))
				doc = next
			}
			assert.Len(t, doc.raw.Rules, had+3)
		})
	}
}

func TestWhatCannotBeAppended(t *testing.T) {
	const plain = blockHead + "rules: []"
	for _, c := range [][3]string{
		{plain, "- match: tcp\n  action: drop;", `more.yaml:2:3: unknown key "action"`},
		{plain, "", "the file is empty"},
		{blockHead + "rules: {match: tcp, actions: drop;}", jsonRule, "t.yaml:4: no rule can be added"},
		{blockHead + "rules: [] # none yet [sic]", jsonRule, "no comment beside a closing bracket"},
		{"{name: t, module: l2, priority: 1}", jsonRule, "only to one of module flows"},
	} {
		docs, err := Read("t.yaml", []byte(c[0]))
		require.NoError(t, err)
		_, _, err = docs[0].Append(halt.Signal{}, "more.yaml", []byte(c[1]))
		assert.ErrorContains(t, err, c[2])
	}
}
