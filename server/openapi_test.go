package server

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
)

var document = sync.OnceValue(func() gjson.Result { return gjson.ParseBytes(openAPIJSON()) })

func documented() map[string]gjson.Result {
	found := map[string]gjson.Result{}
	for path, item := range document().Get("paths").ForEach {
		for method, operation := range item.ForEach {
			if method.Str != "parameters" {
				found[strings.ToUpper(method.Str)+" /v1"+path.Str] = operation
			}
		}
	}
	return found
}

func TestTheDocumentHasEveryOperationAndNoOther(t *testing.T) {
	want := documented()
	for path, methods := range operations {
		for method := range methods {
			assert.Contains(t, want, method+" /v1"+path)
			delete(want, method+" /v1"+path)
		}
	}
	assert.Empty(t, want)
	assert.Equal(t, "3.1.0", newSite(t).replica().as("").OK("GET", "/v1/openapi.json", "").Get("openapi").Str)
}

func TestTheCheckFindsWhatTheDocumentLacks(t *testing.T) {
	run := `{"runId":"a","name":"n","state":"running","agentsStarted":0,"agentsFailed":0,"resumable":true,"value":1,"error":null,"args":null,"calls":[]}`
	schema := gjson.Parse(`{"$ref":"#/components/schemas/Run"}`)
	require.NoError(t, validate(schema, run))
	for _, change := range [][2]string{{`"value"`, `"new":1,"value"`}, {`"name":"n",`, ``}, {`"running"`, `"asleep"`}, {`[]`, `[{}]`}} {
		assert.Error(t, validate(schema, strings.Replace(run, change[0], change[1], 1)), change)
	}
}

// conformance fails a test for an answer whose status, type or shape the document does not have.
func conformance(t *testing.T) func(*http.Response, string) {
	operations, routes := documented(), http.NewServeMux()
	for pattern := range operations {
		routes.Handle(pattern, http.NotFoundHandler())
	}
	return func(response *http.Response, body string) {
		path := response.Request.URL.Path
		if !strings.HasPrefix(path, "/v1/") || path == "/v1/openapi.json" {
			return
		}
		_, pattern := routes.Handler(response.Request)
		described := operations[pattern].Get("responses." + strconv.Itoa(response.StatusCode))
		if response.StatusCode >= 400 {
			described = document().Get("components.responses.Error")
		} else if name, ok := strings.CutPrefix(described.Get("$ref").Str, "#/components/responses/"); ok {
			described = document().Get("components.responses." + name)
		}
		require.True(t, described.Exists(), "%s gave %d", pattern, response.StatusCode)
		if body != "" {
			schema := described.Get("content." + response.Header.Get("Content-Type") + ".schema")
			require.True(t, schema.Exists(), "%s gave %s", pattern, response.Header.Get("Content-Type"))
			assert.NoError(t, validate(schema, body), "%s gave %.500s", pattern, body)
		}
	}
}

var compiled sync.Map

func validate(schema gjson.Result, body string) error {
	resolved, ok := compiled.Load(schema.Raw)
	if !ok {
		root, definitions := schema.Value().(map[string]any), document().Get("components.schemas").Value().(map[string]any)
		closeObjects(root, true)
		for _, definition := range definitions {
			closeObjects(definition, false)
		}
		root["$defs"] = definitions
		var whole jsonschema.Schema
		err := json.Unmarshal([]byte(strings.ReplaceAll(string(jsontext.Marshal(root)), "#/components/schemas/", "#/$defs/")), &whole)
		if err == nil {
			resolved, err = whole.Resolve(nil)
		}
		if err != nil {
			return err
		}
		compiled.Store(schema.Raw, resolved)
	}
	return resolved.(*jsonschema.Resolved).Validate(gjson.Parse(body).Value())
}

// closeObjects forbids the members that a schema does not name. The document leaves
// them open, so that clients go on working when one is added.
func closeObjects(node any, whole bool) {
	schema, _ := node.(map[string]any)
	if whole && (schema["$ref"] != nil || schema["properties"] != nil) {
		schema["unevaluatedProperties"] = false
	}
	properties, _ := schema["properties"].(map[string]any)
	for _, property := range properties {
		closeObjects(property, true)
	}
	for keyword, whole := range map[string]bool{"allOf": false, "oneOf": true} {
		parts, _ := schema[keyword].([]any)
		for _, part := range parts {
			closeObjects(part, whole)
		}
	}
	if schema["items"] != nil {
		closeObjects(schema["items"], true)
	}
}
