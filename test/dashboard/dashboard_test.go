package dashboard_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const (
	kinds    = ".rejection > summary .kind"
	unfolded = ".rejection[open] "
	ruleRows = ".rules td:first-child > .name"
	liveLink = `section header a[href^="#/trace"]`
)

func TestDashboard(t *testing.T) {
	tests := map[string]func(*testing.T, browser){
		"Rejections":                      testRejections,
		"ChainAndRules":                   testChainAndRules,
		"LongListsArePaged":               testLongListsArePaged,
		"TraceAndPlan":                    testTraceAndPlan,
		"AWitnessIsTracedOverLinks":       testAWitnessIsTracedOverLinks,
		"UsersTextStaysText":              testUsersTextStaysText,
		"SigningInAndLosingTheController": testSigningInAndLosingTheController,
		"ThemesAndNarrowScreens":          testThemesAndNarrowScreens,
		"NeutronsConflictsAreLogged":      testNeutronsConflictsAreLogged,
		"TheLogOnEtcd":                    testTheLogOnEtcd,
		"AWitnessLeadsThroughItsChange":   testAWitnessLeadsThroughItsChange,
		"BackLeadsToTheSamePlace":         testBackLeadsToTheSamePlace,
		"BeforeAnySwitch":                 testBeforeAnySwitch,
		"AnOldVerdictIsMarked":            testAnOldVerdictIsMarked,
		"TheBoxesShowWhatIsInForce":       testTheBoxesShowWhatIsInForce,
		"FiltersAgree":                    testFiltersAgree,
		"AStandingErrorLeadsToItsRule":    testAStandingErrorLeadsToItsRule,
		"EventsAndServices":               testEventsAndServices,
		"ARollOut":                        testARollOut,
		"ARejectionForAnUnknownSwitch":    testARejectionForAnUnknownSwitch,
	}
	for name, start := range map[string]func(*testing.T) browser{"Chromium": startChromium, "Firefox": startFirefox} {
		t.Run(name, func(t *testing.T) {
			b := start(t)
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(t, b)
				})
			}
		})
	}
}

func testRejections(t *testing.T, b browser) {
	s := newSite(t)
	p := b.signIn(t, s.URL, s.readOnlyToken())
	p.shows(".empty h2", "Nothing has been rejected")

	s.reject("scrubber.yaml")
	p.shows(kinds, "intersection")
	p.shows(unfolded+".versus thead .name", "routes/server1", "scrubber/dns")
	p.shows(unfolded+".versus mark", "ip4.dst == 10.0.1.1", "ip4.dst == 10.0.1.0/24")
	p.shows(".author, .where, .change", "scrubber flows", "admin", "edge")
	p.mentions(".advice", `add "fallback: true" to scrubber/dns`)

	// What the reader has done outlasts a live update.
	p.click(".rejection > summary")
	s.reject("canary.yaml", "balancer-first.yaml")
	p.shows(kinds, "dependency", "shadowing", "intersection")
	assert.Equal(t, "1 false", evaluate[string](p, `const e = document.activeElement.parentElement; return e.dataset.key + " " + e.open`))
	p.shows(".legend li", "dependency1", "intersection1", "shadowing1")

	p.choose("switch", "core")
	p.shows(kinds, "dependency", "shadowing")
	p.choose("kind", "shadowing")
	p.shows(kinds, "shadowing")
	p.choose("module", "lb")
	p.shows(".empty h2", "No rejection matches")
	p.click(".empty a")
	p.shows(kinds, "dependency", "shadowing", "intersection")
	p.press("/")
	p.paste("udp.dst scrubber")
	p.shows(kinds, "intersection")

	// The address keeps the filter, and the tab keeps the token.
	p.reload()
	p.shows(kinds, "intersection")
	p.click(unfolded + ".witness")
	p.shows("h1", "Trace")
	p.shows("section h2", "The finding", "The way through the rejected change")
	p.shows(".end strong", "Output to s1")

	_, err := s.Client.DeleteToken(t.Context(), "viewer")
	require.NoError(t, err)
	p.shows("h1", "Sign in")
}

func testChainAndRules(t *testing.T, b browser) {
	s := newSite(t)
	p := b.signIn(t, s.URL+"/#/chain", s.readOnlyToken())
	p.shows(".transaction h3", "fw", "audit", "web", "routes")
	p.mentions(".finding-line", "fw/old-console is never hit")
	p.shows(".grid td", "fw/no-telnet", "audit/no-telnet", "2")

	require.Empty(t, s.edge.Send("uplink", ovstest.TCP(guest, service, 1000, 80, ovstest.SYN)))
	require.Len(t, s.edge.Send("uplink", ovstest.TCP(visitor, service, 1000, 80, ovstest.SYN)), 1)
	p.shows(".traffic + .figure", "2 packets", "2 packets", "1 packet", "1 packet")

	p.click(`[data-key="fw"] a[href*="never-hit"]`)
	p.shows(ruleRows, "fw/no-telnet", "fw/ssh", "fw/dns", "fw/ping", "fw/default")
	p.choose("only", "All rules")
	p.shows(`[data-key="fw/block-guests"] :is(.badge, [data-label="hits"])`, "in use", "1 60 B")
	p.shows(`[data-key="fw/old-console"] .badge`, "dormant")
	p.choose("transaction", "All transactions")
	for port := range uint16(3) {
		s.edge.Send("uplink", ovstest.TCP(visitor, service, 2000+port, 23, ovstest.SYN))
	}
	p.press("/")
	p.paste("drop")
	p.choose("sort", "Most hits first")
	p.shows(".rules tr:nth-child(-n + 2) > td:first-child > .name", "fw/no-telnet", "fw/block-guests")
	p.choose("switch", "core")
	p.shows(`[data-key="fw/block-guests"] .badge`, "never hit")

	// The choice of a switch outlasts a view that has none.
	p.strike(escape)
	p.press("5")
	p.shows("h1", "Plan")
	p.press("2")
	p.shows("h1", "Chain")
	p.isOn("core")
	p.mentions(".notice", "Rules name ports that core lacks")
	s.lab.Vsctl("del-controller", "core")
	p.mentions(".notice", "core is away")
	p.shows("#health .badge", "1 of 2 switches")

	stranger := s.lab.Bridge("old", ovstest.BridgeOptions{DatapathID: 3, Description: "old"})
	s.lab.Vsctl("set-controller", "old", "unix:"+s.lab.Path("nobody")) // The first controller wipes the flows.
	stranger.Ofctl("add-flow", "ip,actions=drop")
	stranger.Connect(s.Server.OpenFlowAddr())
	p.mentions(".notice", "old runs no chain")
	p.mentions("#health", "1 to adopt")
}

func testLongListsArePaged(t *testing.T, b browser) {
	c := e2e.Start(t)
	var doc strings.Builder
	doc.WriteString("name: big\nmodule: flows\npriority: 9\nrules:\n")
	for i := range 2000 {
		fmt.Fprintf(&doc, "- {id: r%d, match: tcp.dst == %d, actions: drop;}\n", i, 10000+i)
	}
	c.Apply(doc.String())
	for range 26 {
		_, err := c.Try(document(t, "canary.yaml"))
		require.NoError(t, err)
	}

	p := b.signIn(t, c.URL, c.Server.Token())
	p.shows(".pager span", "1–25 of 26")
	p.click(".pager a[href]")
	p.shows(kinds, "shadowing")
	p.shows(".pager span", "26–26 of 26")
	p.visit("#/rejections")
	p.shows(".pager span", "1–25 of 26")
	p.visit("#/rejections?before=1")
	p.shows(".pager span", "26–26 of 26")

	p.press("3")
	p.shows(".pager span", "1–50 of 2,000")
	p.click(".pager a[href]")
	p.shows(".pager span", "51–100 of 2,000")
	assert.Len(t, p.texts(ruleRows), 50)
	p.visit("#/rules?offset=5000")
	p.shows(".pager span", "1,951–2,000 of 2,000")
	p.press("/")
	p.press("11999")
	p.shows(ruleRows, "big/r1999")
}

func testTraceAndPlan(t *testing.T, b browser) {
	s := newSite(t)
	p := b.signIn(t, s.URL, s.readOnlyToken())
	p.press("4")
	p.shows(".empty h2", "Type a packet, or click a witness")
	p.press("/")
	p.paste("ip4.dst == 10.0.9.9 && tcp.dts == 80")
	p.strike(enter)
	p.mentions(".notice.error", `did you mean "tcp.dst"`)
	p.paste("ip4.dst == 10.0.9.9 && tcp.dst == 80")
	p.strike(enter)
	p.shows(".step a", "fw/web", "web/http", "routes/server1", "web/http", "routes/server2")
	p.shows(".end strong", "Output to s1", "Output to s2")
	p.mentions(".edits", "ip4.dst = 10.0.1.2")

	p.strike(escape)
	p.press("5")
	p.plan(document(t, "balancer-first.yaml"))
	p.mentions(".notice.error", "Would be rejected")
	p.shows(".fold[open] .versus mark", "ip4.dst == 10.0.9.9", "ip4.dst == 10.0.9.9", "ct_lb(backends=10.0.1.1, 10.0.1.2);")

	p.plan("name: ban\nmodule: flows\npriority: 500\nrules:\n- {id: one, match: ip4.src == 10.0.0.7, actions: drop;, override: true}")
	p.mentions(".notice.ok", "Would be accepted. The change is to add ban (flows, priority 500).")
	p.shows(".diff .added .name", "ban/one")
	p.mentions(".shifts", "drop ban/one")

	p.plan("name: ban\nmodule: flows\npriority: 500\nrulez: []")
	p.mentions(".notice.error", "Line 4")

	summary, err := s.Client.Summary(t.Context())
	require.NoError(t, err)
	assert.Equal(t, client.Summary{Revision: 1, Switches: 2, Connected: 2, Warnings: 1}, *summary, "plans change nothing, and leave no rejection")
}

func testAWitnessIsTracedOverLinks(t *testing.T, b browser) {
	lab, c := ovstest.Start(t), e2e.Start(t)
	c.Attach(lab.Bridge("core", ovstest.BridgeOptions{DatapathID: 1, Description: "core"}), lab.Bridge("edge", ovstest.BridgeOptions{DatapathID: 2, Description: "edge"}))
	const example = "../../../examples/two-bridges/"
	c.Apply(document(t, example+"chain.yaml"))
	_, err := c.Try(document(t, example+"swapped.yaml"))
	require.NoError(t, err)

	p := b.signIn(t, c.URL, c.Server.Token())
	p.mentions(unfolded+".facts", "entering edge")
	p.click(unfolded + ".witness")
	p.click(liveLink)
	p.shows("section h2", "The way through the live chain")
	p.shows(".end strong", "Dropped on switch edge")
	p.press("/")
	p.paste(`inport == "client" && ip4.dst == 10.0.1.1`)
	p.strike(enter)
	p.shows(".hop, .end strong", "switch edge", "switch core", "Output to server1 on switch core")
}

func testUsersTextStaysText(t *testing.T, b browser) {
	const name, id = `<img src=x onerror=alert(1)>&amp;"'#?%`, `<b>bold&only=shared`
	c := e2e.Start(t)
	c.Attach(ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Description: "<b>sw</b>"}))
	rule := fmt.Sprintf(`{id: %q, match: 'inport == "<b>&& (p"', actions: drop;}`, id)
	doc := fmt.Sprintf("name: %q\nmodule: flows\npriority: 1\nrules:\n- %s\n", name, rule)
	c.Apply(doc)
	conflicting := doc + `- {match: 'inport == "<b>&& (p"', actions: next;}`
	_, err := c.Client.Apply(t.Context(), client.Change{Files: []client.File{{Name: "<b>file</b>", Content: conflicting}}})
	require.NoError(t, err)

	p := b.signIn(t, c.URL, c.Server.Token())
	noMarkup := func() {
		assert.Zero(t, evaluate[int](p, `return document.querySelectorAll("main :is(img, b)").length`))
	}
	ruleName := name + "/" + id
	p.mentions(".versus thead", ruleName)
	p.mentions(".versus thead", "<b>file</b>:5")
	p.shows(".versus mark", `inport == "<b>&& (p"`, `inport == "<b>&& (p"`)
	noMarkup()
	p.click(".witness")
	p.mentions(".step .name", ruleName)
	noMarkup()
	p.click(liveLink)
	p.shows(".step a", ruleName)
	noMarkup()
	p.click(".step a")
	p.shows(ruleRows, ruleName)
	noMarkup()
	p.press("2")
	p.shows(".transaction h3", name)
	p.isOn("<b>sw</b>")
	noMarkup()
	p.press("5")
	p.plan(conflicting)
	p.mentions(".finding-line", ruleName)
	noMarkup()
}

func testSigningInAndLosingTheController(t *testing.T, b browser) {
	c := e2e.Start(t)
	gate := newGate(t, c)
	p := b.newPage(t, gate.URL+"/behind/a/proxy/#/chain")
	p.shows("h1", "Sign in")
	p.press("wrong")
	p.strike(enter)
	p.mentions("#sign-in-problem", "the token is wrong")
	p.paste(" " + c.Server.Token() + " ")
	p.strike(enter)
	p.shows(".empty h2", "The chain is empty")
	p.shows("#health .badge", "no switch")

	gate.target.Store(nil)
	p.mentions("#outage", "No answer from the controller")
	p.shows(".empty h2", "The chain is empty")
	c.Restart()
	c.Apply(document(t, "site.yaml"))
	gate.leadTo(c)
	p.shows(".transaction h3", "fw", "audit", "web", "routes")
	p.shows("#outage")

	p.visit("#/rules?transaction=fx")
	p.mentions(".notice.error", `did you mean "fw"`)

	gate.stalled.Store(true)
	p.visit("#/rules?transaction=fw")
	p.mentions("#outage", "No answer from the controller")
	p.shows(".notice.error", "This page could not be loaded.")
	gate.stalled.Store(false)
	p.mentions(ruleRows, "fw/no-telnet")

	p.click("#sign-out")
	p.shows("h1", "Sign in")
	assert.Zero(t, evaluate[int](p, `return sessionStorage.length`))
}

func testThemesAndNarrowScreens(t *testing.T, b browser) {
	s := newSite(t)
	s.reject("balancer-first.yaml")
	p := b.signIn(t, s.URL, s.Server.Token())

	isDark := func() bool {
		return evaluate[bool](p, `return getComputedStyle(document.body).backgroundColor.match(/\d+/g).every((n) => n < 50)`)
	}
	if chromium, ok := p.tab.(chromiumTab); ok { // Firefox cannot be told what the system prefers.
		for _, scheme := range []string{"light", "dark"} {
			chromium.prefer(scheme)
			assert.Equal(t, scheme == "dark", isDark())
		}
	}
	wasDark := isDark()
	p.click("#theme")
	assert.NotEqual(t, wasDark, isDark())

	p.resize(340, 700)
	fits := func(what string) {
		assert.Empty(t, evaluate[[]string](p, `return [...document.querySelectorAll("body *")]
			.filter((e) => e.checkVisibility() && e.getBoundingClientRect().right > document.documentElement.clientWidth).map((e) => e.outerHTML.slice(0, 80))`), what)
	}
	for _, view := range [][2]string{
		{"#/chain", ".transaction"}, {"#/rules", ".rules"}, {"#/services", ".pacts"}, {"#/trace?packet=ip4.dst==10.0.9.9%26%26tcp.dst==80", ".ways"}, {"#/rejections", ".versus"},
	} {
		p.visit(view[0])
		p.mentions(view[1], "web")
		fits(view[0])
	}
	p.visit("#/plan")
	p.plan(strings.Replace(document(t, "site.yaml"), "/26", "/27", 1))
	p.mentions(".shifts", "fw/block-guests")
	fits("the plan")
}

func TestFilesNeedNoTokenAndAreRevalidated(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	get := func(path, header, value string) (*http.Response, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL+path, nil)
		require.NoError(t, err)
		request.Header.Set(header, value)
		response, err := c.Client.HTTP.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response, string(body)
	}
	page, body := get("/", "Accept", "text/html")
	assert.Contains(t, body, "<title>flowpact</title>")
	assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.Contains(t, page.Header.Get("Content-Security-Policy"), "require-trusted-types-for 'script'")
	assert.NotContains(t, page.Header.Get("Content-Security-Policy"), "unsafe")
	again, _ := get("/", "If-None-Match", page.Header.Get("ETag"))
	assert.Equal(t, http.StatusNotModified, again.StatusCode)
	_, body = get("/", "Accept", "application/json")
	assert.Contains(t, body, `"versions"`)
	for _, path := range []string{"/assets/", "/assets/views", "/assets/none.js"} {
		missing, _ := get(path, "Accept", "*/*")
		assert.Equal(t, http.StatusNotFound, missing.StatusCode, path)
	}
}
