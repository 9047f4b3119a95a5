// Package temporal spreads agents over many machines through a Temporal server.
// Scripts run on the host, whose [Provider] puts each agent() call on a task
// queue. A [Worker] takes calls from it and runs them with any local provider.
//
// Each attempt at a child is a workflow of one activity. The host runs that
// workflow itself, on a queue of its own, so the worker can reach the host with
// a query. The worker asks before it starts the child, saying whether the child
// can write, and again after each model call and every few seconds. So the host
// knows whether to try again when a worker dies, a token budget holds as it does
// locally, and a child whose host has stopped answering is stopped.
package temporal
