package agentspec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/engine"
)

// claudeModel matches what Claude Code takes as a model: its aliases, and the
// ids of Anthropic's API, Bedrock and Vertex.
var claudeModel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:sonnet|opus|haiku|fable|best|opusplan|(?:[a-z]{2,6}\.)?(?:anthropic[./])?claude-[\w.:@-]{1,80})(?:\[1m\])?$`)
})

// model returns the model for a name that a script or its agent type gave.
func (p Policy) model(name string, note func(string)) (string, error) {
	model, err := p.Models.Resolve(name)
	// A host that lists models has said all that it allows.
	if err == nil || p.Personal == nil || len(p.Models.Aliases)+len(p.Models.Allowed) > 0 {
		return model, err
	}
	switch {
	case name == "inherit" || name == "default":
		return p.Models.Default, nil
	case !claudeModel().MatchString(name):
		return "", err
	case p.ClaudeModels:
		return name, nil
	}
	instead := "its default model"
	if p.Models.Default != "" {
		instead += fmt.Sprintf(", %q,", p.Models.Default)
	}
	note(fmt.Sprintf("%s has no model %q, so %s answers instead; aliases in the provider's configuration would choose another", p.Names[0], name, instead))
	return p.Models.Default, nil
}

// effort returns the effort for a word that a script or its agent type gave.
func (p Policy) effort(word string, note func(string)) (string, error) {
	if lower := strings.ToLower(word); word == "" || slices.Contains(p.Efforts, lower) {
		return cmp.Or(lower, p.Models.Effort), nil
	}
	if p.Personal == nil {
		return "", engine.Errorf(engine.ErrUnsupportedOption, "effort %.80q is not allowed; use one of %q, or leave the option out", word, p.Efforts)
	}
	note(fmt.Sprintf("%s has no effort %.80q, so it was ignored; the efforts are %s", p.Names[0], word, strings.Join(p.Efforts, ", ")))
	return p.Models.Effort, nil
}

// checkVendor judges a call's provider option.
func (p Policy) checkVendor(name string) error {
	if names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Names, p.Models.Providers)))); name != "" && !slices.Contains(names, name) {
		return engine.Errorf(engine.ErrUnsupportedOption,
			"provider %.80q is not allowed; use one of %q, or leave the option out. To allow it, add it to allow_providers in the configuration", name, names)
	}
	return nil
}
