package conflict_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// linked returns switches a and b, with a's port "down" linked to b's port "up".
func linked(t *testing.T, first, second string) (a, b *conflict.Node) {
	t.Helper()
	a, b = &conflict.Node{Name: "a"}, &conflict.Node{Name: "b"}
	a.Chain, _ = judge(t, first)
	b.Chain, _ = judge(t, second)
	a.Links = map[string]conflict.Link{"down": {To: b, Port: "up", Onward: true}}
	b.Links = map[string]conflict.Link{"up": {To: a, Port: "down"}}
	return a, b
}

func pathSummaries(nodes ...*conflict.Node) (all []string) {
	for _, f := range conflict.JudgeNetwork(halt.Signal{}, nodes) {
		all = append(all, summary(f)+" on "+f.On)
	}
	return all
}

// rules writes a transaction from pairs of match and actions.
func rules(name string, pairs ...string) string {
	var doc strings.Builder
	fmt.Fprintf(&doc, "---\nname: %s\nmodule: flows\npriority: 1\nafter: [lb]\nrules:\n", name)
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&doc, "- {match: '%s', actions: '%s'}\n", pairs[i], pairs[i+1])
	}
	return doc.String()
}

const (
	balancer = "---\nname: lb\nmodule: flows\npriority: 50\nrules: [{id: vip, match: ip4.dst == 10.0.9.9, actions: 'ct_lb(10.0.1.1, 10.0.1.2);'}]\n"
	firewall = "---\nname: fw\nmodule: firewall\npriority: 60\nspec: {default: allow, rules: [{id: h1, action: deny, from: 10.0.0.1, to: 10.0.9.9}]}\n"
	toLink   = `outport = "down"; output;`
	toServer = `outport = "server"; output;`
	back     = `outport = inport; flags.loopback = 1; output;`
)

func TestABalancerMustNotDefeatTheNextSwitchsFirewall(t *testing.T) {
	a, b := linked(t, balancer+rules("on", "ip4", toLink), firewall+rules("out", "ip4", toServer))
	findings := conflict.JudgeNetwork(halt.Signal{}, []*conflict.Node{a, b})
	require.Equal(t, []string{"error dependency fw/h1 rejected on b"}, pathSummaries(a, b))
	assert.Equal(t, "lb/vip", findings[0].By[0].String())
	assert.Equal(t, "a", findings[0].Enters)

	trace, err := a.Trace(findings[0].Witness)
	require.NoError(t, err)
	assert.Contains(t, trace.Packet, "ip4.src == 10.0.0.1")
	assert.Equal(t, []string{"b", "server"}, []string{trace.Paths[0].Switch, trace.Paths[0].Port})
}

func TestLinksRaiseNoFalseAlarm(t *testing.T) {
	for name, chains := range map[string][2]string{
		"the firewall comes first":        {firewall + rules("on", "1", "flood;"), balancer + rules("out", "1", "flood;")},
		"the backends are on this switch": {balancer + rules("on", "ip4.dst == 10.0.1.0/24", toServer, "ip4", toLink), firewall},
		"it comes back changed": {
			rules("on", `inport == "client" && ip4`, toLink, `inport == "down" && ip.dscp == 1`, "ip.dscp = 2;"+back),
			rules("off", "ip.dscp == 0", "ip.dscp = 1;"+back),
		},
		"it would go back unasked": {rules("on", "ip4", toLink), rules("off", "ip4", `outport = "up"; output;`)},
	} {
		assert.Empty(t, pathSummaries(linked(t, chains[0], chains[1])), name)
	}
}

func TestLoopsAreFound(t *testing.T) {
	a, b := linked(t,
		rules("on", "ip4.dst == 10.1.0.0/16", "ip.ttl--; flags.loopback = 1;"+toLink),
		rules("off", "ip4.dst == 10.1.0.0/17", toServer, "ip4", `ip.ttl--; flags.loopback = 1; outport = "up"; output;`))
	require.Equal(t, []string{"error loop on/1 rejected on a"}, pathSummaries(a, b))
	assert.Contains(t, conflict.JudgeNetwork(halt.Signal{}, []*conflict.Node{a, b})[0].Witness, "ip4.dst == 10.1.128.0")

	floods := rules("hub", "1", "flood;")
	a, b = linked(t, floods, floods)
	assert.Empty(t, pathSummaries(a, b))
	a.Links["second"], b.Links["second"] = conflict.Link{To: b, Port: "second", Onward: true}, conflict.Link{To: a, Port: "second"}
	assert.Equal(t, []string{"error loop hub/1 rejected on a"}, pathSummaries(a, b))
}
