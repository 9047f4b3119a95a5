package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/corral-run/corral/bench/internal/trial"
)

// A contender is an engine, as the command that takes a trial of it.
type contender struct {
	name    string
	command []string
}

func contenders(tools string) ([]contender, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	peers := filepath.Join(tools, "peers")
	all := []contender{{"corral", []string{self, "-serve"}}, {"stock qjs", []string{peers, "qjs"}}}
	if *node != "" {
		script := filepath.Join("bench", "peers", "node", "trial.mjs")
		all = append(all,
			contender{"qjs, interruptible", []string{peers, "qjs-interruptible"}},
			contender{"reference", []string{*node, script, "reference"}},
			contender{"quickjs-emscripten", []string{*node, script, "emscripten"}},
			contender{"isolated-vm", []string{*node, "--no-node-snapshot", script, "isolated-vm"}},
			contender{"goja (no sandbox)", []string{peers, "goja"}})
	}
	return all, build(filepath.Join("bench", "peers"), peers)
}

func build(dir, output string) error {
	cmd := exec.Command("go", "build", "-o", output, ".")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	return cmd.Run()
}

func (c contender) take(t trial.Trial) (samples []float64, err error) {
	input, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(c.command[0], c.command[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	return samples, json.Unmarshal(output, &samples)
}
