package modules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module/moduletest"
)

// doc returns a document of one line for a spec in YAML's flow style.
func doc(name, module string, priority int, spec string) string {
	return fmt.Sprintf("--- {name: %s, module: %s, priority: %d, spec: {%s}}\n", name, module, priority, spec)
}

func problems(t *testing.T, documents ...string) []string {
	t.Helper()
	report, err := moduletest.Check(strings.Join(documents, ""))
	require.NoError(t, err)
	return moduletest.Problems(report)
}

func TestMistakesInSpecs(t *testing.T) {
	const lan = "interfaces: [{name: lan, address: 10.0.0.254/24, ports: [p1, p2]}]"
	rule := func(keys string) string { return "default: deny, rules: {action: deny, " + keys + "}" }
	service := func(keys string) string { return "services: {vip: 10.0.9.9, port: 80, " + keys + "}" }
	second := func(keys string) string { return strings.TrimSuffix(lan, "]") + ", {" + keys + "}]" }
	for _, tt := range []struct{ module, spec, want string }{
		{"firewall", "", `missing key "default"`},
		{"firewall", "default: drop", `default: unknown value "drop"; expected allow, deny or reject`},
		{"firewall", rule("port: 22"), `unknown key "port"; did you mean "ports"?`},
		{"firewall", rule("ports: 22"), "rules[0].protocol: a rule with ports needs the protocol"},
		{"firewall", rule("protocol: [tcp, icmp], ports: 22"), "a rule with ports needs the protocol"},
		{"firewall", rule("protocol: tcp, ports: '80,443'"), "write a list in brackets"},
		{"firewall", rule("from: "), "rules[0].from: the list is empty"},
		{"firewall", rule("from: 10.0.0.1/24"), "write 10.0.0.0/24 for the network or 10.0.0.1 for the host"},
		{"firewall", rule("from: admins"), "a set is written $admins"},
		{"firewall", rule("to: [10.0.0.1, $admins]"), `rules[0].to[1]: there is no set "admins"`},
		{"firewall", rule("from: 10.0.0.1, to: 'fd00::1'"), "no packet goes from an IPv4 address to an IPv6 address"},
		{"firewall", rule("id: default"), `the firewall has a rule "default" of its own`},
		{"firewall", "default: deny, rules: [{id: a, action: deny}, {id: a, action: allow}]", `duplicate id "a"`},

		{"lb", "method: roundrobin, services: []", `did you mean "round-robin"?`},
		{"lb", service("backends: []"), "services[0].backends: the list is empty"},
		{"lb", service("protocol: icmp, backends: 10.0.1.1"), "expected tcp, udp or sctp"},
		{"lb", service("backends: 'fd00::1'"), "fd00::1 is an IPv6 address and the VIP is not"},
		{"lb", service("backends: [10.0.1.1, '10.0.1.1:80']"), "backends[1]: 10.0.1.1:80 is listed twice"},
		{"lb", service("backends: {address: 10.0.1.1, weight: -1}"), "weight: expected a number from 0 to 256"},
		{"lb", service("mode: direct, backends: '10.0.1.1:8080'"), "direct mode cannot change the port to 8080"},
		{"lb", service("mode: direct, backends: [10.0.1.1, {address: 10.0.1.2, mac: '02:00:00:00:00:02'}]"), `give "mac" for every backend`},
		{"lb", "services: [&s {vip: 10.0.9.9, backends: 10.0.1.1}, *s]", "services[1]: services[0] has tcp:10.0.9.9 already"},

		{"router", "interfaces: []", "interfaces: the list is empty"},
		{"router", second("name: b, address: 10.0.1.1, ports: p3"), "is not an address with a prefix length"},
		{"router", second("name: b, address: 10.0.1.0/24, ports: p3"), "10.0.1.0 is not a host address of 10.0.1.0/24"},
		{"router", second("name: b, address: 10.0.1.1/16, ports: p3"), "10.0.0.0/16 overlaps 10.0.0.0/24 of interface lan"},
		{"router", second("name: b, address: 10.0.1.1/24, ports: p2"), `port "p2" belongs to interface lan already`},
		{"router", second("name: lan, address: 10.0.1.1/24, ports: p3"), "each interface needs a name of its own"},
		{"router", lan + ", routes: {to: default}", `give either "via"`},
		{"router", lan + ", routes: {to: default, via: 10.9.9.9}", "10.9.9.9 is not a host in a subnet of interface lan"},
		{"router", lan + ", routes: {to: default, via: 10.0.0.254}", "is the router's own address"},
		{"router", lan + ", routes: {to: '::/0', via: 10.0.0.1}", "an IPv6 route needs a next hop of that family"},
		{"router", lan + ", routes: {to: default, via: 'fe80::1'}", `a link-local next hop needs "interface"`},
		{"router", lan + ", routes: {to: 10.0.0.0/24, via: 10.0.0.1}", "interfaces[0].address[0] leads to 10.0.0.0/24 already"},
		{"router", lan + ", neighbors: {address: 10.0.0.1, mac: '02:00:00:00:00:01'}", `say which with "port"`},
		{"router", lan + ", neighbors: {address: 10.0.0.1, mac: '02:00:00:00:00:01', port: p9}", `"p9" is not a port of interface lan`},

		{"l2", "aging: 5m", `did you mean "ageing"?`},
		{"l2", "ageing: 0", "is not a time of 1 to 65535 whole seconds"},
	} {
		t.Run(tt.module+"/"+tt.want, func(t *testing.T) {
			_, err := moduletest.Check(doc("a", tt.module, 1, tt.spec))
			require.ErrorContains(t, err, tt.want)
			assert.Regexp(t, `^test.yaml:1:\d+: [^\n]+$`, err.Error())
		})
	}
}

func TestExamplesInTheDocs(t *testing.T) {
	pages, err := filepath.Glob("../../docs/modules/*.md")
	require.NoError(t, err)
	fenced := regexp.MustCompile("(?s)```(?:yaml|json)\n(.*?)```")
	onlyAComment := regexp.MustCompile(`^#.*\n$`)                      // such as the line that gives an editor the schema
	translates := regexp.MustCompile(`(?m)^module: (lb|portforward)$`) // and needs something below it that delivers
	first := map[string]string{}
	for _, page := range append(pages, "../../docs/documents.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		examples := fenced.FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, examples, page)
		for _, example := range examples {
			if translates.MatchString(example[1]) {
				assert.Empty(t, problems(t, example[1], l2Doc), page)
			} else if !onlyAComment.MatchString(example[1]) {
				assert.Empty(t, problems(t, example[1]), page)
			}
		}
		first[filepath.Base(page)] = "---\n" + examples[0][1]
	}
	assert.Empty(t, problems(t, first["lb.md"], first["router.md"], first["l2.md"]), "together")
}
