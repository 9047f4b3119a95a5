package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// An effortRefusal is a service's word that the model does not take the effort.
type effortRefusal struct{ message string }

func (r effortRefusal) Error() string { return r.Unwrap().Error() }

func (r effortRefusal) Unwrap() error {
	return engine.Errorf(engine.ErrUnsupportedOption, "the model does not take this effort; change it or leave the option out. %s", r.message)
}

// changeEffort moves to the nearest effort that a refusal offers, or to the
// model's default. It reports false if the default is what was refused.
func (a *agent) changeEffort(refusal string) bool {
	if a.effort == "" {
		return false
	}
	a.refusedEfforts = append(a.refusedEfforts, a.effort)
	a.effort = nearestEffort(a.spec.Effort, refusal, a.refusedEfforts)
	return true
}

// noteEffort tells of an effort that the model has taken in place of the one asked for.
func (a *agent) noteEffort() {
	if a.effort != a.spec.Effort {
		a.req.Note(fmt.Sprintf("the model %s does not take the effort %s, so an agent went on with %s", a.model, a.spec.Effort, cmp.Or(a.effort, "its default")))
	}
}

// nearestEffort returns the effort closest to wanted of those that text names
// and that have not been refused, or "". Of two as close it takes the higher.
func nearestEffort(wanted, text string, refused []string) string {
	efforts := agentspec.OpenAIEfforts // from least to most
	named := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' && r != '_' })
	at := slices.Index(efforts, wanted)
	for distance := range efforts {
		for _, i := range []int{at + distance, at - distance} {
			if 0 <= i && i < len(efforts) && slices.Contains(named, efforts[i]) && !slices.Contains(refused, efforts[i]) {
				return efforts[i]
			}
		}
	}
	return ""
}
