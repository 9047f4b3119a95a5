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

func main() {
	subjects := map[string]trial.Subject{"qjs": stockQJS(false), "qjs-interruptible": stockQJS(true), "goja": gojaSubject()}
	subject, ok := subjects[os.Args[len(os.Args)-1]]
	if !ok {
		log.Fatal("usage: peers qjs|qjs-interruptible|goja")
	}
	if err := trial.Serve(subject); err != nil {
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
