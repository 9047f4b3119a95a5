package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/internal/pgtest"
)

// The columns that goals refer to.
const (
	corral        = "corral"
	stock         = "stock qjs"
	interruptible = "qjs, interruptible"
	reference     = "reference"
	emscripten    = "quickjs-emscripten"
	dbos          = "DBOS"
	engineAlone   = "the engine alone"
	throughIt     = "through the interface"
)

// A session is what one run of the benchmark has built and started.
type session struct {
	ctx       context.Context
	self      string
	tools     string // a temporary folder
	databases int
	cluster   *pgtest.Cluster // nil while no row needs it
	// benchmarks has the output of the Go benchmarks that have been run, as one may fill several cells.
	benchmarks map[goBenchmark][]byte
}

func newSession(ctx context.Context) (s *session, err error) {
	s = &session{ctx: ctx, benchmarks: map[goBenchmark][]byte{}}
	if s.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if s.tools, err = os.MkdirTemp("", "corral-bench"); err != nil {
		return nil, err
	}
	for _, dir := range []string{"cmd/corral", "bench/peers"} {
		if _, err := s.output(nil, "go", "build", "-C", dir, "-o", filepath.Join(s.tools, filepath.Base(dir))); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *session) close() {
	s.stopPostgres()
	os.RemoveAll(s.tools)
}

func (s *session) output(input []byte, command ...string) ([]byte, error) {
	cmd := exec.CommandContext(s.ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	return cmd.Output()
}

// A contender is an engine, as the command that takes a trial of it.
type contender struct {
	name    string
	command []string
}

func (s *session) contenders(table string) []contender {
	ours, peers := contender{corral, []string{s.self, "-serve"}}, filepath.Join(s.tools, "peers")
	switch table {
	case "engines":
		all := []contender{ours, {stock, []string{peers, "qjs"}}}
		if *node == "" {
			return all
		}
		script := filepath.Join("bench", "peers", "node", "trial.mjs")
		return append(all,
			contender{interruptible, []string{peers, "qjs-interruptible"}},
			contender{reference, []string{*node, script, "reference"}},
			contender{emscripten, []string{*node, script, "emscripten"}},
			contender{"isolated-vm", []string{*node, "--no-node-snapshot", script, "isolated-vm"}},
			contender{"goja (no sandbox)", []string{peers, "goja"}})
	case "interfaces":
		return []contender{{engineAlone, []string{s.self, "-serve", "-direct"}}, {throughIt, ours.command}}
	case "durable":
		return []contender{ours, {dbos, []string{peers, "dbos"}}}
	}
	return []contender{ours}
}

// measure gives no cells for a row that needs what this session lacks.
func (s *session) measure(w row) (cells []cell, err error) {
	if w.Store != onPostgres {
		s.stopPostgres()
	} else if !*withPostgres {
		return nil, nil
	}
	if w.readings != nil {
		return s.read(w.readings)
	}
	turns, engines := 1, s.contenders(w.table)
	if len(engines) > 1 && w.Kind != trial.Parked {
		turns = 3 // so that a slow spell of the machine's falls on all
	}
	w.Seconds, w.Tools = *seconds/float64(turns), s.tools
	if w.table == "durable" {
		w.Seconds *= 2.5 // or a turn would be over before 32 runs had each ended once
	}
	samples := make([][]float64, len(engines))
	for range turns {
		for i, c := range engines {
			more, err := s.take(c, w.Trial)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			samples[i] = append(samples[i], more...)
		}
	}
	for i, c := range engines {
		if len(samples[i]) > 0 {
			cells = append(cells, summarise(c.name, samples[i], perSample[w.unit]))
		}
	}
	return cells, nil
}

func (s *session) take(c contender, t trial.Trial) (samples []float64, err error) {
	if t.Store != "" {
		if t.Store, err = s.newDatabase(t.Store); err != nil {
			return nil, err
		}
	}
	input, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	output, err := s.output(input, c.command...)
	if err != nil {
		return nil, err
	}
	return samples, json.Unmarshal(output, &samples)
}
