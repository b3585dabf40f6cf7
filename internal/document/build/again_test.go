package build_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

func TestAgainParsesOnlyWhatDiffers(t *testing.T) {
	doc := &document.Document{Name: "t", Module: "m"}
	again := func(t *module.Transaction, like ...*build.Parsed) (*build.Parsed, error) {
		return build.Again(halt.Signal{}, doc, func() (*module.Transaction, error) { return t, nil }, like...)
	}
	transaction := func(address, port string, more ...module.Rule) *module.Transaction {
		return &module.Transaction{
			Sets: map[string][]string{"web": {address}}, PortGroups: map[string][]string{"vms": {port}},
			Zones: []module.Zone{{Name: "z", Match: "ip4.src == $web"}},
			Rules: append(more,
				module.Rule{ID: "set", Match: "ip4.dst == $web", Actions: "drop;"},
				module.Rule{ID: "group", Match: "inport == @vms", Actions: "drop;"},
				module.Rule{ID: "plain", Match: "arp", Actions: "flood;"}),
		}
	}
	first, err := again(transaction("10.0.0.1", "p1"))
	require.NoError(t, err)

	for name, c := range map[string]struct {
		next *module.Transaction
		kept []string
	}{
		"nothing":    {transaction("10.0.0.1", "p1"), []string{"set", "group", "plain", "zone:z:1"}},
		"a set":      {transaction("10.0.0.2", "p1"), []string{"group", "plain"}},
		"a group":    {transaction("10.0.0.1", "p2"), []string{"set", "plain", "zone:z:1"}},
		"a new rule": {transaction("10.0.0.1", "p1", module.Rule{Match: "tcp", Actions: "drop;"}), []string{"set", "group", "plain", "zone:z:1"}},
	} {
		reused, err := again(c.next, first)
		require.NoError(t, err, name)
		fresh, err := again(c.next)
		require.NoError(t, err, name)
		require.Equal(t, fresh.Transaction, reused.Transaction, name)

		var kept []string
		for _, rule := range reused.Transaction.Rules {
			for _, old := range first.Transaction.Rules {
				if &rule.Match[0] == &old.Match[0] {
					kept = append(kept, rule.ID)
				}
			}
		}
		require.Equal(t, c.kept, kept, name)
	}

	_, err = again(transaction("10.0.0.1", "p1", module.Rule{ID: "plain", Match: "tcp", Actions: "drop;"}), first)
	require.ErrorContains(t, err, `duplicate id "plain"`)
}

func TestAReactorLastsAsLongAsItsKeyOrElseItsRules(t *testing.T) {
	reactsAs := func(key string, match module.Match) [32]byte {
		parsed, err := build.Again(halt.Signal{}, &document.Document{Name: "t", Module: "m"}, func() (*module.Transaction, error) {
			return &module.Transaction{
				Rules: []module.Rule{{Match: match, Actions: "controller;"}}, ReactKey: key,
				React: func(module.Switch) module.Reactor { return module.Ignore{} },
			}, nil
		})
		require.NoError(t, err)
		return parsed.ReactsAs
	}
	require.Equal(t, reactsAs("a", "arp"), reactsAs("a", "tcp"))
	require.NotEqual(t, reactsAs("a", "arp"), reactsAs("b", "arp"))
	require.Equal(t, reactsAs("", "arp"), reactsAs("", "arp"))
	require.NotEqual(t, reactsAs("", "arp"), reactsAs("", "tcp"))
}
