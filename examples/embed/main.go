// Embed runs one workflow on a provider of its own, and follows its progress.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/corral-run/corral/engine"
)

const script = `
phase('Count')
const schema = {type: 'object', required: ['words'], properties: {words: {type: 'integer'}}}
const counts = []
for (const text of args) counts.push(await agent(text, {schema}))
return counts.map((count) => count?.words ?? null)`

// countWords stands where a call to a model would.
func countWords(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	if strings.Contains(req.Prompt, "secret") {
		return engine.Failed(engine.ReasonRefusal, "will not read secrets"), nil
	}
	return engine.AgentResult{Value: fmt.Appendf(nil, `{"words": %d}`, len(strings.Fields(req.Prompt)))}, nil
}

func main() {
	if err := count(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func count(ctx context.Context) error {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"counter": engine.ProviderFunc(countWords)}})
	if err != nil {
		return err
	}
	run, err := eng.Start(ctx, engine.Request{
		Meta:   engine.Meta{Name: "count", Description: "Count the words of each text"},
		Script: script,
		Args:   []byte(`["one two three", "a secret"]`),
		Parent: engine.Parent{ID: "example"},
		OnEvent: func(e engine.Event) {
			if e.Type == engine.EventAgentEnd {
				fmt.Printf("agent %d %q %s\n", e.Seq, e.Label, e.Outcome) // %q, as a label is the script's text
			}
		},
	})
	if err != nil {
		return err
	}
	res := run.Wait()
	run.Close() // also waits for the last event

	for _, f := range res.Failures {
		fmt.Printf("lost agent %d: %s: %q\n", f.Seq, f.Reason, f.Message)
	}
	fmt.Printf("%s: %s\n", res.StopReason, res.Value)
	return res.Err
}
