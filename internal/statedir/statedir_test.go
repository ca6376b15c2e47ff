package statedir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

type notes struct {
	Version int      `json:"version"`
	Lines   []string `json:"lines"`
}

func add(path, line string) error {
	return Update(path, 1, func(old notes) notes { return notes{1, append(old.Lines, line)} })
}

func TestWritersTakeTurnsAndLeaveOnePrivateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "notes.json")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if err := add(path, "line"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	read, err := Read[notes](path, 1)
	files, _ := os.ReadDir(filepath.Dir(path))
	if info, _ := os.Stat(path); err != nil || len(read.Lines) != 8 || len(files) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("%v (%v) in %v", read, err, files)
	}
}

func TestAFileThatCannotBeReadIsNeverReplacedOrWritten(t *testing.T) {
	huge := strings.Repeat("x", maxFileBytes)
	for _, c := range []struct{ content, line, want string }{
		{`{"version":2,"lines":{}}`, "", "has format 2"},
		{`{"version":1,"lin`, "", "is damaged"},
		{`{"version":1,"lines":["` + huge + `"]}`, "", "is over the limit"},
		{`{"version":1,"lines":[]}`, huge, "would pass the limit"},
	} {
		path := filepath.Join(t.TempDir(), "notes.json")
		testkit.Must(t, os.WriteFile(path, []byte(c.content), 0o600))
		err := add(path, c.line)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path+" "+c.want) || string(after) != c.content {
			t.Errorf("want %q, got %v and %.40s", c.want, err, after)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"version":1,"lines":["a\n\u0000"]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		read, _ := parse[notes](data, 1)
		written, err := wire.Marshal(notes{1, read.Lines})
		if again, parseErr := parse[notes](written, 1); err != nil || parseErr != nil || !slices.Equal(again.Lines, read.Lines) {
			t.Fatalf("%s does not read back: %v, %v", written, err, parseErr)
		}
	})
}
