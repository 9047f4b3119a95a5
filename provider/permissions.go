// Package provider holds the settings that the bundled providers share. Each
// package below it is one way to run an agent.
package provider

import "github.com/corral-run/corral/engine"

// Permissions say what a child may do besides reading. The zero value is read-only.
type Permissions struct {
	Write bool // create and edit files in the parent's directory
	Shell bool // run any command
	// Commands are patterns such as "go test:*", of commands to allow without
	// the whole shell. Read-only git commands need none.
	Commands []string
	// Web gives a child its program's own tools to search and fetch.
	Web bool
}

// ReadOnly reports whether a child can change nothing. A command can write.
func (p Permissions) ReadOnly() bool { return !p.Write && !p.Shell && len(p.Commands) == 0 }

// PermissionsOf returns the most that a child of p may do. A provider says so
// with a method Permissions() Permissions; one that does not may do anything.
func PermissionsOf(p engine.Provider) Permissions {
	if limited, ok := p.(interface{ Permissions() Permissions }); ok {
		return limited.Permissions()
	}
	return Permissions{Write: true, Shell: true}
}
