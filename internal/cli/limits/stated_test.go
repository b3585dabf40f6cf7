package limits_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

// A limit is a request that goes just past one, and what its refusal says.
type limit struct {
	line, says string
	body       func() string
}

func blank(size int) func() string { return func() string { return strings.Repeat(" ", size) } }

func refuseAll(t *testing.T, limits map[string]limit) {
	for name, l := range limits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t)
			body := l.body()
			status, reply, err := c.ask(l.line, body)
			require.NoError(t, err)
			require.Equal(t, 4, status/100, "%.500s", reply)
			require.Contains(t, reply[:min(len(reply), 2000)], l.says)
			c.staysWithin(memoryCap*float64(1+len(body)/eightMiB), cpuCap)
		})
	}
}

func TestLimitsOfRequests(t *testing.T) {
	const columns = "floating_ip_address,protocol,external_port,internal_ip_address,internal_port\n"
	refuseAll(t, map[string]limit{
		"body":           {apply, "larger than 32 MiB", blank(32<<20 + 1)},
		"Neutron's body": {"POST /v2.0/networks", "larger than 16 MiB", blank(16<<20 + 1)},
		"sync's body":    {"POST /v1/sync/security_group_rules_for_devices", "larger than 8 MiB", blank(8<<20 + 1)},
		"import's body":  {"POST /v1/import/port-forwardings", "larger than 32 MiB", blank(32<<20 + 1)},
		"import's rows": {"POST /v1/import/port-forwardings", "more than 200000 rows", func() string {
			return columns + strings.Repeat("192.0.2.1,tcp,1,10.0.0.1,1\n", 200_001)
		}},
		"bulk":                 {"POST /v2.0/networks", "10000", func() string { return `{"networks": [` + join(10_001, ",", same("{}")) + "]}" }},
		"a page of rules":      {"GET /v1/rules?limit=1001", "1000", blank(0)},
		"a page of rejections": {"GET /v1/rejections?limit=201", "200", blank(0)},
		"a page of history":    {"GET /v1/history?limit=10001", "10000", blank(0)},
		"an address group": {"POST /v2.0/address-groups", "100000", func() string {
			return `{"address_group": {"addresses": ["` + join(100_001, `/32","`, address) + `/32"]}}`
		}},
	})
}

func TestLimitsOfDocuments(t *testing.T) {
	refuseAll(t, map[string]limit{
		"nesting": {apply, "more than 64 deep", func() string { return "spec: " + strings.Repeat("[", 64) + strings.Repeat("]", 64) }},
		"values of aliases": {apply, "aliases expand to more than", func() string {
			return "a: &a [" + join(999, ",", same("1")) + "]\nb: [" + join(1001, ",", same("*a")) + "]"
		}},
		"name":      {apply, "longer than 200 bytes", func() string { return "{module: l2, priority: 1, name: " + strings.Repeat("n", 201) + "}" }},
		"port name": {apply, "255 bytes", func() string { return oneRule(`inport == "`+strings.Repeat("p", 256)+`"`, "drop;") }},
		"multicast group": {apply, "at most 1024 ports", func() string {
			return spec("logical", "{datapaths: {name: d, ports: ["+numbered(1025, ",", "{name: p%d}")+"], multicast_groups: {name: g, ports: ["+numbered(1025, ",", "p%d")+"]}}}")
		}},
		"next hops": {apply, "at most 32 next hops", func() string {
			return spec("router", "{interfaces: {name: lan, address: 10.0.0.254/16, ports: p1}, routes: {to: 0.0.0.0/0, via: ["+numbered(33, ",", "10.0.1.%d")+"]}}")
		}},
	})
}

func TestLimitsOfTheLanguage(t *testing.T) {
	staged := func(actions string) func(int) string {
		return func(i int) string { return rule("ip4.dst == "+address(i), actions) + fmt.Sprintf("  stage: %d\n", i) }
	}
	refuseAll(t, map[string]limit{
		"nesting": {apply, "more than 64 deep", func() string { return oneRule(strings.Repeat("(", 65)+"tcp"+strings.Repeat(")", 65), "drop;") }},
		"alternatives": {apply, "more than 4096 alternatives", func() string {
			return oneRule(numbered(4097, " || ", "(reg0 == %[1]d && reg1 == %[1]d)"), "drop;")
		}},
		"members": {apply, "more than 1000000 members", func() string {
			return `{"name": "a", "module": "flows", "priority": 5, "rules": [], "sets": {"s": ["` + join(1_000_001, `","`, same("10.0.0.1")) + `"]}}`
		}},
		"flows of a rule": {apply, "more than 1000000 flows", func() string {
			return oneRule("ip.ttl > 1 && ip.dscp > 0 && ("+numbered(600, " || ", "(reg0 == %[1]d && reg1 == %[1]d)")+")", "drop;")
		}},
		"members in a change": {apply, "more than 10000000 flows", func() string {
			return rules(201, func(i int) string {
				return rule(fmt.Sprint("ip4.src == $s && tcp.dst == ", 2*i+1), fmt.Sprintf("reg0 = %d; next;", i))
			}) + withSet(50_000)
		}},
		"actions": {apply, "at most 256 actions", func() string { return oneRule("ip4", strings.Repeat("reg0 = 1; ", 256)+"next;") }},
		"options": {apply, "at most 256", func() string { return oneRule("ip4", "ct_lb(backends="+join(257, ",", address)+");") }},
		"each":    {apply, "at most 1024 values", func() string { return oneRule("ip4", "reg0 = each("+numbered(1025, ",", "%d")+"); next;") }},
		"stages":  {apply, "more than 239 stages", func() string { return rules(240, staged("drop;")) }},
		"stages that make choices": {apply, "more than 63 stages", func() string {
			return rules(64, staged("ct_lb(backends=192.0.2.1,192.0.2.2);"))
		}},
		"meters": {apply, "more than 32759 rules", func() string {
			return rules(32_760, func(i int) string { return rule("ip4.src == "+address(i), "meter(100); next;") })
		}},
		"a run of overlaps": {apply, "more than 65534 rules", func() string {
			return rules(65_535, func(i int) string {
				return rule(fmt.Sprintf("%d <= reg0 <= %d", 2*i, 2*i+2), fmt.Sprintf("reg1 = %d; next;", i%2))
			})
		}},
		"ports": {apply, "more than 65536 ports", func() string {
			return oneRule("inport == {"+numbered(65_537, ",", `"p%d"`)+"}", "drop;")
		}},
	})
}

func TestLimitsOfNeutronsResources(t *testing.T) {
	t.Parallel()
	c := start(t)
	var created struct{ Network struct{ ID string } }
	require.NoError(t, json.Unmarshal([]byte(c.gets(http.StatusCreated, "POST /v2.0/networks", `{"network": {}}`)), &created))
	on := `"network_id": "` + created.Network.ID + `", `
	for _, l := range []struct {
		most             int
		line, form, item string
	}{
		{5, "POST /v2.0/subnets", `{"subnet": {%s"ip_version": 4, "cidr": "10.1.0.0/24", "dns_nameservers": [%s]}}`, `"192.0.2.1%d"`},
		{20, "POST /v2.0/subnets", `{"subnet": {%s"ip_version": 4, "cidr": "10.2.0.0/24", "host_routes": [%s]}}`, `{"destination": "172.16.%d.0/24", "nexthop": "10.2.0.9"}`},
		{10, "POST /v2.0/ports", `{"port": {%s"allowed_address_pairs": [%s]}}`, `{"ip_address": "192.0.2.1%d"}`},
	} {
		c.gets(http.StatusBadRequest, l.line, fmt.Sprintf(l.form, on, numbered(l.most+1, ",", l.item)))
		c.gets(http.StatusCreated, l.line, fmt.Sprintf(l.form, on, numbered(l.most, ",", l.item)))
	}
	c.staysWithin(memoryCap, cpuCap)
}

func TestLimitOfTokens(t *testing.T) {
	t.Parallel()
	c := start(t)
	const token = `{"name": "t%d", "role": "read-only"}`
	for i := range 1000 {
		c.gets(http.StatusOK, "POST /v1/tokens", fmt.Sprintf(token, i))
	}
	require.Contains(t, c.gets(http.StatusUnprocessableEntity, "POST /v1/tokens", fmt.Sprintf(token, 1000)), "1000 tokens")
	c.staysWithin(memoryCap, cpuCap)
}

func TestLongRepliesAreCutShort(t *testing.T) {
	t.Parallel()
	c := start(t)
	classes := func(n int) string {
		return rules(n, func(i int) string { return rule("ip4.dst == "+address(i), fmt.Sprintf(`outport = "p%d"; output;`, i)) })
	}
	require.NotContains(t, c.gets(http.StatusOK, plan, classes(100)), `"more":true`)
	require.Contains(t, c.gets(http.StatusOK, plan, classes(101)), `"more":true`)

	c.gets(http.StatusOK, apply, classes(1)+strings.Repeat("# "+strings.Repeat("-", 1021)+"\n", 1024))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.url+"/v1/history/1", nil)
	require.NoError(t, err)
	request.Header.Set("X-Auth-Token", c.token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	var revision client.Revision
	require.NoError(t, errors.Join(json.NewDecoder(response.Body).Decode(&revision), response.Body.Close()))
	require.True(t, revision.Documents[0].More)
	require.LessOrEqual(t, len(revision.Documents[0].Diff), 1<<20)
	c.staysWithin(memoryCap, cpuCap)
}
