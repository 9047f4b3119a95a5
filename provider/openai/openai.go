// Package openai runs each agent as a fresh tool loop on OpenAI's API, or on a
// service that speaks it: DeepSeek, Ollama, llama.cpp, vLLM and many others.
//
// A child can list, read and search the parent's directory and run read-only
// git commands. With [provider.Permissions] it can write there and run more.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
	"github.com/corral-run/corral/provider/internal/workspace"
)

// Provider calls one service.
type Provider struct {
	service  *service
	policy   agentspec.Policy
	keys     secret.Keys
	maxTurns int
}

// New checks the settings and reads the key. It calls nothing yet.
func New(cfg Config) (*Provider, error) {
	if cfg.BaseURL == "" && cfg.APIKey == "" && cfg.APIKeyEnv == "" {
		// Where this is set, OPENAI_API_KEY is some other service's, and must not go to OpenAI.
		cfg.BaseURL = strings.TrimSpace(os.Getenv("OPENAI_BASE_URL"))
	}
	if err := provider.CheckBaseURL(cfg.BaseURL); err != nil {
		return nil, err
	}
	keyVariable := cmp.Or(cfg.APIKeyEnv, "OPENAI_API_KEY")
	key := cmp.Or(strings.TrimSpace(cfg.APIKey), secret.FromEnv(keyVariable))
	switch {
	case cfg.Models.Default == "":
		return nil, errors.New("the openai provider needs a default model")
	case key == "" && (cfg.BaseURL == "" || cfg.APIKeyEnv != ""):
		return nil, fmt.Errorf("%s holds no API key", keyVariable)
	case cfg.MaxTurns < 0 || cfg.RequestTimeout < 0:
		return nil, errors.New("the openai provider's limits cannot be negative")
	}
	baseURL := strings.TrimRight(cmp.Or(cfg.BaseURL, "https://api.openai.com/v1"), "/")
	d, err := dialectFor(cfg.API, baseURL)
	if err != nil {
		return nil, err
	}
	policy := agentspec.Policy{
		Service:     "openai " + baseURL,
		Names:       []string{"openai"},
		Efforts:     agentspec.OpenAIEfforts,
		Models:      cfg.Models,
		Permissions: cfg.Permissions,
		Personal:    cfg.Personal,
	}
	if err := policy.Check(); err != nil {
		return nil, err
	}
	keys := secret.NewKeys(key, append([]string{keyVariable}, cfg.SecretEnv...)...)
	return &Provider{service: newService(baseURL, key, keys, d, cfg), keys: keys, maxTurns: cmp.Or(cfg.MaxTurns, 100), policy: policy}, nil
}

func dialectFor(api API, baseURL string) (dialect, error) {
	address, err := url.Parse(baseURL)
	if err != nil {
		return nil, err
	}
	atOpenAI := strings.HasSuffix("."+strings.ToLower(address.Hostname()), ".api.openai.com") // or one of its regions
	switch {
	case api == APIResponses, api == "" && atOpenAI:
		return responsesDialect{}, nil
	case api == APIChat, api == "":
		return chatDialect{}, nil
	}
	return nil, fmt.Errorf("the openai provider's api is %q or %q, not %.80q", APIResponses, APIChat, api)
}

// Capabilities implements [engine.Provider].
func (p *Provider) Capabilities() engine.Capabilities { return p.policy.Capabilities() }

// Permissions is the most that a child may do.
func (p *Provider) Permissions() provider.Permissions { return p.policy.Permissions }

// Identify implements [engine.Identifier].
func (p *Provider) Identify(req engine.AgentRequest) (string, error) { return p.policy.Identify(req) }

// ReadOnly implements [engine.Confiner].
func (p *Provider) ReadOnly(req engine.AgentRequest) bool { return p.policy.ReadOnly(req) }

// Preflight implements [provider.Preflighter].
func (p *Provider) Preflight(req engine.AgentRequest) error { return p.policy.Preflight(req) }

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	req = agentproc.Transcribed(req, p.keys)
	spec, err := p.policy.Resolve(ctx, req)
	if err != nil {
		return nil, err
	}
	a := &agent{Provider: p, req: req, spec: spec}
	if req.Schema != nil {
		if a.validator, err = schema.Compile(req.Schema); err != nil {
			return nil, engine.Errorf(engine.ErrUnsupportedSchema, "%w", err)
		}
	}
	ctx, release, err := capacity.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	files, err := workspace.Open(spec.Dir)
	if err != nil {
		release()
		return nil, fmt.Errorf("cannot open the parent's directory: %w", err)
	}
	a.toolbox = toolbox{
		files: files, commands: spec.Commands, keys: p.keys, tools: toolsFor(spec),
		hostWrites: p.policy.Permissions.Write, note: req.Note,
	}
	return child{func() (engine.AgentResult, error) { return a.run(ctx) }, files, release}, nil
}

type child struct {
	engine.ChildFunc
	files   *workspace.Workspace
	release func()
}

func (c child) Close() error {
	defer c.release()
	return c.files.Close()
}
