package dashboard_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// Firefox looks up no name and stays offline, which leaves it loopback. Each window acts as if it had the focus.
const preferences = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("focusmanager.testmode", true);
`

// A firefox is driven by WebDriver BiDi, one command at a time.
type firefox struct {
	mu     sync.Mutex
	conn   *websocket.Conn
	lastID int
	// thrown has the errors of each window.
	thrown map[string][]string
}

func startFirefox(t *testing.T) browser {
	ovstest.Need(t, "firefox-esr")
	profile := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600))
	process := ovstest.Command("firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	process.Env = append(os.Environ(), "HOME="+profile)
	require.NoError(t, process.Start())
	f := &firefox{thrown: map[string][]string{}}
	t.Cleanup(func() {
		if f.conn == nil || f.call("browser.close", nil, `{}`) != nil {
			_ = process.Process.Kill() // It may have ended.
		}
		_ = process.Wait() // How it ends is of no interest.
	})

	var server struct {
		Port int `json:"ws_port"`
	}
	ovstest.WaitFor(t, "Firefox to listen", func() bool {
		content, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		return json.Unmarshal(content, &server) == nil
	})
	var err error
	f.conn, _, err = websocket.Dial(t.Context(), fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), nil) //nolint:bodyclose // The library closes it.
	require.NoError(t, err)
	f.conn.SetReadLimit(-1)
	require.NoError(t, f.call("session.new", nil, `{"capabilities": {}}`))
	require.NoError(t, f.call("session.subscribe", nil, `{"events": ["log.entryAdded"]}`))
	return f.newWindow
}

// call sends a command, whose parameters are JSON with a verb for each argument. Strings are quoted.
func (f *firefox) call(method string, result any, params string, args ...any) error {
	for i, arg := range args {
		args[i], _ = json.Marshal(arg) // They are strings and numbers.
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	f.lastID++
	err := f.conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id": %d, "method": %q, "params": %s}`, f.lastID, method, fmt.Sprintf(params, args...)))
	for err == nil {
		message := struct {
			Type, Error, Message string
			Result               any
			Params               struct {
				Level, Text string
				Source      struct{ Context string }
			}
		}{Result: result}
		switch err = wsjson.Read(ctx, f.conn, &message); message.Type {
		case "success":
			return err
		case "error":
			return fmt.Errorf("%s: %s: %s", method, message.Error, message.Message)
		case "event":
			if entry := message.Params; entry.Level == "error" {
				f.thrown[entry.Source.Context] = append(f.thrown[entry.Source.Context], entry.Text)
			}
		}
	}
	return err
}

type firefoxWindow struct {
	*firefox
	t       *testing.T
	Context string
}

// newWindow opens no tab, as one behind another would be hidden and the dashboard would rest.
func (f *firefox) newWindow(t *testing.T) tab {
	w := &firefoxWindow{firefox: f, t: t}
	require.NoError(t, f.call("browsingContext.create", w, `{"type": "window"}`))
	t.Cleanup(func() {
		w.do("browsingContext.close", `"promptUnload": false`)
		f.mu.Lock()
		defer f.mu.Unlock()
		assert.Empty(t, f.thrown[w.Context])
	})
	return w
}

func (w *firefoxWindow) do(method, params string, args ...any) {
	w.t.Helper()
	require.NoError(w.t, w.call(method, nil, `{"context": %s, `+params+`}`, append([]any{w.Context}, args...)...))
}

func (w *firefoxWindow) open(address string) {
	w.do("browsingContext.navigate", `"url": %s, "wait": "complete"`, address)
}

func (w *firefoxWindow) resize(width, height int64) {
	w.do("browsingContext.setViewport", `"viewport": {"width": %s, "height": %s}`, width, height)
}

func (w *firefoxWindow) clickAt(x, y int) {
	w.do("input.performActions", `"actions": [{"type": "pointer", "id": "mouse", "actions": [
		{"type": "pointerMove", "x": %s, "y": %s}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]}]`, x, y)
}

func (w *firefoxWindow) run(script string) (json.RawMessage, error) {
	var outcome struct {
		Result           struct{ Value string }
		ExceptionDetails struct{ Text string }
	}
	err := w.call("script.evaluate", &outcome, `{"expression": %s, "target": {"context": %s}, "awaitPromise": false}`, script, w.Context)
	if outcome.ExceptionDetails.Text != "" {
		err = errors.New(outcome.ExceptionDetails.Text)
	}
	return json.RawMessage(outcome.Result.Value), err
}

func (w *firefoxWindow) strike(k key) {
	actions, value := `{"type": "keyDown", "value": %[2]s}, {"type": "keyUp", "value": %[2]s}`, cmp.Or(k.webDriver, k.text)
	if k.control {
		actions = strings.Join([]string{`{"type": "keyDown", "value": "\uE009"}`, actions, `{"type": "keyUp", "value": "\uE009"}`}, ", ")
	}
	w.do("input.performActions", `"actions": [{"type": "key", "id": "keyboard", "actions": [`+actions+`]}]`, value)
}
