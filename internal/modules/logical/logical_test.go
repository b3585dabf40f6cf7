package logical_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

const header = "name: net\nmodule: logical\npriority: 10\nspec:\n"

// oneFlow is a document whose flow, on line 9, has the given keys.
func oneFlow(keys string) string {
	return header + "  datapaths:\n  - name: sw\n    ports: [{name: a, bind: p1}, {name: b, bind: p2}]\n    flows:\n    - {" + keys + "}\n"
}

func TestMistakesHaveAPlaceAndACause(t *testing.T) {
	ports := func(one, two string) string {
		return header + "  datapaths:\n  - {name: one, ports: [" + one + "]}\n  - {name: two, ports: [" + two + "]}\n"
	}
	for document, want := range map[string]string{
		oneFlow(`match: ip4.dts == 1, actions: next;`):                       `:9:15: match: unknown field "ip4.dts"; did you mean "ip4.dst"?`,
		oneFlow(`match: inport == "c", actions: next;`):                      `:9:25: match: datapath sw has no port or group "c"`,
		oneFlow(`match: inport == @g, actions: next;`):                       `:9:25: match: unknown port group "@g"`,
		oneFlow(`pipeline: egress, match: 1, actions: outport = "a"; next;`): `:9:45: actions: outport is read-only in the egress`,
		oneFlow(`table: 33, match: 1, actions: next;`):                       `:9:15: table: `,
		oneFlow(`table: 32, match: 1, actions: next;`):                       `:9:38: actions: next cannot go past table 32`,
		oneFlow(`pipeline: in, match: 1, actions: next;`):                    `:9:18: pipeline: `,
		oneFlow(`match: 1, action: next;`):                                   `did you mean "actions"?`,

		oneFlow(`match: 1, actions: next;`) + "  address_sets: {s: [10.0.0.256]}\n": `:10:22: set "s": `,
		oneFlow(`match: 1, actions: next;`) + "  port_groups: {g: [a, c]}\n":        `:10:24: port_groups.g[1]: no datapath has a port "c"`,

		ports("{name: a}", "{name: a}"):                     `:7:32: duplicate port "a"`,
		ports("{name: a, bind: p1}", "{name: b, bind: p1}"): `:7:41: switch port "p1" is already bound to a`,
		ports("{name: a, peer: bb}", "{name: b}"):           `:6:41: no datapath has a port "bb"`,
		ports("{name: a, peer: b}", "{name: b, bind: p1}"):  `:6:41: b is bound to a switch port`,

		ports("{name: a, peer: c}, {name: b, peer: c}", "{name: c}"): `:6:61: the peer of c is a`,
	} {
		_, err := moduletest.Check(document)
		assert.ErrorContains(t, err, want)
	}
}

func TestApplyRefusesByNameWhatAListingMayHave(t *testing.T) {
	c := e2e.Start(t)
	for name, keys := range map[string]string{
		"is_chassis_resident": `match: 'is_chassis_resident("a")', actions: next;`,
		"ct_mark.blocked":     `match: ct_mark.blocked == 1, actions: next;`,
		"$svc_monitor_mac":    `match: eth.dst == $svc_monitor_mac, actions: next;`,
		"log":                 `match: 1, actions: 'log(verdict=drop); next;'`,
		"check_in_port_sec":   `match: 1, actions: 'reg0[15] = check_in_port_sec(); next;'`,
		"ct_lb_mark":          `match: ip, actions: ct_lb_mark;`,
		"hash_fields":         `match: ip, actions: 'ct_lb(backends=10.0.0.1; hash_fields="ip_src");'`,
		"ct_next takes no":    `match: ip, actions: ct_next(dnat);`,
		"ct_snat takes no":    `match: ip, actions: 'ct_snat(10.0.0.1,1-3000);'`,
		"get_fdb":             `match: 1, actions: 'clone { outport = get_fdb(eth.dst); };'`,
	} {
		_, err := c.Try(oneFlow(keys))
		assert.ErrorContains(t, err, name)
	}
	list, err := c.Client.Transactions(t.Context())
	require.NoError(t, err)
	assert.Empty(t, list.Transactions)
}

func TestJudging(t *testing.T) {
	forward := oneFlow(`match: ip4, actions: outport = "b"; output;`)
	other := func(priority int, rule string) string {
		return fmt.Sprintf("---\n{name: other, module: flows, priority: %d, rules: [{%s}]}\n", priority, rule)
	}
	for documents, want := range map[string][]string{
		forward + "    - {match: tcp, actions: drop;}\n":              {"warning intersection net/sw:2 split"},
		forward + "    - {priority: 1, match: ip, actions: drop;}\n":  {"warning shadowing net/sw:1 dormant"},
		forward + "  - {name: two, flows: [{match: 1, actions: ''}]}": nil,

		forward + other(20, `match: tcp.dst == 22, actions: drop;`):                        nil,
		forward + other(5, `match: inport == "p3", actions: drop;`):                        nil,
		forward + other(5, `match: inport == "p1" && tcp, actions: drop;`):                 {"error shadowing other/1 rejected"},
		forward + other(20, `match: inport == "p1" && tcp, actions: flood;`):               {"error intersection net/bind:a rejected"},
		forward + "---\n" + strings.NewReplacer("net", "twin", "10", "9").Replace(forward): {"error shadowing twin/bind:a rejected", "error shadowing twin/bind:b rejected"},
	} {
		report, err := moduletest.Check(documents)
		require.NoError(t, err, documents)
		assert.Equal(t, want, moduletest.Problems(report), documents)
	}
}

var (
	client1 = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	server1 = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
)

func onBridge(t *testing.T, documents ...string) (*e2e.Controller, *ovstest.Bridge) {
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3", "p4"}})
	c := e2e.Start(t)
	c.Attach(bridge)
	c.Apply(documents...)
	return c, bridge
}

func TestTheManualsExampleFilters(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/modules/logical.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	_, bridge := onBridge(t, example)
	assert.Equal(t, []string{"p2"}, ovstest.Ports(bridge.Send("p1", ovstest.UDP(client1, server1, 1, 2, nil))))
	assert.Equal(t, []string{"p2"}, ovstest.Ports(bridge.Send("p1", ovstest.ARPRequest(client1, server1.IP))))
	assert.Empty(t, bridge.Send("p1", ovstest.UDP(ovstest.NewHost("02:00:00:00:00:01", "10.0.0.3"), server1, 1, 2, nil)))
}

func TestDatapathsTrackTheSameAddressesApart(t *testing.T) {
	const guarded = `
  - name: NAME
    kind: KIND
    ports: [{name: NAME-in, bind: IN}, {name: NAME-out, bind: OUT}]
    flows:
    - {match: inport == "NAME-in" && ip, actions: ct_next;}
    - {match: inport == "NAME-out", actions: outport = "NAME-in"; output;}
    - {table: 1, match: 1, actions: 'ct_commit { ct_mark = 0x80000001; }; outport = "NAME-out"; output;'}
    - {pipeline: egress, match: outport == "NAME-out", actions: output;}
    - {pipeline: egress, match: outport == "NAME-in" && ip, actions: ct_next;}
    - {pipeline: egress, table: 1, match: ct.rpl && ct_mark == 0x80000001, actions: output;}`
	for _, kind := range []string{"switch", "router"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			tenant := func(name, in, out string) string {
				return strings.NewReplacer("NAME", name, "KIND", kind, "IN", in, "OUT", out).Replace(guarded)
			}
			c, bridge := onBridge(t, header+"  datapaths:"+tenant("red", "p1", "p2")+tenant("blue", "p3", "p4"))
			request, reply := ovstest.UDP(client1, server1, 1000, 53, nil), ovstest.UDP(server1, client1, 53, 1000, nil)
			assert.Empty(t, bridge.Send("p2", reply))
			assert.Equal(t, []string{"p2"}, ovstest.Ports(bridge.Send("p1", request)))
			assert.Empty(t, bridge.Send("p4", reply), "red's connection is not blue's")

			c.Restart()
			c.Apply(header + "  datapaths:" + tenant("blue", "p3", "p4") + tenant("red", "p1", "p2"))
			assert.Equal(t, []string{"p1"}, ovstest.Ports(bridge.Send("p2", reply)), "a zone outlasts a restart and a change")
			assert.Empty(t, bridge.Send("p4", reply))
		})
	}
}

func TestASubroutineThatOnlyEdits(t *testing.T) {
	t.Parallel()
	_, bridge := onBridge(t, oneFlow(`match: 1, actions: next(5); output;`)+
		"    - {table: 5, match: udp, actions: outport = \"b\";}\n    - {pipeline: egress, match: 1, actions: output;}\n")
	assert.Equal(t, []string{"p2"}, ovstest.Ports(bridge.Send("p1", ovstest.UDP(client1, server1, 1, 2, nil))))
	assert.Empty(t, bridge.Send("p1", ovstest.TCP(client1, server1, 1, 2, ovstest.SYN)))
}

func TestALoopEndsInADrop(t *testing.T) {
	t.Parallel()
	c, bridge := onBridge(t, oneFlow(`match: 1, actions: next(0); next(0);`))
	frame := ovstest.UDP(client1, server1, 1, 2, nil)
	assert.Empty(t, bridge.Send("p1", frame))
	_, ways := traced(t, c, "a", frame)
	require.NotEmpty(t, ways)
	assert.Contains(t, ways[0].Reason, "loop")
}
