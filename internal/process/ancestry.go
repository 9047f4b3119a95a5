package process

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
)

// lineageVariable holds a random mark for each corral process above a command.
const lineageVariable = "CORRAL_LINEAGE"

// Descended reports whether this process comes from a command that corral ran,
// such as an agent. A command can clear its own environment, so on Linux this
// also looks at the processes above. One of those that is this program, with one
// of the given subcommands, is a corral.
func Descended(subcommands ...string) bool {
	if marked(os.Environ()) {
		return true
	}
	self, _ := os.Stat("/proc/self/exe")
	for pid := os.Getppid(); pid > 0; {
		dir := "/proc/" + strconv.Itoa(pid)
		// What cannot be read, such as another user's process, is no corral of this user's.
		read := func(name string) []byte { text, _ := os.ReadFile(dir + "/" + name); return text }
		program, _ := os.Stat(dir + "/exe")
		args := strings.Split(string(read("cmdline")), "\x00")
		if marked(strings.Split(string(read("environ")), "\x00")) || os.SameFile(self, program) && len(args) > 1 && slices.Contains(subcommands, args[1]) {
			return true
		}
		_, rest, _ := bytes.Cut(read("status"), []byte("\nPPid:\t"))
		parent, _, _ := bytes.Cut(rest, []byte("\n"))
		pid, _ = strconv.Atoi(string(parent))
	}
	return false
}

func marked(environment []string) bool {
	return slices.ContainsFunc(environment, func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return (name == DepthVariable || name == lineageVariable) && value != "" && value != "0"
	})
}
