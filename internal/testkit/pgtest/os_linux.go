package pgtest

import "syscall"

// A test that times out runs no clean-up, so the kernel ends its server.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT} }
