// Package runs gives a run a life of its own, in a [Store]: it can be looked up,
// followed and cancelled from any process, and it survives a crash.
//
//	store, err := sqlite.Open(path) // or postgres.Open, for replicas
//	manager := runs.New(eng, runs.Config{Store: store})
//	go manager.Serve(ctx) // takes up interrupted runs, and hands its own back when ctx ends
//	id, err := manager.Start(ctx, runs.Request{Request: engine.Request{Meta: meta, Script: body, Parent: parent}})
//	fin, err := manager.Wait(ctx, parent.Tenant, id)
//
// A run is a log of its calls. Everything else reads that log: replay, the
// audit record, and the [Status] that people and models are shown.
package runs
