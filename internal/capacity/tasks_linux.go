package capacity

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// commandTasks is how many processes and threads a command is expected to come to.
	commandTasks = 16
	// maxCommands keeps under Go's 10,000 threads even on a kernel with no pidfd,
	// where one waits for each command.
	maxCommands = 8192
)

// freeTasks is how many more processes and threads there is room for.
func freeTasks() int {
	root := os.DirFS("/")
	free := softLimit(unix.RLIMIT_NPROC)
	// Counting takes milliseconds, and changes little under a generous limit.
	const generous = 16384
	if free < generous {
		free -= tasksOf(root, os.Getuid())
	}
	return min(free, freeInCgroups(root))
}

// tasksOf counts the threads of a user's processes.
func tasksOf(root fs.FS, uid int) (tasks int) {
	entries, _ := fs.ReadDir(root, "proc")
	owner := "\nUid:\t" + strconv.Itoa(uid) + "\t"
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		if status := readText(root, "proc", entry.Name(), "status"); strings.Contains(status, owner) {
			_, threads, _ := strings.Cut(status, "\nThreads:\t")
			n, _ := strconv.Atoi(firstLine(threads))
			tasks += n
		}
	}
	return tasks
}

// freeInCgroups is the least room in this process's control group and those
// above it, which is where containers and systemd set their limits.
func freeInCgroups(root fs.FS) int {
	free := unlimited
	groups := readText(root, "proc/self/cgroup")
	for mount, label := range map[string]string{"sys/fs/cgroup": "0::", "sys/fs/cgroup/pids": ":pids:"} { // versions 2 and 1
		_, own, _ := strings.Cut(groups, label+"/")
		for dir := path.Join(mount, firstLine(own)); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if limit, err := strconv.Atoi(firstLine(readText(root, dir, "pids.max"))); err == nil {
				used, _ := strconv.Atoi(firstLine(readText(root, dir, "pids.current")))
				free = min(free, limit-used)
			}
		}
	}
	return free
}

// readText returns nothing for a file that cannot be read.
func readText(root fs.FS, elems ...string) string {
	text, _ := fs.ReadFile(root, path.Join(elems...))
	return string(text)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
