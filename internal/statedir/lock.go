package statedir

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxLockWait = 30 * time.Second
	retryEvery  = 2 * time.Millisecond
)

// Lock lets processes take turns at changing a directory's entries. The lock is on the directory
// itself, so it leaves no file behind, and it ends with its process. The wait is bounded. On a file
// system that has no such locks it succeeds without one.
func Lock(dir string) (unlock func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	fd := int(file.Fd())
	for giveUp := time.Now().Add(maxLockWait); time.Now().Before(giveUp); time.Sleep(retryEvery) {
		if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return func() {
				_ = unix.Flock(fd, unix.LOCK_UN) // a child between fork and exec may share the descriptor
				_ = file.Close()
			}, nil
		}
	}
	_ = file.Close()
	return nil, fmt.Errorf("another process has kept %s locked for %s: stop it", dir, maxLockWait)
}
