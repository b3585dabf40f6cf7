package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func testAWitnessLeadsThroughItsChange(t *testing.T, b browser) {
	s := newSite(t)
	s.reject("balancer-first.yaml")
	p := b.signIn(t, s.URL, s.readOnlyToken())
	// In the change, the balancer comes first. In the live chain, the firewall does.
	entersBy := func(transaction string) {
		p.until(".step > :first-child .name", "start with "+transaction, func(seen []string) bool { return len(seen) > 0 && seen[0] == transaction })
	}
	p.click(unfolded + ".witness")
	entersBy("web")
	p.shows(".versus thead .name", "web/http", "fw/web")
	p.mentions(".step .remark", "fw/web misses packets")
	p.click(liveLink)
	entersBy("fw")

	p.press("5")
	p.plan(document(t, "balancer-first.yaml"))
	p.click(".fold[open] .witness")
	p.shows("section h2", "The finding", "The way through the planned change")
	entersBy("web")
	p.reload()
	p.shows(".empty h2", "The plan is not in this tab")
}

func testBackLeadsToTheSamePlace(t *testing.T, b browser) {
	s := newSite(t)
	for range 24 {
		s.reject("canary.yaml")
	}
	p := b.signIn(t, s.URL, s.readOnlyToken())
	const old, link = `.rejection[data-key="2"] `, ".rejection[open] .permalink"
	p.click(".rejection[open] > summary")
	p.click(old + "> summary")
	p.shows(link, "Rejection 2")
	top := evaluate[float64](p, `document.querySelector(%q).scrollIntoView(); return scrollY`, old+".witness")
	require.Positive(t, top)
	p.click(old + ".witness")
	p.shows("section h2", "The finding", "The way through the rejected change")
	p.back()
	p.shows(link, "Rejection 2")
	assert.InDelta(t, top, evaluate[float64](p, `return scrollY`), 1)

	shared := b.signIn(t, evaluate[string](p, `return document.querySelector(%q).href`, link), s.Server.Token())
	shared.shows(kinds, "shadowing")
	shared.shows(link, "Rejection 2")
	shared.visit("#/rejections?id=99")
	shared.shows(".empty h2", "The log has no rejection 99")
}

func testBeforeAnySwitch(t *testing.T, b browser) {
	c := e2e.Start(t)
	var hosts []string
	for i := range 100 {
		hosts = append(hosts, fmt.Sprintf("10.1.%d.1", i))
	}
	c.Apply(`{name: one, module: flows, priority: 1, switches: [core], rules: {id: short, match: ip4, actions: drop;}}`,
		`{name: two, module: flows, priority: 1, switches: [edge], rules: {id: long, match: "ip4.src == {`+strings.Join(hosts, ", ")+`}", actions: drop;}}`)
	p := b.signIn(t, c.URL+"/#/chain", c.Server.Token())
	p.shows(".transaction h3", "one")
	p.mentions(".totals", "Rules never hit unknown")
	p.choose("switch", "edge (not yet seen)")
	p.shows(".transaction h3", "two")

	p.press("3")
	p.shows(ruleRows, "two/long")
	p.shows(`.rules :is(.badge, [data-label="hits"])`, "unknown")
	assert.NotContains(t, p.texts(".rules")[0], "10.1.99.1")
	p.click(".long summary")
	p.mentions(".rules", "10.1.99.1")
	p.choose("only", "Never hit")
	p.shows(".empty h2", "Which rules were never hit is unknown")
}

func testAnOldVerdictIsMarked(t *testing.T, b browser) {
	s := newSite(t)
	p := b.signIn(t, s.URL+"/#/plan", s.readOnlyToken())
	p.plan(strings.Replace(document(t, "site.yaml"), "/26", "/27", 1))
	p.mentions(".notice.ok", "Would be accepted")
	p.shows(".edits-to li", "~ spec.rules[block-guests].from 10.0.0.64/26 10.0.0.64/27")
	p.press("#")
	p.shows(".notice", "This verdict is old. The documents have been edited since. Plan again.")
	p.strike(controlEnter)
	p.mentions(".notice.ok", "Would be accepted")
	s.Delete("audit")
	p.shows(".notice", "This verdict is old. The chain has changed since. Plan again.")
}

func testTheBoxesShowWhatIsInForce(t *testing.T, b browser) {
	s := newSite(t)
	p := b.signIn(t, s.URL+"/#/rules", s.readOnlyToken())
	p.mentions(ruleRows, "fw/ssh")
	p.press("/server2")
	p.shows(ruleRows, "routes/server2")
	p.strike(escape)
	p.shows("input[name=search]", "server2")
	p.press("3")
	p.mentions(ruleRows, "fw/ssh")
	p.shows("input[name=search]", "")

	p.visit("#/trace?packet=udp")
	p.shows("input[name=packet]", "udp")
	p.press("/")
	p.paste("never submitted")
	p.visit("#/trace?packet=udp&switch=core")
	p.shows("input[name=packet]", "udp")
	p.visit("#/trace?packet=arp")
	p.shows("input[name=packet]", "arp")
	p.back()
	p.shows("input[name=packet]", "udp")
	p.isOn("core")
}

func testFiltersAgree(t *testing.T, b browser) {
	s := newSite(t)
	both, err := s.Try(document(t, "scrubber.yaml"), document(t, "canary.yaml"))
	require.NoError(t, err)
	require.False(t, both.Accepted)
	p := b.signIn(t, s.URL, s.readOnlyToken())
	for name, kind := range map[string]string{"edge": "intersection", "core": "shadowing"} {
		p.choose("switch", name)
		p.shows(kinds+", .legend li", kind+"1", kind)
		p.mentions("section header", "1 rejected change")
	}
	p.choose("switch", "edge")
	p.choose("kind", "shadowing")
	p.shows(".empty h2", "No rejection matches")
}

func testAStandingErrorLeadsToItsRule(t *testing.T, b browser) {
	s := newSite(t)
	s.Apply(`{name: promise, module: flows, priority: 1, switches: [core], rules: [], expect: {id: web, in_port: uplink, from: 10.0.0.1, to: 10.0.1.1, protocol: udp, ports: 53, output: s1}}`)
	report, err := s.Client.Apply(t.Context(), client.Change{Delete: []string{"routes"}, Force: true})
	require.NoError(t, err)
	require.True(t, report.Accepted)
	p := b.signIn(t, s.URL, s.readOnlyToken())
	p.click("#health .badge.error")
	p.mentions(ruleRows, "promise/web")
	p.isOn("core")

	p.press("7")
	p.choose("kind", "expectation")
	p.shows(".pacts > tbody > tr:not(.detail) :is(.name, .badge)", "promise/web", "broken")
	p.mentions(".detail", "promise/web expects")
}

func testEventsAndServices(t *testing.T, b browser) {
	s := newSite(t)
	s.Apply(`{name: watch, module: firewall, priority: 400, spec: {default: allow, dynamic_sets: {ban: {within: 10.0.0.0/24}}, rules: {id: ban, action: deny, from: $ban, log: true}}}`)
	p := b.signIn(t, s.URL+"/#/events", s.readOnlyToken())
	p.shows(".empty h2", "There are no events")
	_, err := s.Client.ChangeMembers(t.Context(), client.MemberChange{Set: "watch/ban", Add: []string{"10.0.0.66"}})
	require.NoError(t, err)
	require.Empty(t, s.edge.Send("uplink", ovstest.TCP(guest, service, 1000, 80, ovstest.SYN)))
	p.shows(".events td:not(:first-child)", "drop", "watch/ban", "tcp 10.0.0.66:1000 > 10.0.9.9:80", "edge, from uplink")
	p.press("/fw")
	p.shows(".empty h2", "No event matches")
	p.click(".empty a")
	p.click(`.events a[href^="#/trace"]`)
	p.shows(".step a", "watch/ban")

	p.press("2")
	p.shows(".report li", "$ban 1 member")

	require.Len(t, s.edge.Send("uplink", ovstest.TCP(visitor, service, 1000, 80, ovstest.SYN)), 1)
	p.press("7")
	p.choose("kind", "service")
	p.shows(".pacts :is(.name, .badge, .backend code)", "web/http", "holds", "10.0.1.1", "10.0.1.2")
	p.mentions(".backend", "1 packet")
	p.choose("troubled", "In trouble")
	p.shows(".empty h2", "Nothing matches")
}

func testARollOut(t *testing.T, b browser) {
	const gate = `{name: gate, module: firewall, priority: 400, %s spec: {default: allow, rules: {id: shut, action: reject, to: 10.0.9.9, log: true}}}`
	s := newSite(t)
	s.Apply(fmt.Sprintf(gate, "mode: audit,"))
	require.Len(t, s.edge.Send("uplink", ovstest.TCP(visitor, service, 1000, 80, ovstest.SYN)), 1)
	p := b.signIn(t, s.URL+"/#/events", s.readOnlyToken())
	p.shows(".events .badge", "audit")
	p.press("2")
	p.mentions(`[data-key="gate"] .badges`, "audit: drops nothing")

	p.click(`#tabs a[href^="#/plan"]`)
	p.plan(fmt.Sprintf(gate, ""))
	p.mentions(".enforced li", "1 event gate/shut")
	p.mentions(".services li", "web/http becomes unreachable for every client")

	change := e2e.Change(fmt.Sprintf(gate, ""))
	change.ConfirmSeconds = 3600
	_, err := s.Client.Apply(t.Context(), change)
	require.NoError(t, err)
	p.mentions("#health", "1 change on trial")
	p.click(`#tabs a[href^="#/events"]`)
	p.click(`.events a[href^="#/trace"]`)
	p.mentions(".end.error strong", "Refused.")
}

func testARejectionForAnUnknownSwitch(t *testing.T, b browser) {
	s := newSite(t)
	report, err := s.Try(`{name: past, module: flows, priority: 400, switches: [later], rules: {match: ip4, actions: 'outport = "s1"; output;'}}`)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	p := b.signIn(t, s.URL, s.readOnlyToken())
	p.click(unfolded + ".witness")
	p.shows("section h2", "The finding", "The way through the rejected change")
	p.click(`section a[href^="#/trace"]`)
	p.shows("section h2", "The way through the live chain")
	p.press("2")
	p.shows(".transaction h3", "fw", "audit", "web", "routes")
}
