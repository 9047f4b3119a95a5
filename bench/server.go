package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/bench/internal/trial"
)

// timeServer starts `corral serve` on loopback, and times runs through its MCP or its API.
func timeServer(t trial.Trial) ([]float64, error) {
	c, config := &client{token: rand.Text()}, filepath.Join(t.Tools, "tenants.toml")
	settings := fmt.Appendf(nil, "[http]\nmax_rate = 1_000_000\n[tenants.bench]\ntoken = %q\ndir = %q\n", c.token, filepath.Join(t.Tools, "project"))
	if err := errors.Join(os.MkdirAll(filepath.Join(t.Tools, "project"), 0o700), os.WriteFile(config, settings, 0o600)); err != nil {
		return nil, err
	}
	server := command(t, "serve", "--listen", "127.0.0.1:0", "--config", config)
	messages, err := server.StderrPipe()
	if err := errors.Join(err, server.Start()); err != nil {
		return nil, err
	}
	defer server.Wait()         //nolint:errcheck // it is killed
	defer server.Process.Kill() //nolint:errcheck // or has ended
	first, _ := bufio.NewReader(messages).ReadString('\n')
	_, port, serving := strings.Cut(strings.TrimSpace(first), " at http://127.0.0.1:")
	if !serving {
		return nil, fmt.Errorf("corral serve said: %s", first)
	}
	go io.Copy(io.Discard, messages) //nolint:errcheck // until the server ends
	c.base = "http://127.0.0.1:" + port

	if t.Kind == byAPI {
		return timeReplies(t, func() []byte { return toolInput(t) }, c.runByAPI, "value")
	}
	ask := func(message []byte) ([]byte, error) {
		events, err := c.do(http.MethodPost, "/mcp", message)
		_, data, _ := bytes.Cut(events, []byte("data: "))
		return data, err
	}
	return timeMCP(t, ask, func(message []byte) error {
		_, err := ask(message)
		return err
	})
}

// A client makes one request at a time. Each reply lasts until the next.
type client struct {
	base, token, session string
	transport            http.Transport
	reply                bytes.Buffer
}

func (c *client) do(method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + c.token}, "Mcp-Session-Id": {c.session},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	c.session = cmp.Or(c.session, resp.Header.Get("Mcp-Session-Id"))
	c.reply.Reset()
	if _, err = c.reply.ReadFrom(resp.Body); err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.200s", method, path, resp.Status, &c.reply)
	}
	return c.reply.Bytes(), err
}

// runByAPI starts a run, follows its events to their end, and fetches it.
func (c *client) runByAPI(input []byte) ([]byte, error) {
	started, err := c.do(http.MethodPost, "/v1/runs", input)
	if err != nil {
		return nil, err
	}
	run := "/v1/runs/" + gjson.GetBytes(started, "runId").Str
	if _, err := c.do(http.MethodGet, run+"/events", nil); err != nil {
		return nil, err
	}
	return c.do(http.MethodGet, run, nil)
}
