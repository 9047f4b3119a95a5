//go:build integration

package viewer_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

const markup = `"'><img src=x onerror=alert(1)><b>`

// staysText checks that a part of the page shows the markup, and that the page is none the worse for it.
func (b *tab) staysText(selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		b.see(selector, markup[1:]) // JSON has a backslash before the quote
	}
	assert.Empty(b.t, b.texts("main :is(img, b, script, [onerror])"), selectors)
	const unseen = `/[\0\x1b\u202e\u2066\p{Cs}]/u.test(document.title + document.body.textContent)`
	assert.False(b.t, eval[bool](b, unseen), "%s has unseen characters", selectors)
	const tooWide = `[...document.querySelectorAll('html, .call .body')].some((e) => e.scrollWidth > e.clientWidth)`
	assert.False(b.t, eval[bool](b, tooWide), "%s is too wide", selectors)
}

func markupInEveryField(t *testing.T) {
	s := newSite(t)
	text := markup + "\u202e\u2066\x00\x1b[31m" + strings.Repeat("W", 400)
	quoted := string(jsontext.Marshal(text))
	s.agent = func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		req.Note(text)
		req.ReportUsage(engine.Usage{InputTokens: 1, Model: text})
		for _, kind := range []engine.StepKind{engine.StepText, engine.StepTool, engine.StepResult, engine.StepRetry, markup} {
			req.Report(engine.Step{Kind: kind, Tool: text, Text: text})
		}
		switch {
		case req.Schema != nil:
			return engine.AgentResult{Value: fmt.Appendf(nil, `{"status":"blocked","summary":%s,"evidence":[%[1]s],"nextSteps":[%[1]s],"blocker":%[1]s}`, quoted)}, nil
		case req.Seq == 2:
			return engine.Failed(markup, text), nil
		}
		return engine.AgentResult{Text: req.Prompt}, nil
	}
	script := `const text = args.text + '\ud800' // ` + markup + "\u202e" + `
		phase(text); log(text)
		await agent(text, {label: text})
		await agent(text, {phase: '__proto__'})
		await parallel([() => { throw new Error(text) }])
		await ask(text, {schema: {type: 'object', properties: {[text]: {enum: [text]}, b: {type: 'string', title: text, description: text, default: text}}}})
		await tools.ticket({[text]: text})
		if (args.fail) throw new Error(text)
		return {[text]: text}`
	start := func(fail bool) string {
		return s.post(map[string]any{"script": script, "meta": engine.Meta{Name: text, Description: text}, "args": map[string]any{"text": text, "fail": fail}})
	}
	b := s.open("")
	for _, width := range []int64{1280, 360} {
		b.do(chromedp.EmulateViewport(width, 800))
		fail := width == 360
		run := "runs/" + start(fail)
		b.visit("")
		b.staysText("td a")
		b.visit(run)
		b.staysText("h1", ".description", ".facts", ".desk h2", ".asked", "legend", ".choices", ".hint", ".phases")
		b.click(".phases button", markup)
		b.staysText(".phase-row", ".call-row .label", ".call-row .note")
		b.click("button", "Send")
		b.staysText(".approval .key", ".approval .string")
		b.see(".approval", `\ud800`)
		b.click("button", "Approve")
		b.miss("button", "Cancel")
		b.visit(run + "/calls/1")
		b.staysText(".call h2", ".call .facts", "[data-part=prompt]", "[data-part=options]", "[data-part=answer]", ".step strong", ".step .text")
		b.see("[data-part=prompt]", `\u202e\u2066\u0000\u001b[31m`)
		for _, each := range [][2]string{
			{"calls/2", "[data-part=failure] .text"}, {"calls/4", "[data-part=input]"}, {"narration", ".lines"}, {"usage", ".usage"},
			{"script", ".listing"}, {"script", "[data-part=args]"}, {"attempts", ".runs"}, {"result", ".stack .notice"},
		} {
			b.visit(run + "/" + each[0])
			b.staysText(each[1])
		}
		b.staysText(map[bool]string{false: "[data-part=result]", true: ".run-header .notice"}[fail])
		b.visit("runs/" + s.post(map[string]any{"objective": text}))
		b.staysText("[data-part=objective]", ".report > .text", ".report .notice", ".report li")
	}
}

func valuesAsSpelled(t *testing.T) {
	s := newSite(t)
	const spelled = `{"z":12345678901234567890,"1":[1.10,-0,1E3],"__proto__":{"value":{}},"z":[]}`
	s.agent = func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
		return engine.AgentResult{Value: []byte(spelled)}, nil
	}
	id := s.run("exact", `
		await agent('x', {schema: {type: 'object'}})
		let deep = 'bottom'
		for (let i = 0; i < 900; i++) deep = [deep]
		return deep`)
	s.value(id)
	b := s.open("runs/" + id + "/calls/1")
	assert.Equal(t, spelled, b.copied("Copy the answer"))
	assert.Equal(t, spelled, strings.Join(strings.Fields(b.texts("[data-part=answer] .json")[0]), ""))
	b.visit("runs/" + id + "/result")
	b.click("button", "Show more")
	b.see("[data-part=result]", "bottom")
}

// The page's own reading and laying out of JSON must agree with the browser's.
func randomJSON(t *testing.T) {
	b := newSite(t).open("")
	assert.Empty(t, eval[string](b, `(async () => {
		const base = document.querySelector('script').src
		const {parseResponse, members, items} = await import(new URL('api/json.js', base))
		const {jsonBlock} = await import(new URL('ui/text.js', base))
		const shown = (json) => [...jsonBlock(json).firstChild.childNodes].map((line) => (line.matches?.('.line') ? '\n' : '') + line.textContent).join('')
		let seed = 1
		const below = (n) => (seed = seed * 48271 % 2147483647) % n
		const some = (make) => Array.from({length: below(4)}, make)
		const text = () => some(() => ['value', '"', '\\', ':', ',', '{', ']', ' ', '\n', '\ud800', '😀'][below(11)]).join('')
		const any = (depth) => [text, () => below(99) / -8, () => null, () => some(() => any(depth + 1)),
			() => Object.fromEntries(some(() => [text(), any(depth + 1)]))][below(depth > 4 ? 3 : 5)]()
		for (let i = 0; i < 2000; i++) {
			const [value, label] = [any(0), text()]
			const response = parseResponse(JSON.stringify({label, value, seq: i}, null, i % 2))
			const parts = [...items(response.value), ...members(response.value).values()].map((part) => JSON.parse(part))
			const got = [response.label, response.seq, JSON.parse(response.value), parts, shown(response.value)]
			const want = [label, i, value, value instanceof Object ? Object.values(value) : [], JSON.stringify(value, null, 2)]
			if (JSON.stringify(got) !== JSON.stringify(want)) return JSON.stringify({got, want})
		}
		const deep = '['.repeat(1e6) + ']'.repeat(1e6)
		return shown(parseResponse('{"value":' + deep + '}').value).startsWith('[\n  [') ? '' : 'a million levels'
	})()`))
}
