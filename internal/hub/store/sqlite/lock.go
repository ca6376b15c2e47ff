package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrInUse is in the chain of the error that [Open] gives while another hub has the file.
var ErrInUse = errors.New("another hub is using it; stop that hub, or give this one its own [history] path")

// fileLock keeps a second hub off a history. It is a file of its own, because closing any
// descriptor of the database would drop SQLite's locks, and on macOS the two kinds of lock collide.
type fileLock struct{ file *os.File }

func acquireLock(path string) (*fileLock, error) {
	const attempts = 3
	for range attempts {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
		if err != nil {
			return nil, err
		}
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			file.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return nil, ErrInUse
			}
			return nil, &os.PathError{Op: "lock", Path: path, Err: err}
		}
		// The last holder may have removed the file between our open and our lock.
		held, heldErr := file.Stat()
		named, namedErr := os.Stat(path)
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return &fileLock{file}, nil
		}
		file.Close()
	}
	return nil, ErrInUse
}

func (l *fileLock) release() error {
	_ = os.Remove(l.file.Name()) // one that is left behind does no harm
	return l.file.Close()
}
