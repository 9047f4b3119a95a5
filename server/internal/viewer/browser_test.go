//go:build integration

package viewer_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	"github.com/corral-run/corral/server"
)

func TestBrowser(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) {
		program, err := exec.LookPath("chromium")
		require.NoError(t, err, "these tests need Chromium, such as Debian's")
		require.NoError(t, os.Symlink(program, filepath.Join(dir, "chromium")))
	})
	if !inside {
		return
	}
	startChromium(t, filepath.Join(dir, "chromium"))
	t.Run("SigningIn", signingIn)
	t.Run("LocalAndUnderAPrefix", localAndUnderAPrefix)
	t.Run("Listing", listing)
	t.Run("WatchingALiveRun", watchingALiveRun)
	t.Run("KeepingYourPlace", keepingYourPlace)
	t.Run("FindingWhyAnAgentFailed", findingWhyAnAgentFailed)
	t.Run("FindingWhyAScriptFailed", findingWhyAScriptFailed)
	t.Run("CancellingResumingAndDeleting", cancellingResumingAndDeleting)
	t.Run("Reconnecting", reconnecting)
	t.Run("HiddenTabs", hiddenTabs)
	t.Run("FoldingALongWait", foldingALongWait)
	t.Run("Keyboard", keyboard)
	t.Run("Phone", phone)
	t.Run("Ralph", ralphLoop)
	t.Run("Approving", approving)
	t.Run("NotApprovingByAccident", notApprovingByAccident)
	t.Run("ApprovingALongInput", approvingALongInput)
	t.Run("AnsweringByAForm", answeringByAForm)
	t.Run("KeepingADraft", keepingADraft)
	t.Run("MarkupInEveryField", markupInEveryField)
	t.Run("ValuesAsSpelled", valuesAsSpelled)
	t.Run("RandomJSON", randomJSON)
	t.Run("ManyCalls", manyCalls)
	t.Run("LongNarration", longNarration)
	t.Run("HugeAnswers", hugeAnswers)
}

func signingIn(t *testing.T) {
	s := newSite(t)
	id := s.run("audit", `return 1`)
	b := newTab(t)
	b.do(chromedp.Navigate(s.URL + "/#/runs/" + id))
	b.see("h1", "Sign in")
	b.press("not-the-token-of-acme\r")
	b.see(".problem", "not accepted")
	b.press(token + "\r")
	b.see("h1", "audit")
	assert.Equal(t, "0 0 ", eval[string](b, "`${localStorage.length} ${sessionStorage.length} ${document.cookie}`"), "scripts can read nothing secret")

	b.do(chromedp.Reload())
	b.see("h1", "audit")
	b.click("button", "Sign out")
	b.see("h1", "Sign in")
	b.miss("main", "audit")
}

func localAndUnderAPrefix(t *testing.T) {
	s := newSite(t)
	s.run("audit", `return agent('hello')`)
	local, localToken := server.NewLocal(server.LocalConfig{Runs: s.manager, Tenant: tenant})
	host := httptest.NewServer(http.StripPrefix("/some/prefix", local))
	t.Cleanup(host.Close)

	b := newTab(t)
	b.do(chromedp.Navigate(host.URL + "/some/prefix/"))
	b.see("main", "corral ui printed")
	b.do(chromedp.Navigate(host.URL + "/some/prefix/?token=" + localToken))
	b.click("td a", "audit")
	b.click(".call-row", "hello")
	b.see("[data-part=answer]", "hello")
	b.miss("button", "Sign out")
	assert.NotContains(t, eval[string](b, "location.href"), localToken)
}

func listing(t *testing.T) {
	s := newSite(t)
	b := s.open("", "404")
	b.see(".empty", "No runs yet")

	s.Await("/v1/runs/"+s.run("asks", `return ask('Why?')`), "question")
	s.value(s.run("breaks", `await agent('fail'); throw new Error('no')`))
	for i := range 55 {
		s.value(s.run(fmt.Sprint("filler-", i), `return 1`))
	}
	b.see("td", "filler-54")
	assert.Equal(t, []string{"asks", "filler-54"}, b.texts("td a")[:2], "the run that waits for a person is first, though it is the oldest")
	b.click("a", "Older")
	b.see("td", "filler-0")

	b.click(".chip", "Failed")
	b.miss("td", "filler")
	assert.Equal(t, []string{"1", "1", "1K", "$0.25"}, b.texts("td.figure")[2:])
	b.click(".chip", "All")
	b.shortcut("/")
	b.press("filler-17")
	b.await(`document.querySelectorAll('td a').length === 1 && ` + find("td a", "filler-17"))
	b.press("x")
	b.see(".empty", "No runs match")

	b.visit("runs/%zz")
	b.see(".empty", "no such run")
}

func watchingALiveRun(t *testing.T) {
	s := newSite(t)
	b := s.open("runs/" + s.run("live", `
		phase('Find')
		await parallel(Array.from({length: 20}, (_, i) => () => agent('hold find', {label: 'find ' + i})))
		phase('Judge')
		log('judging now')
		return {verdict: await agent('hold judge')}`))
	b.see(".chip", "Running 16")
	b.see(".chip", "Queued 4")
	b.see(".call-row[data-state=running]", "Read")
	b.click(".call-row", "find 3")
	b.see(".call .badge", "Running")

	s.release("find")
	b.see("[data-part=answer]", "hold find")
	b.see(".phases", "20/20")
	b.see("[data-fact=Latest]", "judging now")
	b.click(".phase-row", "Find")
	b.miss(".call-row", "find")
	b.see(".call-row", "hold judge")

	s.release("judge")
	b.see(".title .badge", "Completed")
	b.click(".tabs a", "Narration")
	b.see(".lines", "judging now")
	assert.Equal(t, []string{"Find", "Judge", "judging now"}, b.texts(".lines .text"))
	b.click(".tabs a", "Usage")
	b.see(".usage", "small")
	assert.Equal(t, "Find  14,000 0 6,000 $5.00 Judge  700 0 300 $0.25 small  14,700 0 6,300 $5.25", strings.Join(b.texts(".usage td"), " "))
	b.click(".tabs a", "Result")
	assert.Equal(t, `{"verdict":"hold judge"}`, b.copied("Copy the result"))
}

func keepingYourPlace(t *testing.T) {
	s := newSite(t)
	b := s.open("runs/" + s.run("grows", `
		const many = (n, phase) => parallel(Array.from({length: n}, (_, i) => () => agent('x', {phase, label: phase + ' ' + i})))
		await many(1, 'Early')
		await many(200, 'Late')
		await agent('hold more', {phase: 'Late'})
		await many(50, 'Early')`))
	b.see(".phases", "200/201")
	b.exec("scrollTo(0, 3000)")
	b.click(".call-row", "Late 110")
	b.see("[data-part=answer]", "x")
	b.exec(`getSelection().selectAllChildren(document.querySelector('[data-part=prompt] .text'))`)
	place := find(".call-row:focus", "Late 110") + ".getBoundingClientRect().top"
	before := eval[float64](b, place)

	s.release("more")
	b.see(".title .badge", "Completed")
	assert.InDelta(t, before, eval[float64](b, place), 1, "rows were added above it")
	assert.Equal(t, "x", eval[string](b, "getSelection().toString().trim()"))
}

func findingWhyAnAgentFailed(t *testing.T) {
	s := newSite(t)
	id := s.run("review", `return parallel(Array.from({length: 100}, (_, i) => () => agent(i === 80 ? 'fail here' : 'fine', {label: 'file ' + i})))`)
	s.value(id)
	b := s.open("", "404")
	b.click("td a", "review")
	b.see(".chip", "Retried 1")
	b.click(".chip", "Failed 1")
	b.click(".call-row", "max-turns")
	b.see(".call h2", "file 80")
	b.see(".step[data-kind=error]", "no such file")
	assert.Equal(t, "max-turns: it used all of its 30 turns", b.copied("Copy the failure"))
	assert.Equal(t, "fail here", b.copied("Copy the prompt"))
	assert.Equal(t, `{"label":"file 80"}`, b.copied("Copy the options"))
	assert.Equal(t, "Read: notes.md\nError: no such file\nRetry: 503 from the model", b.copied("Copy the transcript"))

	link := b.copied("Copy a link to the transcript")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	b.see("[data-part=transcript]", "503 from the model")
	b.see(".call-row[aria-current]", "file 80")
	b.visit("runs/" + id + "/calls/999")
	b.see(".call", "no call 999")
}

func findingWhyAScriptFailed(t *testing.T) {
	s := newSite(t)
	b := s.open("runs/" + s.run("broken", strings.Repeat("// padding\r\n", 2000)+"const found = await agent('fail')\r\nreturn found.length\r\n"))
	b.see(".notice", "TypeError")
	b.click("a", "at line 2002")
	b.see(".marked", "return found.length")
	assert.True(t, eval[bool](b, "(({top}) => top > 0 && top < innerHeight)(document.querySelector('.marked').getBoundingClientRect())"))
}

func cancellingResumingAndDeleting(t *testing.T) {
	s := newSite(t)
	id := s.run("twice", `return [await agent('the secret'), await agent('hold it')]`)
	b := s.open("runs/"+id, "410")
	b.see(".call-row[data-state=running]", "hold it")
	b.click("button", "Cancel")
	b.focusIsOn("dialog button", "Go back")
	b.press("\r")
	b.miss("dialog", "")
	assert.Equal(t, "running", s.OK("GET", "/v1/runs/"+id, "").Get("state").Str)
	b.click("button", "Cancel")
	b.click("dialog button", "Cancel the run")
	b.see(".title .badge", "Cancelled")

	s.release("it")
	b.click("button", "Resume")
	b.click("dialog button", "Resume the run")
	b.see(".title .badge", "Completed")
	b.see(".call-row[data-state=replayed]", "the secret")
	b.click(".tabs a", "Attempts")
	b.see(".runs", "Cancelled")
	assert.Equal(t, []string{"Cancelled", "Completed"}, b.texts(".runs .badge"))

	b.click("button", "Delete")
	b.click("dialog button", "Delete the run")
	b.see(".notice", "Only the record")
	b.miss("button", "Resume")
	b.click(".tabs a", "Result")
	b.see(".empty", "not kept")
	b.click(".tabs a", "Script")
	b.see(".empty", "The script is not kept")
	b.miss("main", "the secret")
	assert.False(t, s.OK("GET", "/v1/runs/"+id, "").Get("resumable").Bool())
}

func reconnecting(t *testing.T) {
	s := newSite(t)
	b := s.open("runs/"+s.run("sturdy", `log('once'); return Promise.all([agent('hold on'), ask('Name?')])`)+"/narration", "net::ERR_", "503")
	b.click("textarea", "")
	b.press("half")
	s.stop()
	b.see("#connection", "Trying again")
	b.click("button", "Send")
	b.see(".problem", "cannot be reached")

	s.listen()
	b.miss("#connection", "Trying again")
	b.see(".facts", "Recovered")
	assert.Equal(t, []string{"once"}, b.texts(".lines .text"))
	s.release("on")
	b.click("button", "Send")
	b.see(".title .badge", "Completed")
	b.click(".tabs a", "Result")
	b.see("[data-part=result]", `"half"`)
}

// A browser has six connections to a host, which seven tabs would use up.
func hiddenTabs(t *testing.T) {
	s := newSite(t)
	route := "runs/" + s.run("popular", `return agent('hold it')`)
	first := s.open(route)
	for range 6 {
		b := newTab(t)
		b.do(chromedp.Navigate(s.URL + "/#/" + route))
		b.see(".title .badge", "Running")
	}
	require.True(t, eval[bool](first, "document.hidden"))
	s.release("it")
	first.raise()
	first.see(".title .badge", "Completed")
}

func foldingALongWait(t *testing.T) {
	b := newSite(t).open("")
	places := eval[[]float64](b, `import(new URL('run/scale.js', document.querySelector('script').src)).then(({Scale}) => {
		const [start, minute, night] = [1e12, 60e3, 36e6]
		const call = (kind, from, to) => ({kind, state: 'completed', startedAt: start + from, endedAt: start + to})
		const calls = [call('agent', 0, minute), call('question', minute, night), call('agent', night, night + minute)]
		const scale = new Scale(calls, start, start + night + minute)
		return [0, minute, night, night + minute].map((ms) => scale.place(start + ms))
	})`)
	assert.InDeltaSlice(t, []float64{0, 5.0 / 11, 6.0 / 11, 1}, places, 1e-6, "a night is a tenth as wide as the two minutes of work")
}

func keyboard(t *testing.T) {
	s := newSite(t)
	s.value(s.run("walk", `for (let i = 1; i <= 200; i++) await agent('step ' + i + '.')`))
	b := s.open("")
	b.see("td a", "walk")
	b.shortcut("/")
	b.press("\t")
	b.focusIsOn("td a", "walk")
	b.press("\r")
	b.see(".call-row", "step 1.")
	for tabs := 0; !eval[bool](b, "document.activeElement.matches('.call-row')"); tabs++ {
		require.Less(t, tabs, 20)
		b.press("\t")
	}
	b.press(kb.End + kb.ArrowUp + "\r")
	b.see("[data-part=answer]", "step 199.")
	b.press("\t")
	b.focusIsOn(".call button", "Link")
	b.press(kb.Escape)
	b.miss(".call", "")
	b.focusIsOn(".call-row", "step 199.")
	b.press(kb.Home + kb.ArrowDown)
	b.focusIsOn(".call-row", "step 2.")
}

func phone(t *testing.T) {
	s := newSite(t)
	s.value(s.run("small", `phase('One'); return agent('hello')`))
	b := s.open("")
	b.do(chromedp.EmulateViewport(360, 700))
	b.click("td a", "small")
	b.click(".call-row", "hello")
	b.focusIsOn(".call", "hello")
	b.miss(".tabs", "")
	b.click("button[title=Close]", "")
	b.focusIsOn(".call-row", "hello")
}

func ralphLoop(t *testing.T) {
	s := newSite(t)
	s.agent = func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		report := `{"status":"complete","summary":"Rounded the refund","evidence":["it builds"],"nextSteps":[],"blocker":""}`
		if req.Label == "Round 1" {
			<-s.gate("first")
			report = `{"status":"continue","summary":"Found the fault","evidence":[],"nextSteps":["round half up"],"blocker":""}`
		}
		return engine.AgentResult{Value: []byte(report)}, nil
	}
	b := s.open("runs/" + s.post(map[string]any{"objective": "Make the tests pass"}))
	b.see("[data-part=objective]", "Make the tests pass")
	b.see(".round .badge", "Running")
	s.release("first")
	b.see(".round .notice.completed", "")
	rounds := b.texts(".round")
	require.Len(t, rounds, 3)
	assert.Regexp(t, "Round 3.*Rounded the refund.*it builds", rounds[0])
	assert.Regexp(t, "(?s)Round 2.*Claim rejected.*got 1999, want 2000", rounds[1])
	assert.Regexp(t, "Round 1.*More to do.*Found the fault.*round half up", rounds[2])
	b.click(".round a", "Round 3")
	b.see("[data-part=prompt]", "got 1999")
}
