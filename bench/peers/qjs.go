package main

import (
	"context"
	"fmt"

	"github.com/fastschema/qjs"

	"github.com/corral-run/corral/bench/internal/trial"
)

// stockQJS has default options, but for CloseOnContextDone if it is interruptible.
// Its CacheDir only shortens the first start, which is not timed.
func stockQJS(t trial.Trial, interruptible bool) (trial.Subject, error) {
	open := func(ctx context.Context) (*qjs.Runtime, error) {
		return qjs.New(qjs.Option{Context: ctx, CloseOnContextDone: interruptible, CacheDir: t.CacheDir()})
	}
	code := qjs.Code
	if t.Repeated {
		rt, err := open(context.Background())
		if err != nil {
			return trial.Subject{}, err
		}
		defer rt.Close()
		compiled, err := rt.Compile("script.js", qjs.Code(program(t.Script, t.Args != "")))
		if err != nil {
			return trial.Subject{}, err
		}
		code = func(string) qjs.EvalOptionFunc { return qjs.Bytecode(compiled) }
	}
	return trial.Subject{
		Interruptible: interruptible,
		Run: func(ctx context.Context, script string, args []byte) (_ []byte, err error) {
			defer func() { // it panics when interrupted
				if thrown := recover(); thrown != nil {
					err = fmt.Errorf("%v", thrown)
				}
			}()
			rt, err := open(ctx)
			if err != nil {
				return nil, err
			}
			defer rt.Close()
			js := rt.Context()
			if len(args) > 0 {
				js.Global().SetPropertyStr("argsText", js.NewString(string(args)))
			}
			if usesHooks(script) {
				js.SetFunc("hostAgent", func(this *qjs.This) (*qjs.Value, error) {
					return js.NewString(answer(this.Args()[0].String())), nil
				})
			}
			value, err := rt.Eval("script.js", code(program(script, len(args) > 0)))
			if err != nil {
				return nil, err
			}
			defer value.Free()
			return []byte(value.String()), nil
		},
		Park: func(script string) error {
			rt, err := open(context.Background())
			if err == nil {
				parked = append(parked, rt)
				_, err = rt.Eval("script.js", qjs.Code(program(script, false)+"; 0")) // it would spin on a promise
			}
			return err
		},
	}, nil
}
