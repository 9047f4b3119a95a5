//go:build soak && linux

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/mcpserver"
)

const token = "a-token-for-the-soak"

// remote is a tenant of the MCP server, on loopback, whose runs are stored.
type remote struct {
	url       string
	transport http.Transport
}

func serve(t *testing.T, eng *engine.Engine) *remote {
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "runs.db"))
	require.NoError(t, err)
	quiet := slog.New(slog.DiscardHandler)
	manager := runs.New(eng, runs.Config{Store: store, Logger: quiet})
	t.Cleanup(func() {
		manager.Close()
		assert.NoError(t, store.Close())
	})
	server, err := mcpserver.NewHTTP(mcpserver.HTTPConfig{Tenants: []mcpserver.Tenant{{
		Tokens: []string{token},
		Tools: tool.Config{
			Parent: engine.Parent{ID: "soak", Tenant: "remote"},
			Runner: tool.Runner{Engine: eng, Runs: manager, Logger: quiet},
		},
	}}})
	require.NoError(t, err)
	listener, err := mcpserver.Listen("127.0.0.1:0")
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	return &remote{url: "http://" + listener.Addr().String() + "/mcp"}
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return r.transport.RoundTrip(req)
}

func (r *remote) hangUp() { r.transport.CloseIdleConnections() }

// call connects, runs one workflow and disconnects.
func (r *remote) call(ctx context.Context, req engine.Request) (_ []byte, err error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "soak", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: r.url, HTTPClient: &http.Client{Transport: r}}, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	res, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "workflow", Arguments: map[string]any{
		"meta": req.Meta, "script": "args = args.n\n" + req.Script, "args": map[string]any{"n": req.Args},
	}})
	if err != nil {
		return nil, err
	}
	structured, ok := res.StructuredContent.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("the call failed: %v", res.Content[0])
	}
	return json.Marshal(structured["result"])
}
