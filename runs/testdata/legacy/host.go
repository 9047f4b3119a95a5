// This is a host of commit 66e67e1, which make.sh builds.
package main

import (
	"context"
	"log"
	"os"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/engine/journal"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/audit"
)

// metered is a provider that reports usage, and the child that it starts.
type metered engine.AgentRequest

func (metered) Capabilities() engine.Capabilities { return engine.Capabilities{Usage: true} }
func (metered) Close() error                      { return nil }

func (metered) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	req.ReportUsage(engine.Usage{InputTokens: 30, OutputTokens: 4})
	return metered(req), nil
}

func (m metered) Wait() (engine.AgentResult, error) {
	return engine.AgentResult{Text: "old \x00 " + m.Prompt}, nil
}

func main() {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"metered": metered{}}})
	if err != nil {
		log.Fatal(err)
	}
	runner := tool.Runner{Engine: eng, Audit: audit.NewStore(os.Args[1] + "/runs"), Journals: journal.NewStore(os.Args[1]+"/journals", journal.Options{})}
	// The second id is too unusual for an audit record.
	for _, run := range [][3]string{{"Job_7", "", "[await agent('a')]"}, {"job 7/retry", "Job_7", "[await agent('a'), await agent('b')]"}} {
		_, err := runner.Workflow(context.Background(), engine.Request{
			ID: run[0], Meta: engine.Meta{Name: "hosted", Description: "d"}, Script: "return " + run[2], Parent: engine.Parent{ID: "chat"},
		}, tool.RunOptions{ResumeFrom: run[1]})
		if err != nil {
			log.Fatal(err)
		}
	}
}
