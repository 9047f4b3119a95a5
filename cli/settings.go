package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/corral-run/corral/cli/config"
)

// settings are the configuration file with the flags laid over it.
type settings struct {
	file     *config.File
	limits   config.Limits
	stateDir string // absolute, or "" for a user with no home
}

func (a *app) loadSettings(opts *options) (*settings, error) {
	file, err := await(a.ctx, 0, func() (*config.File, error) { return config.Load(opts.configPath) })
	if err != nil {
		return nil, fmt.Errorf("configuration: %w", err)
	}
	s := &settings{file: file, limits: opts.limits.Or(file.Limits)}
	if dir := cmp.Or(opts.stateDir, file.StateDir, config.DefaultStateDir()); dir != "" {
		s.stateDir, err = filepath.Abs(dir)
	}
	return s, err
}

// secretVariables are those to keep from the commands that agents write.
func (s *settings) secretVariables() []string {
	return slices.Concat(s.file.KeyVariables(), s.file.TokenVariables())
}
