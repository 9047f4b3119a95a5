// Package engine runs untrusted JavaScript workflows that orchestrate agents.
//
// An [Engine] holds the providers and the limits. [Engine.Start] checks a
// [Request] and returns a [Run], which its holder waits for and closes:
//
//	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"spawn": p}})
//	run, err := eng.Start(ctx, engine.Request{Meta: meta, Script: body, Parent: parent})
//	defer run.Close()
//	res := run.Wait()
//
// Each agent() call of the script goes to a [Provider]. Progress is reported
// as [Event] values, and every fault is an [*Error] with a [Code].
package engine
