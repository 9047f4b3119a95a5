// Package functions makes the configuration's commands and MCP servers into
// functions that scripts can call.
package functions

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/secret"
)

// A Set holds the functions of one configuration. It starts a server only when
// that is described or called, and must be closed.
type Set struct {
	commands []engine.Function
	tools    map[string]config.Tool
	servers  []*server
}

// New returns the file's functions. A command's output may be up to maxOutput bytes.
func New(file *config.File, maxOutput int) *Set {
	s, keys := &Set{tools: file.Tools}, secret.NewKeys("", file.KeyVariables()...)
	for _, name := range slices.Sorted(maps.Keys(file.Tools)) {
		s.commands = append(s.commands, command{file.Tools[name], maxOutput, keys}.function(name))
	}
	for _, name := range slices.Sorted(maps.Keys(file.MCPServers)) {
		s.servers = append(s.servers, &server{name: name, MCPServer: file.MCPServers[name], keys: keys})
	}
	return s
}

// Describe starts the wanted servers in dir, to learn their tools' descriptions and
// schemas, and returns what went wrong. The functions of a server that was not
// described still work: their input is checked when they are called.
func (s *Set) Describe(ctx context.Context, dir string, wanted func(server string) bool) (problems []error) {
	problems = make([]error, len(s.servers))
	var asking sync.WaitGroup
	for i, server := range s.servers {
		if wanted(server.name) {
			asking.Go(func() { problems[i] = server.describe(ctx, dir) })
		}
	}
	asking.Wait()
	return slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

// Functions returns those of a tenant, as far as they have been described.
func (s *Set) Functions(tenant string) []engine.Function {
	own := slices.DeleteFunc(slices.Clone(s.commands), func(f engine.Function) bool { return !s.tools[f.Name].Tenants.Include(tenant) })
	for _, server := range s.servers {
		if server.Tenants.Include(tenant) {
			for _, name := range server.Tools {
				own = append(own, server.function(name))
			}
		}
	}
	return own
}

// Close ends the servers that were started.
func (s *Set) Close() {
	var closing sync.WaitGroup
	for _, server := range s.servers {
		closing.Go(server.close)
	}
	closing.Wait()
}
