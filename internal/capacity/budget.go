// Package capacity keeps this process within what the system lets it have:
// descriptors, processes and threads.
//
// Running out of those fails whoever asks next, which may be another tenant's
// agent, and Go aborts if it cannot make a thread. So the limits are divided
// beforehand into a [Budget], and whatever comes in numbers waits for its turn.
package capacity

import (
	"runtime"
	"sync"
)

const (
	// agentDescriptors covers a command (three pipes and two handles on the
	// process), or a directory, a socket and a command that takes no input.
	agentDescriptors = 6
	// ownDescriptors are left for what is opened once, or for a moment.
	ownDescriptors = 16
	// ownThreads are left for Go's runtime, besides one for each core.
	ownThreads = 16
	// unlimited stands for a limit that the system does not set.
	unlimited = 1 << 24
)

// A Budget says how many of each thing this process can have at once.
type Budget struct {
	Agents   int // that hold descriptors
	Commands int
	// A server's connections: those that serve a token's holder, those that such
	// a holder keeps open for later, and those that have shown no token.
	BusyConnections, IdleConnections, UnknownConnections int
}

// divide makes the budget of a process that has room for so many more
// descriptors, and processes or threads. Each part is at least two, so that one
// tenant can never hold all of it. Two sixteenths of the descriptors are left for the store.
func divide(descriptors, tasks int) Budget {
	sixteenths := func(n, each, most int) int {
		return max(2, min((descriptors-ownDescriptors)*n/16/each, most))
	}
	return Budget{
		Agents:             sixteenths(7, agentDescriptors, unlimited),
		BusyConnections:    sixteenths(4, 1, unlimited),
		IdleConnections:    sixteenths(1, 1, 1024),
		UnknownConnections: sixteenths(2, 1, 1024),
		Commands:           max(2, min((tasks-ownThreads-runtime.GOMAXPROCS(0))/commandTasks, maxCommands)),
	}
}

// Measured returns this process's budget. The first call reads the limits.
func Measured() Budget { return measured() }

var measured = sync.OnceValue(func() Budget {
	tasks := freeTasks()
	const tight = 4096
	if tasks < tight {
		stockThreads(min(ownThreads+runtime.GOMAXPROCS(0), tasks/2))
	}
	return divide(freeDescriptors(), tasks)
})

// stockThreads has the runtime make n threads now. It keeps idle threads, so it
// will not need a new one at a time when commands have used up the limit.
func stockThreads(n int) {
	var locked, done sync.WaitGroup
	locked.Add(max(n, 0))
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}
