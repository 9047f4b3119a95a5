package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/corral-run/corral/provider"
)

// The types of provider. All but Exec can be used by that name with no file.
const (
	OpenAI = "openai"
	Claude = "claude"
	Codex  = "codex"
	Exec   = "exec"
)

var builtIn = []string{OpenAI, Claude, Codex}

// Provider is a named way to run agents. A types tag lists the types that take a key.
type Provider struct {
	Type string `toml:"type"`

	Command string `toml:"command" types:"exec"`
	Program string `toml:"program" types:"claude codex"`

	BaseURL        string            `toml:"base_url" types:"openai claude codex"`
	APIKeyEnv      string            `toml:"api_key_env" types:"openai claude codex"`
	Model          string            `toml:"model" types:"openai claude codex"`
	Effort         string            `toml:"effort" types:"openai claude codex"`
	Prices         map[string]Price  `toml:"prices" types:"openai claude codex"`
	Aliases        map[string]string `toml:"aliases" types:"openai claude codex"`
	AllowModels    []string          `toml:"allow_models" types:"openai claude codex"`
	AllowProviders []string          `toml:"allow_providers" types:"openai claude codex"`
	AllowWrite     bool              `toml:"allow_write" types:"openai claude codex"`
	AllowShell     bool              `toml:"allow_shell" types:"openai claude codex"`
	AllowCommands  []string          `toml:"allow_commands" types:"openai claude codex"`
	AllowWeb       bool              `toml:"allow_web" types:"claude codex"`

	API            string   `toml:"api" types:"openai"`
	MaxTurns       Count    `toml:"max_turns" types:"openai"`
	RequestTimeout Duration `toml:"request_timeout" types:"openai"`
}

// Price is what a model costs, in US dollars for a million tokens.
type Price struct {
	Input  float64 `toml:"input"`
	Output float64 `toml:"output"`
	Cached float64 `toml:"cached"`
}

func (f *File) checkDefaultProvider() error {
	if _, ok := f.Provider(f.DefaultProvider); f.DefaultProvider != "" && !ok {
		return fmt.Errorf("default_provider must be one of %s", strings.Join(f.ProviderNames(), ", "))
	}
	return nil
}

// Provider returns the provider of that name: the file's, or else a built-in one.
func (f *File) Provider(name string) (Provider, bool) {
	if p, ok := f.Providers[name]; ok {
		return p, true
	}
	return Provider{Type: name}, slices.Contains(builtIn, name)
}

// ProviderNames lists the names that [File.Provider] knows.
func (f *File) ProviderNames() []string {
	names := slices.AppendSeq(slices.Clone(builtIn), maps.Keys(f.Providers))
	slices.Sort(names)
	return slices.Compact(names)
}

// KeyVariables lists the variables that the file says hold API keys.
func (f *File) KeyVariables() []string {
	var names []string
	for _, p := range f.Providers {
		if p.APIKeyEnv != "" {
			names = append(names, p.APIKeyEnv)
		}
	}
	for _, s := range f.MCPServers {
		if s.TokenEnv != "" {
			names = append(names, s.TokenEnv)
		}
	}
	return names
}

func (p *Provider) settle(name, base string) error {
	p.Type = cmp.Or(p.Type, name)
	if p.Type != Exec && !slices.Contains(builtIn, p.Type) {
		return fmt.Errorf("type must be %s or %s", strings.Join(builtIn, ", "), Exec)
	}
	for field, value := range reflect.ValueOf(*p).Fields() {
		if types, ok := field.Tag.Lookup("types"); ok && !value.IsZero() && !slices.Contains(strings.Fields(types), p.Type) {
			return fmt.Errorf("%s does not apply to the type %s", field.Tag.Get("toml"), p.Type)
		}
	}
	if p.Type == Exec && strings.TrimSpace(p.Command) == "" {
		return errors.New("the type exec needs a command")
	}
	for _, price := range p.Prices {
		if most := 1e6; !(min(price.Input, price.Output, price.Cached) >= 0 && max(price.Input, price.Output, price.Cached) < most) {
			return errors.New("prices are US dollars for a million tokens, and cannot be negative")
		}
	}
	if p.Program != filepath.Base(p.Program) { // a bare name is looked up on the PATH
		p.Program = resolve(base, p.Program)
	}
	if err := provider.CheckBaseURL(p.BaseURL); err != nil {
		return fmt.Errorf("base_url: %w", err)
	}
	return checkVariable("api_key_env", p.APIKeyEnv)
}
