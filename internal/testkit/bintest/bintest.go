// Package bintest runs the built inflight binary, and any v1 hub binary, as real processes.
//
// It promises that everything listens on loopback and lives in one private directory with its
// own HOME, that a start returns only once the process is ready, and that clean-up ends each
// process by its id and prints the end of its log if the test failed.
package bintest

import (
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"inflight/internal/testkit"
)

// Watchdog bounds every wait. It is far longer than any wait should be, for loaded machines.
const Watchdog = testkit.Watchdog

// Fleet is a directory and the processes started in it.
type Fleet struct {
	Dir    string
	t      testing.TB
	files  *atomic.Int64
	binary string // empty means this checkout's
}

// New makes an empty fleet, which t's clean-up stops and removes.
func New(t testing.TB) *Fleet {
	t.Helper()
	dir, err := os.MkdirTemp("", "fleet") //nolint:usetesting // t.TempDir can be too long for a socket's path, which has about 100 bytes
	if err != nil {
		t.Fatalf("making the fleet's directory: %v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &Fleet{Dir: dir, t: t, files: new(atomic.Int64)}
}

// Using returns the same fleet, but starting and running another build of inflight.
func (f *Fleet) Using(binary string) *Fleet {
	other := *f
	other.binary = binary
	return &other
}

func (f *Fleet) program() string {
	f.t.Helper()
	if f.binary != "" {
		return f.binary
	}
	return Binary(f.t)
}

// Env is the whole environment of the fleet's processes. Of the caller's it has only PATH and
// the variables that tune logging and the Go runtime.
func (f *Fleet) Env() []string {
	env := []string{"HOME=" + f.Dir, "TMPDIR=" + f.Dir, "USER=tester", "LANG=C.UTF-8", "RUST_LOG=warn"}
	for _, kind := range []string{"CONFIG", "STATE", "CACHE", "DATA"} {
		env = append(env, "XDG_"+kind+"_HOME="+f.Path("xdg", kind))
	}
	for _, name := range []string{"PATH", "INFLIGHT_LOG", "GOMAXPROCS", "GOGC", "GODEBUG"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Path names a file in the fleet's directory.
func (f *Fleet) Path(parts ...string) string { return filepath.Join(f.Dir, filepath.Join(parts...)) }

// Write saves a private file in the fleet's directory and returns its path.
func (f *Fleet) Write(name, content string) string {
	f.t.Helper()
	testkit.Must(f.t, os.WriteFile(f.Path(name), []byte(content), 0o600))
	return f.Path(name)
}

// unique returns a file name that no other process of the fleet uses.
func (f *Fleet) unique(kind string) string { return kind + strconv.FormatInt(f.files.Add(1), 10) }
