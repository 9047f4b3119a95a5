package capacity

const (
	commandTasks = 1
	// maxCommands keeps well under Go's 10,000 threads. Here a command holds up
	// to four: one for each pipe, and one that waits for it.
	maxCommands = 1024
)

func freeDescriptors() int { return unlimited }
func freeTasks() int       { return unlimited }

// Exhausted is always false: Windows sets no such limits on a process.
func Exhausted(error) bool { return false }
