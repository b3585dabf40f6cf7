package document_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/offline/paste"
	"github.com/flowpact/flowpact/module"
)

const head = "name: a\nmodule: flows\npriority: 1\n"

func read(t *testing.T, text string) []*document.Document {
	t.Helper()
	docs, err := document.Read("f", []byte(text))
	require.NoError(t, err)
	return docs
}

// rules returns a document's raw rules and their lines.
func rules(t *testing.T, doc *document.Document) ([]module.Rule, []int) {
	t.Helper()
	var list module.RuleList
	spec := doc.Spec()
	require.NoError(t, spec.Decode(&list))
	var lines []int
	for _, rule := range list.Rules {
		lines = append(lines, spec.Line(rule.Origin))
	}
	return list.Rules, lines
}

func TestScalarsMeanWhatTheAuthorWrote(t *testing.T) {
	doc := read(t, `name: 007
module: flows
priority: 010
switches: [0000000000000010, 0x1f, 1e10, 12345678901234567890]
after: lb
rules:
- {id: 1.10, match: 1, actions: drop;, override: yes}
- {match: 0, actions: "", stage: "2", priority: 3.0}
expect:
- {match: 1, drop: true}
- {id: web, match: tcp, output: 1}
`)[0]
	assert.Equal(t, "007", doc.Name)
	assert.Equal(t, 10, doc.Priority)
	assert.Equal(t, []string{"0000000000000010", "0x1f", "1e10", "12345678901234567890"}, doc.Switches)
	assert.Equal(t, []string{"lb"}, doc.After)
	got, _ := rules(t, doc)
	assert.Equal(t, []module.Rule{
		{ID: "1.10", Match: "1", Actions: "drop;", Override: true, Origin: "rules[0]"},
		{ID: "2", Match: "0", Stage: 2, Priority: 3, Origin: "rules[1]"},
	}, got)
	assert.Equal(t, []document.Expectation{
		{ID: "expect-1", Match: "1", Conditions: module.Always, Line: 10}, {ID: "web", Match: "tcp", Conditions: module.Always, Port: "1", Line: 11},
	}, doc.Expect)

	again := read(t, string(doc.JSON()))[0]
	assert.Equal(t, doc.Switches, again.Switches)
	assert.Equal(t, string(doc.JSON()), string(again.JSON()))
}

// Each layout holds documents a and b, whose rules are on the lines given.
var layouts = map[string]struct {
	text  string
	lines [2]int
}{
	"stream": {`%YAML 1.1
# about a
---
name: a
module: flows
priority: 1
rules:
- {match: tcp, actions: drop;}  # why
--- # about b
name: b
module: flows
priority: 2
rules:
- match: >-
    tcp
  actions: drop;
---
`, [2]int{8, 14}},
	"list with anchors": {`- &a
  name: a
  module: flows
  priority: 1
  rules:
  - &rule {match: tcp, actions: drop;}

- <<: *a
  name: b
  rules:
  - *rule
`, [2]int{6, 11}},
	"JSON array": {`[
  {"name": "a", "module": "flows", "priority": 1, "after": null,
   "rules": [{"match": "\u0074cp", "actions": "drop;"}]},
	{"name": "b", "module": "flows", "priority": 2, "rules": [

    {"match": "tcp", "actions": "drop;"}]}
]`, [2]int{3, 6}},
	"JSON lines": {`{"name": "a", "module": "flows", "priority": 1, "rules": [{"match": "tcp", "actions": "drop;"}]}
{"name": "b", "module": "flows", "priority": 2, "rules": [{"match": "tcp", "actions": "drop;"}]}
`, [2]int{1, 2}},
	"JSON in a YAML stream": {`{"name": "a", "module": "flows", "priority": 1, "rules": [{"match": "tcp", "actions": "drop;"},]}
---
{"name": "b", "module": "flows", "priority": 2, "rules": [{"match": "tcp", "actions": "drop;"}]}
`, [2]int{1, 3}},
}

var encodings = map[string]func(string) string{
	"plain": func(s string) string { return s },
	"CRLF":  func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"BOM":   func(s string) string { return "\ufeff" + s },
	"UTF-16": func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	},
}

func TestLayoutsKeepTheirLinesWhenRestored(t *testing.T) {
	for name, layout := range layouts {
		for encoding, encode := range encodings {
			t.Run(name+"/"+encoding, func(t *testing.T) {
				assert.Equal(t, paste.Documents, paste.FormatOf([]byte(encode(layout.text))))
				docs := read(t, encode(layout.text))
				require.Len(t, docs, 2)
				for i, doc := range docs {
					assert.Equal(t, "ab"[i:i+1], doc.Name)
					got, lines := rules(t, doc)
					assert.Equal(t, []module.Rule{{ID: "1", Match: "tcp", Actions: "drop;", Origin: "rules[0]"}}, got)
					assert.Equal(t, []int{layout.lines[i]}, lines)

					restored, err := document.Restore(doc.Source)
					require.NoError(t, err)
					assert.Equal(t, doc, restored)
				}
			})
		}
	}
}

func TestMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for _, tt := range []struct{ text, want string }{
		{"", "f:1:1: the file is empty"},
		{"# nothing\n---\n", "f:1:1: the file is empty"},
		{"[]", "f:1:1: the file is empty"},
		{"hello", `f:1:1: expected a document with name, module and priority, found "hello"`},
		{head + "rules: []\n# caf\xe9\n", "f:5:6: this is not UTF-8 text"},
		{head + "rules: []\n# \x00\n", "f:5:3: invalid YAML: control characters"},
		{"```yaml\n" + head, "f:1:1: this is a Markdown fence"},
		{"name:\u00a0a\nmodule: l2", "f:1:1: this line has a no-break space"},
		{"// mine\n{\n \"name\": \"a\"\n}", `f:1:1: a comment starts with "#"`},
		{head, `f:1:1: missing key "rules"`},
		{"module: l2\npriority: 1", `f:1:1: missing key "name"`},
		{"name: a\npriority: 1", `f:1:1: missing key "module"`},
		{"name: a\nmodule: l2\npriority:", `f:3:1: "priority" has no value`},
		{"name: a\nmodule: l2\npriorty: 1", `f:3:1: unknown key "priorty"; did you mean "priority"?`},
		{"name: a\nmodule: l2\npriority: high", `f:3:11: priority: expected a whole number, found "high"`},
		{"name: a\nmodule: l2\npriority: 9999999999", "f:3:11: priority: expected a number from"},
		{"name: a/b\nmodule: l2\npriority: 1", `f:1:7: name: "a/b" has a "/"`},
		{"name: \"a\\e\"\nmodule: l2\npriority: 1", `f:1:7: name: "a\x1b" has a control`},
		{"name: '*'\nmodule: l2\npriority: 1", `f:1:7: name: "*" is reserved`},
		{"name: a\nmodule: firewall\npriority: 1\nrules: [{action: deny}]", `f:4:1: only module flows takes "rules" here`},
		{"name: a\nmodule: flow\npriority: 1\nrules: []", `f:2:9: unknown module "flow"; did you mean "flows"?`},
		{head + "spec: {rules: []}", `f:4:1: module flows takes "rules" and no "spec"`},
		{head + "rules: []\nname: b", `f:5:1: duplicate key "name": also on line 1`},
		{head + "rules: []\n---\n" + head + "rules: []", `f:6:7: duplicate name "a": also on line 1`},
		{head + "rules: []\nshadowed: kep", `f:5:11: shadowed: unknown value "kep"; did you mean "keep"?`},
		{head + "rules: []\nafter: *", `f:5:9: invalid YAML: did not find expected alphabetic or numeric character; write "*" in quotes`},
		{head + "rules: drop", `f:4:8: rules: expected a mapping of keys to values, found "drop"`},
		{head + "rules:\n- match: tcp", `f:5:3: missing key "actions"`},
		{head + "rules:\n- {match: [tcp], actions: x}", "f:5:11: match: expected text, found a list"},
		{head + "rules:\n- {match: 1, actions: x, override: 2}", "f:5:36: override: expected true or false"},
		{head + "rules:\n- {match: 1, actions: x, stage: -1}", "f:5:33: stage: expected a number from 0"},
		{head + "rules:\n- {id: 2, match: 1, actions: x}\n- {match: 1, actions: x}", `f:6:3: duplicate id "2": also on line 5`},
		{head + "rules:\n- match: ! tcp\n  actions: x", `f:5:10: YAML takes a leading "!" for a tag`},
		{head + "rules:\n- match: !tcp\n  actions: x", `f:5:10: YAML takes a leading "!" for a tag`},
		{head + "rules:\n- match: !(tcp || udp)\n  actions: x", `put a value that starts with "!" in quotes`},
		{head + "rules:\n- match: !!tcp && ip4\n  actions: x", `f:5:10: YAML takes a leading "!" for a tag`},
		{head + "rules:\n- match: ip6.dst == fd00:: && tcp\n  actions: x", `f:5:26: invalid YAML: mapping values are not allowed`},
		{head + "rules:\n\t- match: 1", "f:5:1: invalid YAML: found character that cannot start any token; indent with spaces"},
		{head + "rules:\n- match: \"tcp\n  actions: x\n", "f:5:10: invalid YAML"},
		{head + "rules: []\nexpect: {match: 1}", `f:5:9: expect: give one of "reaches", "never_reaches", "drop: true" and "output: PORT"`},
		{head + "rules: []\nexpect: {drop: true}", `f:5:9: expect: give a "match", or conditions such as "in_port" and "to"`},
		{head + "rules: []\nexpect: {ports: 80, reaches: p1}", `f:5:9: expect: ports need the protocol tcp, udp or sctp`},
		{head + "rules: []\nexpect: {from: [], reaches: p1}", `f:5:9: expect: a list is empty; leave its key out to mean any`},
		{head + "rules: []\nexpect: {never_reaches: []}", `f:5:9: expect: name at least one address or port to reach`},
		{head + "rules: []\nexpect: {never_reaches: 10.0.1.300}", `f:5:25: never_reaches: "10.0.1.300" is not an IP address`},
		{head + "rules: []\nsets:\n  a: []\n  a: []", `f:7:3: duplicate key "a"`},
		{"{\"name\": \"a\",\n \"module\" \"l2\"}", "f:2:11: invalid JSON: "},
		{"{\"name\": \"a\",\n \"rules\": [\n", "f:2:12: invalid JSON: the file ends"},
		{`[{"name": "a", "module": "l2", "priority": 1}`, "f:1:46: invalid JSON: the file ends"},
		{`{"name": "a", "module": "l2", "priority": 1}]`, "f:1:45: invalid JSON"},
		{`{"name": "é", "name": "b", "module": "l2", "priority": 1}`, `f:1:15: duplicate key "name"`},
		{`{"spec":` + strings.Repeat("[", 1e6), "nest more than 64 deep"},
		{"spec: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "nest more than 64 deep"},
		{"spec: " + strings.Repeat("[", 1e6), "depth"},
		{"spec: &a [*a]", "nest more than 64 deep"},
		{bomb, "aliases expand to more than"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			_, err := document.Read("f", []byte(tt.text))
			var list document.Errors
			require.ErrorAs(t, err, &list)
			require.Len(t, list, 1)
			assert.Contains(t, list[0].Error(), tt.want)
		})
	}
}

func TestEveryMistakeIsReportedUpToALimit(t *testing.T) {
	_, err := document.Read("f", []byte("a: b: c\n---\n"+head+"rules:\n"+strings.Repeat("- match: 1\n", 30)))
	lines := strings.Split(err.Error(), "\n")
	require.Len(t, lines, document.MaxErrors+1)
	assert.Contains(t, lines[0], "f:1:5: invalid YAML")
	assert.Equal(t, `f:7:3: missing key "actions"`, lines[1])
	assert.Equal(t, "f: and 11 more", lines[document.MaxErrors])
}

func TestSizeLimit(t *testing.T) {
	_, err := document.Read("f", make([]byte, document.MaxSize+1))
	assert.EqualError(t, err, "f: the file is larger than 256 MiB")
}

func FuzzRead(f *testing.F) {
	for _, layout := range layouts {
		f.Add(layout.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := document.Read("f", []byte(text))
		if err != nil {
			require.ErrorAs(t, err, new(document.Errors))
		}
		for _, doc := range docs {
			restored, err := document.Restore(doc.Source)
			require.NoError(t, err)
			require.Equal(t, doc.JSON(), restored.JSON())
			require.Equal(t, doc.Name, read(t, string(doc.JSON()))[0].Name)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		var text strings.Builder
		text.WriteString(head + "rules:\n")
		for i := range count {
			fmt.Fprintf(&text, "- id: r%d\n  priority: %d\n  match: ip4.src == 10.%d.%d.0/24 && tcp.dst == 80\n"+
				"  actions: outport = \"p1\"; output;\n", i, i, i/256%256, i%256)
		}
		yaml := []byte(text.String())
		docs, err := document.Read("f", yaml)
		require.NoError(b, err)
		run := func(format string, data []byte) {
			b.Run(fmt.Sprintf("%s/%d", format, count), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, err := document.Read("f", data)
					require.NoError(b, err)
				}
			})
		}
		run("JSON", docs[0].JSON())
		run("YAML", yaml)
	}
}
