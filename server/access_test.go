package server

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/runs"
)

func TestATenantSeesOnlyItsOwn(t *testing.T) {
	acme := newSite(t).replica()
	globex, run := acme.as(globexToken), acme.Start("return tools.ticket({Title: 'ours'})")
	id := strings.TrimPrefix(run, "/v1/runs/")
	acme.Await(run, "question")
	for path, methods := range operations {
		for method := range methods {
			address := "/v1" + strings.NewReplacer("{id}", id, "{seq}", "1").Replace(path)
			for _, token := range []string{"", "a-token-that-nobody-has", modelToken} {
				refusedWith(t, acme.as(token).Do(method, address, ""), 401, "UNAUTHORIZED")
			}
			if path != "/usage" {
				refusedWith(t, acme.as(operatorToken).Do(method, address, ""), 403, "FORBIDDEN")
			}
			if strings.Contains(path, "{id}") {
				refusedWith(t, globex.Do(method, address, `{"value": true}`), 404, "NOT_FOUND")
			}
		}
	}
	refusedWith(t, globex.Do("POST", "/v1/runs", `{"resumeFromRunId": "`+id+`"}`), 404, "NOT_FOUND")
	for _, path := range []string{"/v1/runs", "/v1/runs?asking=true", "/v1/runs?search=" + id, "/v1/functions"} {
		assert.Equal(t, []int{1, 0}, []int{len(acme.OK("GET", path, "").Array()), len(globex.OK("GET", path, "").Array())}, path)
	}
	assert.Equal(t, "undefined", globex.Finish(globex.Start("return typeof tools")).Get("value").Str)
	assert.EqualValues(t, 1, acme.OK("GET", run, "").Get("openQuestions").Int())
}

const (
	acceptMCP = "Accept: application/json, text/event-stream"
	sendsJSON = "Content-Type: application/json"
	hello     = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
)

func TestMCPAndMetricsShareThePort(t *testing.T) {
	site := newSite(t)
	api := site.replica()
	assert.Contains(t, api.as(modelToken).OK("POST", "/mcp", hello, acceptMCP, sendsJSON).Raw, "serverInfo")
	api.Finish(api.Start("return 1"))
	require.Eventually(t, func() bool {
		return strings.Contains(api.OK("GET", "/metrics", "").Raw, `corral_tenant_runs_settled_total{reason="completed",tenant="acme"} 1`)
	}, time.Minute, time.Millisecond)

	alone := site.replica(func(cfg *Config, _ *runs.Config) { cfg.MCPOnly = true })
	alone.Check = nil
	alone.OK("POST", "/mcp", hello, acceptMCP, sendsJSON)
	assert.Equal(t, []int{404, 404}, []int{alone.Do("GET", "/v1/runs", "").Status, alone.Do("GET", "/", "").Status})
}

func TestRateAndStreamsAreBoundedForEachTenant(t *testing.T) {
	site := newSite(t)
	slow := site.replica(func(cfg *Config, _ *runs.Config) { cfg.MaxRate = 1 })
	answer := slow.OK("GET", "/v1/runs", "")
	for i := 0; i < 1000 && answer.Status == 200; i++ {
		answer = slow.Do("GET", "/v1/runs", "")
	}
	refusedWith(t, answer, 429, "OVERLOADED")
	assert.Equal(t, "1", answer.Header.Get("Retry-After"))
	slow.as(globexToken).OK("GET", "/v1/runs", "")

	api := site.replica(func(cfg *Config, _ *runs.Config) { cfg.MaxStreams = 1 })
	run, globex := api.Start("await agent('hang')"), api.as(globexToken)
	for range api.Stream(run + "/events") {
		refusedWith(t, api.Do("GET", run+"/changes", ""), 429, "OVERLOADED")
		globex.Finish(globex.Start("return 1"))
		api.OK("POST", run+"/cancel", "")
		break
	}
}

func browserOf(client apitest.Client) apitest.Client {
	jar, _ := cookiejar.New(nil)
	client.Token, client.HTTP = "", &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return client
}

var otherSites = []string{"Origin: https://example.com", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"}

func TestACookieServesOnlyTheSameOrigin(t *testing.T) {
	api := newSite(t).replica()
	browser := browserOf(api.Client)
	refusedWith(t, browser.Do("GET", "/v1/session", ""), 401, "UNAUTHORIZED")
	browser.Do("GET", "/?token="+acmeToken, "")
	refusedWith(t, browser.Do("GET", "/v1/session", ""), 401, "UNAUTHORIZED") // a tenant's token does not belong in an address

	cookie := browser.OK("POST", "/v1/session", "", "Authorization: Bearer "+acmeToken).Header.Get("Set-Cookie")
	assert.Contains(t, cookie, "HttpOnly; SameSite=Strict")
	assert.NotContains(t, cookie, acmeToken)
	assert.JSONEq(t, `{"tenant": "acme", "local": false}`, browser.OK("GET", "/v1/session", "", "Origin: "+api.URL).Raw)
	refusedWith(t, browser.Do("POST", "/v1/session", ""), 401, "UNAUTHORIZED")
	for _, header := range otherSites {
		refusedWith(t, browser.Do("GET", "/v1/runs", "", header), 403, "FORBIDDEN")
		refusedWith(t, browser.Do("POST", "/v1/runs", apitest.Script("return 1"), header), 403, "FORBIDDEN")
	}
	browser.OK("DELETE", "/v1/session", "")
	refusedWith(t, browser.Do("GET", "/v1/runs", ""), 401, "UNAUTHORIZED")
}

func TestALocalServerTradesItsTokenAndRefusesOtherHosts(t *testing.T) {
	api := newSite(t).replica()
	run := api.Start("throw 1")
	api.Finish(run)
	srv, token := NewLocal(LocalConfig{Runs: api.manager, Tenant: "acme", Logger: silent})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	browser := browserOf(serve(ctx, t, srv, &running))

	assert.Equal(t, 401, browser.Do("GET", "/?token="+strings.ToLower(token), "").Status)
	refusedWith(t, browser.Do("GET", run, ""), 401, "UNAUTHORIZED")
	traded := browser.Do("GET", "/?token="+token, "")
	assert.Equal(t, []any{303, "./"}, []any{traded.Status, traded.Header.Get("Location")})
	assert.Equal(t, "error", browser.OK("GET", run, "").Get("state").Str)

	retry := browser.OK("POST", run+"/resume", "", "Idempotency-Key: a click").Get("runId").Str
	assert.Equal(t, retry, browser.OK("POST", run+"/resume", "", "Idempotency-Key: a click").Get("runId").Str)
	assert.Equal(t, run, "/v1/runs/"+browser.Finish("/v1/runs/"+retry).Get("resumedFrom").Str)
	refusedWith(t, browser.Do("POST", "/v1/runs", apitest.Script("return 1")), 403, "FORBIDDEN")
	for _, header := range append(otherSites, "Host: example.com", "Host: localhost.example.com", "Host: 127.0.0.1.example.com:80") {
		refusedWith(t, browser.Do("GET", run, "", header, "Authorization: Bearer "+token), 403, "FORBIDDEN")
	}
	assert.Equal(t, 403, browser.Do("GET", "/?token="+token, "", "Host: example.com").Status)
}

func TestAQuietStreamOutlastsTheWriteTimeoutOverTLS(t *testing.T) {
	const timeout = 500 * time.Millisecond
	model := httptest.NewUnstartedServer(nil) // for its certificate, and a client that trusts that
	model.EnableHTTP2 = true
	model.StartTLS()
	defer model.Close()
	site := newSite(t)
	api := site.replica(func(cfg *Config, _ *runs.Config) {
		cfg.TLS, cfg.IOTimeout = &tls.Config{Certificates: model.TLS.Certificates}, timeout
	})
	api.URL, api.HTTP = strings.Replace(api.URL, "http", "https", 1), model.Client()
	check := api.Check
	api.Check = func(response *http.Response, body string) {
		check(response, body)
		assert.Equal(t, 2, response.ProtoMajor)
	}
	assert.Contains(t, api.OK("POST", "/v1/session", "").Header.Get("Set-Cookie"), "Secure")

	run := api.Start("return agent('hang')")
	session := "Mcp-Session-Id: " + api.OK("POST", "/mcp", hello, acceptMCP, sendsJSON).Header.Get("Mcp-Session-Id")
	var following sync.WaitGroup
	following.Go(func() { api.Await(run, "end") })
	time.AfterFunc(3*timeout, func() { close(site.gate) })
	call := `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"workflow","arguments":` + apitest.Script("return agent('hang on')") + `}}`
	assert.Contains(t, api.OK("POST", "/mcp", call, acceptMCP, sendsJSON, session).Raw, "hang on")
	following.Wait()
}
