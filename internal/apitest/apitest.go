// Package apitest is a client of the HTTP API, for tests.
package apitest

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
)

// A Client fails its test if a request cannot be made.
type Client struct {
	T testing.TB
	// URL is the server's, without /v1.
	URL   string
	Token string
	// HTTP, if set, makes the requests.
	HTTP *http.Client
	// Check, if set, is given the JSON of each answer and of each event.
	Check func(response *http.Response, json string)
}

// An Answer is a response, with its body read.
type Answer struct {
	gjson.Result
	Status int
	Header http.Header
}

func (c Client) send(method, path, body string, headers []string) *http.Response {
	c.T.Helper()
	req, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, strings.NewReader(body))
	require.NoError(c.T, err)
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	require.NoError(c.T, err)
	return response
}

// Do makes a request. Each header is "Name: value".
func (c Client) Do(method, path, body string, headers ...string) Answer {
	c.T.Helper()
	response := c.send(method, path, body, headers)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.T, err)
	if c.Check != nil {
		c.Check(response, string(text))
	}
	return Answer{gjson.Result{Type: gjson.JSON, Raw: string(text)}, response.StatusCode, response.Header}
}

// OK makes a request that must succeed.
func (c Client) OK(method, path, body string, headers ...string) Answer {
	c.T.Helper()
	answer := c.Do(method, path, body, headers...)
	require.Less(c.T, answer.Status, 300, answer.Raw)
	return answer
}

// Script is the request for a run of a script.
func Script(script string) string {
	return string(jsontext.Marshal(map[string]any{"script": script, "meta": map[string]string{"name": "test", "description": "A test"}}))
}

// Start starts a script, and returns the path of its run.
func (c Client) Start(script string) (path string) {
	c.T.Helper()
	return "/v1/runs/" + c.OK("POST", "/v1/runs", Script(script)).Get("runId").Str
}

// Stream gives the id and the data of each server-sent event.
func (c Client) Stream(path string, headers ...string) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		response := c.send("GET", path, "", headers)
		defer response.Body.Close()
		require.Equal(c.T, http.StatusOK, response.StatusCode)
		lines, id := bufio.NewScanner(response.Body), ""
		for lines.Buffer(nil, 1<<30); lines.Scan(); {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				id = value
			case "data":
				if c.Check != nil {
					c.Check(response, value)
				}
				if !yield(id, gjson.Parse(value)) {
					return
				}
			}
		}
	}
}

// Await follows a run up to its first event of a type, and returns that.
func (c Client) Await(run, eventType string) gjson.Result {
	c.T.Helper()
	for _, event := range c.Stream(run + "/events") {
		if event.Get("type").Str == eventType {
			return event
		}
	}
	require.FailNow(c.T, "the stream ended with no "+eventType, c.Do("GET", run, "").Raw)
	return gjson.Result{}
}

// Finish waits for a run to end, and returns it.
func (c Client) Finish(run string) Answer {
	c.T.Helper()
	c.Await(run, "end")
	return c.OK("GET", run, "")
}
