package main

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// A gate lets in one key, and repeats any other in its refusal.
type gate struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (gate) GetSystemInfo(ctx context.Context, _ *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	if got := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ""); got != "Bearer the-right-key" {
		return nil, status.Error(codes.Unauthenticated, "who is "+got)
	}
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func TestTLSAndKey(t *testing.T) {
	service := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(service, gate{})
	server := httptest.NewUnstartedServer(service)
	server.EnableHTTP2, server.TLS = true, &tls.Config{MinVersion: tls.VersionTLS12}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	dial := func(key, authority string) error {
		c, err := environment{
			"TEMPORAL_CONFIG_FILE": filepath.Join(t.TempDir(), "none"), "TEMPORAL_ADDRESS": server.Listener.Addr().String(),
			"TEMPORAL_API_KEY": key, "TEMPORAL_TLS_SERVER_CA_CERT_DATA": authority,
		}.dial(t.Context(), slog.New(slog.DiscardHandler))
		if err == nil {
			c.Close()
		}
		return err
	}
	require.NoError(t, dial("the-right-key", authority))
	require.ErrorContains(t, dial("the-right-key", ""), "certificate")
	require.ErrorContains(t, dial("the-wrong-key", authority), "who is Bearer [redacted]")
}

func TestProfile(t *testing.T) {
	env := environment{"TEMPORAL_CONFIG_FILE": filepath.Join(t.TempDir(), "temporal.toml"), "TEMPORAL_PROFILE": "prod"}
	write := func(text string) { require.NoError(t, os.WriteFile(env["TEMPORAL_CONFIG_FILE"], []byte(text), 0o600)) }

	write("\ufeff# saved on Windows\r\n[profile.prod]\r\naddress = 'temporal.invalid:1'\r\nnamespace = 'agents'\r\n")
	options, err := env.options()
	require.NoError(t, err)
	assert.Equal(t, "temporal.invalid:1", options.HostPort)
	assert.Equal(t, "agents", options.Namespace)

	write("[profile.prod]\napi_key = unquotedkey\n")
	_, err = env.options()
	assert.EqualError(t, err, env["TEMPORAL_CONFIG_FILE"]+" is not valid TOML at line 2")
}

func TestTakeEnvironment(t *testing.T) {
	t.Setenv("TEMPORAL_API_KEY", "dummy\r")
	assert.Equal(t, "dummy", takeEnvironment()["TEMPORAL_API_KEY"])
	assert.Empty(t, os.Getenv("TEMPORAL_API_KEY"))
}
