package limits_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const eightMiB = 8 << 20

func accessList(size int) string {
	return fill(size, header+"rules:\n", func(i int) string {
		return rule(fmt.Sprintf("ip4.src == %s && tcp.dst == %d", address(i), 1+i%60000), "drop;")
	}, "")
}

func TestPlanStaysWithinItsMemory(t *testing.T) {
	for name, shape := range map[string]struct {
		status int
		text   func() string
	}{
		"rules": {200, func() string { return accessList(eightMiB) }},
		"short rules": {413, func() string {
			return fill(eightMiB, header+"rules:\n", func(i int) string { return "- {match: ip4.src==" + address(i) + ",actions: drop;}\n" }, "")
		}},
		"tiny nodes":       {413, func() string { return fill(eightMiB, header+"rules: [", same("1,"), "]") }},
		"tiny pairs":       {413, func() string { return fill(eightMiB, header+"rules: [", same(`"":1,`), "]") }},
		"tiny JSON values": {413, func() string { return fill(eightMiB, `{"rules": [`, same("1,"), "1]}") }},
		"tiny documents":   {413, func() string { return fill(eightMiB, "", same("---\na: b\n"), "") }},
		"aliases": {413, func() string {
			return header + "rules:\n- &r {actions: drop;, match: 'ip4.src == {" + join(4000, ",", address) + "}'}\n" + strings.Repeat("- *r\n", 1100)
		}},
		"rules that each name a set": {413, func() string {
			return rules(400, func(i int) string {
				return rule(fmt.Sprint("ip4.src == $s && tcp.dst == ", i+1), "next;") + fmt.Sprintf("  stage: %d\n", i%200)
			}) + withSet(5000)
		}},
		"rules that each copy a set": {413, func() string {
			return rules(2000, func(i int) string { return rule("ip4.src == $s && ip4.src != "+address(i), "drop;") }) + withSet(50_000)
		}},
		"a set that is named again and again": {413, func() string {
			return oneRule("ip4.src == {"+strings.Repeat("$s ", 5000)+"}", "drop;") + withSet(50_000)
		}},
		"rules of many flows each": {413, func() string {
			return rules(40_000, func(i int) string {
				return rule("ip4.src == "+address(i)+" && tcp.dst > 1 && tcp.src > 20000", "drop;")
			})
		}},
		"alternatives": {413, func() string { return oneRule(strings.Repeat("tcp||", eightMiB/6)+"tcp", "drop;") }},
		"a flow for each port": {413, func() string {
			return spec("portforward", "{forwardings: ["+join(100, ",", func(i int) string {
				return "{address: " + address(i) + ", ports: 1-60000, to: 192.0.2.1, to_ports: 2-60001}"
			})+"]}")
		}},
		"a chain for each switch": {413, func() string {
			return numbered(100, "", "{name: s%[1]d, module: flows, priority: 1%[1]d, switches: s%[1]d, rules: []}\n---\n") + accessList(1<<20)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, text := start(t), shape.text()
			require.LessOrEqual(t, len(text), eightMiB)
			c.gets(shape.status, plan, text)
			c.staysWithin(memoryCap, cpuCap)
		})
	}
}

func TestEveryBodyIsMetered(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.gets(http.StatusOK, apply, header+"rules: []\n")
	for line, body := range map[string]string{
		"POST /v1/transactions/a/rules":                  fill(eightMiB, "[", same("1,"), "]"),
		"POST /v1/changes":                               fill(eightMiB, `{"files": [`, same("{},"), "{}]}"),
		"POST /v1/sync/security_group_rules_for_devices": fill(eightMiB, `{"devices": [`, same("1,"), "1]}"),
		"POST /v2.0/networks":                            fill(eightMiB, `{"networks": [`, same("{},"), "{}]}"),
	} {
		require.Contains(t, c.gets(http.StatusRequestEntityTooLarge, line, body), "more than the 256 MiB of memory", line)
	}
	c.staysWithin(memoryCap, cpuCap)
}

// A small pool keeps this quick. Side by side, the plans would take over twice the cap.
func TestPlansTogetherStayWithinThePool(t *testing.T) {
	t.Parallel()
	c, text := start(t, "--request-memory", "64"), accessList(400<<10)
	var planning sync.WaitGroup
	for range 40 {
		planning.Go(func() {
			status, reply, err := c.ask(plan, text)
			assert.NoError(t, err)
			assert.Equal(t, http.StatusOK, status, "%.300s", reply)
		})
	}
	planning.Wait()
	c.staysWithin(170e6, 2*cpuCap)
}

func TestWhatIsHeldCanAlwaysBeRemovedAndBroughtBack(t *testing.T) {
	t.Parallel()
	c := start(t, "--request-memory", "64")
	c.gets(http.StatusOK, apply, accessList(400<<10))
	for round := range 3 {
		c.gets(http.StatusOK, "POST /v1/transactions/a/rules", join(5000, "", func(i int) string { return rule("ip4.dst == "+address(round*5000+i)+" && udp", "drop;") }))
	}
	c.gets(http.StatusOK, "DELETE /v1/transactions/a?dry_run=true", "")
	c.gets(http.StatusOK, "DELETE /v1/transactions/a", "")
	c.gets(http.StatusOK, "POST /v1/history/4/rollback", "")
}
