package provider

import (
	"fmt"
	"maps"
	"slices"

	"github.com/corral-run/corral/engine"
)

// Models is the host's list of what a script may name. A script gets nothing
// else, so that it can neither run up a bill nor pass text to a command line.
type Models struct {
	// Default answers calls that name no model. It may be an alias.
	Default string
	// Aliases maps the names that scripts use, such as "sonnet", to models.
	Aliases map[string]string
	// Allowed are further models that a script may name.
	Allowed []string
	// Providers are values of a call's provider option to accept, besides the
	// provider's own name. They select nothing.
	Providers []string
	// Effort is for calls that name none. The default is the service's.
	Effort string
	// Prices, by model, give usage its cost. They replace a program's own figure.
	Prices map[string]Price
}

// Resolve returns the model for a name that a script gave, which may be empty.
// A name that is not listed is an UNSUPPORTED_OPTION error.
func (m Models) Resolve(name string) (string, error) {
	if name == "" {
		name = m.Default
	}
	if model, ok := m.Aliases[name]; ok {
		return model, nil
	}
	names := m.names()
	if name == "" || slices.Contains(names, name) {
		return name, nil
	}
	advice := "leave the option out"
	if len(names) > 0 {
		advice = fmt.Sprintf("use one of %q, or leave the option out", names)
	}
	return "", engine.Errorf(engine.ErrUnsupportedOption,
		"model %.80q is not allowed; %s. To allow it, add it to the provider's aliases or allow_models in the configuration", name, advice)
}

func (m Models) names() []string {
	names := slices.Concat(m.Allowed, slices.Collect(maps.Keys(m.Aliases)))
	if m.Default != "" {
		names = append(names, m.Default)
	}
	if model, ok := m.Aliases[m.Default]; ok {
		names = append(names, model)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
