package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/corral-run/corral/cli/config"
)

// settings are the configuration file with the flags laid over it.
type settings struct {
	file     *config.File
	limits   config.Limits
	stateDir string // absolute, or "" for a user with no home
	where    whereabouts
}

func (a *app) loadSettings(opts *options) (*settings, error) {
	file, err := await(a.ctx, 0, func() (*config.File, error) { return config.Load(opts.configPath) })
	if err != nil {
		return nil, fmt.Errorf("configuration: %w", err)
	}
	s := &settings{file: file, limits: opts.limits.Or(file.Limits)}
	if opts.scratchDir != "" {
		file.Store.URLEnv = ""
	}
	if dir := cmp.Or(opts.scratchDir, opts.stateDir, file.StateDir, config.DefaultStateDir()); dir != "" {
		s.stateDir, err = filepath.Abs(dir)
	}
	s.where = a.whereabouts(s, opts)
	return s, err
}

// hide takes variables out of the environment, since every command that this process runs would inherit them.
func hide(variables []string) {
	for _, name := range variables {
		os.Unsetenv(name)
	}
}

// secretVariables are those to keep from the commands that agents write.
func (s *settings) secretVariables() []string {
	return slices.Concat(s.file.KeyVariables(), s.file.TokenVariables(), s.file.Store.Variables())
}
