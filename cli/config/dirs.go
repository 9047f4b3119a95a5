package config

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// DefaultPath is the user's configuration file, or "" for a user with no home.
func DefaultPath() string { return under(os.UserConfigDir, "corral", "config.toml") }

// CacheDir is where compiled code is kept, or "" for a user with no home.
func CacheDir() string { return under(os.UserCacheDir, "corral") }

// DefaultStateDir is where records and journals are kept, or "" for a user with no home.
func DefaultStateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "corral")
	}
	if runtime.GOOS == "windows" {
		return under(os.UserCacheDir, "corral-state")
	}
	return under(os.UserHomeDir, ".local", "state", "corral")
}

// ClaudeDir is the user's Claude Code folder, or "" for a user with no home.
func ClaudeDir() string {
	if dir := os.Getenv("CLAUDE_CONFIG_DIR"); filepath.IsAbs(dir) {
		return dir
	}
	return under(os.UserHomeDir, ".claude")
}

// under refuses a relative folder, which would be one in the working directory.
func under(folder func() (string, error), names ...string) string {
	dir, err := folder()
	if err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, filepath.Join(names...))
}

// resolve makes a path from the file absolute, without regard to the working directory.
func resolve(base, path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/"); ok {
		return under(os.UserHomeDir, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}
