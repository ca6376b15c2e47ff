package socket

import (
	"errors"
	"net"
	"os/user"
	"strconv"
	"syscall"
	"time"
)

// Peer is the process that opened a connection, as the kernel reports it.
type Peer struct {
	PID int // 0 when it is outside our PID namespace
	UID uint32
}

// User returns the peer's login name, or "uid N" when it has none.
func (p Peer) User() string {
	uid := strconv.FormatUint(uint64(p.UID), 10)
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return "uid " + uid
}

func peerOf(conn *net.UnixConn) (peer Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = credentials(int(fd)) })
	return peer, errors.Join(controlErr, err)
}

// onHangUp calls left if the peer closes conn before stop is called. Nothing may read conn
// meanwhile. A peer that has closed only its sending side still wants its reply, so the sign
// is not the end of input but the failure of an empty write.
func onHangUp(conn *net.UnixConn, left func()) (stop func()) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		closed := func(fd uintptr) bool {
			_, err := syscall.Write(int(fd), nil)
			return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ENOTCONN)
		}
		if raw.Read(closed) == nil {
			left()
		}
	}()
	return func() {
		_ = conn.SetReadDeadline(longAgo)
		<-done
		_ = conn.SetReadDeadline(time.Time{})
	}
}

// longAgo is a deadline that interrupts I/O at once.
var longAgo = time.Unix(1, 0)
