package process

import "syscall"

// endWithParent stops the command even if this process is killed outright.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
