//go:build integration

package viewer_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/jsontext"
)

// chromium is the context of the browser that the tests share.
var chromium context.Context

func startChromium(t *testing.T, program string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.UserDataDir(t.TempDir()),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 900))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	chromium, _ = chromedp.NewContext(allocator)
	t.Cleanup(func() { assert.NoError(t, chromedp.Cancel(chromium)) })
	require.NoError(t, chromedp.Do(chromium))
	_, err := chromedp.CallBrowser(chromium, browser.SetPermission, browser.SetPermissionParams{
		Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: browser.PermissionSettingGranted,
	})
	require.NoError(t, err)
}

// A tab is used as a person would use it: with real clicks and keys, on what can be seen.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab fails the test on any message in the console, which includes violations of
// the content security policy. Only requests may fail, and only in the given ways.
func newTab(t *testing.T, failures ...string) *tab {
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewWindow(false))
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			expected := err != nil || m.Type == chromedp.ConsoleDebug || strings.HasSuffix(m.URL, "/v1/session") && strings.Contains(m.Text, "401")
			for _, failure := range failures {
				expected = expected || m.Source == "network" && strings.Contains(m.Text, failure)
			}
			assert.True(t, expected, "in the console: %v (%s:%d)", m, m.URL, m.Line+1)
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
	})
	b := &tab{t, ctx}
	b.raise()
	return b
}

// open signs in at a route.
func (s *site) open(route string, failures ...string) *tab {
	b := newTab(s.t, failures...)
	b.do(chromedp.Navigate(s.URL + "/#/" + route))
	b.see("h1", "Sign in")
	b.press(token + "\r")
	b.see("#account", tenant)
	return b
}

// patience is long enough for a loaded machine.
const patience = time.Minute

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return value
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func (b *tab) exec(statement string) { b.t.Helper(); eval[chromedp.Void](b, statement) }

func (b *tab) visit(route string) { b.exec(fmt.Sprintf("location.hash = %q", "#/"+route)) }

func (b *tab) raise() {
	_, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{})
	require.NoError(b.t, err)
}

func (b *tab) press(keys string, options ...chromedp.KeyOption) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, options...))
}

// shortcut presses a key that the page takes for itself, so that it types nothing.
func (b *tab) shortcut(key string) {
	b.press(key, func(event *input.DispatchKeyEventParams) { event.Text, event.UnmodifiedText = "", "" })
}

func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !eval[bool](b, "Boolean("+condition+")"); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(b.t, "it never came true", "%s\nThe page says:\n%.3000s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

// find is an expression for the first visible element that matches a selector and contains a text.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find((e) => e.checkVisibility({visibilityProperty: true}) && e.textContent.includes(%s))",
		jsontext.Marshal(selector), jsontext.Marshal(text))
}

func (b *tab) see(selector, text string) { b.t.Helper(); b.await(find(selector, text)) }

func (b *tab) miss(selector, text string) { b.t.Helper(); b.await("!" + find(selector, text)) }

func (b *tab) focusIsOn(selector, text string) { b.t.Helper(); b.see(selector+":focus", text) }

// middleOf waits for an element to be enabled, scrolls to it and returns where it is.
func (b *tab) middleOf(selector, text string) (x, y float64) {
	b.t.Helper()
	selector = ":is(" + selector + "):not([aria-disabled])"
	b.see(selector, text)
	at := eval[[2]float64](b, `((e) => {
		e.scrollIntoView({block: 'nearest'})
		const box = e.getClientRects()[0]
		return [box.x + box.width / 2, box.y + box.height / 2]
	})(`+find(selector, text)+`)`)
	return at[0], at[1]
}

func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.middleOf(selector, text)))
}

// copied presses the button with a description, and returns what it has put on the clipboard.
func (b *tab) copied(description string) string {
	b.t.Helper()
	button := fmt.Sprintf("button[title=%q]", description)
	b.click(button, "")
	b.see(button, "Copied")
	return eval[string](b, "navigator.clipboard.readText()")
}

func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent)", selector))
}
