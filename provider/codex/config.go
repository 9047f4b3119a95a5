package codex

import "github.com/corral-run/corral/provider"

// Config sets up a [Provider]. The zero value runs the user's own codex,
// read-only, with its own login and default model.
type Config struct {
	// Program is the path of the program. The default is codex, on the PATH.
	Program string
	// BaseURL, if set, replaces the service that the program would call.
	BaseURL string
	// APIKeyEnv, if set, names a variable whose key replaces the program's own login.
	APIKeyEnv string
	// SecretEnv names further variables to keep from children, such as the keys
	// of the host's other providers.
	SecretEnv []string

	Models      provider.Models
	Permissions provider.Permissions
	// Personal, if set, says that the agents work for this machine's user.
	Personal *provider.Personal
}
