//go:build integration

package conformance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A grammar has the choices of each rule. The file describes its format.
type grammar map[string][]string

func readGrammar(t *testing.T) grammar {
	file, err := os.ReadFile("testdata/node/grammar.txt")
	require.NoError(t, err)
	g, name, heading := grammar{}, "", regexp.MustCompile(`^(\w+) =`)
	for line := range strings.Lines(string(file)) {
		if match := heading.FindStringSubmatch(line); match != nil {
			name, line = match[1], line[len(match[0]):]
		}
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			g[name] = append(g[name], strings.Split(line, " ¦ ")...)
		}
	}
	return g
}

var placeholder = regexp.MustCompile(`<(\w+|-?\d+\.\.-?\d+)>`)

func (g grammar) expand(text string, random *rand.Rand) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name := match[1 : len(match)-1]
		if choices, ok := g[name]; ok {
			return g.expand(choices[random.IntN(len(choices))], random)
		}
		var least, most int
		if _, err := fmt.Sscanf(name, "%d..%d", &least, &most); err == nil {
			return strconv.Itoa(least + random.IntN(most-least+1))
		}
		return match // the name of a regexp's group
	})
}

// generate returns so many expressions for each rule in capitals.
func (g grammar) generate(seed uint64, count int) map[string][]string {
	subjects := map[string][]string{}
	for rule := range g {
		if rule != strings.ToUpper(rule) {
			continue
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for range count {
			subjects[rule] = append(subjects[rule], g.expand("<"+rule+">", random))
		}
	}
	return subjects
}
