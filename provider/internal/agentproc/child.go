// Package agentproc runs a program as an agent. It is what the command
// provider and the coding CLIs' providers have in common.
package agentproc

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/answer"
)

// MaxArgumentBytes is the most that can safely go in one argument or variable.
func MaxArgumentBytes() int {
	if runtime.GOOS == "windows" {
		return 24 << 10
	}
	return 120 << 10
}

// Start runs cmd as a child. When it has ended, finish makes the result from
// what [process.Process.Wait] returned.
func Start(ctx context.Context, cmd process.Command, finish func(exit error) (engine.AgentResult, error)) (engine.Child, error) {
	p, err := process.Start(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return child{p, finish}, nil
}

type child struct {
	process *process.Process
	finish  func(error) (engine.AgentResult, error)
}

func (c child) Wait() (engine.AgentResult, error) { return c.finish(c.process.Wait()) }

func (c child) Close() error {
	c.process.Stop()
	return nil
}

// Failure is the result of a program that ended with the error exit.
func Failure(exit error, stderr string) engine.AgentResult {
	switch stderr = strings.TrimSpace(stderr); {
	case errors.Is(exit, process.ErrTooLarge):
		return engine.Failed(engine.ReasonTooLarge, exit.Error())
	case !process.Exited(exit):
		return engine.Failed(engine.ReasonAborted, exit.Error())
	case stderr == "":
		return engine.Failed(engine.ReasonError, exit.Error())
	}
	return engine.Failed(engine.ReasonError, fmt.Sprintf("%v: %s", exit, stderr))
}

// Structured is the result of a child whose answer should be JSON. The engine
// checks it against the schema.
func Structured(text string) engine.AgentResult {
	value, err := answer.JSON(text)
	if err != nil {
		return engine.Failed(engine.ReasonInvalidOutput, fmt.Sprintf("the call has a schema, but %v: %.200q", err, text))
	}
	return engine.AgentResult{Value: value}
}
