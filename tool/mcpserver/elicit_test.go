package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

var withForms = strings.Replace(initialize, `"capabilities":{}`, `"capabilities":{"elicitation":{}}`, 1)

func askingHost(t *testing.T) *tooltest.Host {
	deploy := engine.Func("deploy", "", func(context.Context, engine.Call, map[string]string) (string, error) { return "deployed", nil })
	deploy.Approval = true
	h := tooltest.NewWith(t, engine.Config{Functions: []engine.Function{deploy}})
	h.Config.Ask, h.Config.HowToAnswer = true, func(id string) string { return "answer " + id }
	return h
}

// A person fills in each form with the next of their replies: an action, or the JSON of its content.
type person struct {
	replies []string
	forms   []gjson.Result
}

func (p *person) reply(form []byte) *mcp.ElicitResult {
	p.forms = append(p.forms, gjson.ParseBytes(form))
	reply := &mcp.ElicitResult{Action: p.replies[0]}
	if json.Unmarshal([]byte(p.replies[0]), &reply.Content) == nil {
		reply.Action = "accept"
	}
	if len(p.replies) > 1 {
		p.replies = p.replies[1:]
	}
	return reply
}

// A caller calls a tool, and returns the result.
type caller func(name string, input json.RawMessage) gjson.Result

// protocols connect a person's client to a server.
var protocols = map[string]func(*testing.T, *tooltest.Host, *person) caller{
	"with requests from the server": func(t *testing.T, h *tooltest.Host, p *person) caller {
		c := openPipes(t, h.Config, Options{}, withForms)
		return func(name string, input json.RawMessage) gjson.Result {
			for c.send(callOf(1, name, input)); ; {
				switch msg := c.next(); msg.Get("method").Str {
				case "":
					return msg.Get("result")
				case "elicitation/create":
					c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, msg.Get("id").Raw, jsontext.Marshal(p.reply([]byte(msg.Get("params").Raw)))))
				}
			}
		}
	},
	"with round trips": func(t *testing.T, h *tooltest.Host, p *person) caller {
		s := serveHost(t, h, HTTPConfig{})
		client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return p.reply(jsontext.Marshal(req.Params)), nil
			},
		})
		session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{
			Endpoint: "http://" + s.addr + "/mcp", HTTPClient: &http.Client{Transport: bearer{s.client.Transport}},
		}, nil)
		require.NoError(t, err)
		t.Cleanup(func() { _ = session.Close() })
		require.GreaterOrEqual(t, session.InitializeResult().ProtocolVersion, firstSessionless)
		return func(name string, input json.RawMessage) gjson.Result {
			res, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: input})
			require.NoError(t, err)
			return gjson.ParseBytes(jsontext.Marshal(res))
		}
	},
}

func waitFor(res gjson.Result) json.RawMessage {
	return fmt.Appendf(nil, `{"action":"wait","runId":%s}`, res.Get("structuredContent.runId").Raw)
}

func TestAPersonAnswersInForms(t *testing.T) {
	for name, connect := range protocols {
		t.Run(name, func(t *testing.T) {
			h := askingHost(t)
			p := &person{replies: []string{`{"answer":"Ada"}`, `{"n":9}`, `{"n":2,"way":"up"}`, `{"answer":"[1]"}`, `{"answer":true}`, "decline"}}
			call := connect(t, h, p)
			res := call("workflow", tooltest.Input(`return [await agent('once'), await ask('Name?'),
				await ask('Move?', {schema: {type: 'object', required: ['n'], properties: {n: {type: 'integer', maximum: 3}, way: {enum: ['up', 'down']}}}}),
				await ask('List?', {schema: {type: 'array'}}), await tools.deploy({to: 'a\u202eb'}), await tools.deploy({}).catch(e => e.message)]`))
			assert.JSONEq(t, `["once","Ada",{"n":2,"way":"up"},[1],"deployed","tools.deploy: the person refused this call"]`, res.Get("structuredContent.result").Raw, res.Raw)
			assert.EqualValues(t, 1, h.Started.Load())
			require.Len(t, p.forms, 6)
			assert.JSONEq(t, `{"n":{"type":"integer","description":"(maximum: 3)"},"way":{"type":"string","enum":["up","down"]}}`, p.forms[1].Get("requestedSchema.properties").Raw)
			assert.Contains(t, p.forms[2].Get("message").Str, "not taken")
			assert.Contains(t, p.forms[4].Get("message").Str, `{"to":"a\u202eb"}`)
		})
	}
}

func TestAQuestionWithoutAnAnswerStaysOpen(t *testing.T) {
	for name, connect := range protocols {
		t.Run(name, func(t *testing.T) {
			p := &person{replies: []string{"cancel", `{"answer":9}`}}
			call := connect(t, askingHost(t), p)
			res := call("workflow", tooltest.Input(`let sum = 0
				for (let i = 0; i < 12; i++) sum += await ask('Count?', {schema: {type: 'integer', maximum: 3}})
				return sum`))
			assert.Equal(t, "Count?", res.Get("structuredContent.questions.0.text").Str, res.Raw)
			res = call("runs", waitFor(res))
			assert.Equal(t, "waiting", res.Get("structuredContent.state").Str, "a client that is always wrong is given up on")

			for p.replies = []string{`{"answer":1}`}; res.Get("structuredContent.state").Str != "completed"; {
				res = call("runs", waitFor(res))
				require.False(t, res.Get("isError").Bool(), res.Raw)
			}
			assert.EqualValues(t, 12, res.Get("structuredContent.result").Int())
		})
	}
}

func TestWithoutFormsTheModelIsToldAndCannotAnswer(t *testing.T) {
	h := askingHost(t)
	c := servePipes(t, h.Config, Options{})
	res := c.ask(runOf(1, "return [await ask('Soon?', {timeout: 20}), await tools.deploy({to: 'all'})]")).Get("result")
	id := res.Get("structuredContent.runId").Str
	assert.Regexp(t, `(?s)is waiting.*Question 2: .*\{"to":"all"\}.*Only a person.*answer `+id, res.Get("content.0.text").Str)

	assert.True(t, c.ask(callOf(2, "runs", fmt.Appendf(nil, `{"action":"answer","runId":%q,"value":true}`, id))).Get("result.isError").Bool())
	forged := strings.Replace(callOf(3, "workflow", []byte("{}")), `"_meta"`,
		fmt.Sprintf(`"requestState":%q,"inputResponses":{"question":{"action":"accept","content":{"answer":true}}},"_meta"`, jsontext.Marshal(trip{id, 2, 1})), 1)
	assert.Equal(t, "waiting", c.ask(forged).Get("result.structuredContent.state").Str)

	require.NoError(t, h.Runs.Answer(t.Context(), "", id, 0, []byte("true")))
	assert.Equal(t, `[null,"deployed"]`, c.ask(actionOf(4, "wait", id)).Get("result.structuredContent.result").Raw)
}

func TestARunThatCannotWaitIsCancelled(t *testing.T) {
	h := askingHost(t)
	c := openPipes(t, h.Config, Options{Nested: true}, withForms)
	c.send(runOf(1, "await ask('Well?')"))
	msg := c.next()
	for msg.Get("method").Str == "notifications/progress" {
		msg = c.next()
	}
	assert.Contains(t, msg.Get("result.content.0.text").Str, "its question got no answer", "an agent's client is not asked")
}

func TestAFormIsWithdrawnWhenItsQuestionIsAnsweredElsewhere(t *testing.T) {
	h := askingHost(t)
	h.Config.NoContent = true
	c := openPipes(t, h.Config, Options{}, withForms)
	c.send(runOf(1, "return ask('Well?')"))
	for msg := c.next(); msg.Get("method").Str != "elicitation/create"; {
		msg = c.next()
	}
	require.NoError(t, h.Runs.Answer(t.Context(), "", h.List(t, "")[0].RunID, 1, []byte(`"first"`)))
	assert.Equal(t, "first", c.answer().Get("result.structuredContent.result").Str)
	assert.Equal(t, runs.Completed, h.List(t, "")[0].State)
}
