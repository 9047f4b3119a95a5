// Package secret knows which variables and files hold credentials, and keeps
// them from agents and out of messages.
package secret

import (
	"os"
	"slices"
	"strings"
)

// claudeKeys hold keys that Claude Code reads, and that are good for nothing but models.
var claudeKeys = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
	"CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", headersVariable,
	"AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
}

// headersVariable holds lines of "Name: value", where gateways take their keys.
const headersVariable = "ANTHROPIC_CUSTOM_HEADERS"

// serviceVariables hold the keys of the services that corral calls.
var serviceVariables = append([]string{
	"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "DEEPSEEK_API_KEY",
	"TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH",
	"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_METRICS_HEADERS", "OTEL_EXPORTER_OTLP_LOGS_HEADERS",
}, claudeKeys...)

// A cloud's credentials are a model service's key only while one of its
// switches is on. Otherwise they are the user's own, and the user's tests may need them.
type cloud struct{ switches, variables []string }

var clouds = []cloud{
	{
		[]string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"},
		[]string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"},
	},
	{[]string{"CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"}, []string{"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_ACCESS_TOKEN"}},
	{[]string{"CLAUDE_CODE_USE_FOUNDRY"}, []string{"AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD"}},
}

// cloudVariables returns the credentials of the clouds that Claude Code is set to use.
func cloudVariables() (names []string) {
	on := func(name string) bool {
		return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(FromEnv(name)))
	}
	for _, c := range clouds {
		if slices.ContainsFunc(c.switches, on) {
			names = append(names, c.variables...)
		}
	}
	return names
}

// ClaudeLogin returns the variables that Claude Code logs in with. It needs
// them, and the commands that it runs must not get them.
func ClaudeLogin() []string { return slices.Concat(claudeKeys, cloudVariables()) }

// headerKeys returns the credentials among lines of "Name: value", less any
// scheme such as "Bearer". Other headers hold ordinary words, which must not be struck.
func headerKeys(headers string) (keys []string) {
	for line := range strings.Lines(headers) {
		name, value, _ := strings.Cut(line, ":")
		named := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
		if words := strings.Fields(value); len(words) > 0 && slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "password"}, named) {
			keys = append(keys, words[len(words)-1])
		}
	}
	return keys
}

// minKeyLength tells keys from the placeholders that local servers take, such
// as "ollama", which must not be struck from ordinary text.
const minKeyLength = 8

// placeholders are the longer ones that are also ordinary words.
var placeholders = []string{"placeholder", "anything", "whatever", "not-needed", "not_needed", "not-used", "required", "localhost", "lm-studio", "lmstudio", "llama.cpp"}

// Keys are the credentials of this process.
type Keys struct {
	names, values []string
}

// NewKeys returns the given key, those in the named variables, and those of
// the well-known services.
func NewKeys(key string, variables ...string) Keys {
	k := Keys{names: slices.Concat(serviceVariables, cloudVariables(), variables), values: append(headerKeys(FromEnv(headersVariable)), key)}
	for _, name := range k.names {
		k.values = append(k.values, FromEnv(name))
	}
	k.values = slices.DeleteFunc(k.values, func(v string) bool { return len(v) < minKeyLength || slices.Contains(placeholders, strings.ToLower(v)) })
	// Longest first, in case one key contains another.
	slices.SortFunc(k.values, func(a, b string) int { return len(b) - len(a) })
	return k
}

// FromEnv reads a key, less the line ending that a sourced file may have left on it.
func FromEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Variables names those that hold the keys.
func (k Keys) Variables() []string { return k.names }

// InVariable reports whether an environment variable holds one of the keys.
func (k Keys) InVariable(name, value string) bool {
	return slices.Contains(k.names, name) ||
		slices.ContainsFunc(k.values, func(key string) bool { return strings.Contains(value, key) })
}

// Redact replaces the keys in text, and the start of one where "…" marks a cut.
func (k Keys) Redact(text string) string {
	for _, key := range k.values {
		if !strings.Contains(text, key[:min(minCutLength, len(key))]) {
			continue
		}
		text = strings.ReplaceAll(text, key, "[redacted]")
		for n := len(key) - 1; n >= minCutLength; n-- {
			text = strings.ReplaceAll(text, key[:n]+"…", "[redacted]…")
		}
	}
	return text
}

// minCutLength is about where a key stops being its vendor's prefix.
const minCutLength = 12
