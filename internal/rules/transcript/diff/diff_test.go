package diff

import (
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"pgregory.net/rapid"

	_ "inflight/internal/testkit/seedtest"
)

func TestAPatchTurnsTheOldTextIntoTheNew(t *testing.T) {
	content := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "", "-- x", "é\r"}), 0, 60).Draw(t, "lines"), "\n")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := content.Draw(t, "before"), content.Draw(t, "after")
		if before == after {
			return
		}
		made := Between("dir/a file.txt", before, after)
		files, err := Parse(made.Unified())
		if err != nil || len(files) != 1 || files[0].Path() != "dir/a file.txt" {
			t.Fatalf("read back %v, %v from:\n%s", files, err, made.Unified())
		}
		var got strings.Builder
		if err := gitdiff.Apply(&got, strings.NewReader(before), files[0].File); err != nil || got.String() != after {
			t.Fatalf("applying gave %q, %v", got.String(), err)
		}
		added, removed := Counts(made)
		if a, r := Counts(files...); a != added || r != removed {
			t.Fatalf("counts were +%d -%d, and read back as +%d -%d", added, removed, a, r)
		}
	})
}

func TestPathsSurviveAPatch(t *testing.T) {
	for _, path := range []string{"/etc/hosts", "/a b/c\nd", "a/b.go", "é \"x\".md", "line\nbreak"} {
		for _, made := range []File{Created(path, "x\n"), Between(path, "x\n", "y\n")} {
			if files, err := Parse(made.Unified()); err != nil || len(files) != 1 || files[0].Path() != path {
				t.Errorf("%q read back as %v, %v", path, files, err)
			}
		}
	}
}

func TestNotesOnGitsPatch(t *testing.T) {
	files, err := Parse(`diff --git a/old.go b/new.go
similarity index 100%
rename from old.go
rename to new.go
diff --git a/logo.png b/logo.png
deleted file mode 100644
index 1234567..0000000
Binary files a/logo.png and /dev/null differ
diff --git a/run.sh b/run.sh
old mode 100644
new mode 100755
`)
	var got []string
	for _, f := range files {
		got = append(got, f.Path()+": "+f.Note())
	}
	if want := "new.go: renamed from old.go|logo.png: deleted, binary|run.sh: mode -rwxr-xr-x"; err != nil || strings.Join(got, "|") != want {
		t.Errorf("got %q, %v", got, err)
	}
}
