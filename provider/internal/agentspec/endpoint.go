package agentspec

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var noSuchModel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)model_not_found|\b(unknown|invalid|no such) model\b|not a valid model|supported api model names|` +
		`\bmodel( \S+)? (does not exist|not exist|not found|is not supported)`)
})

// SaysNoSuchModel reports whether a service's error is about an unknown model.
func SaysNoSuchModel(message string) bool { return NoSuchModelPhrase(message) != "" }

// NoSuchModelPhrase returns the words in which an error says so, if it does.
func NoSuchModelPhrase(message string) string { return noSuchModel().FindString(message) }

// Mentions reports whether a message has one of the phrases, which are in lower case.
func Mentions(message string, phrases ...string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// TooLargePhrase says that one request is over a limit. It can come as a rate
// limit, but waiting does not mend it.
const TooLargePhrase = "request too large"

// Services agree on no status or code for these errors, so they are known by
// phrases in their messages, here in lower case.
var (
	// AccountPhrases say that the key is bad or the credit is used up.
	AccountPhrases = []string{
		"api key not valid", "pass a valid api key", "api key expired", ", limit: 0,", // Gemini
		"credit balance is too low", "your specified api usage limits", "invalid x-api-key", "invalid anthropic api key", // Anthropic
		"incorrect api key", "doesn't have any credits", "used all available credits", // xAI
		"insufficient balance", "authentication fails", // DeepSeek
		"insufficient credits", "key limit exceeded", // OpenRouter
		"invalid api key", "budget has been exceeded", // gateways
		"invalid_api_key", "authentication_error", "insufficient_quota", "billing_hard_limit_reached", "billing_not_active", // codes, passed on as text
	}
	// OverflowPhrases say that a conversation does not fit the model's context.
	OverflowPhrases = []string{
		"context length", "context_length_exceeded", "context window", "context size", "context limit", // OpenAI and most others
		"maximum model length", "maximum prompt length", "prompt is too long", "input is too long", // vLLM, xAI, Anthropic, Bedrock
		"input token count", "reduce the length of the messages", "model token limit", "range of input length", // Gemini, Groq, Moonshot, Alibaba
	}
	// EffortPhrases say that the model does not take the reasoning effort.
	EffortPhrases = []string{"reasoning_effort", "reasoning.effort", "reasoningeffort", "reasoning effort", "reasoning value", "does not support thinking"}
)
