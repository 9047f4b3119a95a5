//go:build integration && linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
)

// replica starts a server whose one tenant works in the rig's directory. Without a database, it uses SQLite.
func (r *rig) replica(database string) (*program, apitest.Client) {
	const token = "acme-0123456789abcdef"
	settings := fmt.Sprintf("[http]\ndrain_timeout = '1s'\n[tenants.acme]\ntoken = %q\ndir = %q\n", token, r.dir)
	if database != "" {
		settings += "[store]\nurl_env = 'DATABASE'\nlease = '8s'\n"
	}
	path := filepath.Join(r.t.TempDir(), "corral.toml")
	require.NoError(r.t, os.WriteFile(path, []byte(settings), 0o600))
	cmd := r.command(r.t.TempDir(), "serve", "--listen", "0", "--config", path, "--lease", "8s")
	cmd.Env = append(cmd.Env, "DATABASE="+database)
	p, api := start(r.t, cmd), apitest.Client{T: r.t, Token: token}
	eventually(r.t, "the server to start", func() bool {
		api.URL = regexp.MustCompile(`http://\S+`).FindString(read(p.stderr))
		return api.URL != ""
	})
	return p, api
}

// servedAcrossADeployAndAKill has three servers in turn carry one run. On PostgreSQL, each is up before the one before it goes.
func servedAcrossADeployAndAKill(t *testing.T, r *rig, database string) {
	r.shellWorker("--tenant", "acme="+r.dir)
	current, api := r.replica(database)
	run := api.Start(twoGated)
	pids := r.awaitLines("pids", 2)
	replace := func(end func(old *program)) {
		old := current
		if database != "" {
			current, api = r.replica(database)
		}
		if end(old); database == "" {
			current, api = r.replica(database)
		}
	}

	replace(func(old *program) {
		old.signal(syscall.SIGTERM)
		assert.Zero(t, old.wait())
		require.True(t, alive(pids[0]) && alive(pids[1]))
		r.touch("early")
	})
	api.Await(run, "agent-end")
	replace((*program).kill)
	r.touch("late")

	assert.JSONEq(t, `["early", "late"]`, api.Finish(run).Get("value").Raw)
	assert.Len(t, r.lines("pids"), 2, "no agent starts again")
	assert.Contains(t, api.OK("GET", run+"/calls/2", "").Get("transcript").Raw, "after-2")
}

// cancelledWithNoOwner cancels a run on one replica just after the one that had it was killed.
func cancelledWithNoOwner(t *testing.T, r *rig, database string) {
	r.shellWorker("--tenant", "acme="+r.dir)
	first, api := r.replica(database)
	run := api.Start(fanOut(2, hang))
	pids := r.awaitLines("pids", 2)
	_, api = r.replica(database)
	first.kill()
	api.OK("POST", run+"/cancel", "")

	assert.Equal(t, "cancelled", api.Finish(run).Get("state").Str)
	eventually(t, "the agents to stop", func() bool { return !slices.ContainsFunc(pids, alive) })
	assert.Len(t, r.lines("pids"), 2)
}
