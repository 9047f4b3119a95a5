package capacity

import (
	"os"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func tree(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestAUsersThreadsAreCounted(t *testing.T) {
	assert.Equal(t, 12, tasksOf(tree(map[string]string{
		"proc/1/status":    "Name:\ta\nUid:\t100\t100\nThreads:\t5\nSigQ:\t0\n",
		"proc/2/status":    "Name:\tb\nUid:\t100\t0\nThreads:\t7\n",
		"proc/3/status":    "Name:\tc\nUid:\t1000\t100\nThreads:\t9\n",
		"proc/self/status": "Name:\ta\nUid:\t100\t100\nThreads:\t5\n",
	}), 100))
	assert.Positive(t, tasksOf(os.DirFS("/"), os.Getuid()))
}

func TestTheTightestControlGroupCounts(t *testing.T) {
	assert.Equal(t, unlimited, freeInCgroups(tree(nil)))
	assert.Equal(t, 60, freeInCgroups(tree(map[string]string{
		"proc/self/cgroup":             "0::/a/b/c\n",
		"sys/fs/cgroup/a/b/c/pids.max": "max\n",
		"sys/fs/cgroup/a/b/pids.max":   "90\n", "sys/fs/cgroup/a/b/pids.current": "10\n",
		"sys/fs/cgroup/a/pids.max": "100\n", "sys/fs/cgroup/a/pids.current": "40\n",
	})))
	assert.Equal(t, 47, freeInCgroups(tree(map[string]string{ // a container sees its own group at the top
		"proc/self/cgroup":            "5:cpu:/docker/x\n4:pids:/docker/x\n",
		"sys/fs/cgroup/pids/pids.max": "50\n", "sys/fs/cgroup/pids/pids.current": "3\n",
	})))
}

func TestEveryShortageIsTriedAgain(t *testing.T) {
	shortages := []error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM}
	release, err := Spawn(t.Context(), func() (err error) {
		if len(shortages) > 0 {
			err, shortages = &os.PathError{Op: "fork/exec", Err: shortages[0]}, shortages[1:]
		}
		return err
	})
	require.NoError(t, err)
	assert.Empty(t, shortages)
	release()
}
