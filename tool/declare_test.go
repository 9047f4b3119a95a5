package tool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func TestFunctionsAreDeclaredAndTaught(t *testing.T) {
	type ticket struct {
		Title  string   `json:"title" jsonschema:"One line */ of it"`
		Labels []string `json:"the labels,omitempty"`
	}
	open := engine.Func("tracker.new", "Opens\na ticket", func(context.Context, engine.Call, ticket) (int, error) { return 0, nil })
	open.Approval = true
	functions := []engine.Function{open, {Name: "anything", Run: open.Run}, {
		Name: "tracker.find-all", Run: open.Run, ReadOnly: true,
		InputSchema:  json.RawMessage(`{"type":"object","properties":{"state":{"anyOf":[{"$ref":"#/$defs/s.1"},{"const":0}]}},"$defs":{"s.1":{"enum":["open",null]}}}`),
		OutputSchema: json.RawMessage(`{"type":"object","additionalProperties":{"type":"boolean"}}`),
	}}
	const want = `declare const tools: {
  anything(input?: any): Promise<any>
  tracker: {
    /** (It only reads.) */
    "find-all"(input?: {state?: "open" | null | 0}): Promise<Record<string, boolean>>
    /** Opens a ticket (A person must approve each call.) */
    "new"(input: {/** One line * / of it */ title: string; "the labels"?: null | Array<string>}): Promise<number>
  }
}
`
	assert.Equal(t, want, tool.Declarations(functions))

	cfg := tooltest.New(t).Config
	assert.NotRegexp(t, `\btools has|\bask\(`, tool.Workflow(cfg).Description)
	cfg.Functions, cfg.Ask = functions, true
	assert.Contains(t, tool.Workflow(cfg).Description, want)
	assert.Contains(t, tool.Workflow(cfg).Description, "ask(text")
}

func FuzzDeclarationsStaySmall(f *testing.F) {
	f.Add(fmt.Sprintf(`{"$ref":"#/$defs/a","$defs":{"a":{"anyOf":[%s{}]}}}`, strings.Repeat(`{"$ref":"#/$defs/a"},`, 50)))
	f.Add(`{"type":["object","array"],"properties":{"a":{"$ref":"#"}},"items":{"$ref":"#/items"}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		assert.Less(t, len(tool.Declarations([]engine.Function{{Name: "f", InputSchema: []byte(schema)}})), 100+3000*len(schema))
	})
}
