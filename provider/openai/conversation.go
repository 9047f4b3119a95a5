package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

// A dialect is how one [API] spells a conversation and the model's reply to it.
type dialect interface {
	// path is where requests go, below the base URL.
	path() string
	request(c *conversation) object
	// read returns an error for an answer that is not whole.
	read(reply gjson.Result) (turn, error)
}

// A conversation is all that a model call sends. The service keeps nothing between calls.
type conversation struct {
	model, effort string
	tools         []tool
	entries       []entry

	schema     json.RawMessage
	constraint constraint
	// noEncryptedReasoning is set for a model that refuses to be asked for it.
	noEncryptedReasoning bool
}

// A constraint is a way to make the model answer with a value of the schema.
// A service that refuses one is tried with the one before.
type constraint int

const (
	unconstrained constraint = iota
	forcedTool               // the model must call the result tool
	strictFormat             // the service lets it write nothing but JSON that fits
)

type role string

const (
	roleSystem    role = "system"
	roleUser      role = "user"
	roleAssistant role = "assistant"
	roleTool      role = "tool"
)

// An entry is one message, or the result of one tool call.
type entry struct {
	role   role
	text   string
	callID string // of a tool's result
	echo   []any  // of the assistant's message; see [turn]
}

func (c *conversation) add(e entry) {
	e.text = strings.ToValidUTF8(e.text, "\uFFFD") // a prompt can hold half of a surrogate pair
	c.entries = append(c.entries, e)
}

// A turn is what the model said in one call.
type turn struct {
	text  string
	calls []toolCall
	// echo is the turn as later calls must repeat it. Thinking models refuse a
	// conversation that lacks their reasoning, even where it was empty.
	echo []any
}

// empty reports whether the model said nothing, or only thought.
func (t turn) empty() bool {
	text := strings.TrimSpace(t.text)
	if strings.HasPrefix(text, "<think>") { // some servers leave the reasoning in
		_, text, _ = strings.Cut(text, "</think>")
	}
	return text == "" && len(t.calls) == 0
}

type toolCall struct{ id, name, arguments string }

// newToolCall fills in what some local servers leave out.
func newToolCall(id string, function gjson.Result) toolCall {
	return toolCall{
		id:        cmp.Or(id, "call_"+rand.Text()),
		name:      function.Get("name").Str,
		arguments: cmp.Or(strings.TrimSpace(function.Get("arguments").String()), "{}"),
	}
}

// echoedArguments are always an object, because local servers parse the history.
func (c toolCall) echoedArguments() string {
	if strings.HasPrefix(c.arguments, "{") && json.Valid([]byte(c.arguments)) {
		return c.arguments
	}
	return "{}"
}

// textOf joins a message's content, which is one string or a list of parts.
func textOf(content gjson.Result) string {
	var text strings.Builder
	for _, part := range content.Array() {
		text.WriteString(cmp.Or(part.Str, part.Get("text").Str))
	}
	return text.String()
}

var errCutOff = failure{engine.ReasonMaxTokens, "the answer was cut off at the model's token limit"}

func refused(refusal string) error {
	return failure{engine.ReasonRefusal, cmp.Or(refusal, "the service's content filter stopped the answer")}
}

func brokenOff(why string) error {
	return glitch("the service broke off the answer: " + why)
}

// usageOf is the usage that a reply gives, under either API's names, or zero.
func usageOf(reply gjson.Result) engine.Usage {
	usage := reply.Get("usage")
	count := func(paths ...string) (n int64) {
		for _, path := range paths {
			n = max(n, min(usage.Get(path).Int(), 1<<40))
		}
		return n
	}
	u := engine.Usage{
		InputTokens:  count("prompt_tokens", "input_tokens"),
		CachedTokens: count("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "prompt_cache_hit_tokens"),
		Cost:         engine.Dollars(usage.Get("cost").Num), // OpenRouter's
	}
	if u.CachedTokens > u.InputTokens { // so this service counts them apart
		u.InputTokens += u.CachedTokens
	}
	// Some services count reasoning in the total only.
	u.OutputTokens = max(count("completion_tokens", "output_tokens"), count("total_tokens")-u.InputTokens)
	return u
}

// estimatedUsage is for a service that gives none, so that a budget still ends the run.
func estimatedUsage(request []byte, reply gjson.Result) engine.Usage {
	const bytesPerToken = 4
	said := cmp.Or(reply.Get("choices").Raw, reply.Get("output").Raw)
	return engine.Usage{InputTokens: int64(len(request) / bytesPerToken), OutputTokens: int64(len(said) / bytesPerToken)}
}
