package recording

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
)

func TestEveryFieldComesBackFromAPrivateFile(t *testing.T) {
	path, changes := filepath.Join(t.TempDir(), "night.jsonl"), everyChange()
	r, err := Create(path, Options{Clock: clockwork.NewFakeClockAt(changes[0].At.Time)})
	testkit.Must(t, err)
	feed(t, r.Wrap(script{changes: changes}))
	testkit.Must(t, r.Close())
	info, err := os.Stat(path)
	testkit.Must(t, err)
	testkit.Same(t, info.Mode().Perm(), 0o600)

	p, err := Open(path, nil)
	testkit.Must(t, err)
	defer p.Close()
	got, err := p.Next(t.Context())
	testkit.Must(t, err)
	testkit.Same(t, got, append(changes, model.Change{}))
	testkit.Must(t, p.Problem())
}

func TestAFileIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "night.jsonl"), filepath.Join(dir, "link")
	testkit.Must(t, os.WriteFile(path, []byte("last night"), 0o600))
	testkit.Must(t, os.Symlink(filepath.Join(dir, "elsewhere"), link))
	for _, name := range []string{path, link} {
		_, err := Create(name, Options{})
		mentions(t, err, "exists already")
	}
	kept, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Same(t, string(kept), "last night")
	_, err = Create(filepath.Join(dir, "missing", "night.jsonl"), Options{})
	mentions(t, err, "no such file or directory")
}

func TestNoKeyIsWritten(t *testing.T) {
	var file memoryFile
	r, err := start("memory", &file, Options{})
	testkit.Must(t, err)
	key := secret.NewKey()
	link := &model.Link{State: model.LinkDown, URL: "wss://me:hunter2@hub.example/cp?token=hunter2"}
	feed(t, r.Wrap(script{changes: []model.Change{{Link: link}, {Detail: &wire.Detail{Result: "INFLIGHT_KEY=" + string(key)}}}}, key, "down"))
	testkit.Must(t, r.Close())
	for text, want := range map[string]bool{string(key): false, "hunter2": false, `"wss://hub.example/cp"`: true, `"down"`: true} {
		testkit.Same(t, strings.Contains(file.String(), text), want)
	}
	testkit.Same(t, strings.Contains(link.URL, "hunter2"), true)
}

func TestAnotherContextBeginsWithAnEmptyFleet(t *testing.T) {
	var file memoryFile
	r, err := start("memory", &file, Options{Clock: clockwork.NewFakeClockAt(at(600))})
	testkit.Must(t, err)
	other := []model.Change{{At: wire.At(at(450)), Link: &model.Link{State: model.LinkSyncing, Namespace: "dev"}}}
	first, second := r.Wrap(script{changes: story()}), r.Wrap(script{changes: other})
	feed(t, first)
	feed(t, second)
	feed(t, first) // a late batch, which the dashboard does not show
	testkit.Must(t, r.Close())
	s := replay(t, file.Bytes())
	s.Seek(at(449))
	s.next()
	testkit.Same(t, viewOf(s.fleet), liveAt(story(), at(449)))
	s.clock.Advance(time.Hour)
	s.catchUp()
	testkit.Same(t, viewOf(s.fleet), liveAt(other, at(600)))
}

// disk takes limits bytes, then stalls until stalled is closed, or is full if that is nil.
type disk struct {
	memoryFile
	limits  int
	stalled chan struct{}
}

func (d *disk) Write(p []byte) (int, error) {
	if d.Len()+len(p) <= d.limits {
		return d.memoryFile.Write(p)
	}
	if d.stalled != nil {
		<-d.stalled
		return d.memoryFile.Write(p)
	}
	n, _ := d.memoryFile.Write(p[:d.limits-d.Len()])
	return n, &os.PathError{Op: "write", Path: "night.jsonl", Err: syscall.ENOSPC}
}

func TestAFullDiskStopsTheRecordingAndNotTheDashboard(t *testing.T) {
	file := &disk{limits: 700}
	r, err := start("night.jsonl", file, Options{})
	testkit.Must(t, err)
	source := r.Wrap(script{changes: story()})
	feed(t, source)
	<-r.done
	mentions(t, r.Err(), "night.jsonl stopped: no space left on device")
	changes, err := source.Next(t.Context())
	testkit.Must(t, err)
	testkit.Same(t, changes, story())
	mentions(t, r.Close(), "no space left")
	testkit.Same(t, replay(t, file.Bytes()).Playback().Cut, true)
}

func TestAStalledDiskNeverHoldsUpTheDashboard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := &disk{limits: 200, stalled: make(chan struct{})}
		r, err := start("night.jsonl", file, Options{})
		testkit.Must(t, err)
		source := r.Wrap(script{changes: story()})
		batches := 0
		for ; r.Err() == nil; batches++ {
			feed(t, source)
		}
		mentions(t, r.Close(), "not keeping up")
		close(file.stalled)
		<-r.done
		if lines := bytes.Count(file.Bytes(), []byte("\n")); lines < (batches-1)*len(story()) || batches > maxQueuedRows {
			t.Errorf("%d lines of %d batches were written", lines, batches)
		}
	})
}

// slowFile takes a second for each write.
type slowFile struct{ memoryFile }

func (f *slowFile) Write(p []byte) (int, error) {
	time.Sleep(time.Second)
	return f.memoryFile.Write(p)
}

func TestCloseWaitsForADiskThatIsOnlySlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := start("slow", &slowFile{}, Options{})
		testkit.Must(t, err)
		long := model.Change{Detail: &wire.Detail{Prompt: strings.Repeat("x", 1<<17)}}
		r.add(1, slices.Repeat([]model.Change{long}, 20))
		began := time.Now()
		testkit.Must(t, r.Close())
		testkit.Same(t, time.Since(began) > closeWait, true)
	})
}
