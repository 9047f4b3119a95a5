package mcpserver

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
)

func TestLargeArgumentsAreLiftedOverHTTP(t *testing.T) {
	args := `{"z":-0,"a":"\ud800` + strings.Repeat(`}\"é`, 10_000) + `"}`
	call := runOf(1, "return args", `"args":`+args)
	rest, _ := liftIfSound([]byte(call))
	require.Less(t, len(rest), 200)

	s := serveHTTP(t, HTTPConfig{})
	require.Equal(t, args, s.result(s.post(s.session("north"), call)).Get("structuredContent.result").Raw)
}

// FuzzLiftingChangesNoAnswer compares with the SDK alone. Each @ is made a long string.
func FuzzLiftingChangesNoAnswer(f *testing.F) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "@" + strings.Repeat("]", depth) }
	call := func(params, more string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"sum",` + params + `}` + more + `}`
	}
	sound := call(`"arguments": {"a":@} `, "")
	for _, seed := range []string{
		sound, " \n" + sound, sound + "x", sound[:len(sound)-2], "[" + sound + "]",
		call(`"arguments":{"a":@,oops}`, ""),
		call(`"arguments":[@]`, ""),
		call(`"argum\u0065nts":{"a":@}`, ""),
		call(`"Arguments":{"a":@}`, ""),
		call(`"arguments":{"a":`+nested(997)+`}`, ""),
		call(`"arguments":{"a":`+nested(998)+`}`, ""),
		call(`"arguments":{"a":@},"arguments":{"b":1}`, ""),
		call(`"arguments":{"a":@}`, `,"params":{"name":"sum"}`),
		call(`"arguments":{"a":[@]}`, `,"method":"prompts/get"`),
	} {
		f.Add(seed)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	server.AddTool(&mcp.Tool{Name: "sum", InputSchema: map[string]any{"type": "object"}},
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: crc32.ChecksumIEEE(argumentsOf(req))}, nil
		})
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP

	f.Fuzz(func(t *testing.T, pattern string) {
		message := strings.Replace(pattern, "@", `"`+strings.Repeat("x", 16<<10)+`"`, 2)
		answer := func(serve http.HandlerFunc) string {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(message))
			r.Header = http.Header{"Authorization": {"Bearer any"}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
			serve(w, r)
			return fmt.Sprint(w.Code, w.Body)
		}
		require.Equal(t, answer(sdk), answer(func(w http.ResponseWriter, r *http.Request) { carry(w, r, []byte(message), sdk) }))
	})
}
