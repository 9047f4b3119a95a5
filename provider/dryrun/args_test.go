package dryrun_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
)

func TestArgs(t *testing.T) {
	for script, want := range map[string]string{
		"return agent('n=' + (args.n || 3))":     `{}`,
		"return agent(args.trim())":              `"[dry run] args"`,
		"return pipeline(args, (x) => agent(x))": `["[dry run] args"]`,
		`const input = typeof args === 'string' ? JSON.parse(args) : args
		 const { repo, branch, files, mode = 'fast' } = input
		 if (!repo || !branch || !Array.isArray(files)) throw new Error('usage')
		 if (mode !== 'fast') throw new Error('unknown mode')
		 return agent(repo)`: `{"branch":"[dry run] branch","files":["[dry run] files"],"repo":"[dry run] repo"}`,
		`await agent('plan')
		 for (const task of args.plan.tasks) await agent(task.paths.join() + task.weight.toFixed())`: `{"plan":{"tasks":[{"paths":["[dry run] paths"],"weight":1}]}}`,

		// Args are not what these lack.
		"return agent(args ?? 'default')":       ``,
		"null.x; return args":                   ``,
		"if (args.key !== 'sesame') throw 'no'": ``,
		"await agent('p', {nope: args ?? 1})":   ``,
	} {
		args, without := dryrun.Args(t.Context(), engine.Request{
			Meta: engine.Meta{Name: "test", Description: "test"}, Parent: engine.Parent{ID: "test"}, Script: script, Dialect: engine.ClaudeCode,
		})
		assert.Equal(t, want, string(args), script)
		assert.Equal(t, want != "", without != nil, script)
	}
}
