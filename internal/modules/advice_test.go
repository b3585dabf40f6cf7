package modules_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module/moduletest"
)

func TestAdviceLeadsToNoOtherError(t *testing.T) {
	advice := func(documents ...string) string {
		report, err := moduletest.Check(strings.Join(documents, ""))
		require.NoError(t, err)
		require.False(t, report.Accepted)
		return strings.Join(report.Findings[0].Advice, "\n")
	}
	filter := func(priority int, rest string) string {
		return doc("fw", "firewall", priority, "default: allow, rules: "+blockH1) + rest
	}
	rest := lbDoc(400, "hash", "nat", "10.0.1.1") + routerDoc("")
	assert.Contains(t, advice(filter(300, rest)), "give fw a priority above 400")
	assert.Empty(t, problems(t, filter(401, rest)))

	// With the deny ahead of the balancer, this would no longer hold.
	rest += expecting("in_port: h1, to: 10.0.9.9, protocol: tcp, ports: 80, reaches: 10.0.1.1")
	assert.NotContains(t, advice(filter(300, rest)), "give fw a priority")
	assert.Contains(t, problems(t, filter(401, rest)), "error expectation policy/x rejected")
}
