package modules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

// Each case starts with its verdict, and with the transactions that one warning or error must name together, or "none".
func TestWorkedPacts(t *testing.T) {
	files, err := filepath.Glob("testdata/pacts/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			head := regexp.MustCompile(`(?m)^# verdict: (.*)\n# flagged: (.*)$`).FindStringSubmatch(string(text))
			report, err := moduletest.Check(string(text))
			require.NoError(t, err)
			if head[1] != "either" {
				assert.Equal(t, head[1] == "accepted", report.Accepted)
			}
			problems := moduletest.Problems(report)
			assert.NotContains(t, strings.Join(problems, "\n"), "undecided")
			if head[2] == "none" {
				assert.Empty(t, problems)
				return
			}
			assert.True(t, slices.ContainsFunc(report.Findings, func(f client.Finding) bool {
				return f.Severity != client.SeverityNote && !slices.ContainsFunc(strings.Fields(head[2]), func(txn string) bool {
					return !slices.ContainsFunc(f.Sources, func(r client.Rule) bool { return strings.HasPrefix(r.Name, txn+"/") })
				})
			}), "no finding names %s among %v", head[2], problems)
		})
	}
}

// rawDoc is a transaction of one rule, which has the id "rule".
func rawDoc(name string, priority int, keys string) string {
	return fmt.Sprintf("--- {name: %s, module: flows, priority: %d, rules: {id: rule, %s}}\n", name, priority, keys)
}

func TestAChangeToAnotherTransactionIsJudgedAgainstAService(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	routed := routerDoc("routes: {to: 10.0.7.0/24, via: 10.0.1.1}")
	require.Empty(t, moduletest.Problems(c.Apply(lbDoc(200, "hash", "nat", "10.0.1.1, 10.0.7.1"), routed)))

	report, _ := c.Try(routerDoc("routes: {to: 10.0.8.0/24, via: 10.0.1.1}"))
	assert.False(t, report.Accepted)
	require.Equal(t, []string{"error service web/http rejected"}, moduletest.Problems(report))
	assert.Contains(t, report.Findings[0].Message, "dr has no route for the requests to the backend 10.0.7.1")

	report, _ = c.Try(rawDoc("fast", 250, `match: 'inport == "rs1" && ip4.dst == 10.0.0.2 && tcp.src == 80', actions: 'outport = "h2"; output;'`))
	assert.Contains(t, moduletest.Problems(report), "error service web/http rejected", "these replies would skip the balancer")

	blocked := c.Apply(firewallDoc("default: allow, stateful: false, rules: {action: deny, from: 10.0.7.1}"))
	assert.Contains(t, moduletest.Problems(blocked), "warning service web/http kept", "blocking is never refused")
	assert.Empty(t, moduletest.Problems(c.Delete("fw")))
	assert.Equal(t, []string{"warning service web/http kept"}, moduletest.Problems(c.Delete("dr")))
}

func TestAServiceForAnyAddressIsJudgedWithAUsualOne(t *testing.T) {
	for _, match := range []string{"udp.dst == 53", "ip4.dst == 0.0.0.0/1 && udp.dst == 53"} {
		assert.Empty(t, problems(t, rawDoc("dns", 200, `match: 'inport == "h1" && ip4 && `+match+`', actions: 'ct_dnat(10.0.1.1);'`), routerDoc("")))
	}
}

func TestAServiceWorksIfRawRulesCarrySomeClient(t *testing.T) {
	balancer := lbDoc(200, "hash", "nat", "10.0.1.1")
	wires := func(out, back string) string {
		return `--- {name: wires, module: flows, priority: 100, after: web, rules: [
			{match: '` + out + `', actions: 'outport = "rs1"; output;'}, {match: '` + back + `', actions: 'outport = "h1"; output;'}]}` + "\n"
	}
	assert.Empty(t, problems(t, balancer, wires("ip4.dst == 10.0.1.1", "ip4.dst == 10.0.0.0/24")))
	assert.Empty(t, problems(t, balancer, wires(`inport == "h1"`, `inport == "rs1"`)))
	assert.Empty(t, problems(t, balancer, wires(`inport == "h1" && ip4.dst == 10.0.1.1`, `inport == "rs1" && ip4.dst == 10.0.0.0/24`)))
	assert.Equal(t, []string{"warning service web/http kept"}, problems(t, balancer, wires(`inport == "h1"`, `inport == "rs2"`)))
}

func TestAWarningCanBeAcknowledged(t *testing.T) {
	check := func(keys string, more ...string) *client.Report {
		balancer := strings.Replace(lbDoc(200, "hash", "nat", "10.0.1.1"), "spec:", "acknowledge: ["+keys+"], spec:", 1)
		report, err := moduletest.Check(balancer + routerDoc("") + strings.Join(more, ""))
		require.NoError(t, err)
		return report
	}
	closed := firewallDoc("default: deny, rules: {action: allow, protocol: icmp}")
	warning := check("", closed).Findings[0]
	require.Equal(t, "service:http:fw", warning.Key)

	meant := check(warning.Key, closed)
	assert.Empty(t, moduletest.Problems(meant))
	assert.True(t, slices.ContainsFunc(meant.Findings, func(f client.Finding) bool { return f.Key == warning.Key && f.Message == warning.Message }))

	const unused = "warning redundancy web/acknowledge kept"
	assert.Equal(t, []string{unused}, moduletest.Problems(check(warning.Key)))
	assert.ElementsMatch(t, []string{"warning service web/http kept", unused},
		moduletest.Problems(check(warning.Key, strings.Replace(closed, "name: fw", "name: other", 1))), "it has another cause")
}

func TestARuleCannotMarkAPacketAsTheRouters(t *testing.T) {
	r := newRig(t, rawDoc("raw", 500, "match: ip4, actions: 'reg9 = 1; next;'"), routerDoc(fixedNeighbors()))
	assert.Empty(t, r.send(h1, ovstest.TCP(h1.Host, rs1.Host, 1000, 80, syn)), "it is not addressed to the router")
	assert.Equal(t, "rs1: 10.0.0.1:1000 > 10.0.1.1:80", r.tcp(h1, 1000, rs1.IP, 80, syn))
}

func TestATraceUsesWhatTheSwitchHasLearnt(t *testing.T) {
	r := newRig(t, routerDoc(""), l2Doc)
	r.controller.Follow(r.lab)
	end := func(packet string) string {
		traced, err := r.controller.Client.Trace(t.Context(), `inport == "h1" && ip4.src == 10.0.0.1 && udp.dst == 53 && `+packet, "")
		require.NoError(t, err)
		return traced.Ways[0].End + " " + traced.Ways[0].Port
	}
	const routed, switched = "ip4.dst == 10.0.1.2", "eth.dst == 02:00:00:00:00:02 && ip4.dst == 10.0.0.2"
	assert.Equal(t, "controller ", end(routed))
	assert.Equal(t, "flood ", end(switched))

	r.Send("h2", ovstest.UDP(h2.Host, h1.Host, 1000, 53, nil))
	r.Send("h1", ovstest.UDP(h1.Host, h1.toward(rs2.IP), 1000, 53, nil))
	ovstest.WaitFor(t, "the neighbour", func() bool {
		r.Send("rs2", answer(rs2))
		return end(routed) == "output rs2"
	})
	assert.Equal(t, "output h2", end(switched))
}

func TestARefusalIsNoAnswer(t *testing.T) {
	egress := doc("out", "firewall", 250, "default: allow, rules: {action: deny, out_port: h2, protocol: udp}")
	assert.Equal(t, []string{"error service web/http rejected"}, problems(t, egress, lbDoc(200, "hash", "nat", "10.0.7.1"), routerDoc("")))
	assert.Contains(t, problems(t, firewallDoc("default: allow, rules: {action: reject, protocol: tcp}"), egress, lbDoc(200, "hash", "nat", "10.0.1.1"), routerDoc("")),
		"warning service web/http kept")
}
