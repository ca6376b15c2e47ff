package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"inflight/internal/statedir"
)

// PathVariable names the socket for runtimes and for their clients, as in OpenAB.
const PathVariable = "OPENAB_AGENT_SOCKET"

const (
	maxPathBytes = len(unix.RawSockaddrUnix{}.Path) - 1
	probeTimeout = 2 * time.Second
	elsewhere    = "choose another path with --socket or [socket] path"
)

// DefaultPath returns $OPENAB_AGENT_SOCKET, else $HOME/.openab/run/agent.sock.
func DefaultPath() (string, error) {
	if path := os.Getenv(PathVariable); path != "" {
		return path, nil
	}
	if dir := openABDir(); dir != "" {
		return filepath.Join(dir, "run", "agent.sock"), nil
	}
	return "", fmt.Errorf("there is no default socket, because neither %s nor HOME is set: set one, or pass --socket", PathVariable)
}

func openABDir() string {
	if home := os.Getenv("HOME"); home != "" {
		return filepath.Join(home, ".openab")
	}
	return ""
}

func checkLength(path string) error {
	if len(path) > maxPathBytes {
		return fmt.Errorf("the path has %d bytes and this system allows a socket %d: %s", len(path), maxPathBytes, elsewhere)
	}
	return nil
}

// binding is a listener, and the node that it made in the file system.
type binding struct {
	*net.UnixListener
	path string
	node fs.FileInfo
}

// bind holds the directory's lock, so that no other runtime acts between a check and what follows from it.
func bind(path string) (*binding, error) {
	if err := checkLength(path); err != nil {
		return nil, err
	}
	if err := prepareDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	unlock, err := statedir.Lock(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := removeLeftover(path); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	// Until the chmod, the directory's mode keeps others out.
	node, err := os.Lstat(path)
	if err = errors.Join(err, os.Chmod(path, 0o600)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	listener.SetUnlinkOnClose(false)
	return &binding{listener, path, node}, nil
}

// release removes the node only if it is still ours. It does so before closing the listener,
// which keeps the inode from being reused and any successor from taking the node for a leftover.
func (b *binding) release() {
	defer b.Close()
	unlock, err := statedir.Lock(filepath.Dir(b.path))
	if err != nil {
		return // the next runtime removes the leftover
	}
	defer unlock()
	if node, err := os.Lstat(b.path); err == nil && os.SameFile(node, b.node) {
		_ = os.Remove(b.path)
	}
}

// prepareDir creates dir if it is missing, and no ancestor but $HOME/.openab. It never changes a mode.
func prepareDir(dir string) error {
	if above := filepath.Dir(dir); above == openABDir() {
		// Other OpenAB tools create it readable, which does no harm; a writer could replace dir.
		if err := ensureDir(above, 0o022); err != nil {
			return err
		}
	}
	return ensureDir(dir, 0o077)
}

func ensureDir(dir string, forbidden fs.FileMode) error {
	made := os.Mkdir(dir, 0o700)
	info, err := os.Lstat(dir)
	switch {
	case errors.Is(made, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist: create it, or %s", filepath.Dir(dir), elsewhere)
	case err != nil:
		return fmt.Errorf("%w: %s", made, elsewhere)
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a symbolic link, which could be pointed elsewhere: %s", dir, elsewhere)
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory: %s", dir, elsewhere)
	case !ours(info):
		return fmt.Errorf("%s belongs to another user: %s", dir, elsewhere)
	case info.Mode()&forbidden != 0 && info.Mode()&fs.ModeSticky != 0:
		return fmt.Errorf("%s is shared with other users: put the socket in a directory of its own, such as %s",
			dir, filepath.Join(dir, "inflight"))
	case info.Mode()&forbidden != 0:
		return fmt.Errorf("%s is open to other users (mode %04o): run `chmod 700` on it, or %s", dir, info.Mode().Perm(), elsewhere)
	}
	return nil
}

func ours(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// removeLeftover removes only a socket of ours that refuses connections.
func removeLeftover(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("something that is not a socket is there: move it, or " + elsewhere)
	case !ours(info):
		return errors.New("the socket there belongs to another user: " + elsewhere)
	}
	probe, err := net.DialTimeout("unix", path, probeTimeout)
	switch {
	case err == nil:
		_ = probe.Close()
		return errors.New("another runtime is listening there: stop it, or " + elsewhere)
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	default:
		return fmt.Errorf("another runtime may be listening there (%w): stop it, or %s", err, elsewhere)
	}
}
