//go:build unix && !linux

package capacity

import "golang.org/x/sys/unix"

const (
	// commandTasks is how many processes a command is expected to come to.
	commandTasks = 4
	// maxCommands keeps well under Go's 10,000 threads. Here one waits for each command.
	maxCommands = 4096
)

// freeTasks leaves half of the limit to the user's other programs.
func freeTasks() int { return softLimit(unix.RLIMIT_NPROC) / 2 }
