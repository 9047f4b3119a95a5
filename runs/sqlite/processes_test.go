package sqlite

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

const (
	pathVariable = "CORRAL_TEST_STORE"
	nameVariable = "CORRAL_TEST_NAME"
	runsEach     = 50
)

// beProcess opens the store when it is told to. The victim then gets stuck in a run,
// and the others write as fast as they can.
func beProcess(t *testing.T, path, name string) {
	fmt.Println("ready")
	_, _ = os.Stdin.Read(make([]byte, 1))
	s := open(t, path)
	if name == "victim" {
		_, err := manage(t, runs.Config{Store: s}, func(prompt string) string {
			if prompt == "c" {
				fmt.Println("stuck")
				_, _ = io.Copy(io.Discard, os.Stdin)
			}
			return prompt
		}).Run(t.Context(), request(name, threeSteps))
		t.Fatal("it was not killed: ", err)
	}
	for i := range runsEach {
		run := storetest.Record("t", fmt.Sprint(name, "-", i), runs.Running)
		require.NoError(t, s.Create(t.Context(), run, nil))
		run.State = runs.Completed
		require.NoError(t, s.Append(t.Context(), run, storetest.Answer(name)))
	}
}

type process struct {
	*exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func (p process) await(t *testing.T, want string) {
	line, _ := p.out.ReadString('\n')
	require.Equal(t, want+"\n", line)
}

func spawn(t *testing.T, path, name string) process {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), pathVariable+"="+path, nameVariable+"="+name)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	p := process{cmd, in, bufio.NewReader(out)}
	p.await(t, "ready")
	return p
}

func TestProcessesShareAStore(t *testing.T) {
	if path := os.Getenv(pathVariable); path != "" {
		beProcess(t, path, os.Getenv(nameVariable))
		return
	}
	path := newPath(t)
	all := []process{spawn(t, path, "victim")}
	for i := range 4 {
		all = append(all, spawn(t, path, strconv.Itoa(i)))
	}
	for _, p := range all { // so that they all create it at once
		fmt.Fprintln(p.in)
	}
	victim, others := all[0], all[1:]
	victim.await(t, "stuck")

	s, asked := open(t, path), ""
	m := manage(t, runs.Config{Store: s}, func(prompt string) string { asked += prompt; return prompt })
	state := func() runs.State {
		run, err := m.Find(t.Context(), "", "victim")
		require.NoError(t, err)
		return run.State
	}
	assert.Equal(t, runs.Running, state())
	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	assert.Equal(t, runs.Interrupted, state())
	assert.Equal(t, `"abc"`, string(finish(t, m, "victim").Value))
	assert.Equal(t, "c", asked)

	for _, p := range others {
		output, _ := io.ReadAll(p.out)
		require.NoError(t, p.Wait(), "%s", output)
	}
	found, _, err := s.List(t.Context(), runs.Filter{Tenant: "t"})
	require.NoError(t, err)
	assert.Len(t, found, len(others)*runsEach)
	for _, run := range found {
		assert.Equal(t, runs.Completed, run.State)
	}
}
