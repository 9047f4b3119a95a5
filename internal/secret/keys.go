// Package secret knows which variables and files hold credentials, and keeps
// them from agents and out of messages.
package secret

import (
	"os"
	"slices"
	"strings"
)

// serviceVariables hold the keys of the services that corral calls.
var serviceVariables = []string{
	"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "CODEX_API_KEY", "DEEPSEEK_API_KEY",
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
	"TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH",
}

// minKeyLength tells keys from the placeholders that local servers take, such
// as "ollama", which must not be struck from ordinary text.
const minKeyLength = 8

// Keys are the credentials of this process.
type Keys struct {
	names, values []string
}

// NewKeys returns the given key, those in the named variables, and those of
// the well-known services.
func NewKeys(key string, variables ...string) Keys {
	k := Keys{names: slices.Concat(serviceVariables, variables), values: []string{key}}
	for _, name := range k.names {
		k.values = append(k.values, FromEnv(name))
	}
	k.values = slices.DeleteFunc(k.values, func(v string) bool { return len(v) < minKeyLength })
	// Longest first, in case one key contains another.
	slices.SortFunc(k.values, func(a, b string) int { return len(b) - len(a) })
	return k
}

// FromEnv reads a key, less the line ending that a sourced file may have left on it.
func FromEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// InVariable reports whether an environment variable holds one of the keys.
func (k Keys) InVariable(name, value string) bool {
	return slices.Contains(k.names, name) ||
		slices.ContainsFunc(k.values, func(key string) bool { return strings.Contains(value, key) })
}

// Redact replaces the keys in text.
func (k Keys) Redact(text string) string {
	for _, key := range k.values {
		text = strings.ReplaceAll(text, key, "[redacted]")
	}
	return text
}
