// Package builtins adds to QuickJS what scripts that are written for Node
// expect: Intl and the locale methods, and the web's pure globals such as URL.
// Each gives Node's answer, or throws an error that says what is not supported.
//
// They are written in JavaScript, so they run under the script's own limits.
// The snapshot holds only stubs, and a module is parsed when a script first uses
// it. The host does only what needs large tables: collation and time zones.
package builtins

import (
	"embed"
	"fmt"
	"time"

	"github.com/corral-run/corral/quickjs"
)

// Stubs is the source of a function that takes the host function, and installs the stubs.
//
//go:embed stubs.js
var Stubs string

//go:embed modules
var modules embed.FS

// FirstOp is the lowest of the operations that a [Service] answers.
const FirstOp = 16

// The operations, in the order of stubs.js.
const (
	opSource = FirstOp + iota
	opCompare
	opZoneOffset
)

// maxName bounds the name of a module, a collation or a time zone.
const maxName = 64

// A Service answers the host calls of one script's built-ins. Its zero value is ready.
type Service struct {
	collators cache[*collator]
	zones     cache[*time.Location]
}

// Serve answers one call. Its arguments may be anything, and the first is a name.
func (s *Service) Serve(vm *quickjs.VM, op int, a, b, c quickjs.Value) (quickjs.Value, error) {
	name, err := vm.String(a, maxName)
	if err != nil {
		return quickjs.Undefined, nil //nolint:nilerr // nothing has such a name
	}
	switch op {
	case opSource:
		source, err := modules.ReadFile("modules/" + name + ".js")
		if err != nil {
			return quickjs.Undefined, err
		}
		return vm.FromString(string(source))
	case opCompare:
		order, err := s.collators.get(name, newCollator).compare(readText(vm, b), readText(vm, c))
		if err != nil {
			return vm.FromString(err.Error())
		}
		return quickjs.Int(int64(order)), nil
	case opZoneOffset:
		zone := s.zones.get(name, loadZone)
		if zone == nil {
			return quickjs.Undefined, nil
		}
		milliseconds, _ := b.Number()
		_, seconds := time.UnixMilli(int64(milliseconds)).In(zone).Zone()
		return quickjs.Int(int64(seconds)), nil
	}
	return quickjs.Undefined, fmt.Errorf("the guest asked for operation %d, which does not exist", op)
}

// A cache keeps a few things by name. They are not charged to the script.
type cache[T any] map[string]T

func (c *cache[T]) get(name string, load func(string) T) T {
	const size = 8
	value, ok := (*c)[name]
	if !ok {
		if *c == nil || len(*c) == size {
			*c = cache[T]{}
		}
		value = load(name)
		(*c)[name] = value
	}
	return value
}
