package socket

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/sockettest"
)

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	testkit.Must(t, err)
	return info.Mode()
}

func privateDir(t *testing.T) string { return filepath.Dir(sockettest.Path(t)) }

func leaveDeadSocket(t *testing.T, path string) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	testkit.Must(t, err)
	listener.SetUnlinkOnClose(false)
	testkit.Must(t, listener.Close())
}

func TestDefaultPath(t *testing.T) {
	for _, c := range []struct{ variable, home, want string }{
		{"/run/x.sock", "/home/a", "/run/x.sock"},
		{"", "/home/a", "/home/a/.openab/run/agent.sock"},
		{"", "", ""},
	} {
		t.Setenv(PathVariable, c.variable)
		t.Setenv("HOME", c.home)
		if got, err := DefaultPath(); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestEverythingCreatedIsOwnerOnlyAndTheSocketGoesOnClose(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	home := privateDir(t)
	t.Setenv("HOME", home)
	t.Setenv(PathVariable, "")
	path, _ := DefaultPath()
	server, err := Listen(path, Options{})
	testkit.Must(t, err)
	for name, want := range map[string]fs.FileMode{".openab": 0o700, ".openab/run": 0o700, ".openab/run/agent.sock": 0o600} {
		if got := modeOf(t, filepath.Join(home, name)).Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
	server.Close()
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestUnsafePlacesAreRefusedAndLeftAlone(t *testing.T) {
	mkdir := func(dir string, mode fs.FileMode) error {
		return errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, mode))
	}
	for name, c := range map[string]struct {
		prepare    func(node string) error
		node, path string
		want       string
	}{
		"readable parent":  {func(n string) error { return mkdir(n, 0o750) }, "d", "d/s", "chmod 700"},
		"shared parent":    {func(n string) error { return mkdir(n, 0o777|fs.ModeSticky) }, "d", "d/s", "a directory of its own"},
		"linked parent":    {func(n string) error { return os.Symlink(".", n) }, "d", "d/s", "symbolic link"},
		"file as parent":   {func(n string) error { return os.WriteFile(n, nil, 0o600) }, "d", "d/s", "not a directory"},
		"missing ancestor": {func(string) error { return nil }, ".", "a/b/s", "does not exist"},
		"writable .openab": {func(n string) error { return mkdir(n, 0o775) }, ".openab", ".openab/run/s", "open to other users"},
		"linked .openab":   {func(n string) error { return os.Symlink(".", n) }, ".openab", ".openab/run/s", "symbolic link"},
		"file in the way":  {func(n string) error { return os.WriteFile(n, nil, 0o600) }, "s", "s", "not a socket"},
		"link in the way":  {func(n string) error { leaveDeadSocket(t, n+"2"); return os.Symlink(n+"2", n) }, "s", "s", "not a socket"},
		"too long":         {func(string) error { return nil }, ".", strings.Repeat("s", 120), "bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			home := privateDir(t)
			t.Setenv("HOME", home)
			node := filepath.Join(home, c.node)
			testkit.Must(t, c.prepare(node))
			before := modeOf(t, node)
			_, err := Listen(filepath.Join(home, c.path), Options{})
			testkit.Mentions(t, err, "cannot listen on", c.want)
			if after := modeOf(t, node); after != before {
				t.Errorf("mode went from %v to %v", before, after)
			}
		})
	}
}

func TestAReadableOpenABDirectoryIsAccepted(t *testing.T) {
	home := privateDir(t)
	t.Setenv("HOME", home)
	testkit.Must(t, os.Mkdir(filepath.Join(home, ".openab"), 0o755))
	server, err := Listen(filepath.Join(home, ".openab/run/agent.sock"), Options{})
	testkit.Must(t, err)
	server.Close()
}

func TestAnotherUsersNodesAreRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	path := sockettest.Path(t)
	leaveDeadSocket(t, path)
	for _, node := range []string{path, filepath.Dir(path)} {
		testkit.Must(t, os.Lchown(node, 54321, 54321))
		_, err := Listen(path, Options{})
		testkit.Mentions(t, err, "belongs to another user")
		testkit.Must(t, os.Lchown(node, 0, 0))
	}
}

func TestOfManyRuntimesOverOneLeftoverExactlyOneStarts(t *testing.T) {
	path := sockettest.Path(t)
	leaveDeadSocket(t, path)
	started := make(chan *Server, 8)
	var all sync.WaitGroup
	for range cap(started) {
		all.Go(func() {
			if server, err := Listen(path, Options{}); err == nil {
				started <- server
			} else if !strings.Contains(err.Error(), "another runtime is listening there: stop it, or choose another path with --socket") {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if len(started) != 1 {
		t.Fatalf("%d started", len(started))
	}
	server := <-started
	defer server.Close()
	server.Serve(echo)
	_, err := Discover(t.Context(), path)
	testkit.Must(t, err)
}

func TestAnOldRuntimeLeavesItsSuccessorsSocket(t *testing.T) {
	path := sockettest.Path(t)
	for range 50 {
		old, err := Listen(path, Options{})
		testkit.Must(t, err, os.Remove(path))
		var closing sync.WaitGroup
		closing.Go(old.Close)
		successor, err := Listen(path, Options{})
		testkit.Must(t, err)
		successor.Serve(echo)
		closing.Wait()
		_, err = Discover(t.Context(), path)
		successor.Close()
		testkit.Must(t, err)
	}
}

func TestAListenerThatAcceptsNothingIsNeitherWaitedForNorRemoved(t *testing.T) {
	path := sockettest.Path(t)
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	testkit.Must(t, err, syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}), syscall.Listen(fd, 0))
	defer syscall.Close(fd)
	_, err = Listen(path, Options{})
	testkit.Mentions(t, err, "another runtime")
	if runtime.GOOS == "linux" { // the first probe filled its backlog; macOS reports that as a refusal
		_, err = Listen(path, Options{})
		testkit.Mentions(t, err, "another runtime")
	}
}
