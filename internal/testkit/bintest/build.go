package bintest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// The variables that choose what is tested.
const (
	// BinaryVariable names an inflight binary to use in place of building one.
	BinaryVariable = "INFLIGHT_TEST_BINARY"
	// HubVariable holds the command of another v1 hub, to which "-c FILE" is appended.
	HubVariable = "INFLIGHT_TEST_HUB"
)

// Taken at start, before a test changes HOME or the working directory.
var (
	startEnv      = os.Environ()
	startDir, _   = os.Getwd()
	startCache, _ = os.UserCacheDir()
)

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(BinaryVariable); path != "" {
		return path, nil
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	touchSources(root)
	return buildShared(root)
})

// Binary returns the path of inflight, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("building inflight: %v", err)
	}
	return path
}

// OurHub returns the command of the hub in this checkout.
func OurHub(t testing.TB) []string {
	t.Helper()
	return []string{Binary(t), "hub"}
}

// GivenHub returns the command in [HubVariable], or else [OurHub].
func GivenHub(t testing.TB) []string {
	t.Helper()
	if command := strings.Fields(os.Getenv(HubVariable)); len(command) > 0 {
		return command
	}
	return OurHub(t)
}

func moduleRoot() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is outside the checkout; run from it, or set %s", startDir, BinaryVariable)
}

// touchSources makes go test's cache depend on the binary's sources, which a test that only
// runs the binary does not import. The cache records what a test stats.
func touchSources(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
}

// buildShared builds to one path for each checkout. Go does not link an output that is up to
// date, so the packages of a test run, taking turns, link once between them.
func buildShared(root string) (string, error) {
	cache := startCache
	if cache == "" || os.MkdirAll(cache, 0o700) != nil || unix.Access(cache, unix.W_OK) != nil {
		cache = filepath.Join(root, "dist")
	}
	dir := filepath.Join(cache, "inflight-bintest", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "inflight")
	command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, ".")
	command.Dir, command.Env = root, startEnv
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}
