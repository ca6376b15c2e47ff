package bintest

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// ReserveAddress returns a free loopback address for a process to listen on.
//
// A stock hub given port 0 does not say which port it got, and a restarted hub needs its old
// one. Linux lets a socket that is bound but not listening share its port with a listener, and
// meanwhile gives that port to no one else. Elsewhere the port is only likely to stay free.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	syscall.ForkLock.RLock()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	unix.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatalf("reserving a port: %v", err)
	}
	if runtime.GOOS == "linux" {
		t.Cleanup(func() { _ = unix.Close(socket) })
	} else {
		defer unix.Close(socket)
	}
	bindErr := unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	shareErr := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	name, nameErr := unix.Getsockname(socket)
	bound, ok := name.(*unix.SockaddrInet4)
	if err := errors.Join(bindErr, shareErr, nameErr); err != nil || !ok {
		t.Fatalf("reserving a port: %v", err)
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.Port)
}

// ReserveAddress reserves one until the fleet's test ends.
func (f *Fleet) ReserveAddress() string { return ReserveAddress(f.t) }
