package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/internal/wtf8"
)

// command is the built corral, with a store of its own and none of the user's settings.
func command(t trial.Trial, args ...string) *exec.Cmd {
	state := filepath.Join(t.Tools, fmt.Sprint("state-", os.Getpid()))
	cmd := exec.Command(filepath.Join(t.Tools, "corral"), append(args, "--exec", "cat", "--state-dir", state)...)
	cmd.Dir, cmd.Env = t.Tools, []string{"HOME=" + t.Tools, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// timeReplies times only the asking: the request is made beforehand, and the
// value is found in the reply afterwards.
func timeReplies(t trial.Trial, request func() []byte, ask func([]byte) ([]byte, error), path string) ([]float64, error) {
	return trial.Sample(t.Seconds, func() (time.Duration, error) {
		message := request()
		began := time.Now()
		reply, err := ask(message)
		took := time.Since(began)
		if err == nil && gjson.GetBytes(reply, path).Raw != t.Want {
			err = fmt.Errorf("got %.400s", reply)
		}
		return took, err
	})
}

func timeCommand(t trial.Trial) ([]float64, error) {
	args := []string{"run", "-"}
	if t.Args != "" {
		file := filepath.Join(t.Tools, "args.json")
		if err := os.WriteFile(file, []byte(t.Args), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--args", "@"+file)
	}
	return timeReplies(t, func() []byte { return []byte(t.Text()) }, func(script []byte) ([]byte, error) {
		cmd := command(t, args...)
		cmd.Stdin = bytes.NewReader(script)
		return cmd.Output()
	}, "@ugly")
}

// toolInput is the workflow tool's arguments, which the HTTP API takes too.
func toolInput(t trial.Trial) []byte {
	return fmt.Appendf(nil, `{"meta":{"name":"bench","description":"A benchmark"},"script":%s,"args":%s}`,
		wtf8.AppendQuote(nil, t.Text()), cmp.Or(t.Args, "{}"))
}

// timeMCP is a bare client of the protocol, over either transport.
func timeMCP(t trial.Trial, ask func([]byte) ([]byte, error), tell func([]byte) error) ([]float64, error) {
	id := 0
	request := func(method, params string) []byte {
		id++
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
	}
	if _, err := ask(request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)); err != nil {
		return nil, err
	}
	if err := tell([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")); err != nil {
		return nil, err
	}
	call := func() []byte {
		return request("tools/call", fmt.Sprintf(`{"name":"workflow","arguments":%s}`, toolInput(t)))
	}
	return timeReplies(t, call, ask, "result.structuredContent.result")
}

func timeStdio(t trial.Trial) (ms []float64, err error) {
	server := command(t, "mcp")
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, in.Close(), server.Wait()) }()
	replies := bufio.NewReaderSize(out, 4<<20)
	tell := func(message []byte) error {
		_, err := in.Write(message)
		return err
	}
	return timeMCP(t, func(message []byte) ([]byte, error) {
		if err := tell(message); err != nil {
			return nil, err
		}
		return replies.ReadSlice('\n')
	}, tell)
}
