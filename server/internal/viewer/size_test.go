//go:build integration

package viewer_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// These tests assert that the page holds only a little of a large run. They log times, and assert none.

// timed says how long an action took, and how much CPU time the page's thread used, which load affects less.
func (b *tab) timed(action func()) string {
	busy := func() (seconds float64) {
		res, err := chromedp.Call(b.ctx, performance.GetMetrics, cdp.Empty{})
		require.NoError(b.t, err)
		return res.Metrics[slices.IndexFunc(res.Metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })].Value
	}
	_, err := chromedp.Call(b.ctx, performance.Enable, performance.EnableParams{})
	require.NoError(b.t, err)
	before, began := busy(), time.Now()
	action()
	return fmt.Sprintf("%d ms (%.0f ms of CPU)", time.Since(began).Milliseconds(), (busy()-before)*1000)
}

// timeFrames logs how long an action takes, and the gaps between the frames that are drawn meanwhile.
func (b *tab) timeFrames(name string, action func()) {
	b.exec(`void (async (own) => {
		for (let last = await new Promise(requestAnimationFrame); window.gaps === own; ) {
			const now = await new Promise(requestAnimationFrame)
			own.push(now - last)
			last = now
		}
	})(window.gaps = [])`)
	took := b.timed(action)
	gaps := eval[[]float64](b, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))).then(() => gaps.sort((a, b) => a - b))`)
	b.t.Logf("%s: %s; between frames: median %.0f ms, 95%% %.0f ms, longest %.0f ms",
		name, took, gaps[len(gaps)/2], gaps[len(gaps)*95/100], gaps[len(gaps)-1])
}

func manyCalls(t *testing.T) {
	s := newSite(t)
	s.agent = func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		defer time.Sleep(10 * time.Millisecond)
		return s.obey(ctx, req)
	}
	b := s.open("")
	for _, calls := range []int{1000, 10_000} {
		id := s.run("many", fmt.Sprintf(`
			for (let p = 0; p < 5; p++) {
				phase('Phase ' + p)
				await parallel(Array.from({length: %d / 5}, (_, i) => () => agent('hold %[1]d', {label: 'call ' + p + '/' + i})))
			}`, calls))
		b.visit("runs/" + id)
		b.see(".chip", "Running 16")
		b.timeFrames(fmt.Sprint("watching ", calls, " calls"), func() {
			s.release(fmt.Sprint(calls))
			s.value(id)
			b.see(".title .badge", "Completed")
		})

		began := time.Now()
		b.do(chromedp.Reload())
		b.see(".call-row", "call 0/0")
		t.Logf("reloading the page of %d calls: %d ms", calls, time.Since(began).Milliseconds())
		b.visit("")
		b.see("td a", "many")
		b.timeFrames(fmt.Sprint("opening ", calls, " calls"), func() {
			b.visit("runs/" + id)
			b.see(".call-row", "call 0/0")
		})
		b.timeFrames("scrolling through them", func() {
			b.exec(`(async () => {
				for (let i = 1; i <= 30; i++) {
					scrollTo(0, document.body.scrollHeight * i / 30)
					await new Promise(requestAnimationFrame)
				}
			})()`)
			b.see(".call-row", fmt.Sprint("call 4/", calls/5-1))
		})
		assert.Less(t, len(b.texts(".row")), 100)
	}
}

func longNarration(t *testing.T) {
	s := newSite(t)
	id := s.run("chatty", `for (let i = 1; i <= 10000; i++) i % 2 ? log('line ' + i + '.') : phase('line ' + i + '.')`)
	s.value(id)
	b := s.open("runs/" + id)
	b.see(".phase-row", "line 2.")
	b.click(".tabs a", "Narration")
	b.see(".lines", "line 10000.")
	b.miss(".lines", "line 9700.")
	b.click("button", "Show earlier")
	b.see(".lines", "line 9700.")
	assert.Less(t, len(b.texts(".lines > div, .row")), 1000)
}

func hugeAnswers(t *testing.T) {
	const size = 16<<20 - 100
	s := newSite(t)
	answers := []engine.AgentResult{
		{Text: strings.Repeat("W", size)},
		{Text: strings.Repeat("a line of text\n", size/16)},
		{Value: []byte(`{"all":[` + strings.Repeat(`"some thirty characters, or so",`, size/32) + `0]}`)},
	}
	s.agent = func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		return answers[len(req.Prompt)-1], nil
	}
	b := s.open("")
	for i, call := range []string{`agent('x')`, `agent('xx')`, `agent('xxx', {schema: {type: 'object'}})`} {
		id := s.run("huge", "await "+call)
		s.value(id)
		b.timeFrames(fmt.Sprint("showing answer ", i+1), func() {
			b.visit("runs/" + id + "/calls/1")
			b.see(".crumbs", id)
			b.see("[data-part=answer] button", "Show more")
		})
		b.timeFrames("showing more", func() { b.click("button", "Show more") })
		assert.Less(t, eval[int](b, "document.body.textContent.length"), 200_000)
	}
}
