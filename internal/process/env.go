package process

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// DepthVariable counts the corral processes above this one. Every command gets
// it raised by one, so that agents cannot start workflows without end.
const DepthVariable = "CORRAL_DEPTH"

// Depth is how many corral processes stand above this one.
func Depth() int {
	// Out of range, ParseUint gives the largest value; on other errors, zero.
	depth, _ := strconv.ParseUint(strings.TrimSpace(os.Getenv(DepthVariable)), 10, 16)
	return int(depth)
}

func (c Command) environment(inherited []string) []string {
	if c.Hide != nil {
		inherited = slices.DeleteFunc(inherited, func(pair string) bool {
			name, value, _ := strings.Cut(pair, "=")
			return c.Hide(name, value)
		})
	}
	// Of two pairs with one name, exec keeps the later.
	return slices.Concat(inherited, c.Env, []string{DepthVariable + "=" + strconv.Itoa(Depth()+1)})
}
