package txn

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
)

// team is the context of a token for NAME-*, at 100 priorities from the lowest.
func team(t *testing.T, name string, lowest int) context.Context {
	return rights.With(t.Context(), client.Token{
		Name: name, Role: client.TokenLimited, Transactions: []string{name + "-*"}, Priorities: &client.PriorityRange{Min: lowest, Max: lowest + 99},
	})
}

func raw(name string, priority int, rules string, more ...string) string {
	return fmt.Sprintf("{name: %s, module: flows, priority: %d, rules: [%s], %s}", name, priority, rules, strings.Join(more, ", "))
}

func firewall(spec string, more ...string) string {
	return fmt.Sprintf("{name: block, module: firewall, priority: 900, spec: {%s}, %s}", spec, strings.Join(more, ", "))
}

func vip(service string) string {
	return "{name: web-lb, module: lb, priority: 250, spec: {services: [{vip: 10.9.0.1, port: 80, " + service + "}]}}"
}

func gateway(name string, priority int) string {
	return fmt.Sprintf(`{name: %s, module: router, priority: %d, spec: {
  interfaces: [{name: clients, address: 10.0.0.254/24, ports: p1}, {name: servers, address: 10.1.0.254/24, ports: p2}],
  gateway: {uplink: p3, address: 192.0.2.2/24}, routes: [{to: default, via: 192.0.2.1}]}}`, name, priority)
}

func documents(texts ...string) Request { return file(strings.Join(texts, "\n---\n")) }

const (
	toP1 = `'outport = "p1"; output;'`
	// expecting forwards to 10.1.0.5, and expects that of the whole chain.
	expectation = `expect: [{id: up, match: 'inport == "in-a" && ip4.dst == 10.1.0.5', output: p1}]`
	forwarding  = "{match: ip4.dst == 10.1.0.5, actions: " + toP1 + "}"
)

func standingErrors(r *rig, name string) (n int) {
	for _, f := range r.Policy().Chains()[0].Rules.Findings() {
		if f.Severity == "error" && f.Rule.Txn.Name == name {
			n++
		}
	}
	return n
}

func TestATokensExpectationDoesNotRefuseAnAdminsDeny(t *testing.T) {
	r, _, bridge := batchRig(t)
	web, doc := team(t, "web", 200), raw("web-app", 250, forwarding, expectation)
	r.accepted(r.Apply(web, file(doc)))
	r.restart()
	r.accepted(r.put(doc)) // The same text is still the token's.
	before := r.Policy().Revision

	plan, err := r.Plan(t.Context(), file(deny(900, "10.1.0.5")))
	r.accepted(plan, err)
	verdict := r.accepted(r.put(deny(900, "10.1.0.5")))
	require.Equal(t, "web-app/up", verdict.Findings[0].Rule)
	require.Empty(t, delivers(bridge, "10.1.0.5"))
	r.restart()
	require.Equal(t, 1, standingErrors(r, "web-app"))

	// The token can go on working, and a rollback to this state is not refused either.
	broken := r.Policy().Revision
	r.accepted(r.Append(web, "web-app", policy.File{Content: []byte("{match: ip4.dst == 10.1.0.6, actions: " + toP1 + "}")}, false))
	r.accepted(r.Rollback(t.Context(), before))
	r.accepted(r.Rollback(t.Context(), broken))
	r.accepted(r.Rollback(t.Context(), before))

	// What an admin has written binds an admin.
	r.accepted(r.put(raw("web-app", 251, forwarding, expectation)))
	verdict, err = r.put(deny(900, "10.1.0.5"))
	require.NoError(t, err)
	require.False(t, verdict.Accepted)
}

func TestATokenCannotVeto(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ token, outsider string }{
		"by a rule that is hidden":   {raw("web-a", 250, forwarding), raw("ops", 900, "{match: ip4, actions: drop;}")},
		"by a drop that is passed":   {raw("web-a", 250, "{match: ip, actions: drop;}"), raw("ops", 900, forwarding)},
		"by a rule that is diverted": {raw("web-a", 250, forwarding), raw("ops", 900, "{match: tcp && ip4, actions: 'ip4.dst = 10.2.0.1; next;'}")},
		"by a register":              {raw("web-a", 250, "{match: reg1 == 1, actions: drop;}"), raw("ops", 900, "{match: tcp, actions: 'reg1 = 1; next;'}")},
		"by using up recirculations": {vip("backends: [10.1.0.5, 10.1.0.6]"), raw("ops", 900, "{match: tcp && ip4.dst == 10.8.0.1, actions: 'ct_lb(backends=10.9.0.1, 10.9.0.2);'}")},
	} {
		t.Run(name, func(t *testing.T) {
			for author, accepted := range map[context.Context]bool{team(t, "web", 200): true, t.Context(): false} {
				r := newRig(t, 0)
				r.accepted(r.Apply(author, file(c.token)))
				verdict, err := r.put(c.outsider)
				require.NoError(t, err)
				require.Equal(t, accepted, verdict.Accepted, verdict.Findings)
				require.Equal(t, client.SeverityError, verdict.Findings[0].Severity)
			}
		})
	}
}

func TestOneTokensExpectationDoesNotRefuseAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.accepted(r.Apply(team(t, "web", 200), file(raw("web-app", 250, forwarding, expectation))))
	block := func(name string, priority int) Request {
		return file(raw(name, priority, "{match: ip4.dst == 10.1.0.5, actions: drop;, override: true}"))
	}
	verdict, err := r.Apply(team(t, "web", 200), block("web-block", 260))
	require.NoError(t, err)
	require.False(t, verdict.Accepted, "it binds its own author")
	r.accepted(r.Apply(team(t, "sec", 800), block("sec-block", 800)))
}

func TestATokenCannotUseUpTheSwitch(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	var stages []string
	for stage := range 200 {
		stages = append(stages, fmt.Sprintf("{stage: %d, match: udp.dst == %d, actions: drop;}", stage, stage+1))
	}
	doc := raw("web-deep", 250, strings.Join(stages, ","))
	_, err := r.Apply(team(t, "web", 200), file(doc))
	require.ErrorContains(t, err, "the chain would have 200 stages, and a limited token may take it to")
	r.accepted(r.put(doc))
}

// Each change is accepted from an admin, so only the token's limits refuse it.
func TestATokenCannotUndo(t *testing.T) {
	t.Parallel()
	backend := deny(900, "10.1.0.5")
	rule := func(match, actions string, more ...string) string {
		return fmt.Sprintf("{match: '%s', actions: '%s', %s}", match, actions, strings.Join(more, ", "))
	}
	web := func(rules ...string) string { return raw("web-a", 250, strings.Join(rules, ", ")) }
	const toVIP, out = "ip4.dst == 10.9.0.1", `outport = "p1"; output;`
	for name, c := range map[string]struct {
		admin []string
		// first is accepted, and then is refused with a message that has says, or else accepted too.
		first, then, says string
	}{
		"a VIP":          {[]string{backend, gateway("rt", 100)}, vip("backends: [10.1.0.6]"), vip("backends: [10.1.0.6, 10.1.0.5]"), "leads packets to a destination that block/"},
		"a next hop":     {[]string{backend, gateway("rt", 100)}, vip("mode: direct, backends: [10.1.0.6]"), vip("mode: direct, backends: [10.1.0.5]"), "leads packets to"},
		"an IPv6 hop":    {[]string{deny(900, `"fd00::5"`)}, web(rule("ip6", "flags.nexthop = 1; xxreg1 = fd00::6; next;")), web(rule("ip6", "flags.nexthop = 1; xxreg1 = fd00::5; next;")), "leads packets to"},
		"a port":         {[]string{firewall("default: allow, rules: [{action: deny, protocol: tcp, ports: 22}]")}, vip("backends: ['10.1.0.5:8080']"), vip("backends: ['10.1.0.5:22']"), "leads packets to"},
		"an in_port":     {[]string{firewall("default: allow, rules: [{action: deny, in_port: p1, to: 10.1.0.5}]")}, "", vip("backends: [10.1.0.5]"), "leads packets to"},
		"a wide deny":    {[]string{firewall("default: allow, rules: [{action: allow, to: 10.9.0.1}, {action: deny, to: 10.0.0.0/8}]")}, "", vip("backends: [10.1.0.5]"), "leads packets to"},
		"a reject":       {[]string{firewall("default: allow, rules: [{action: reject, to: 10.1.0.5}]")}, "", vip("backends: [10.1.0.5]"), "leads packets to"},
		"a raw rewrite":  {[]string{backend}, web(rule(toVIP, "ip4.dst = 10.1.0.6; "+out)), web(rule(toVIP, "ip4.dst = 10.1.0.5; "+out)), "leads packets to"},
		"a copy":         {[]string{backend}, "", web(rule(toVIP, "reg1 = 10.1.0.5; next;"), rule(toVIP, "ip4.dst = reg1; next;", "stage: 1")), "leads packets to"},
		"a new source":   {[]string{firewall("default: allow, rules: [{action: deny, from: 10.0.0.1, to: 10.1.0.5}]")}, "", web(rule(toVIP, "ip4.src = 10.0.0.2; ip4.dst = 10.1.0.5; next;")), "leads packets to"},
		"via the source": {[]string{backend}, "", web(rule(toVIP, "ip4.src = 10.1.0.5; ip4.dst = ip4.src; next;")), "leads packets to"},
		"a clone":        {[]string{backend}, "", web(rule(toVIP, "clone { ip4.dst = 10.1.0.5; "+out+" }; next;")), "cannot be followed"},
		"a later deny":   {[]string{deny(100, "10.1.0.5")}, "", web(rule(toVIP, "ip4.dst = 10.1.0.5; "+out)), "leads packets to"},
		"a mirror":       {[]string{deny(100, "10.1.0.5")}, "", web(rule("ip4", "clone { "+out+" }; next;", "override: true")), "before block/"},
		"override of a deny": {
			[]string{deny(100, "10.1.0.5")}, web(rule(toVIP, out, "override: true")), web(rule("ip4", out, "override: true")), "takes packets from block/"},
		"override of a route": {[]string{raw("ops", 100, forwarding)}, "", web(rule("ip4", `outport = "p2"; output;`, "override: true")), "takes packets from ops/"},
		"after": {
			[]string{raw("ops", 100, rule("ip4.src == 10.0.0.1", "drop;"), `after: ["*"]`)}, web(rule(toVIP, "ct_dnat(10.1.0.5);")),
			web(rule("udp && ip4", "ip4.src = 10.0.0.2; next;")), "no longer drops"},
		"a register": {
			[]string{raw("ops", 100, rule("reg1 == 1", "next;")+","+rule("ip4", "drop;"), `after: ["*"]`, "shadowed: keep")}, "",
			web(rule("tcp", "reg1 = 1; next;")), "no longer drops"},
		"a mark": {
			[]string{raw("ops", 900, rule("tcp.dst == 22 && ct_mark == 0", "drop;"))}, web(rule("udp", "ct_commit(ct_label=1); next;")),
			web(rule("tcp", "ct_commit(ct_mark=1/1); next;")), "writes a mark"},
		"a zone": {[]string{gateway("rt", 100)}, "", gateway("web-rt", 250), "shares a conntrack zone"},
		"a removed shield": {
			[]string{backend}, web(rule(toVIP, "drop;"), rule("ip4.dst == 10.9.0.0/24", "drop;"), rule(toVIP, "ip4.dst = 10.1.0.5; next;", "stage: 1")),
			web(rule(toVIP, "ip4.dst = 10.1.0.5; next;", "stage: 1")), "leads packets to"},
		"a removal that breaks an expectation": {nil, web(forwarding), "", "ops/up expects"},
		"an expectation broken by a copy": {
			[]string{raw("ops", 100, "", "expect: [{id: shut, match: udp, drop: true}]")}, "", web(rule("udp", "clone { "+out+" }; next;")), `ops/shut expects drop, but web-a/1 ends a packet with output to "p1"`},
		"a deny upstream": {[]string{
			firewall("default: allow, rules: [{action: deny, in_port: guests, to: 10.1.0.5}]", "switches: [edge]"),
			`{name: edge, module: switch, spec: {switch: "0x1", links: {up: {switch: "0x2", port: down}}}}`,
		}, "", strings.Replace(vip("backends: [10.1.0.5]"), "spec:", `switches: ["0x2"], spec:`, 1), "leads packets to"},

		"allowed: behind a default deny": {[]string{firewall("default: deny, rules: [{action: allow, to: 10.9.0.0/16}]"), gateway("rt", 100)}, "", vip("backends: [10.1.0.5]"), ""},
		"allowed: another port":          {[]string{firewall("default: allow, rules: [{action: deny, to: 10.1.0.5, protocol: tcp, ports: 22}]")}, "", vip("backends: [10.1.0.5]"), ""},
		"allowed: a deny of its own":     {[]string{gateway("rt", 100)}, "", strings.Replace(deny(250, "10.1.0.5"), "block", "web-block", 1), ""},
		"allowed: a reject of its own":   {[]string{gateway("rt", 100)}, "", strings.NewReplacer("block", "web-block", "deny", "reject").Replace(deny(250, "10.1.0.5")), ""},
		"allowed: a router with SNAT":    {[]string{firewall("default: allow, rules: [{action: deny, to: 10.1.0.5}, {action: deny, from: 192.0.2.2}]")}, "", gateway("web-rt", 250), ""},
		"allowed: health checks": {
			[]string{backend, gateway("rt", 100)}, "", vip("backends: [10.1.0.6], health: {source: 10.1.0.200, ports: p2}"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, token := newRig(t, 0), team(t, "web", 200)
			if c.admin != nil {
				r.accepted(r.Apply(t.Context(), documents(c.admin...)))
			}
			if c.first != "" {
				r.accepted(r.Apply(token, file(c.first)))
			}
			then := file(c.then)
			if c.then == "" {
				r.accepted(r.put(raw("ops", 100, "", expectation)))
				then = Request{Delete: []string{"web-a"}}
			}
			if c.says == "" {
				r.accepted(r.Apply(token, then))
				return
			}
			for _, submit := range []func(context.Context, Request) (*client.Report, error){r.Plan, r.Apply} {
				verdict, err := submit(token, then)
				require.NoError(t, err)
				require.False(t, verdict.Accepted, verdict.Findings)
				require.Contains(t, verdict.Findings[0].Message, c.says)
			}
			// Two such routers have other errors too, and an expectation binds an admin as well.
			if then.Force = c.then == ""; name != "a zone" && name != "an expectation broken by a copy" {
				r.accepted(r.Apply(t.Context(), then))
			}
		})
	}
}

func TestABypassThatAnAdminHasLetStandDoesNotBlockItsToken(t *testing.T) {
	t.Parallel()
	r, token := newRig(t, 0), team(t, "web", 200)
	first := r.accepted(r.Apply(token, file(vip("backends: [10.1.0.5]")))).Revision
	r.accepted(r.put(deny(900, "10.1.0.5")))
	both := r.accepted(r.Apply(token, file(vip("backends: [10.1.0.5]}, {vip: 10.9.0.2, port: 80, backends: [10.1.0.6]")))).Revision
	r.accepted(r.Apply(token, file(vip("backends: [10.1.0.6]"))))

	verdict, err := r.Rollback(token, both)
	require.NoError(t, err)
	require.False(t, verdict.Accepted, "a rollback brings it back no more than an apply")
	_, err = r.Rollback(token, first)
	require.ErrorContains(t, err, "may not change block")
}

func TestATokenCannotTakeATransactionOffItsSwitch(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	token := rights.With(t.Context(), client.Token{Name: "hosts", Role: client.TokenLimited, Modules: []string{"switch"}})
	edge := func(id string) Request { return file(`{name: edge, module: switch, spec: {switch: "` + id + `"}}`) }
	r.accepted(r.Apply(token, edge("0x1")))
	r.accepted(r.Apply(token, edge("0x2")))
	r.accepted(r.put(firewall("default: deny", "switches: [edge]")))
	for _, request := range []Request{edge("0x3"), {Delete: []string{"edge"}}} {
		_, err := r.Apply(token, request)
		require.ErrorContains(t, err, "would take block off switch 0000000000000002")
	}
	r.accepted(r.Apply(t.Context(), edge("0x3")))
}
