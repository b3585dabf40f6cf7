// Package dashboard_test drives the dashboard in Chromium.
package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// patience is for a machine that is busy with other tests.
const patience = 2 * time.Minute

// browser is the one Chromium of all tests.
var browser struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func startBrowser() {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(ovstest.Tool("chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("process-per-site", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	browser.ctx, browser.stop = ctx, func() {
		stop()
		stopAllocator()
	}
	browser.err = chromedp.Do(ctx)
}

// A page is a tab. Each controller has its own port, and so its own storage. Its methods fail the test on any error.
type page struct {
	t   *testing.T
	ctx context.Context
}

// newPage fails the test if the page ever throws, or breaks its security policy.
func newPage(t *testing.T) *page {
	t.Helper()
	ovstest.Need(t, "chromium")
	browser.once.Do(startBrowser)
	require.NoError(t, browser.err)
	ctx, closeTab := chromedp.NewContext(browser.ctx, chromedp.WithNewWindow(false))
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs each status above 399, and tests ask for some.
			if !strings.HasPrefix(message.Text, "Failed to load resource") {
				assert.NotContains(t, []chromedp.ConsoleType{chromedp.ConsoleError, chromedp.ConsoleException}, message.Type, message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
	})
	p := &page{t, ctx}
	// A tab behind another would be hidden, and the dashboard would rest.
	call(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return p
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(p.t, err)
	return result
}

func call[P, R any](p *page, command cdp.Command[P, R], params P) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, command, params)
	require.NoError(p.t, err)
}

func evaluate[T any](p *page, format string, args ...any) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// texts returns what a reader sees of the visible elements that a selector chooses.
func (p *page) texts(selector string) []string {
	p.t.Helper()
	return evaluate[[]string](p, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility())
		.map((e) => e.innerText.replace(/\s+/g, " ").trim())`, selector)
}

// shows waits until the elements that a selector chooses have these texts, and no others.
func (p *page) shows(selector string, texts ...string) {
	p.t.Helper()
	p.until(selector, fmt.Sprintf("be %q", texts), func(seen []string) bool { return fmt.Sprintf("%q", seen) == fmt.Sprintf("%q", texts) })
}

// mentions waits until the elements that a selector chooses have a text among theirs.
func (p *page) mentions(selector, text string) {
	p.t.Helper()
	p.until(selector, fmt.Sprintf("mention %q", text), func(seen []string) bool { return strings.Contains(strings.Join(seen, "\n"), text) })
}

func (p *page) until(selector, what string, condition func([]string) bool) {
	p.t.Helper()
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); !condition(p.texts(selector)); <-poll.C {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s should %s, but is %q, on the page:\n%s", selector, what, p.texts(selector), p.texts("body"))
		}
	}
}

// click uses the mouse, on the first element that a selector chooses.
func (p *page) click(selector string) {
	p.t.Helper()
	run(p, chromedp.Click(chromedp.CSS(selector)))
}

// press types wherever the focus is.
func (p *page) press(keys string, options ...chromedp.KeyOption) {
	p.t.Helper()
	run(p, chromedp.KeyEvent(keys, options...))
}

// shortcut presses a key as a keyboard does: if the page takes it, it is not typed.
func (p *page) shortcut(key string) {
	p.t.Helper()
	call(p, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key})
	call(p, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyUp, Key: key})
}

// paste puts text in the place of what the focused box holds.
func (p *page) paste(text string) {
	p.t.Helper()
	evaluate[bool](p, `document.activeElement.select(), true`)
	call(p, input.InsertText, input.InsertTextParams{Text: text})
}

// choose picks the option of a select that has a label.
func (p *page) choose(name, label string) {
	p.t.Helper()
	ovstest.WaitFor(p.t, name+" to offer "+label, func() bool {
		return evaluate[bool](p, `{
			const select = document.querySelector("select[name=%s]"), option = [...select.options].find((o) => o.text === %q);
			if (option) option.selected = true;
			!!option && ["input", "change"].every((type) => select.dispatchEvent(new Event(type, {bubbles: true})));
		}`, name, label)
	})
}

// visit goes to an address within the page, as a link would.
func (p *page) visit(address string) {
	p.t.Helper()
	evaluate[string](p, `location.hash = %q`, address)
}
