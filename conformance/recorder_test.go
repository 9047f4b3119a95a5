//go:build integration

package conformance

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/isolated"
)

var update = flag.Bool("update", false, "write what the reference does to edges.json")

// referencePackages are pinned once, for the benchmark, beside its other peers.
func referencePackages(t *testing.T) (packages []string) {
	manifest, err := os.ReadFile("../bench/peers/node/package.json")
	require.NoError(t, err)
	for name, version := range gjson.GetBytes(manifest, "dependencies").ForEach {
		if name.Str != "quickjs-emscripten" {
			packages = append(packages, name.Str+"@"+version.Str)
		}
	}
	return packages
}

func TestEdgesAreAsRecorded(t *testing.T) {
	const edges, recording = "testdata/conformance/edges.json", "recorded.json"
	dir, inside := isolated.Run(t, func(dir string) {
		installNode(t, dir)
		isolated.NPMInstall(t, dir, referencePackages(t)...)
		require.NoError(t, os.CopyFS(dir, os.DirFS("recorder")))
	})
	if inside {
		recorder := exec.CommandContext(t.Context(), nodeIn(dir), filepath.Join(dir, "record.mjs"), edges)
		recorder.Stderr = os.Stderr
		recorded, err := recorder.Output()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, recording), recorded, 0o600))
		return
	}

	recorded, err := os.ReadFile(filepath.Join(dir, recording))
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(edges, recorded, 0o600))
	}
	kept, err := os.ReadFile(edges)
	require.NoError(t, err)
	require.Equal(t, strings.Split(string(kept), "\n"), strings.Split(string(recorded), "\n"))
}
