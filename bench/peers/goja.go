package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dop251/goja"

	"github.com/corral-run/corral/bench/internal/trial"
)

// gojaSubject is the floor: an interpreter on the host's own heap, with no memory limit.
func gojaSubject(t trial.Trial) (trial.Subject, error) {
	evaluate := (*goja.Runtime).RunString
	if t.Repeated {
		compiled, err := goja.Compile("script.js", program(t.Script, t.Args != ""), false)
		if err != nil {
			return trial.Subject{}, err
		}
		evaluate = func(vm *goja.Runtime, _ string) (goja.Value, error) { return vm.RunProgram(compiled) }
	}
	return trial.Subject{
		Interruptible: true,
		Run: func(ctx context.Context, script string, args []byte) ([]byte, error) {
			vm := goja.New()
			defer context.AfterFunc(ctx, func() { vm.Interrupt("cancelled") })()
			if err := errors.Join(vm.Set("argsText", string(args)), vm.Set("hostAgent", answer)); err != nil {
				return nil, err
			}
			value, err := evaluate(vm, program(script, len(args) > 0))
			if err != nil {
				return nil, err
			}
			promise := value.Export().(*goja.Promise)
			if promise.State() != goja.PromiseStateFulfilled {
				return nil, fmt.Errorf("the script did not return: %v", promise.Result())
			}
			return []byte(promise.Result().String()), nil
		},
		Park: func(script string) error {
			vm := goja.New()
			parked = append(parked, vm)
			_, err := vm.RunString(program(script, false))
			return err
		},
	}, nil
}
