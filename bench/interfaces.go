package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/internal/wtf8"
)

// measureInterfaces times the built command, with its cache warm and its
// store on, on a small input and a large one.
func measureInterfaces(r *report, tools string) error {
	corral := filepath.Join(tools, "corral")
	if err := build(filepath.Join("cmd", "corral"), corral); err != nil {
		return err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(corral, append(args, "--exec", "cat", "--state-dir", filepath.Join(tools, "state"))...)
		cmd.Env = append(os.Environ(), "HOME="+tools, "XDG_CACHE_HOME="+filepath.Join(tools, "cache"), "XDG_CONFIG_HOME="+filepath.Join(tools, "config"))
		return cmd
	}
	work, err := rows()
	if err != nil {
		return err
	}
	for _, w := range work {
		if w.name != "trivial" && w.name != "echo" {
			continue
		}
		ms, err := timeCommand(command, tools, w.Trial)
		if err != nil {
			return fmt.Errorf("corral run: %w", err)
		}
		r.addOwn("cli-"+w.name, "corral run, whole process: "+w.title, ms)
		if ms, err = timeMCP(command("mcp"), w.Trial); err != nil {
			return fmt.Errorf("corral mcp: %w", err)
		}
		r.addOwn("mcp-"+w.name, "MCP call over stdio: "+w.title, ms)
	}
	return nil
}

func timeCommand(command func(...string) *exec.Cmd, dir string, t trial.Trial) ([]float64, error) {
	args := []string{"run", "-"}
	if t.Args != "" {
		file := filepath.Join(dir, "args.json")
		if err := os.WriteFile(file, []byte(t.Args), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--args", "@"+file)
	}
	return trial.Sample(*seconds, func() (time.Duration, error) {
		cmd := command(args...)
		cmd.Stdin = strings.NewReader(t.Script)
		began := time.Now()
		out, err := cmd.Output()
		took := time.Since(began)
		if err == nil && gjson.GetBytes(out, "@ugly").Raw != t.Want {
			err = fmt.Errorf("got %.200s", out)
		}
		return took, err
	})
}

// timeMCP is a bare client, so that the time is the server's.
func timeMCP(server *exec.Cmd, t trial.Trial) (ms []float64, err error) {
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, in.Close(), server.Wait()) }()
	replies, id := bufio.NewReaderSize(out, 64<<10), 0
	ask := func(method, params string) (string, error) {
		id++
		if _, err := fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params); err != nil {
			return "", err
		}
		return replies.ReadString('\n')
	}
	if _, err := ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`); err != nil {
		return nil, err
	}
	if _, err := io.WriteString(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"); err != nil {
		return nil, err
	}
	call := fmt.Sprintf(`{"name":"workflow","arguments":{"meta":{"name":"bench","description":"A benchmark"},"script":%s,"args":%s}}`,
		wtf8.AppendQuote(nil, t.Script), cmp.Or(t.Args, "{}"))
	return trial.Sample(*seconds, func() (time.Duration, error) {
		began := time.Now()
		reply, err := ask("tools/call", call)
		took := time.Since(began)
		if err == nil && gjson.Get(reply, "result.structuredContent.result").Raw != t.Want {
			err = fmt.Errorf("got %.400s", reply)
		}
		return took, err
	})
}
