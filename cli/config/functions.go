package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/provider"
)

// Tool is a command that scripts call as tools.NAME(input).
type Tool struct {
	Description string `toml:"description"`
	// Command and InputSchema each take two forms, so Program and Schema hold them once read.
	Command     any      `toml:"command"`
	InputSchema any      `toml:"input_schema"`
	Output      string   `toml:"output"`
	ReadOnly    bool     `toml:"read_only"`
	Idempotent  bool     `toml:"idempotent"`
	Approval    bool     `toml:"approval"`
	Timeout     Duration `toml:"timeout"`
	Tenants     Owners   `toml:"tenants"`

	Program Program         `toml:"-"`
	Schema  json.RawMessage `toml:"-"`
}

// OutputJSON is the Output of a tool whose result is a JSON value, and not text.
const OutputJSON = "json"

// MCPServer is another program's MCP server, whose listed tools scripts call as tools.SERVER.NAME(input).
type MCPServer struct {
	Command  any      `toml:"command"`
	URL      string   `toml:"url"`
	TokenEnv string   `toml:"token_env"`
	Tools    []string `toml:"tools"`
	Approval []string `toml:"approval"`
	Timeout  Duration `toml:"timeout"`
	Tenants  Owners   `toml:"tenants"`

	Program Program `toml:"-"`
}

// Owners are the tenants that have a function. If they are left out, everyone has it.
type Owners []string

// Include reports whether a tenant, or with "" the machine's user, is one of them.
func (o Owners) Include(tenant string) bool { return o == nil || slices.Contains(o, tenant) }

// checkOwners refuses a misspelt name, which would quietly take a function from its tenant.
func (f *File) checkOwners() (err error) {
	check := func(table, name string, owners Owners) {
		for _, owner := range owners {
			if _, known := f.Tenants[owner]; !known {
				err = errors.Join(err, fmt.Errorf("%s.%s: tenants names one that the file does not have", table, name))
			}
		}
	}
	for name, t := range f.Tools {
		check("tools", name, t.Tenants)
	}
	for name, s := range f.MCPServers {
		check("mcp_servers", name, s.Tenants)
	}
	return err
}

// A Program is a line for the shell, or else a program with its arguments.
type Program struct {
	Shell string
	Args  []string
}

func readProgram(command any, base string) (p Program, err error) {
	err = errors.New("command must be a line for the shell, or a list of a program and its arguments")
	if line, ok := command.(string); ok && strings.TrimSpace(line) != "" {
		return Program{Shell: line}, nil
	}
	words, _ := command.([]any)
	for _, word := range words {
		text, ok := word.(string)
		if !ok {
			return p, err
		}
		p.Args = append(p.Args, text)
	}
	if len(p.Args) == 0 || p.Args[0] == "" {
		return p, err
	}
	if p.Args[0] != filepath.Base(p.Args[0]) { // a bare name is looked up on the PATH
		p.Args[0] = resolve(base, p.Args[0])
	}
	return p, nil
}

func (t *Tool) settle(name, base string) (err error) {
	if strings.Contains(name, ".") {
		return errors.New("its name may not have a dot")
	}
	if !slices.Contains([]string{"", "text", OutputJSON}, t.Output) {
		return errors.New(`output must be "text" or "json"`)
	}
	if t.Program, err = readProgram(t.Command, base); err != nil || t.InputSchema == nil {
		return err
	}
	if text, ok := t.InputSchema.(string); ok {
		t.Schema = json.RawMessage(text)
	} else if t.Schema, err = json.Marshal(t.InputSchema); err != nil {
		return errors.New("input_schema holds a value that JSON does not have")
	}
	if _, err := schema.CompileAny(t.Schema); err != nil {
		return fmt.Errorf("input_schema must be a JSON Schema, as a table or as JSON text: %w", err)
	}
	return nil
}

func (s *MCPServer) settle(name, base string) (err error) {
	unlisted := func(tool string) bool { return !slices.Contains(s.Tools, tool) }
	switch {
	case strings.Contains(name, "."):
		return errors.New("its name may not have a dot")
	case len(s.Tools) == 0:
		return errors.New("give tools, the list of those that scripts may call")
	case slices.ContainsFunc(s.Approval, unlisted): // a misspelt name would leave the tool unguarded
		return errors.New("approval names a tool that is not in tools")
	case (s.Command == nil) == (s.URL == ""):
		return errors.New("give either command or url")
	case s.Command != nil && s.TokenEnv != "":
		return errors.New("token_env is for a url; a command inherits the environment")
	case s.Command != nil:
		s.Program, err = readProgram(s.Command, base)
		return err
	case provider.CheckBaseURL(s.URL) != nil:
		return errors.New("url must be like https://host/mcp, with no user, password or query; name the token's variable in token_env")
	}
	return checkVariable("token_env", s.TokenEnv)
}
