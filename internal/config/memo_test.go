package config

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"inflight/internal/testkit"
)

// watched is a hub's file with a memo that counts its reads.
type watched struct {
	*Memo[Hub]
	t     *testing.T
	force chan os.Signal
	edits int

	mu         sync.Mutex
	reads      int
	duringRead func()
	news       []string
}

func newWatched(t *testing.T) *watched {
	w := &watched{t: t, force: make(chan os.Signal, 1)}
	w.Memo = NewMemo(save(t, ""), func(path string) (Hub, Warnings, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.reads++; w.duringRead != nil {
			w.duringRead()
			w.duringRead = nil
		}
		return LoadHub(path)
	})
	w.rewrite(agents("a", "b"))
	w.names()
	return w
}

func agents(names ...string) string {
	var out strings.Builder
	for _, name := range names {
		out.WriteString(swap(swap(oneAgent, theKey, name), `"w"`, `"`+name+`"`))
	}
	return out.String()
}

func namesIn(hub Hub) string {
	var names []string
	for _, agent := range hub.Agents {
		names = append(names, string(agent.Name))
	}
	return strings.Join(names, " ")
}

// edit changes the file's time by one nanosecond; rewrite leaves it as it was.
func (w *watched) edit(content string) {
	w.edits++
	w.rewrite(content)
}

func (w *watched) rewrite(content string) {
	when := time.Unix(1e9, int64(w.edits))
	if err := os.WriteFile(w.path, []byte(content), 0o600); err != nil {
		w.t.Error(err)
	}
	if err := os.Chtimes(w.path, when, when); err != nil {
		w.t.Error(err)
	}
}

func (w *watched) names() string {
	hub, _, _ := w.Get()
	return namesIn(hub)
}

func (w *watched) watch() {
	tell := func(news string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.news = append(w.news, strings.ReplaceAll(news, w.path, ""))
	}
	go w.Watch(w.t.Context(), WatchOptions[Hub]{
		Apply:  func(hub Hub, warnings Warnings) { tell(namesIn(hub) + strings.Repeat("!", len(warnings))) },
		Reject: func(err error) { tell(err.Error()) },
		Force:  w.force,
	})
	synctest.Wait()
}

// within lets virtual time pass, and checks what the watcher reported in it.
func (w *watched) within(d time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	testkit.Same(w.t, w.news, want)
	w.news = nil
}

func TestAnUnchangedFileCostsOneStatAndNoRead(t *testing.T) {
	w, stats := newWatched(t), 0
	w.stat = func(path string) (fs.FileInfo, error) { stats++; return os.Stat(path) }
	testkit.Same(t, w.names(), "a b")
	testkit.Same(t, []int{w.reads, stats}, []int{1, 1})
	w.edit("broken")
	testkit.Same(t, []string{w.names(), w.names()}, []string{"", ""})
	testkit.Same(t, w.reads, 2)
}

func TestTheMemoSeesANewTimeOrSize(t *testing.T) {
	w := newWatched(t)
	w.edit(agents("a", "c"))
	testkit.Same(t, w.names(), "a c")
	w.rewrite(agents("a"))
	testkit.Same(t, w.names(), "a")
}

func TestARewriteOfTheSameTimeAndSizeIsSeenOnlyWhenForced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		w.watch()
		w.rewrite(agents("a", "c"))
		w.within(time.Minute)
		testkit.Same(t, w.names(), "a b")
		w.force <- syscall.SIGHUP
		w.within(0, "a c")
		testkit.Same(t, w.reads, 2)
	})
}

func TestAFailedStatStillYieldsAConfig(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		w.stat = func(string) (fs.FileInfo, error) { return nil, syscall.EIO }
		w.rewrite(agents("a", "c"))
		testkit.Same(t, w.names(), "a c")
		w.watch()
		w.within(time.Minute + pollEvery/2)
		w.rewrite(agents("a", "d"))
		w.within(2*time.Second, "a d")
	})
}

func TestAReadErrorIsNotRemembered(t *testing.T) {
	var failure error = &Problem{Err: &fs.PathError{Err: fs.ErrPermission}}
	memo := NewMemo(save(t, ""), func(string) (int, Warnings, error) { return 0, nil, failure })
	_, _, first := memo.Get()
	failure = nil
	if _, _, second := memo.Get(); first == nil || second != nil {
		t.Errorf("%v, then %v", first, second)
	}
}

func TestEditsArriveWithinTwoSecondsAndBrokenOnesAreToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		w.edit("odd = 1\n" + agents("a")) // before the watch begins
		w.watch()
		w.within(2*time.Second, "a!")
		w.edit("\nlisten = 1")
		w.within(time.Minute, ":2: listen must be text in quotes")
		w.edit("# nothing")
		w.within(time.Minute, ": it has no [[agents]], which would revoke every key")
		testkit.Same(t, os.Remove(w.path), nil)
		w.within(time.Minute, ": cannot read it: no such file or directory")
		w.edit("\nodd = 1\n" + agents("a", "c"))
		w.within(2*time.Second, "a c")
	})
}

func TestASaveInProgressRevokesNoOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		w.watch()
		for _, part := range []string{"", agents("a"), agents("a", "b")[:70]} {
			w.edit(part)
			w.force <- syscall.SIGHUP
			w.within(900 * time.Millisecond)
		}
		w.edit(agents("a", "b", "c"))
		w.within(2*time.Second, "a b c")
	})
}

func TestASaveThatBeginsDuringTheReadRevokesNoOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		w.duringRead = func() { w.edit(agents("a")) }
		w.watch()
		w.force <- syscall.SIGHUP
		w.within(0)
		w.edit(agents("a", "b", "c"))
		w.within(2*time.Second, "a b c")
	})
}

func TestAPipeIsReadOnce(t *testing.T) {
	path := t.TempDir() + "/pipe"
	testkit.Same(t, syscall.Mkfifo(path, 0o600), nil)
	go func() { _ = os.WriteFile(path, []byte(agents("a")), 0o600) }()
	memo := NewMemo(path, LoadHub)
	hub, _, _ := memo.Get()
	testkit.Same(t, namesIn(hub), "a")
	memo.Watch(t.Context(), WatchOptions[Hub]{}) // returns at once
}

func BenchmarkLoadHubWithTenThousandIdentities(b *testing.B) {
	names := make([]string, 10_000)
	for i := range names {
		names[i] = fmt.Sprint("agent-", i)
	}
	path := save(b, agents(names...))
	for b.Loop() {
		if _, _, err := LoadHub(path); err != nil {
			b.Fatal(err)
		}
	}
}
