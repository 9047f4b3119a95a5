//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

func isPrivate(dir fs.FileInfo) bool {
	stat, ok := dir.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && dir.IsDir() && dir.Mode().Perm()&0o077 == 0
}
