package otlp

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/internal/otlp/otlptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	endpoint, headers = prefix + "ENDPOINT", prefix + "HEADERS"
	secret            = "collector-secret"
)

// export sends one span, and returns what was logged.
func export(ctx context.Context, t *testing.T, env Environment) string {
	var log bytes.Buffer
	e, err := env.Open("corral", "test", slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	_, span := e.Tracer("test").Start(t.Context(), "span")
	span.End()
	e.Close(ctx)
	return log.String()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhenTracesAreWanted(t *testing.T) {
	for want, environments := range map[bool][]Environment{
		true: {{endpoint: "http://a"}, {prefix + "TRACES_ENDPOINT": "http://a"}, {"OTEL_TRACES_EXPORTER": "console, OTLP"}, {endpoint: "http://a", "OTEL_SDK_DISABLED": "false"}},
		false: {
			{}, {"OTEL_SERVICE_NAME": "a"}, {prefix + "METRICS_ENDPOINT": "http://a"},
			{endpoint: "http://a", "OTEL_SDK_DISABLED": "TRUE"}, {endpoint: "http://a", "OTEL_TRACES_EXPORTER": "none"},
		},
	} {
		for _, env := range environments {
			got, err := env.wanted()
			require.NoError(t, err)
			assert.Equal(t, want, got, env)
		}
	}
}

func TestEndpoints(t *testing.T) {
	for want, env := range map[string]Environment{
		"http://localhost:4318/v1/traces": {},
		"https://a/otlp/v1/traces":        {endpoint: "https://a/otlp/"},
		"http://b/whole":                  {endpoint: "http://a", prefix + "TRACES_ENDPOINT": "http://b/whole"},
	} {
		got, err := env.endpoint()
		require.NoError(t, err)
		assert.Equal(t, want, got.String())
	}
}

func TestSettingsThatCannotBeUsedAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		"OTEL_TRACES_EXPORTER": "zipkin", prefix + "PROTOCOL": "grpc", prefix + "TRACES_PROTOCOL": "http/json",
		endpoint: secret + "@host:4318", headers: "Authorization: Bearer " + secret + "==", prefix + "TRACES_HEADERS": "key=100%" + secret,
		prefix + "TIMEOUT": "5s", prefix + "COMPRESSION": "zstd",
		prefix + "CERTIFICATE": filepath.Join(t.TempDir(), "missing"), prefix + "CLIENT_CERTIFICATE": secret,
	} {
		env := Environment{"OTEL_TRACES_EXPORTER": "otlp"}
		env[name] = value
		e, err := env.Open("corral", "test", nil)
		assert.Nil(t, e)
		require.ErrorContains(t, err, name)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestCredentialsLeaveTheEnvironment(t *testing.T) {
	hidden := []string{headers, prefix + "LOGS_HEADERS", prefix + "TRACES_ENDPOINT"}
	for _, name := range hidden {
		t.Setenv(name, "http://user:"+secret+"@host\r")
	}
	t.Setenv(endpoint, "http://host")
	env := TakeEnvironment()
	assert.NotContains(t, strings.Join(os.Environ(), " "), secret)
	assert.Equal(t, "http://host", os.Getenv(endpoint))
	assert.Equal(t, "http://user:"+secret+"@host", env[headers])
}

func TestSpansArriveWithTheirHeaders(t *testing.T) {
	for _, compression := range []string{"", "gzip"} {
		r := otlptest.New(t)
		assert.Empty(t, export(t.Context(), t, Environment{endpoint: r.URL, headers: "Authorization=Basic%20a+b==, x-team = one,", prefix + "COMPRESSION": compression}))
		require.Equal(t, "span", r.Tree(""))
		assert.Equal(t, "corral", r.Spans("")[0].Service)
		assert.Equal(t, []string{"Basic a+b==", "one", compression}, []string{r.Header("Authorization"), r.Header("X-Team"), r.Header("Content-Encoding")})
	}
}

func TestAPrivateAuthorityIsTrusted(t *testing.T) {
	r := otlptest.New(t)
	server := httptest.NewTLSServer(r.Config.Handler)
	defer server.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	assert.Empty(t, export(t.Context(), t, Environment{endpoint: server.URL, prefix + "CERTIFICATE": path}))
	assert.Equal(t, "span", r.Tree(""))
}

func TestABusyCollectorIsTriedAgain(t *testing.T) {
	r := otlptest.New(t)
	var posts atomic.Int64
	assert.Empty(t, export(t.Context(), t, Environment{endpoint: serve(t, func(w http.ResponseWriter, req *http.Request) {
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		r.Config.Handler.ServeHTTP(w, req)
	})}))
	assert.Equal(t, "span", r.Tree(""))
}

func TestAFailingCollectorCostsOneWarning(t *testing.T) {
	elsewhere := otlptest.New(t)
	for why, handler := range map[string]http.HandlerFunc{
		"401": func(w http.ResponseWriter, req *http.Request) {
			http.Error(w, req.Header.Get("Key"), http.StatusUnauthorized)
		},
		"307": func(w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, elsewhere.URL+"/v1/traces", http.StatusTemporaryRedirect)
		},
		"error=": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		log := export(t.Context(), t, Environment{endpoint: serve(t, handler) + "?key=" + secret, headers: "key=" + secret})
		assert.Equal(t, 1, strings.Count(log, "could not be exported"))
		assert.Contains(t, log, why)
		assert.NotContains(t, log, secret)
	}
	assert.Empty(t, elsewhere.Spans(""))
}

func TestACollectorThatHangsIsGivenUp(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	hangs := serve(t, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	assert.Contains(t, export(ctx, t, Environment{endpoint: hangs, prefix + "TIMEOUT": "0"}), "could not be exported")
}

func FuzzHeaders(f *testing.F) {
	f.Add("a=b%20c, d = e,")
	f.Add("Authorization: Bearer x=")
	f.Fuzz(func(t *testing.T, list string) {
		parsed, _ := Environment{headers: list}.headers()
		for name := range parsed {
			assert.NotContains(t, name, ":")
		}
	})
}
