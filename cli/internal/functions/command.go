package functions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

// A command is run once for each call. The script's input reaches it only on standard input.
type command struct {
	config.Tool
	maxOutput int
	keys      secret.Keys // it inherits them, and its errors may quote them
}

func (c command) function(name string) engine.Function {
	f := engine.Function{
		Name: name, Description: c.Description, InputSchema: c.Schema, Run: c.run,
		ReadOnly: c.ReadOnly, Idempotent: c.Idempotent, Approval: c.Approval, Timeout: c.Timeout.Duration(),
	}
	if c.Output != config.OutputJSON {
		f.OutputSchema = json.RawMessage(`{"type":"string"}`)
	}
	return f
}

func (c command) run(ctx context.Context, call engine.Call, input json.RawMessage) (json.RawMessage, error) {
	stdout, stderr := &process.Buffer{Limit: c.maxOutput}, process.NewStderr()
	err := process.Run(ctx, process.Command{
		Shell: c.Program.Shell, Args: c.Program.Args, Dir: call.Parent.Dir, Env: []string{"CORRAL_CALL_KEY=" + call.Key},
		Stdin: string(input) + "\n", Stdout: stdout, Stderr: stderr,
	})
	if errors.Is(err, process.ErrTooLarge) {
		return nil, fmt.Errorf("its output is over the limit of %d bytes", c.maxOutput)
	}
	if err != nil {
		return nil, explained(err, stderr.String(), c.keys)
	}
	// Keys are never stored, so a script that saw one could not be replayed.
	output := c.keys.Redact(strings.TrimPrefix(stdout.String(), "\ufeff"))
	if c.Output == config.OutputJSON {
		if !json.Valid([]byte(output)) {
			return nil, fmt.Errorf("its output is not JSON: %.200q", output)
		}
		return json.RawMessage(strings.ToValidUTF8(output, "\ufffd")), nil
	}
	return jsontext.Marshal(process.WithoutLineEnd(output)), nil
}

// explained adds a program's last words to its error, and strikes keys from both.
func explained(err error, stderr string, keys secret.Keys) error {
	message := err.Error()
	if stderr = strings.TrimSpace(stderr); stderr != "" {
		message += ": " + stderr
	}
	return errors.New(keys.Redact(message))
}
