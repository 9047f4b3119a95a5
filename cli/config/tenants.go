package config

import (
	"errors"
	"fmt"

	"github.com/corral-run/corral/internal/secret"
)

// HTTP sets up the MCP server's HTTP transport.
type HTTP struct {
	AllowedOrigins  []string `toml:"allowed_origins"`
	MetricsTokenEnv string   `toml:"metrics_token_env"`
	MaxSessions     Count    `toml:"max_sessions"`
	MaxCalls        Count    `toml:"max_calls"`
	SessionTimeout  Duration `toml:"session_timeout"`
	IOTimeout       Duration `toml:"io_timeout"`
	DrainTimeout    Duration `toml:"drain_timeout"`
}

// MetricsToken returns the operator's bearer token, or "" if there is to be none.
func (h HTTP) MetricsToken() (string, error) { return secretIn(h.MetricsTokenEnv) }

// Tenant is one party that the HTTP server keeps apart from the others.
type Tenant struct {
	Token    string `toml:"token"`
	TokenEnv string `toml:"token_env"`
	Dir      string `toml:"dir"`
	Limits   Limits `toml:"limits"`
	Quota    Quota  `toml:"quota"`
}

// BearerToken returns the tenant's token, from the file or from the variable that it names.
func (t Tenant) BearerToken() (string, error) {
	if t.Token != "" {
		return t.Token, nil
	}
	return secretIn(t.TokenEnv)
}

// TokenVariables lists the variables that the file says hold bearer tokens.
func (f *File) TokenVariables() []string {
	var names []string
	if f.HTTP.MetricsTokenEnv != "" {
		names = append(names, f.HTTP.MetricsTokenEnv)
	}
	for _, t := range f.Tenants {
		if t.TokenEnv != "" {
			names = append(names, t.TokenEnv)
		}
	}
	return names
}

func (t *Tenant) settle(_, base string) error {
	if (t.Token == "") == (t.TokenEnv == "") {
		return errors.New("give either token or token_env")
	}
	if t.Dir = resolve(base, t.Dir); t.Dir == "" {
		return errors.New("give dir, the folder that its agents work in")
	}
	return checkVariable("token_env", t.TokenEnv)
}

func secretIn(variable string) (string, error) {
	token := secret.FromEnv(variable)
	if variable != "" && token == "" {
		return "", fmt.Errorf("the variable %s, which should hold the token, is not set", variable)
	}
	return token, nil
}
