package tool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool"
)

// Mounting both tools in an agent loop.
func Example() {
	shout := engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		return engine.AgentResult{Text: strings.ToUpper(req.Prompt)}, nil
	})
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"shout": shout}})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	cfg := tool.Config{Runner: tool.Runner{Engine: eng}, Parent: engine.Parent{ID: "chat-7", Tenant: "acme"}}
	tools := map[string]tool.Tool{}
	for _, t := range []tool.Tool{tool.Workflow(cfg), tool.Ralph(cfg)} {
		// Declare t.Name, t.Description and t.InputSchema to the model,
		// and add t.Policy to the system prompt.
		tools[t.Name] = t
	}

	// The model asks for a call.
	name, arguments := "workflow", json.RawMessage(`{
		"meta": {"name": "greet", "description": "Greet everyone."},
		"script": "return pipeline(args.names, (name) => agent('hello ' + name))",
		"args": {"names": ["north", "south"]}
	}`)
	res := tools[name].Call(context.Background(), tool.Call{Input: arguments})

	// Send res.Text and res.IsError back to it.
	fmt.Println(strings.ReplaceAll(res.Text, res.Run.RunID, "ID"))
	// Output:
	// Run ID finished. Agents: 2 started.
	// Result:
	// ["HELLO NORTH","HELLO SOUTH"]
}
