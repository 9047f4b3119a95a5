//go:build integration

package viewer_test

import (
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func approving(t *testing.T) {
	s := newSite(t)
	id := s.run("tickets", `return [await tools.ticket({title: 'safe\u202efdp.exe', n: 1e21}), await tools.ticket('second').catch((e) => 'refused')]`)
	b := s.open("runs/" + id)
	b.see(".title .badge", "Needs you")
	b.see(".approval", "tools.ticket")
	assert.Equal(t, []string{`  "title": "safe\u202efdp.exe",`, `  "n": 1e+21`, `}`}, b.texts(".approval .line"))
	b.click("button", "Approve")
	b.see(".approval", "second")
	b.click("button", "Refuse")
	assert.JSONEq(t, `[{"title": "safe\u202efdp.exe", "n": 1e21}, "refused"]`, s.value(id))
	assert.EqualValues(t, 1, s.tickets.Load())
	b.miss(".desk", "")
}

func notApprovingByAccident(t *testing.T) {
	s := newSite(t)
	id := s.run("tickets", `return Promise.all(['first', 'second', 'third'].map((title) => tools.ticket(title).catch(() => null)))`)
	b := s.open("runs/" + id)
	b.see(".desk", "1 of 3")
	x, y := b.middleOf("button", "Approve")
	// Time stands still for the next approval until the test lets it pass.
	b.exec(`window.realTimeout = setTimeout; window.setTimeout = (f, ms) => ms === 1000 ? void (window.settle = f) : realTimeout(f, ms)`)
	b.press("\r y")

	// Someone else answers, and a click that was meant for that question lands on the next.
	s.OK("POST", "/v1/runs/"+id+"/answer", `{"seq": 1, "value": false}`)
	b.see(".approval", "second")
	b.do(chromedp.MouseClickXY(x, y))
	// A press that begins too soon ends in time.
	b.do(chromedp.MouseEvent(chromedp.MousePressed, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.exec("settle()")
	b.do(chromedp.MouseEvent(chromedp.MouseReleased, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.focusIsOn("button", "Approve")
	b.press("\r", func(key *input.DispatchKeyEventParams) { key.AutoRepeat = new(true) })
	b.see("button:not([aria-disabled])", "Approve")

	// A deliberate key approves, and the focus does not pass to the next question's button.
	b.press("\r")
	b.see(".approval", "third")
	b.exec("settle()")
	b.press("\r ")
	b.click("button", "Refuse")
	assert.Equal(t, `[null,"second",null]`, s.value(id))
}

func approvingALongInput(t *testing.T) {
	s := newSite(t)
	id := s.run("long", `await tools.ticket({body: ' '.repeat(50000), last: 'the catch'})`)
	b := s.open("runs/" + id)
	b.middleOf("button", "Refuse")
	b.see("button[aria-disabled]", "Approve")
	b.click("button", "Show more")
	b.see(".approval", "the catch")
	b.click("button", "Approve")
	s.value(id)
	assert.EqualValues(t, 1, s.tickets.Load())
}

func answeringByAForm(t *testing.T) {
	s := newSite(t)
	id := s.run("form", `
		const properties = JSON.parse('{"__proto__": {"type": "string", "title": "Odd"}}')
		Object.assign(properties, {
			ship: {type: 'boolean'},
			copies: {type: 'integer', minimum: 2},
			region: {enum: ['eu', 'us'], default: 'eu'},
			teams: {type: 'array', items: {enum: ['web', 'api', 7]}},
			notes: {type: 'array', items: {type: 'object', properties: {text: {type: 'string'}}}},
			unused: {type: 'object', properties: {name: {type: 'string'}}, required: ['name']},
			extra: {anyOf: [{type: 'null'}, {type: 'array'}]},
		})
		await ask('Release?', {schema: {type: 'object', properties, required: ['ship', 'copies']}})
		return ask('And?', {schema: {type: 'object', properties: {a: {type: 'string'}}}})`)
	b := s.open("runs/"+id, "400")
	b.click("button", "Send")
	b.see(".problem", "“ship” needs a choice")
	b.click("label", "Yes")
	b.click("label", "copies")
	b.press("1\r")
	b.see(".problem", "does not fit")
	b.press("2345678901234567890")
	b.click("label", "Odd")
	b.press(`a "b"`)
	b.click("label", "web")
	b.click("label", "7")
	b.click("button", "Add an item")
	b.press("soon")
	b.click("label", "extra")
	b.press("[1,\r2")
	b.click("button", "Send")
	b.see(".problem", "not valid JSON")
	b.click("label", "extra")
	b.press("]")
	b.press("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl))

	b.see(".question", "And?")
	assert.Equal(t, `{"__proto__":"a \"b\"","ship":true,"copies":12345678901234567890,"region":"eu","teams":["web",7],"notes":[{"text":"soon"}],"extra":[1,2]}`,
		s.OK("GET", "/v1/runs/"+id+"/calls/1", "").Get("answer|@ugly").Raw)
	b.click("button", "Write JSON instead")
	b.click("textarea", "")
	b.press(`{"b": 1}`)
	b.click("button", "Send")
	assert.JSONEq(t, `{"b": 1}`, s.value(id))
}

func keepingADraft(t *testing.T) {
	s := newSite(t)
	id := s.run("draft", `return Promise.all([ask('First?'), agent('hold it').then(() => ask('Second?'))])`)
	b := s.open("runs/" + id)
	b.click("textarea", "")
	b.press("half")
	s.release("it")
	b.see(".desk", "1 of 2")
	b.press(" typed")
	b.click("button", "Next")
	b.see(".question", "Second?")
	b.click("button", "Send")
	b.see(".question", "First?")
	b.click("button", "Send")
	assert.Equal(t, `["half typed",""]`, s.value(id))
}
