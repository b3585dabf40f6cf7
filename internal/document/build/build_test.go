package build_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules/flows"
	"github.com/flowpact/flowpact/module"
)

type listSpec struct {
	Items []string `json:"items"`
}

const (
	flowsHead = "name: a\nmodule: flows\npriority: 1\n"
	listDoc   = "name: a\nmodule: list\npriority: 1\nafter: [lb, fw]\nspec:\n  items:\n  - x\n  - y\n"
)

func run(t *testing.T, text string, list func(listSpec) (*module.Transaction, error)) (*build.Built, error) {
	t.Helper()
	registry, err := build.NewRegistry(flows.Module(), module.New("list", list))
	require.NoError(t, err)
	docs, err := document.Read("f", []byte(text))
	require.NoError(t, err)
	return registry.Build(docs[0])
}

func submitting(rules ...module.Rule) func(listSpec) (*module.Transaction, error) {
	return func(listSpec) (*module.Transaction, error) {
		return &module.Transaction{Rules: rules, After: []string{"lb"}, Shadowed: module.Keep}, nil
	}
}

func TestDuplicateModule(t *testing.T) {
	_, err := build.NewRegistry(flows.Module(), flows.Module())
	assert.EqualError(t, err, `two modules are named "flows"`)
}

func TestHeaderAndOrigins(t *testing.T) {
	list := submitting(module.Rule{Match: module.IP4, Actions: module.Drop, Origin: "items[1]", Quiet: true})
	built, err := run(t, listDoc, list)
	require.NoError(t, err)
	assert.Equal(t, conflict.Header{
		Name: "a", Module: "list", File: "f", Line: 1, Priority: 1, After: []string{"fw", "lb"}, Shadowed: ruleset.Keep,
	}, built.Transaction.Header)
	rule := built.Transaction.Rules[0]
	assert.Equal(t, "1", rule.ID)
	assert.Equal(t, 8, rule.Line)
	assert.True(t, rule.Quiet)

	built, err = run(t, listDoc+"shadowed: reject", list)
	require.NoError(t, err)
	assert.Equal(t, ruleset.Reject, built.Transaction.Shadowed)
}

func TestMistakesInDocuments(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nmodule: lisst\npriority: 1":                         `f:2:9: unknown module "lisst"; did you mean "list"?`,
		listDoc + "  item: z":                                         `f:9:3: unknown key "item"; did you mean "items"?`,
		flowsHead + "rules:\n- match: ip4 && tcpp\n  actions: drop;":  `f:5:17: match: unknown field "tcpp"; did you mean "tcp"?`,
		flowsHead + "rules:\n- match: 1\n  actions: 'reg0 = 1; nxt;'": `f:6:23: actions: unknown action or field "nxt"; did you mean "next"?`,
		flowsHead + "rules:\n- match: >\n    tcpp\n  actions: drop;":  `f:5:10: match: unknown field "tcpp"; did you mean "tcp"?`,
		flowsHead + "rules: []\nsets:\n  s:\n  - 10.0.0.1\n  - web":   `f:8:5: set "s": "web" is not an address or a prefix`,
		flowsHead + "rules: []\nexpect:\n- match: tcpp\n  drop: true": `f:6:10: match: unknown field "tcpp"; did you mean "tcp"?`,
	} {
		_, err := run(t, text, submitting())
		assert.EqualError(t, err, want)
	}
}

func TestMistakesOfModules(t *testing.T) {
	failing := func(err error) func(listSpec) (*module.Transaction, error) {
		return func(listSpec) (*module.Transaction, error) { return nil, err }
	}
	twin := module.Rule{ID: "x", Match: module.IP4, Actions: module.Drop, Origin: "items[0]"}
	for want, list := range map[string]func(listSpec) (*module.Transaction, error){
		"f:6:3: module list panicked: oh":            func(listSpec) (*module.Transaction, error) { panic("oh") },
		"f:6:3: module list returned no transaction": failing(nil),
		"f:6:3: plain\nf:8:5: items[1]: bad": failing(errors.Join(
			fmt.Errorf("wrapped: %w", module.Path("items").Index(1).Errorf("bad")), errors.New("plain"))),
		`f:7:5: duplicate id "x": also on line 7`: submitting(twin, twin),
		`f:6:3: module list made the invalid rule 1: match: unknown field "tcpp"; did you mean "tcp"?, in: tcpp => drop;`: submitting(
			module.Rule{Match: "tcpp", Actions: module.Drop}),
	} {
		_, err := run(t, listDoc, list)
		assert.ErrorAs(t, err, new(document.Errors))
		assert.EqualError(t, err, want)
	}
}
