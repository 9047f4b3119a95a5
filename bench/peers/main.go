// Command peers takes one trial of a Go peer. It has a module of its own because
// stock fastschema/qjs does not start on the wazero that corral uses.
package main

import (
	_ "embed"
	"log"
	"os"
	"strings"

	"github.com/corral-run/corral/bench/internal/trial"
)

//go:embed hooks.js
var hooks string

var peers = map[string]func(trial.Trial) (trial.Subject, error){
	"qjs":               func(t trial.Trial) (trial.Subject, error) { return stockQJS(t, false) },
	"qjs-interruptible": func(t trial.Trial) (trial.Subject, error) { return stockQJS(t, true) },
	"goja":              gojaSubject,
	"dbos":              dbosSubject,
}

func main() {
	open, ok := peers[os.Args[len(os.Args)-1]]
	if !ok {
		log.Fatal("usage: peers qjs|qjs-interruptible|goja|dbos")
	}
	err := trial.Serve(func(t trial.Trial) ([]float64, error) {
		subject, err := open(t)
		if err != nil {
			return nil, err
		}
		return t.Take(subject)
	})
	if err != nil {
		log.Fatal(err)
	}
}

// usesHooks lets a peer skip installing the hooks for a script that calls none.
func usesHooks(script string) bool { return strings.Contains(script, "agent(") }

// program gives a promise of the script's result as JSON. It reads argsText if there are args.
func program(script string, hasArgs bool) (source string) {
	if usesHooks(script) {
		source = hooks + "\n"
	}
	if hasArgs {
		source += "const args = JSON.parse(argsText)\n"
	}
	return source + ";(async () => {" + script + "\n})().then(JSON.stringify)"
}

func answer(prompt string) string {
	line, _, _ := strings.Cut(prompt, "\n")
	_, rest, _ := strings.Cut(line, " ")
	return rest
}

// parked keeps instances from being collected.
var parked []any
