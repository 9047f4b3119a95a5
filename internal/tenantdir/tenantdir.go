// Package tenantdir checks that a tenant's directory holds nothing of another's.
package tenantdir

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Check refuses a directory that is, or holds, another tenant's. It takes the
// directories by their tenants' names. An empty one is the working directory,
// but several may be empty, as tenants whose agents use no files need none.
func Check(dirs map[string]string) error {
	names := slices.Sorted(maps.Keys(dirs))
	folders := make([]folder, len(names))
	for i, name := range names {
		folders[i] = locate(dirs[name])
	}
	for _, inner := range names {
		above := holders(dirs[inner])
		for i, outer := range names {
			if outer != inner && cmp.Or(dirs[outer], dirs[inner]) != "" && slices.ContainsFunc(above, folders[i].is) {
				return fmt.Errorf("the directory of tenant %q, %s, holds or is that of tenant %q, %s: give each a directory apart from the others",
					outer, absolute(dirs[outer]), inner, absolute(dirs[inner]))
			}
		}
	}
	return nil
}

// Holds reports whether path is dir or is below it. Neither need exist yet.
func Holds(dir, path string) bool { return slices.ContainsFunc(holders(path), locate(dir).is) }

// A folder is known by its identity too, since mounts and file systems that
// ignore case give it several paths.
type folder struct {
	path string      // with no links
	info os.FileInfo // nil if it does not exist
}

func (f folder) is(other folder) bool { return f.path == other.path || os.SameFile(f.info, other.info) }

func locate(path string) folder {
	path = resolve(absolute(path))
	info, _ := os.Stat(path)
	return folder{path, info}
}

// holders returns path and the folders above it, both as it is written and where
// its links lead: whoever holds a link can point it elsewhere.
func holders(path string) (above []folder) {
	for _, path := range []string{absolute(path), locate(path).path} {
		for below := ""; path != below; below, path = path, filepath.Dir(path) {
			above = append(above, locate(path))
		}
	}
	return above
}

func absolute(path string) string {
	abs, _ := filepath.Abs(path)
	return cmp.Or(abs, path)
}

// resolve follows the links in as much of path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
