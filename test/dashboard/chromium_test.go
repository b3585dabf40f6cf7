package dashboard_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func startChromium(t *testing.T) browser {
	ovstest.Need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(ovstest.Tool("chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("process-per-site", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	ctx, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	require.NoError(t, chromedp.Do(ctx))
	return func(t *testing.T) tab { return newChromiumTab(ctx, t) }
}

type chromiumTab struct {
	t   *testing.T
	ctx context.Context
}

func newChromiumTab(browser context.Context, t *testing.T) tab {
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(false))
	require.NoError(t, chromedp.Do(ctx))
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
	// A tab behind another would be hidden, and the dashboard would rest.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	return chromiumTab{t, ctx}
}

func (c chromiumTab) do(action chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	require.NoError(c.t, chromedp.Do(ctx, action))
}

func (c chromiumTab) open(address string) { c.do(chromedp.Navigate(address)) }

func (c chromiumTab) resize(width, height int64) { c.do(chromedp.EmulateViewport(width, height)) }

func (c chromiumTab) clickAt(x, y int) { c.do(chromedp.MouseClickXY(float64(x), float64(y))) }

func (c chromiumTab) run(script string) (json.RawMessage, error) {
	text, err := chromedp.Run(c.ctx, chromedp.Evaluate[string](script))
	return json.RawMessage(text), err
}

func (c chromiumTab) strike(k key) {
	event := input.DispatchKeyEventParams{Key: k.name, Text: k.text, WindowsVirtualKeyCode: k.code}
	if k.control {
		event.Modifiers, event.Text = 2, ""
	}
	for _, event.Type = range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
		_, err := chromedp.Call(c.ctx, input.DispatchKeyEvent, event)
		require.NoError(c.t, err)
	}
}

func (c chromiumTab) prefer(scheme string) {
	_, err := chromedp.Call(c.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	require.NoError(c.t, err)
}
