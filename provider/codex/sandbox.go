package codex

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// profileName is that of the permission profile that confines an agent.
const profileName = "corral"

// rules are those of a permission profile: the access that commands have to each
// path. The nearest rule above a file counts, and with none it cannot be seen.
type rules map[string]string

const (
	read  = "read"
	write = "write"
	deny  = "deny"
)

// plainVariables are all that a confined command inherits. Any other could hold a secret.
var plainVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_*", "TZ", process.DepthVariable, "CORRAL_LINEAGE"}

// openSandbox returns the flags for an agent with the whole shell.
func (a *agent) openSandbox() []string {
	flags := configure(`shell_environment_policy.exclude=["` + keyVariable + `","RUST_LOG","GIT_DIR"]`)
	if a.spec.Permissions.Write {
		return append(flags, "--sandbox=workspace-write", "--config=sandbox_workspace_write.network_access=true")
	}
	return append(flags, "--sandbox=read-only")
}

// confine prepares the sandbox of any other agent in scratch, and returns its
// flags. They must never include --sandbox, which silently replaces the profile.
func (a *agent) confine(ctx context.Context, scratch string, helpers *sync.WaitGroup) ([]string, error) {
	project, err := a.projectRules(ctx)
	if err != nil {
		return nil, err
	}
	bin, pipes, temp := filepath.Join(scratch, "bin"), filepath.Join(scratch, "pipes"), filepath.Join(scratch, "tmp")
	if err := errors.Join(os.Mkdir(bin, 0o700), os.Mkdir(pipes, 0o700), os.Mkdir(temp, 0o700)); err != nil {
		return nil, err
	}
	if err := a.relay(bin, pipes).start(ctx, helpers); err != nil {
		return nil, err
	}

	outside := maps.Clone(a.systemRules)
	outside[scratch] = read
	if runtime.GOOS == "darwin" {
		outside[pipes] = write // on Linux, a named pipe works on a read-only mount
	}
	if a.spec.Permissions.Write {
		outside[temp] = write
	}
	filesystem := map[string]any{":workspace_roots": project}
	for path, access := range outside {
		filesystem[path] = access
	}
	flags := configure(
		setting("default_permissions", profileName),
		setting("permissions."+profileName+".filesystem", filesystem),
		setting("shell_environment_policy.include_only", plainVariables),
		setting("shell_environment_policy.set", map[string]string{"PATH": bin + ":" + os.Getenv("PATH"), "TMPDIR": temp}),
		"allow_login_shell=false", // which would set its own PATH
	)
	if slices.ContainsFunc(flags, func(flag string) bool { return len(flag) > agentproc.MaxArgumentBytes() }) {
		return nil, errTooManySecrets
	}
	return flags, nil
}

// setting returns a line of TOML. The value is made of strings, lists and maps.
func setting(key string, value any) string {
	var line strings.Builder
	_ = toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{"v": value}) // never fails on those
	return key + "=" + strings.TrimSpace(strings.TrimPrefix(line.String(), "v = "))
}

// projectRules are the rules for the agent's directory, by paths relative to it.
func (a *agent) projectRules(ctx context.Context) (rules, error) {
	secrets, err := findSecrets(ctx, a.dir)
	if err != nil {
		return nil, err
	}
	hidden, err := cover(secrets, maxHidden)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(hidden, secrets) {
		a.req.Note("codex hides some whole folders, because their secret files are too many or have names that its rules cannot hold")
	}
	project := rules{".": read}
	if a.spec.Permissions.Write {
		project["."] = write
	}
	for _, path := range hidden {
		project[path] = deny
		// A secret would escape its rule if a folder above it were renamed. A
		// folder that has a rule of its own cannot be.
		for folder := filepath.Dir(path); a.spec.Permissions.Write && folder != "."; folder = filepath.Dir(folder) {
			project[folder] = write
		}
	}
	return project, nil
}

// sandboxAdvice tells a confined agent what it could not guess: Codex says only that .git is denied.
func (a *agent) sandboxAdvice() string {
	if !a.confined() || a.spec.Commands.None() {
		return ""
	}
	advice := "Although .git cannot be read, read-only git commands work: call plain `git`, which runs outside the sandbox and has no standard input."
	if len(a.spec.Commands.Allowed) > 0 {
		advice += fmt.Sprintf(" Commands that match one of %q also run there, with the user's rights, if you put `%s` before them.", a.spec.Commands.Allowed, anyProgram)
	}
	return advice
}
