//go:build !unix

package sandbox

import "io/fs"

// Without mode bits, the folder has the access rules of the user's profile.
func isPrivate(dir fs.FileInfo) bool { return dir.IsDir() }
