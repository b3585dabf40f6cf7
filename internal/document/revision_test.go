package document

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// readRevised reads a document with revision 7, and checks that what is kept of it reads the same again.
func readRevised(t *testing.T, text string) *Document {
	docs, err := Read("f", []byte(text))
	require.NoError(t, err, text)
	doc := docs[0]
	require.Equal(t, new(uint64(7)), doc.Revision, text)
	again, err := Restore(doc.Source)
	require.NoError(t, err, text)
	require.Nil(t, again.Revision, text)
	require.Equal(t, again.ruleLines, doc.ruleLines, text)
	require.Equal(t, again.Line, doc.Line, text)
	require.Equal(t, again.rulesSpan, doc.rulesSpan, text)
	return doc
}

func TestRevisionComesAndGoesWithoutTrace(t *testing.T) {
	const keys = "name: a\nmodule: flows\npriority: 1\nrules:\n- {match: tcp, actions: drop;} # why\n"
	for _, text := range []string{
		keys,
		"# head\n\n" + keys,
		"%YAML 1.1\n--- # start\n" + keys,
		"--- &all\n" + keys,
		"  name: a\r\n  module: l2\r\n  priority: 1\r\n",
		"--- {name: a, module: flows, priority: 1, rules: []}\n",
		`{"name":"é","module":"flows","rules":[{"match":"tcp","actions":"drop;"}],"priority":1}`,
		"{\n\t\"name\": \"a\",\n\t\"module\": \"flows\",\n\t\"priority\": 1,\n\t\"rules\": []\n}",
		"{ # flow\n name: a, module: switch}",
	} {
		require.Equal(t, text, string(readRevised(t, WithRevision(text, 7)).Source.Text))
	}
}

func TestRevisionMayStandAnywhere(t *testing.T) {
	const rule = `[{"match": "tcp", "actions": "drop;"}]`
	for text, kept := range map[string]string{
		"name: a\nrevision: 7\nmodule: flows\npriority: 1\nrules: " + rule:                      "name: a\n\nmodule: flows\npriority: 1\nrules: " + rule,
		"revision: '7' # mine\nname: a\nmodule: l2\npriority: 1\n":                              "# mine\nname: a\nmodule: l2\npriority: 1\n",
		"name: a\nmodule: flows\npriority: 1\nrules: " + rule + "\nrevision: 7\n":               "name: a\nmodule: flows\npriority: 1\nrules: " + rule + "\n",
		`{"name": "a", "module": "flows", "priority": 1, "rules": ` + rule + `, "revision": 7}`: `{"name": "a", "module": "flows", "priority": 1, "rules": ` + rule + ` }`,
		`[{"name": "a", "revision": 7, "module": "flows", "rules": [], "priority": 1}]`:         `{"name": "a", "module": "flows", "rules": [], "priority": 1}`,
		"- revision: 7\n  name: a\n  module: switch\n":                                          "{\n\"name\":\"a\",\n\"module\":\"switch\"}",
	} {
		require.Equal(t, kept, string(readRevised(t, text).Source.Text))
	}
	for _, value := range []string{"", "-1", "seven", "\n  7"} {
		_, err := Read("f", []byte("name: a\nmodule: switch\nrevision: "+value+"\n"))
		require.ErrorContains(t, err, "revision", "a revision that cannot be read must not be passed over")
	}
}
