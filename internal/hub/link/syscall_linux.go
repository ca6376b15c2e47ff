package link

import (
	"syscall"
	"unsafe"
)

// The socket never blocks, so these skip the scheduler's bookkeeping for calls that might. That
// bookkeeping wakes the runtime's monitor thread, which on a quiet hub costs more than the call.

func writeFD(fd uintptr, p []byte) (int, error) { return rawCall(syscall.SYS_WRITE, fd, p) }

func readFD(fd uintptr, p []byte) (int, error) { return rawCall(syscall.SYS_READ, fd, p) }

func rawCall(trap, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
