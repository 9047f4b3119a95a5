package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/postgres"
	"github.com/corral-run/corral/runs/sqlite"
)

// The kinds of trial that only corral has.
const (
	noSpare    = "no spare"
	bareSleep  = "bare sleep"
	slowAgents = "slow agents"
	awake      = "awake"
	suspended  = "suspended"
	byCommand  = "by command"
	byStdio    = "by MCP on stdio"
	byHTTP     = "by MCP on HTTP"
	byAPI      = "by API"
)

// take takes one trial of corral.
func take(t trial.Trial) ([]float64, error) {
	switch t.Kind {
	case bareSleep:
		return timeSleep(t)
	case slowAgents:
		return timeSlowAgents(t)
	case byCommand:
		return timeCommand(t)
	case byStdio:
		return timeStdio(t)
	case byHTTP, byAPI:
		return timeServer(t)
	}
	h, err := openHost(t, instant)
	if err != nil {
		return nil, err
	}
	defer h.close()
	switch {
	case t.Kind == noSpare:
		return h.timeWithNoSpare(t)
	case t.Kind == awake || t.Kind == suspended:
		return h.weighParked(t)
	case strings.HasPrefix(t.Kind, partPrefix):
		return h.timePart(t)
	}
	return t.Take(h.subject())
}

// instant is the provider of every workload.
func instant(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	line, _, _ := strings.Cut(req.Prompt, "\n")
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "hang":
		<-ctx.Done()
		return engine.AgentResult{}, ctx.Err()
	case "prose":
		return engine.AgentResult{Text: strings.Clone(prose())}, nil
	case "json":
		return engine.AgentResult{Value: []byte(rest)}, nil
	default:
		return engine.AgentResult{Text: rest}, nil
	}
}

const proseKiB = 1000

// prose is words of random letters, so that compressing it gains little.
var prose = sync.OnceValue(func() string {
	const letters = "abcdefghijklmnopqrstuvwxyz  "
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, proseKiB<<10)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
})

// room is a quota with space for the parked runs. Every limit of a run is at its default.
var room = engine.Quota{Runs: 12_000, Agents: 12_000, Memory: 4 << 30}

// A host is an engine, and a manager of runs if the trial has a store.
type host struct {
	eng     *engine.Engine
	manager *runs.Manager
	close   func()
}

func openHost(t trial.Trial, p engine.ProviderFunc) (*host, error) {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"bench": p}, Quota: room, TenantQuota: room, CacheDir: t.CacheDir()})
	if err != nil || t.Store == "" {
		return &host{eng: eng, close: func() {}}, err
	}
	store, err := openStore(t.Store)
	if err != nil {
		return nil, err
	}
	manager := runs.New(eng, runs.Config{Store: store})
	return &host{eng, manager, func() {
		manager.Close()
		store.Close()
	}}, nil
}

type closingStore interface {
	runs.Store
	Close() error
}

func openStore(address string) (closingStore, error) {
	if path, ok := strings.CutPrefix(address, onSQLite); ok {
		return sqlite.Open(path)
	}
	return postgres.Open(context.Background(), address, postgres.Options{})
}

func (h *host) subject() trial.Subject {
	return trial.Subject{Interruptible: true, Run: h.run, Park: func(script string) error {
		_, err := park(h.eng, request(script, nil))
		return err
	}}
}

// run is one run from start to end. With a store, it also has a listener.
func (h *host) run(ctx context.Context, script string, args []byte) ([]byte, error) {
	req := request(script, args)
	if h.manager == nil {
		return cycle(ctx, h.eng, req)
	}
	heard := 0
	req.OnEvent = func(e engine.Event) {
		if e.Type == engine.EventAgentEnd {
			heard++
		}
	}
	fin, err := h.manager.Run(ctx, runs.Request{Request: req})
	if err == nil && (!fin.Resumable || len(fin.Notes) > 0 || heard != fin.AgentsStarted) {
		err = fmt.Errorf("the run was not all stored and heard: %d of %d agents, with notes %q", heard, fin.AgentsStarted, fin.Notes)
	}
	return fin.Value, errors.Join(err, fin.Err)
}

// round makes one run, or as many together as the trial has at once.
func (h *host) round(t trial.Trial) error {
	var others errgroup.Group
	run := func() error {
		_, err := t.Cycle(h.subject())
		return err
	}
	for range t.AtOnce - 1 {
		others.Go(run)
	}
	return errors.Join(run(), others.Wait())
}

func request(script string, args []byte) engine.Request {
	return engine.Request{Meta: engine.Meta{Name: "bench", Description: "A benchmark"}, Script: script, Args: args, Parent: engine.Parent{ID: "bench"}}
}

// cycle is one whole run.
func cycle(ctx context.Context, eng *engine.Engine, req engine.Request) ([]byte, error) {
	res, err := eng.Run(ctx, req)
	return res.Value, cmp.Or(err, res.Err)
}

// park starts a run and waits for an agent whose prompt opens with "hang".
func park(eng *engine.Engine, req engine.Request) (*engine.Run, error) {
	waiting := make(chan struct{}, 1)
	req.OnEvent = func(e engine.Event) {
		if e.Type == engine.EventAgentStart && strings.HasPrefix(e.Label, "hang") {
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
