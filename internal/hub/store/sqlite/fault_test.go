package sqlite

import (
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// lockOut holds the file's write lock, as a sqlite3 shell in a transaction does.
func lockOut(t *testing.T, path string) (release func()) {
	t.Helper()
	db, err := connect(path, "_txlock=immediate&_pragma=busy_timeout(30000)")
	testkit.Must(t, err)
	tx, err := db.Begin()
	testkit.Must(t, err)
	release = func() { _ = tx.Rollback(); db.Close() }
	t.Cleanup(release)
	return release
}

func watchHealth(t *testing.T) (report func(wire.HistoryHealth), await func(func(wire.HistoryHealth) bool)) {
	reports := make(chan wire.HistoryHealth, 1024)
	return func(h wire.HistoryHealth) { reports <- h }, func(wanted func(wire.HistoryHealth) bool) {
		t.Helper()
		for watchdog := time.After(time.Minute); ; {
			select {
			case health := <-reports:
				if wanted(health) {
					return
				}
			case <-watchdog:
				t.Fatal("health never got there")
			}
		}
	}
}

func TestALockedFileShowsAndThenCatchesUp(t *testing.T) {
	path := tempPath(t)
	report, await := watchHealth(t)
	s := open(t, path, Options{OnHealth: report})
	s.Put(record(1, wire.StateRunning))
	testkit.Must(t, s.Flush(t.Context()))
	release := lockOut(t, path)
	ended := record(1, wire.StateCompleted)
	s.Put(ended)
	s.Put(record(2, wire.StateCompleted))
	await(func(h wire.HistoryHealth) bool { return strings.Contains(h.Error, "locked") })
	same(t, []int{1}, admissions(all(t, s, prod, wire.HistoryQuery{})))
	got, err := s.Get(t.Context(), prod, ended.Ref)
	testkit.Must(t, err)
	same(t, ended, got)

	release()
	await(func(h wire.HistoryHealth) bool { return h == wire.HistoryHealth{Persistent: true} })
	same(t, []int{2, 1}, admissions(all(t, s, prod, wire.HistoryQuery{Filter: "is:done"})))
}

func TestAHubStartsAndStopsOnALockedFile(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	fill(t, path, 3)
	lockOut(t, path)
	s := open(t, path, Options{})
	same(t, 3, s.Resume().Admission(prod))
	same(t, true, strings.Contains(s.Health().Error, "locked"))
	s.Put(record(4, wire.StateCompleted))
	mentions(t, s.Close(), "1 entries were not written", "locked")
}

func TestAFullDiskDropsWithACountAndRecovers(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, Options{})
	s.Put(record(1, wire.StateRunning))
	testkit.Must(t, s.Flush(t.Context()))
	testkit.Must(t, s.writer.script("PRAGMA max_page_count = 1")) // SQLite now fails as it does on ENOSPC
	big := &wire.Whole{Request: wire.Request{Prompt: strings.Repeat("x", 1<<20)}}
	const sent = 80
	for n := 2; n < 2+sent; n++ {
		r := record(n, wire.StateCompleted)
		r.Whole = big
		s.Put(r)
	}
	ending := record(1, wire.StateFailed)
	ending.Whole = big
	s.Put(ending)
	mentions(t, s.Flush(t.Context()), "full")
	health := s.Health()
	if !strings.Contains(health.Error, "disk is full") || health.Dropped != sent+1-63 {
		t.Fatalf("health is %+v", health)
	}

	s.queue.mu.Lock()
	for key, e := range s.queue.records { // so that the test need not write 64 MB
		s.queue.records[key] = &entry{Record{Detail: e.Detail}, e.bytes}
	}
	s.queue.mu.Unlock()
	testkit.Must(t, s.writer.script("PRAGMA max_page_count = 1000000"))
	testkit.Must(t, s.Close())
	s = open(t, path, Options{})
	same(t, 1+sent, s.Resume().Admission(prod)) // though that record was dropped
	same(t, 63, len(all(t, s, prod, wire.HistoryQuery{Filter: "is:done"}).Delegations))
	same(t, []int{1}, admissions(all(t, s, prod, wire.HistoryQuery{Filter: "state:failed"})))
}

func TestTheQueueIsBoundedByCount(t *testing.T) {
	q := newQueue()
	for n := 1; n <= maxQueuedRecords+5; n++ {
		q.put(record(n, wire.StateRunning))
	}
	q.put(record(1, wire.StateCompleted)) // takes no new place
	same(t, 5, q.dropped.Load())
	same(t, wire.StateCompleted, q.get(attempt{prod, 1}).State)
	for range maxQueuedNotes {
		q.putNote(wire.Note{Kind: wire.EventRefused})
	}
	q.putNote(wire.Note{Kind: wire.EventAct}) // a storm of refusals does not crowd out the audit
	same(t, 5+maxQueuedNotes/2, q.dropped.Load())
	same(t, wire.EventAct, q.notes[len(q.notes)-1].Kind)

	written := q.snapshot()
	q.put(record(2, wire.StateCompleted))
	q.committed(written)
	same(t, 1, q.length())
	q.committed(q.snapshot())
	same(t, [3]int{0, 0, maxQueuedRecords - 2}, [3]int{q.bytes, q.noteBytes, len(q.live)})
}
