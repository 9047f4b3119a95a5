package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/runs"
)

// HTTP sets up the server for tenants.
type HTTP struct {
	AllowedOrigins  []string `toml:"allowed_origins"`
	MetricsTokenEnv string   `toml:"metrics_token_env"`
	MaxSessions     Count    `toml:"max_sessions"`
	MaxCalls        Count    `toml:"max_calls"`
	SessionTimeout  Duration `toml:"session_timeout"`
	IOTimeout       Duration `toml:"io_timeout"`
	DrainTimeout    Duration `toml:"drain_timeout"`
	MaxRate         Count    `toml:"max_rate"`
	MaxStreams      Count    `toml:"max_streams"`
	TLSCert         string   `toml:"tls_cert"`
	TLSKey          string   `toml:"tls_key"`
}

func (h *HTTP) settle(base string) error {
	if h.TLSCert, h.TLSKey = resolve(base, h.TLSCert), resolve(base, h.TLSKey); (h.TLSCert == "") != (h.TLSKey == "") {
		return errors.New("http: give both tls_cert and tls_key, or neither")
	}
	return checkVariable("http.metrics_token_env", h.MetricsTokenEnv)
}

// MetricsToken returns the operator's bearer token, or "" if there is to be none.
func (h HTTP) MetricsToken() (string, error) { return secretIn(h.MetricsTokenEnv, "token") }

// Tenant is one party that the HTTP server keeps apart from the others.
type Tenant struct {
	Token       string    `toml:"token"`
	TokenEnv    string    `toml:"token_env"`
	MCPTokenEnv string    `toml:"mcp_token_env"`
	Dir         string    `toml:"dir"`
	Limits      Limits    `toml:"limits"`
	Quota       Quota     `toml:"quota"`
	Allowance   Allowance `toml:"allowance"`
}

// Allowance is how many tokens a tenant may spend in each period.
type Allowance struct {
	Tokens Count       `toml:"tokens"`
	Period runs.Period `toml:"period"`
}

// Runs returns a as a manager takes it.
func (a Allowance) Runs() runs.Allowance {
	return runs.Allowance{Tokens: a.Tokens.Int64(), Period: a.Period}
}

// Allowances is [runs.Config.Allowance], and so nil if no tenant has one.
func (f *File) Allowances() func(tenant string) runs.Allowance {
	for _, t := range f.Tenants {
		if t.Allowance != (Allowance{}) {
			return func(tenant string) runs.Allowance { return f.Tenants[tenant].Allowance.Runs() }
		}
	}
	return nil
}

// BearerToken returns the tenant's token, from the file or from the variable that it names.
func (t Tenant) BearerToken() (string, error) {
	if t.Token != "" {
		return t.Token, nil
	}
	return secretIn(t.TokenEnv, "token")
}

// MCPToken returns the tenant's token for MCP alone, or "" if it has none.
func (t Tenant) MCPToken() (string, error) { return secretIn(t.MCPTokenEnv, "token") }

// TokenVariables lists the variables that the file says hold bearer tokens.
func (f *File) TokenVariables() []string {
	names := []string{f.HTTP.MetricsTokenEnv}
	for _, t := range f.Tenants {
		names = append(names, t.TokenEnv, t.MCPTokenEnv)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (t *Tenant) settle(_, base string) error {
	if (t.Token == "") == (t.TokenEnv == "") {
		return errors.New("give either token or token_env")
	}
	if t.Dir = resolve(base, t.Dir); t.Dir == "" {
		return errors.New("give dir, the folder that its agents work in")
	}
	if a := t.Allowance; a != (Allowance{}) && (a.Tokens.Int64() == 0 || a.Runs().Validate() != nil) {
		return errors.New(`allowance needs tokens, and its period must be "hour", "day", "week" or "month"`)
	}
	return errors.Join(checkVariable("token_env", t.TokenEnv), checkVariable("mcp_token_env", t.MCPTokenEnv))
}

func secretIn(variable, what string) (string, error) {
	value := secret.FromEnv(variable)
	if variable != "" && value == "" {
		return "", fmt.Errorf("the variable %s, which should hold the %s, is not set", variable, what)
	}
	return value, nil
}
