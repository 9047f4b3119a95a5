//go:build integration

package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
	"github.com/corral-run/corral/internal/isolated"
)

var (
	seed        = flag.Uint64("seed", 1, "of the expressions that are compared with Node")
	expressions = flag.Int("expressions", 3000, "how many are tried on each subject")
)

// nodeIn returns the path of the Node that installNode put in a folder.
func nodeIn(dir string) string { return filepath.Join(dir, "node", "bin", "node") }

// installNode pins ICU too, as locale data and time zones come from it.
func installNode(t *testing.T, dir string) {
	out, err := exec.CommandContext(t.Context(), "micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(dir, "node"),
		"--override-channels", "--channel", "conda-forge", "nodejs=22.22.3", "icu=78.3").CombinedOutput()
	require.NoError(t, err, "this test needs micromamba, which fetches Node\n%s", out)
}

// An outcome is what evaluate.js says of one expression.
type outcome struct{ Value, Thrown string }

func TestGuestAgreesWithNode(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) {
		installNode(t, dir)
		subjects, err := json.Marshal(readGrammar(t).generate(*seed, *expressions))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "subjects.json"), subjects, 0o600))
	})
	if !inside {
		return
	}
	evaluate, err := os.ReadFile("testdata/node/evaluate.js")
	require.NoError(t, err)
	eng, err := engine.New(engine.Config{
		Providers: map[string]engine.Provider{"unused": &enginetest.Scripted{}},
		Limits:    engine.Limits{CPUStretch: caseDeadline, OutputBytes: 64 << 20},
	})
	require.NoError(t, err)

	inGuest := func(t *testing.T, args []byte) []byte {
		var latest string
		run, err := eng.Start(t.Context(), engine.Request{
			Meta: engine.Meta{Name: "node", Description: "a comparison"}, Parent: engine.Parent{ID: "test"}, Script: string(evaluate), Args: args,
			OnEvent: func(e engine.Event) { latest = cmp.Or(e.Message, latest) },
		})
		require.NoError(t, err)
		res := run.Wait()
		run.Close()
		require.NoError(t, res.Err, latest)
		return res.Value
	}
	inNode := func(t *testing.T, args []byte) []byte {
		node := exec.CommandContext(t.Context(), nodeIn(dir), "--eval",
			"(async (args, log = () => {}) => {"+string(evaluate)+"})(JSON.parse(fs.readFileSync(0))).then((all) => console.log(JSON.stringify(all)))")
		node.Env, node.Stdin, node.Stderr = []string{"TZ=UTC", "LANG=en_US.UTF-8"}, bytes.NewReader(args), os.Stderr
		out, err := node.Output()
		require.NoError(t, err)
		return out
	}

	var subjects map[string][]string
	file, err := os.ReadFile(filepath.Join(dir, "subjects.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(file, &subjects))
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		t.Run(subject, func(t *testing.T) {
			sources := subjects[subject]
			var want, got []outcome
			for batch := range slices.Chunk(sources, 1000) {
				args, err := json.Marshal(batch)
				require.NoError(t, err)
				want, got = append(want, outcomes(t, inNode(t, args))...), append(got, outcomes(t, inGuest(t, args))...)
			}
			requireAgreement(t, sources, want, got)
		})
	}
}

func outcomes(t *testing.T, text []byte) (all []outcome) {
	require.NoError(t, json.Unmarshal(text, &all))
	return all
}

// requireAgreement lets the guest throw where Node answers only if it says that
// something is not supported, and not so often that little would be compared.
func requireAgreement(t *testing.T, sources []string, want, got []outcome) {
	var same, refused int
	var faults []string
	for i, source := range sources {
		switch node, guest := want[i], got[i]; {
		case node.Thrown != "" && guest.Thrown != "":
		case node == guest:
			same++
		case strings.Contains(guest.Thrown, "not supported"):
			refused++
		default:
			faults = append(faults, fmt.Sprintf("%.400s\n\tNode:  %.200s\n\tguest: %.200s", source, node.Value+node.Thrown, guest.Value+guest.Thrown))
		}
	}
	t.Logf("of %d expressions, %d gave the same value, and the guest refused %d", len(sources), same, refused)
	assert.Greater(t, same, len(sources)/2)
	if len(faults) > 0 {
		slices.SortStableFunc(faults, func(a, b string) int { return len(a) - len(b) })
		t.Errorf("%d differ, of which the shortest are:\n%s", len(faults), strings.Join(faults[:min(len(faults), 30)], "\n"))
	}
}
