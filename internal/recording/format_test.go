package recording

import (
	"bytes"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
)

// The fixture of a released format is never written again: every later release must play it.
var writeFixture = flag.Bool("recording.write-fixture", false, "write the fixture of a format that has none yet")

const fixturePath = "testdata/format-1.jsonl"

func fixture(t testing.TB) []byte {
	t.Helper()
	file, err := os.ReadFile(fixturePath)
	testkit.Must(t, err)
	return file
}

// readAll returns every change that plays, and why there are no more.
func readAll(s *screen) (changes []model.Change, problem error) {
	<-s.index.done
	for t := newReader(s.file, s.index.checkpoints[0].place); !t.ended; {
		changes = append(changes, t.take())
	}
	return changes, s.Problem()
}

func TestFormat1PlaysWhole(t *testing.T) {
	if *writeFixture {
		changes := story()
		for _, change := range everyChange() {
			change.At = wire.At(at(450))
			changes = append(changes, change)
		}
		testkit.Must(t, os.WriteFile(fixturePath, record(t, changes, at(500), false), 0o644))
	}
	s := replay(t, fixture(t))
	changes, problem := readAll(s)
	testkit.Must(t, problem)
	lines := slices.Collect(bytes.Lines(fixture(t)))[1:]
	testkit.Same(t, len(changes), len(lines))
	for i, change := range changes[:len(changes)-1] { // a field that is no longer read would be missing here
		again, err := wire.Marshal(change)
		testkit.Must(t, err)
		testkit.Same(t, string(again)+"\n", string(lines[i]))
	}
	testkit.Same(t, s.Playback().End, at(500))
	s.NextAttention()
	s.catchUp()
	row, _ := s.fleet.Find(wire.Ref{ID: "job"})
	testkit.Same(t, row.Cause, model.CauseSilent)
}

func TestAFileCutAnywherePlaysUpToTheCutAndSaysSo(t *testing.T) {
	t.Parallel()
	file := record(t, story()[:3], at(20), false)
	whole, _ := readAll(replay(t, file))
	for length := range len(file) {
		part := file[:length]
		s, err := tryReplay(t, part)
		if length < bytes.IndexByte(file, '\n') {
			testkit.Same(t, err != nil, true)
			continue
		}
		testkit.Must(t, err)
		lines := bytes.Count(file[:length+1], []byte("\n")) - 1 // a whole line needs no line break
		midLine := file[length] != '\n' && file[length-1] != '\n'
		testkit.Same(t, s.Playback().Cut, midLine) // known before the index is
		changes, problem := readAll(s)
		if len(changes) != lines || lines > 0 && !reflect.DeepEqual(whole[:lines], changes) || (problem != nil) != midLine {
			t.Fatalf("cut at %d: %d changes of %d, and %v", length, len(changes), lines, problem)
		}
		if midLine {
			mentions(t, problem, "cut off in line")
		}
		testkit.Must(t, s.Close())
	}
}

func TestADamagedLineEndsTheReplay(t *testing.T) {
	lines := slices.Collect(bytes.Lines(fixture(t)))
	for says, bad := range map[string]string{
		"line 5 is damaged":   "\x1b[2J oops",
		"missing field `at`":  string(bytes.TrimSpace(lines[0])),
		"it has no time":      `{"at":"0001-01-01T00:00:00Z"}`,
		"longer than 4 MiB":   strings.Repeat(" ", 2*maxLineBytes),
		"more than 131072 va": `{"at":"2026-03-04T03:01:00Z","changes":{"delegations":[` + strings.Repeat("{},", 1e6) + "{}]}}",
	} {
		s := replay(t, bytes.Join(slices.Insert(slices.Clone(lines), 4, []byte(bad+"\n")), nil))
		changes, problem := readAll(s)
		mentions(t, problem, says)
		testkit.Same(t, strings.Contains(problem.Error(), "\x1b"), false)
		testkit.Same(t, len(changes), 3)
		testkit.Same(t, s.Playback().End, at(10))
		testkit.Same(t, s.Playback().Cut, true)
	}
}

func TestFilesAsPeopleSaveThemPlayTheSame(t *testing.T) {
	file := string(fixture(t))
	want, _ := readAll(replay(t, []byte(file)))
	for name, saved := range map[string]string{
		"BOM":           "\ufeff" + file,
		"CRLF":          strings.ReplaceAll(file, "\n", "\r\n"),
		"blank lines":   "\n" + strings.ReplaceAll(file, "\n", " \n\n"),
		"no last break": strings.TrimSpace(file),
		"newer fields":  strings.ReplaceAll(file, "}\n", `,"later":[1]}`+"\n"),
	} {
		if got, problem := readAll(replay(t, []byte(saved))); problem != nil || !reflect.DeepEqual(want, got) {
			t.Errorf("%s: %d changes of %d, and %v", name, len(got), len(want), problem)
		}
	}
}

func TestWhatCannotBePlayedIsRefusedWithItsCause(t *testing.T) {
	file := string(fixture(t))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	testkit.Must(t, err)
	for says, saved := range map[string]string{
		"it is empty":       "",
		"UTF-16":            wide,
		"gunzip":            "\x1f\x8b\x08",
		"inflight history":  "SQLite format 3\x00",
		"not a recording":   `{"event":"delegation_requested"}`,
		"LF or CRLF":        strings.ReplaceAll(file, "\n", "\r"),
		"format 2 is newer": strings.Replace(file, `"version":1`, `"version":2`, 1),
	} {
		_, err := tryReplay(t, []byte(saved))
		mentions(t, err, says)
	}
	_, err = Open(t.TempDir(), nil)
	mentions(t, err, "not a regular file")
}

func FuzzReplay(f *testing.F) {
	f.Add(fixture(f))
	for _, stock := range []bool{false, true} {
		f.Add(record(f, newSession(1, stock, time.Minute).take(8), at(900), false))
	}
	f.Add([]byte(`{"format":"inflight-recording","version":1}` + "\n" + `{"at":"9999-01-01T00:00:00Z"}` + "\n" + `{"at":"0002-01-01T00:00:00Z","reset":true}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		s, err := tryReplay(t, file)
		if err != nil {
			return
		}
		for _, move := range []func(){s.Step, s.NextAttention, func() { s.Seek(s.Playback().End) }, func() { s.Pause(false) }} {
			move()
			s.catchUp()
			viewOf(s.fleet)
			if p := s.Playback(); p.Position.Before(p.Start) || p.Position.After(p.End) || !slices.IsSortedFunc(p.Marks, time.Time.Compare) {
				t.Fatalf("%+v", p)
			}
		}
	})
}
