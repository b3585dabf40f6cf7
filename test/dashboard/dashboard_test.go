package dashboard_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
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
)

func (p *page) plan(text string) {
	p.t.Helper()
	p.shows("h1", "Plan")
	p.press(kb.Escape)
	p.shortcut("/")
	p.paste(text)
	p.press(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl))
}

func TestRejections(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := signIn(t, s.URL, s.readOnlyToken())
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
	assert.Equal(t, "1 false", evaluate[string](p, `{ const e = document.activeElement.parentElement; e.dataset.key + " " + e.open }`))
	p.shows(".legend li", "dependency1", "intersection1", "shadowing1")

	p.choose("switch", "core")
	p.shows(kinds, "dependency", "shadowing")
	p.choose("kind", "shadowing")
	p.shows(kinds, "shadowing")
	p.choose("module", "lb")
	p.shows(".empty h2", "No rejection matches")
	p.click(".empty a")
	p.shows(kinds, "dependency", "shadowing", "intersection")
	p.shortcut("/")
	p.paste("udp.dst scrubber")
	p.shows(kinds, "intersection")

	// The address keeps the filter, and the tab keeps the token.
	run(p, chromedp.Reload())
	p.shows(kinds, "intersection")
	p.click(unfolded + ".witness")
	p.shows("h1", "Trace")
	p.shows(".end strong", "Output to s1")

	_, err := s.Client.DeleteToken(t.Context(), "viewer")
	require.NoError(t, err)
	p.shows("h1", "Sign in")
}

func TestChainAndRules(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := signIn(t, s.URL+"/#/chain", s.readOnlyToken())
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
	p.choose("switch", "core")
	p.shows(`[data-key="fw/block-guests"] .badge`, "never hit")

	p.shortcut("2")
	p.shows("h1", "Chain") // The page that is left has a switch to choose too.
	p.choose("switch", "core")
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

func TestLongListsArePaged(t *testing.T) {
	t.Parallel()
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

	p := signIn(t, c.URL, c.Server.Token())
	p.shows(".pager span", "25 of 26")
	p.click(".pager a[href]")
	p.shows(kinds, "shadowing")

	p.shortcut("3")
	p.shows(".pager span", "1–50 of 2,000")
	p.click(".pager a[href]")
	p.shows(".pager span", "51–100 of 2,000")
	assert.Len(t, p.texts(ruleRows), 50)
	p.shortcut("/")
	p.press("11999")
	p.shows(ruleRows, "big/r1999")
}

func TestTraceAndPlan(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := signIn(t, s.URL, s.readOnlyToken())
	p.shortcut("4")
	p.shows(".empty h2", "Type a packet, or click a witness")
	p.shortcut("/")
	p.paste("ip4.dst == 10.0.9.9 && tcp.dts == 80")
	p.press(kb.Enter)
	p.mentions(".notice.error", `did you mean "tcp.dst"`)
	p.paste("ip4.dst == 10.0.9.9 && tcp.dst == 80")
	p.press(kb.Enter)
	p.shows(".step a", "fw/web", "web/http", "routes/server1", "web/http", "routes/server2")
	p.shows(".end strong", "Output to s1", "Output to s2")
	p.mentions(".edits", "ip4.dst = 10.0.1.2")

	p.press(kb.Escape)
	p.shortcut("5")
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

func TestAWitnessIsTracedOverLinks(t *testing.T) {
	t.Parallel()
	lab, c := ovstest.Start(t), e2e.Start(t)
	c.Attach(lab.Bridge("core", ovstest.BridgeOptions{DatapathID: 1, Description: "core"}), lab.Bridge("edge", ovstest.BridgeOptions{DatapathID: 2, Description: "edge"}))
	const example = "../../../examples/two-bridges/"
	c.Apply(document(t, example+"chain.yaml"))
	_, err := c.Try(document(t, example+"swapped.yaml"))
	require.NoError(t, err)

	p := signIn(t, c.URL, c.Server.Token())
	p.mentions(unfolded+".facts", "entering edge")
	p.click(unfolded + ".witness")
	p.shows(".end strong", "Dropped on switch edge")
	p.shortcut("/")
	p.paste(`inport == "client" && ip4.dst == 10.0.1.1`)
	p.press(kb.Enter)
	p.shows(".hop, .end strong", "switch edge", "switch core", "Output to server1 on switch core")
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	const name, id = `<img src=x onerror=alert(1)>&amp;"'#?%`, `<b>bold&only=shared`
	c := e2e.Start(t)
	c.Attach(ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Description: "<b>sw</b>"}))
	rule := fmt.Sprintf(`{id: %q, match: 'inport == "<b>&& (p"', actions: drop;}`, id)
	doc := fmt.Sprintf("name: %q\nmodule: flows\npriority: 1\nrules:\n- %s\n", name, rule)
	c.Apply(doc)
	conflicting := doc + `- {match: 'inport == "<b>&& (p"', actions: next;}`
	_, err := c.Client.Apply(t.Context(), client.Change{Files: []client.File{{Name: "<b>file</b>", Content: conflicting}}})
	require.NoError(t, err)

	p := signIn(t, c.URL, c.Server.Token())
	noMarkup := func() { assert.Zero(t, evaluate[int](p, `document.querySelectorAll("main :is(img, b)").length`)) }
	ruleName := name + "/" + id
	p.mentions(".versus thead", ruleName)
	p.mentions(".versus thead", "<b>file</b>:5")
	p.shows(".versus mark", `inport == "<b>&& (p"`, `inport == "<b>&& (p"`)
	noMarkup()
	p.click(".witness")
	p.shows(".step a", ruleName)
	noMarkup()
	p.click(".step a")
	p.shows(ruleRows, ruleName)
	noMarkup()
	p.shortcut("2")
	p.shows(".transaction h3, select", "<b>sw</b>", name)
	noMarkup()
	p.shortcut("5")
	p.plan(conflicting)
	p.mentions(".finding-line", ruleName)
	noMarkup()
}

func TestSigningInAndLosingTheController(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	gate := newGate(t, c)
	p := newPage(t)
	run(p, chromedp.Navigate(gate.URL+"/behind/a/proxy/#/chain"))
	p.shows("h1", "Sign in")
	p.press("wrong" + kb.Enter)
	p.mentions("#sign-in-problem", "the token is wrong")
	p.paste(" " + c.Server.Token() + " ")
	p.press(kb.Enter)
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

	_, err := chromedp.RunResponse(p.ctx, chromedp.Click(chromedp.ID("sign-out")))
	require.NoError(t, err)
	p.shows("h1", "Sign in")
	assert.Zero(t, evaluate[int](p, `sessionStorage.length`))
}

func TestThemesAndNarrowScreens(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.reject("balancer-first.yaml")
	p := signIn(t, s.URL, s.Server.Token())

	isDark := func() bool {
		return evaluate[bool](p, `getComputedStyle(document.body).backgroundColor.match(/\d+/g).every((n) => n < 50)`)
	}
	for _, scheme := range []string{"light", "dark"} {
		call(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		assert.Equal(t, scheme == "dark", isDark())
	}
	p.click("#theme")
	assert.False(t, isDark())

	run(p, chromedp.EmulateViewport(340, 700))
	fits := func(what string) {
		assert.Empty(t, evaluate[[]string](p, `[...document.querySelectorAll("body *")]
			.filter((e) => e.checkVisibility() && e.getBoundingClientRect().right > document.documentElement.clientWidth).map((e) => e.outerHTML.slice(0, 80))`), what)
	}
	for _, view := range [][2]string{
		{"#/chain", ".transaction"}, {"#/rules", ".rules"}, {"#/trace?packet=ip4.dst==10.0.9.9%26%26tcp.dst==80", ".ways"}, {"#/rejections", ".versus"},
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
