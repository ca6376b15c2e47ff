package sqlite

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

func batchOf(records ...work.Record) store.Batch {
	return store.Batch{Namespace: prod, Records: records}
}

func awaitFault(t *testing.T, s store.Store, says string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("the fault is %q", says), func() bool {
		return strings.Contains(s.Fault(), says) && (s.Fault() == "") == (says == "")
	})
}

// lockOut holds the file's write lock, as a sqlite3 shell in a transaction does.
func lockOut(t *testing.T, path string) (release func()) {
	t.Helper()
	db := testkit.Value(connect(path, "_txlock=immediate&_pragma=busy_timeout(30000)"))
	tx := testkit.Value(db.Begin())
	release = func() { _ = tx.Rollback(); db.Close() }
	t.Cleanup(release)
	return release
}

func TestAHubStartsOnALockedFileAndWritesOnceItIsFree(t *testing.T) {
	path := tempPath(t)
	fill(t, path, 3)
	release := lockOut(t, path)
	changes := make(chan struct{}, 16)
	s := open(t, path, store.Options{OnFault: func() { changes <- struct{}{} }})
	storetest.Same(t, testkit.Value(s.Load(t.Context())).Namespaces[prod].Admission, 3)
	mentions(t, s.Commit(t.Context(), batchOf(record(4, wire.StateCompleted))), "locked")
	<-changes
	release()
	<-changes
	storetest.Same(t, s.Fault(), "")
	commit(t, s, record(5, wire.StateCompleted))
	storetest.Same(t, admissions(all(t, s, prod, wire.HistoryQuery{})), []int{5, 3, 2, 1})
}

// inOwnProcess runs the calling test again in a child, and reports whether this is that child.
func inOwnProcess(t *testing.T) bool {
	const childEnv = "INFLIGHT_TEST_OWN_PROCESS"
	if os.Getenv(childEnv) != "" {
		return true
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childEnv+"=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return false
}

// fillDisk lets this process write to no file, so a test that calls it needs [inOwnProcess].
func fillDisk(t *testing.T) (free func()) {
	var old syscall.Rlimit
	signal.Ignore(syscall.SIGXFSZ)
	testkit.Must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old), syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: old.Max}))
	free = func() { testkit.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(free)
	return free
}

func TestAHubStartsOnAFullDisk(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	for _, rows := range []int{0, 3} {
		path := tempPath(t)
		if rows > 0 {
			fill(t, path, rows)
		}
		free := fillDisk(t)
		s := open(t, path, store.Options{})
		awaitFault(t, s, "space")
		storetest.Same(t, len(testkit.Value(s.Load(t.Context())).Namespaces[prod].Recent), rows)
		mentions(t, s.Commit(t.Context(), batchOf()), "space")
		free()
		awaitFault(t, s, "")
		commit(t, s, record(9, wire.StateCompleted))
		storetest.Same(t, len(all(t, s, prod, wire.HistoryQuery{}).Delegations), rows+1)
	}
}

func TestAdmissionsSkipAfterAHubThatStoppedWithAFault(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	path := tempPath(t)
	s := open(t, path, store.Options{})
	commit(t, s, record(1, wire.StateCompleted))
	free := fillDisk(t)
	mentions(t, s.Commit(t.Context(), batchOf(record(2, wire.StateRunning))), "space")
	_ = s.Close() // it may fail to fold the WAL in
	free()
	past := testkit.Value(open(t, path, store.Options{}).Load(t.Context())).Namespaces[prod]
	storetest.Same(t, past, store.Recovered{Admission: 1 + crashGap, Recent: storetest.Completed(1, 1)})
}

func TestFormat1IsLeftAsItIsOnAFullDisk(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	path, want := fixture[format1](t, "format-1")
	free := fillDisk(t)
	_, err := Open(path, store.Options{})
	free()
	mentions(t, err, "could not be migrated", "left as it is")
	opensAsFormat1(t, path, want)
}

func TestAMovedFileIsAFaultUntilItIsBack(t *testing.T) {
	for _, suffix := range []string{"", "-wal"} {
		path := tempPath(t)
		s := open(t, path, store.Options{})
		commit(t, s, record(1, wire.StateCompleted))
		testkit.Must(t, os.Rename(path+suffix, path+".moved"))
		awaitFault(t, s, "deleted or moved")
		mentions(t, s.Commit(t.Context(), batchOf(record(2, wire.StateCompleted))), "deleted or moved")
		if _, err := Open(path, store.Options{}); !errors.Is(err, ErrInUse) {
			t.Fatalf("a second hub got %v", err)
		}
		testkit.Must(t, os.Rename(path+".moved", path+suffix))
		awaitFault(t, s, "")
		commit(t, s, record(3, wire.StateCompleted))
		testkit.Must(t, s.Close())
		storetest.Same(t, admissions(all(t, open(t, path, store.Options{}), prod, wire.HistoryQuery{})), []int{3, 1})
	}
}

func TestADeletedLockLetsNoSecondHubIn(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, store.Options{})
	testkit.Must(t, os.Remove(path+".lock"))
	if _, err := Open(path, store.Options{}); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second hub got %v", err)
	}
	commit(t, s, record(1, wire.StateCompleted))
	storetest.Same(t, testkit.Value(os.Stat(path+".lock")).Mode().Perm(), fileMode)
}

func TestEachCommitIsSyncedToTheDisk(t *testing.T) {
	f := testkit.Value(openFile(tempPath(t), store.Options{}))
	defer f.Close()
	var synchronous int
	testkit.Must(t, f.inTurn(t.Context(), func(w *writer) error {
		return w.conn.QueryRowContext(t.Context(), "PRAGMA synchronous").Scan(&synchronous)
	}))
	const full = 2
	storetest.Same(t, synchronous, full)
}

func TestAWithheldRecordsWholeTextIsNeverWritten(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, store.Options{})
	for n, text := range []string{"shown-text", "withheld-text"} {
		r := record(n+1, wire.StateCompleted)
		r.Withheld, r.Whole = n == 1, &wire.Whole{Request: wire.Request{Prompt: text}}
		commit(t, s, r)
	}
	testkit.Must(t, s.Close())
	file := testkit.Value(os.ReadFile(path))
	storetest.Same(t, [2]bool{bytes.Contains(file, []byte("shown-text")), bytes.Contains(file, []byte("withheld-text"))}, [2]bool{true, false})
}

func TestRetentionGivesSpaceBackToTheDisk(t *testing.T) {
	const limit = 2 << 20
	path := tempPath(t)
	s, rows := open(t, path, store.Options{}), storetest.Completed(1, 400)
	for i := range rows {
		rows[i].Whole = &wire.Whole{Request: wire.Request{Prompt: strings.Repeat("x", 20<<10)}}
	}
	commit(t, s, rows...)
	s.SetRetention(store.Retention{Bytes: limit})
	testkit.Must(t, s.CatchUp(t.Context()), s.Close())
	if size := testkit.Value(os.Stat(path)).Size(); size > limit*5/4 || size < limit/4 {
		t.Errorf("the file has %d bytes under a limit of %d", size, limit)
	}
}

const victimEnv = "INFLIGHT_TEST_HISTORY_VICTIM"

// commitUntilKilled is the child process. It prints the last admission of each batch that it has committed.
func commitUntilKilled(t *testing.T, path string) {
	s := open(t, path, store.Options{})
	first := int(testkit.Value(s.Load(t.Context())).Namespaces[prod].Admission) + 1
	for n := first; n < first+20_000; n += 10 {
		commit(t, s, storetest.Completed(n, n+9)...)
		fmt.Println(n + 9)
	}
}

func TestAKilledHubLosesNoCommitAndLeavesNoPartOfOne(t *testing.T) {
	if path := os.Getenv(victimEnv); path != "" {
		commitUntilKilled(t, path)
		return
	}
	path, acknowledged := tempPath(t), 0
	for range 3 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAKilledHub")
		child.Env = append(os.Environ(), victimEnv+"="+path)
		lines := bufio.NewScanner(testkit.Value(child.StdoutPipe()))
		testkit.Must(t, child.Start())
		var last int
		for batches := 1; lines.Scan(); batches++ {
			testkit.Value(fmt.Sscan(lines.Text(), &last))
			if acknowledged += 10; batches == 20 {
				testkit.Must(t, child.Process.Kill())
			}
		}
		mentions(t, child.Wait(), "killed")

		s := open(t, path, store.Options{})
		stored := int(all(t, s, prod, wire.HistoryQuery{View: wire.HistoryStats}).Stats[0].Ended)
		if next := testkit.Value(s.Load(t.Context())).Namespaces[prod].Admission; stored < acknowledged || stored%10 != 0 || int(next) < last+crashGap {
			t.Fatalf("%d of %d rows are stored, and admissions go on from %d after %d", stored, acknowledged, next, last)
		}
		acknowledged = stored
		testkit.Must(t, s.Close())
	}
}
