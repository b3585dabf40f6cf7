// Package dashboard_test drives the dashboard in Chromium and in Firefox.
package dashboard_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience is for a machine that is busy with other tests.
const patience = 2 * time.Minute

// A browser opens a tab, which fails the test if its page ever throws.
type browser func(*testing.T) tab

// A tab is what the browsers do each in its own way.
type tab interface {
	open(address string)
	resize(width, height int64)
	clickAt(x, y int)
	strike(key)
	// run evaluates a script whose value is JSON.
	run(script string) (json.RawMessage, error)
}

// A key is one of the keyboard, as each protocol names it.
type key struct {
	name, text, webDriver string
	code                  int64
	control               bool
}

var (
	enter        = key{name: "Enter", text: "\r", webDriver: "\uE006", code: 13}
	escape       = key{name: "Escape", webDriver: "\uE00C", code: 27}
	controlEnter = key{name: "Enter", webDriver: "\uE006", code: 13, control: true}
)

// A page is a tab on the dashboard. Each controller has its own port, and so its own storage. Its methods fail the test on any error.
type page struct {
	tab
	t *testing.T
}

func (b browser) newPage(t *testing.T, address string) *page {
	t.Helper()
	p := &page{b(t), t}
	p.resize(1280, 900)
	p.open(address)
	return p
}

// signIn opens the dashboard at an address.
func (b browser) signIn(t *testing.T, address, token string) *page {
	t.Helper()
	p := b.newPage(t, address)
	p.shows("#sign-in h1", "Sign in")
	p.paste(token)
	p.strike(enter)
	p.shows("#sign-out", "Sign out")
	return p
}

// try runs the body of a function in the page.
func try[T any](p *page, format string, args ...any) (result T, err error) {
	value, err := p.run("JSON.stringify((() => {" + fmt.Sprintf(format, args...) + "})() ?? null)")
	if err == nil {
		err = json.Unmarshal(value, &result)
	}
	return result, err
}

func evaluate[T any](p *page, format string, args ...any) T {
	p.t.Helper()
	result, err := try[T](p, format, args...)
	require.NoError(p.t, err)
	return result
}

const visibleTexts = `return [...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => (e.matches("input") ? e.value : e.innerText).replace(/\s+/g, " ").trim())`

// texts returns what a reader sees of the visible elements that a selector chooses.
func (p *page) texts(selector string) []string {
	p.t.Helper()
	return evaluate[[]string](p, visibleTexts, selector)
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
	for deadline := time.Now().Add(patience); ; <-poll.C {
		// A page that is being loaded runs no script.
		if seen, err := try[[]string](p, visibleTexts, selector); err == nil && condition(seen) {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("%s should %s, but is %q (%v), on the page:\n%s", selector, what, seen, err, p.texts("body"))
		}
	}
}

// click uses the mouse, on the first visible element that a selector chooses.
func (p *page) click(selector string) {
	p.t.Helper()
	p.until(selector, "be there", func(seen []string) bool { return len(seen) > 0 })
	at := evaluate[[2]int](p, `const e = [...document.querySelectorAll(%q)].find((e) => e.checkVisibility());
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		return [box.left + 4, box.top + box.height / 2].map(Math.round)`, selector)
	p.clickAt(at[0], at[1])
}

// press types wherever the focus is. What the page takes as a shortcut is not typed.
func (p *page) press(text string) {
	p.t.Helper()
	for _, r := range text {
		p.strike(key{name: string(r), text: string(r)})
	}
}

// paste puts text in the place of what the focused box holds.
func (p *page) paste(text string) {
	p.t.Helper()
	require.True(p.t, evaluate[bool](p, `document.activeElement.select(); return document.execCommand("insertText", false, %q)`, text))
}

// choose picks the option of a select that has a label.
func (p *page) choose(name, label string) {
	p.t.Helper()
	p.until("select[name="+name+"]", "offer "+label, func([]string) bool {
		return evaluate[bool](p, `const select = document.querySelector("select[name=%s]"), option = [...select?.options ?? []].find((o) => o.text === %q);
			if (option) option.selected = true;
			return !!option && ["input", "change"].every((type) => select.dispatchEvent(new Event(type, {bubbles: true})))`, name, label)
	})
}

// isOn waits until a switch is the chosen one.
func (p *page) isOn(label string) {
	p.t.Helper()
	p.until("select[name=switch]", "show "+label, func([]string) bool {
		return evaluate[string](p, `return document.querySelector("select[name=switch]")?.selectedOptions[0]?.text`) == label
	})
}

// visit goes to an address within the page, as a link would.
func (p *page) visit(address string) {
	p.t.Helper()
	evaluate[string](p, `location.hash = %q`, address)
}

func (p *page) back() { evaluate[bool](p, `history.back()`) }

func (p *page) reload() {
	evaluate[bool](p, `document.body.className = "left"; location.reload()`)
	p.shows("body:not(.left) #sign-out", "Sign out")
}

func (p *page) plan(text string) {
	p.t.Helper()
	p.shows("h1", "Plan")
	p.strike(escape)
	p.press("/")
	p.paste(text)
	p.strike(controlEnter)
}
