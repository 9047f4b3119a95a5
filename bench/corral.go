package main

import (
	"context"
	"errors"
	"strings"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/engine"
)

// instant is the provider of every workload.
func instant(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	line, _, _ := strings.Cut(req.Prompt, "\n")
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "hang":
		<-ctx.Done()
		return engine.AgentResult{}, ctx.Err()
	case "json":
		return engine.AgentResult{Value: []byte(rest)}, nil
	default:
		return engine.AgentResult{Text: rest}, nil
	}
}

// newEngine has every limit at its default, but room for the parked runs.
func newEngine(p engine.ProviderFunc) (*engine.Engine, error) {
	room := engine.Quota{Runs: 12_000, Agents: 12_000, Memory: 4 << 30}
	return engine.New(engine.Config{Providers: map[string]engine.Provider{"bench": p}, Quota: room, TenantQuota: room})
}

func request(script string, args []byte) engine.Request {
	return engine.Request{Meta: engine.Meta{Name: "bench", Description: "A benchmark"}, Script: script, Args: args, Parent: engine.Parent{ID: "bench"}}
}

// cycle is one run, from Start to Close.
func cycle(ctx context.Context, eng *engine.Engine, req engine.Request) ([]byte, error) {
	run, err := eng.Start(ctx, req)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	res := run.Wait()
	return res.Value, res.Err
}

// park starts a run and waits for its first agent.
func park(eng *engine.Engine, req engine.Request) (*engine.Run, error) {
	waiting := make(chan struct{}, 1)
	req.OnEvent = func(e engine.Event) {
		if e.Type == engine.EventAgentStart && e.Seq == 1 {
			waiting <- struct{}{}
		}
	}
	run, err := eng.Start(context.Background(), req)
	if err != nil {
		return nil, err
	}
	select {
	case <-waiting:
		return run, nil
	case <-run.Done():
		return nil, errors.Join(errors.New("the run did not wait"), run.Wait().Err)
	}
}

func corralSubject() (trial.Subject, error) {
	eng, err := newEngine(instant)
	return trial.Subject{
		Interruptible: true,
		Run: func(ctx context.Context, script string, args []byte) ([]byte, error) {
			return cycle(ctx, eng, request(script, args))
		},
		Park: func(script string) error {
			_, err := park(eng, request(script, nil))
			return err
		},
	}, err
}
