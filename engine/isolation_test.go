package engine_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func TestNothingCarriesOverBetweenRuns(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	draws := map[string]bool{}
	for range 20 {
		requireValue(t, `["undefined","undefined","function",true]`, h.run(`
			const bytes = new Uint8Array(100000)
			const seen = [typeof left, typeof [].left, typeof JSON.parse, bytes.every((b) => b === 0)]
			globalThis.left = Array.prototype.left = bytes.fill(7); delete JSON.parse
			return seen`))
		draws[string(h.run("return Math.random()").Value)] = true
	}
	require.Len(t, draws, 20)
}

func TestWaitingRunsKeepTheirOwnState(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	var runs []*liveRun
	for i := range 40 {
		runs = append(runs, h.start(engine.Request{Args: fmt.Append(nil, i), Script: `
			const mine = Array(args * 500).fill(args), random = Math.random()
			for (let round = 0; round < 3; round++) await agent('delay 15 echo')
			return [mine.reduce((a, b) => a + b, 0), random !== Math.random()]`}))
	}
	for i, run := range runs {
		requireValue(t, fmt.Sprintf("[%d,true]", i*i*500), run.finish())
	}
}

func TestSpinningBlocksNeitherTheCollectorNorAnotherRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{CPUStretch: time.Hour, CPUTime: time.Hour}})
	for _, spin := range []string{
		"for (;;) {}",
		"for (;;) await null",
		"/^(a+)+$/.test('a'.repeat(99) + '!')",
		"const big = new Uint8Array(50 << 20); for (;;) big.fill(1)",
	} {
		spinner := h.start(engine.Request{Script: "log('spinning'); " + spin}).until(engine.EventLog)
		runtime.GC()
		requireValue(t, `"free"`, h.run("return agent('echo free')"))
		spinner.Cancel("enough")
		requireFault(t, spinner.finish().Err, engine.ErrCancelled, "enough")
	}
}

func TestRunsLeaveNoMappings(t *testing.T) {
	mapped := func() (bytes uint64) {
		maps, err := os.ReadFile("/proc/self/maps")
		if err != nil {
			t.Skip("this system does not list mappings")
		}
		for line := range strings.Lines(string(maps)) {
			var from, to uint64
			_, err := fmt.Sscanf(line, "%x-%x", &from, &to)
			require.NoError(t, err)
			bytes += to - from
		}
		return bytes
	}
	h := newHost(t, nil, engine.Config{})
	round := func() {
		h.run("return new Uint8Array(8 << 20).length")
		h.run("const f = () => f(); f()")
		h.start(engine.Request{Script: "await agent('hang')"}).until(engine.EventAgentStart).Close()
		_, err := h.tryStart(t.Context(), engine.Request{Script: "return ("})
		require.Error(t, err)
		_, err = h.tryStart(t.Context(), engine.Request{Script: "return 1", Route: "missing"})
		require.Error(t, err)
	}
	round()
	before := mapped()
	const rounds = 16
	for range rounds {
		round()
	}
	// Each mapping is larger than the memory limit. Go's own heap may also have grown.
	require.Less(t, int64(mapped()-before), rounds/2*h.Limits().Memory)
	require.Zero(t, h.Stats().Tally)
}

func TestEngineImportsNoSDK(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	require.NoError(t, err)
	for module := range strings.FieldsSeq(string(out)) {
		require.Regexp(t, `corral-run/corral|fastschema/qjs|tetratelabs/wazero|tidwall/|tdewolff/parse|dlclark/regexp2|google/jsonschema-go|golang.org/x/(sys|text)$`, module)
	}
}
