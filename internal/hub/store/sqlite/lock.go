package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrInUse is in the chain of the error that [Open] gives while another hub has the file.
var ErrInUse = errors.New("another hub is using it; stop that hub, or give this one its own [history] path")

// fileLock is an exclusive lock on the file at a path.
//
// A hub locks two: a lock file, and the database's WAL, so that deleting either alone lets no second
// hub in. It cannot lock the database itself, because closing any descriptor of that would drop
// SQLite's own locks, and on macOS the two kinds of lock collide.
type fileLock struct {
	file *os.File
	info os.FileInfo
}

// acquireLock opens the file with flag, as well as for reading and writing.
func acquireLock(path string, flag int) (*fileLock, error) {
	const attempts = 3
	for range attempts {
		file, err := os.OpenFile(path, os.O_RDWR|flag, fileMode)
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
		if info, err := file.Stat(); err == nil && stillAt(path, info) {
			return &fileLock{file, info}, nil
		}
		file.Close()
	}
	return nil, ErrInUse
}

func stillAt(path string, opened os.FileInfo) bool {
	named, err := os.Stat(path)
	return err == nil && os.SameFile(opened, named)
}

// inPlace reports whether the path still names the file that is locked.
func (l *fileLock) inPlace() bool { return l != nil && stillAt(l.file.Name(), l.info) }

func (l *fileLock) release() {
	if l != nil {
		_ = l.file.Close() // nothing was written to it
	}
}
