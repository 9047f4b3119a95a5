package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/tool/mcpserver"
)

func TestAnApprovalOutlastsARestart(t *testing.T) {
	const token = "a-token-for-this-test"
	stateDir := t.TempDir()
	start := func() (client apitest.Client, stop func()) {
		listener, err := mcpserver.Listen("0")
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- serve(ctx, listener, stateDir, token) }()
		return apitest.Client{T: t, URL: "http://" + listener.Addr().String(), Token: token}, func() {
			cancel()
			require.NoError(t, <-stopped)
		}
	}

	client, stop := start()
	run := client.Start(`return await tools.ticket({title: 'The build is slow'})`)
	assert.Equal(t, "The build is slow", client.Await(run, "question").Get("ask.input.title").Str)
	stop()

	client, stop = start()
	defer stop()
	client.OK("POST", run+"/answer", `{"value": true}`)
	assert.Equal(t, `opened "The build is slow" for acme`, client.Finish(run).Get("value").Str)
}
