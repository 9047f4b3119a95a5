//go:build !unix

package progress

// Windows has no job control, and its console echoes keys only while a program reads them.

func (*terminal) inBackground() bool { return false }
func (*terminal) setEcho(bool) bool  { return false }
func (*Console) watchSignals()       {}
