package sqlite

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"inflight/internal/hub/store"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

// run changes a file as another program would.
func run(t *testing.T, path, script string) {
	t.Helper()
	db, err := connect(path, "")
	testkit.Must(t, err)
	defer db.Close()
	_, err = db.Exec(script)
	testkit.Must(t, err)
}

func fill(t *testing.T, path string, rows int) {
	t.Helper()
	s := open(t, path, store.Options{})
	commit(t, s, storetest.Completed(1, rows)...)
	testkit.Must(t, s.Close())
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(path, change(content), 0o600))
}

// contents leaves out the -shm file, which holds locks and no data.
func contents(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "-shm") {
			files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
			testkit.Must(t, err)
		}
	}
	return files
}

func TestAFileThatIsNotOursIsRefusedAndLeftAsItIs(t *testing.T) {
	const page = 8192
	damage := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) { fill(t, path, 600); rewrite(t, path, change) }
	}
	alter := func(script string) func(*testing.T, string) {
		return func(t *testing.T, path string) { fill(t, path, 1); run(t, path, script) }
	}
	for name, c := range map[string]struct {
		make func(t *testing.T, path string)
		says string
	}{
		"text":       {damage(func([]byte) []byte { return bytes.Repeat([]byte("listen = 1\n"), 100) }), "not a SQLite database"},
		"one byte":   {damage(func([]byte) []byte { return []byte("\n") }), "not a SQLite database"},
		"cut short":  {damage(func(b []byte) []byte { return b[:len(b)/2] }), "corrupt"},
		"bad page":   {damage(func(b []byte) []byte { clear(b[len(b)/2/page*page:][:page]); return b }), "corrupt"},
		"bad schema": {damage(func(b []byte) []byte { clear(b[100:page]); return b }), "corrupt"},
		"no table":   {alter("DROP TABLE wholes"), "corrupt"},
		"no meta":    {alter("DELETE FROM meta"), "corrupt"},
		"newer":      {alter("PRAGMA user_version = 3"), "format 3 is newer"},
		"foreign":    {func(t *testing.T, path string) { run(t, path, "CREATE TABLE invoices (n)") }, "another program's"},
		"newer, and killed with that in its WAL": {func(t *testing.T, path string) {
			source := tempPath(t)
			s := open(t, source, store.Options{})
			run(t, source, "PRAGMA user_version = 7")
			for _, suffix := range []string{"", "-wal"} {
				content, err := os.ReadFile(source + suffix)
				testkit.Must(t, err)
				testkit.Must(t, os.WriteFile(path+suffix, content, 0o600))
			}
			testkit.Must(t, s.Close())
		}, "format 7 is newer"},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			c.make(t, path)
			testkit.Must(t, os.Chmod(path, 0o644))
			before := contents(t, filepath.Dir(path))
			_, err := Open(path, store.Options{})
			mentions(t, err, path, c.says, "left as it is")
			after := contents(t, filepath.Dir(path))
			storetest.Same(t, len(after), len(before))
			for name, content := range before {
				if !bytes.Equal(content, after[name]) {
					t.Errorf("%s changed", name)
				}
			}
			info, err := os.Stat(path)
			testkit.Must(t, err)
			storetest.Same(t, info.Mode().Perm(), 0o644)
		})
	}
}

func TestADirectoryIsRefused(t *testing.T) {
	_, err := Open(filepath.Dir(tempPath(t)), store.Options{})
	mentions(t, err, "must name a file")
}

func TestASecondHubIsRefusedUnderAnyName(t *testing.T) {
	path := tempPath(t)
	first := open(t, path, store.Options{})
	link := filepath.Join(t.TempDir(), "link.db")
	testkit.Must(t, os.Symlink(path, link))
	for _, name := range []string{path, link, path} {
		if _, err := Open(name, store.Options{}); !errors.Is(err, ErrInUse) {
			t.Fatalf("%s: got %v", name, err)
		}
	}
	commit(t, first, record(1, wire.StateCompleted))
	testkit.Must(t, first.Close())
	storetest.Same(t, admissions(all(t, open(t, link, store.Options{}), prod, wire.HistoryQuery{})), []int{1})
}

func TestEveryFileIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new dir", "what? #1 100%.db")
	for range 2 {
		s := open(t, path, store.Options{})
		commit(t, s, record(1, wire.StateCompleted))
		for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
			info, err := os.Stat(path + suffix)
			testkit.Must(t, err)
			storetest.Same(t, info.Mode().Perm(), 0o600)
		}
		testkit.Must(t, s.Close())
		storetest.Same(t, len(contents(t, filepath.Dir(path))), 1)
		testkit.Must(t, os.Chmod(path, 0o644)) // as a restore from a backup may leave it
	}
}
