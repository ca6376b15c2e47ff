package sqlite

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// pruned runs retention to its end.
func pruned(t *testing.T, s *Store) {
	t.Helper()
	testkit.Must(t, s.Flush(t.Context()))
	s.stop()
	<-s.stopped
	for more := true; more; {
		var err error
		more, err = s.writer.prune(*s.retention.Load())
		testkit.Must(t, err)
	}
	testkit.Must(t, s.Close())
}

func count(t *testing.T, s *Store, table string) (n int) {
	t.Helper()
	testkit.Must(t, s.reader.QueryRow("SELECT count(*) FROM "+table).Scan(&n))
	return n
}

func TestRetentionByAgeKeepsLiveWorkCordonsAndAdmissions(t *testing.T) {
	path, clock := tempPath(t), clockwork.NewFakeClockAt(epoch)
	s := open(t, path, Options{Clock: clock, Retention: Retention{Age: time.Hour}})
	s.Put(record(1, wire.StateRunning))
	s.PutCordon(CordonKey{prod, "db-1", ""}, &wire.Actor{At: wire.At(epoch)})
	for n := 2; n <= 1500; n++ {
		r := record(n, wire.StateCompleted)
		r.Whole = &wire.Whole{}
		s.Put(r)
		s.PutNote(wire.Note{Namespace: prod, At: r.Ended})
	}
	clock.Advance(time.Hour + 1500*time.Second)
	pruned(t, s)

	s = open(t, path, Options{Clock: clock})
	same(t, []int{1500, 1499, 1}, admissions(all(t, s, prod, wire.HistoryQuery{})))
	for table, want := range map[string]int{"details": 3, "wholes": 2, "notes": 2, "blocks": 2, "cordons": 1} {
		same(t, want, count(t, s, table))
	}
	clock.Advance(24 * time.Hour)
	s.SetRetention(Retention{Age: time.Hour})
	pruned(t, s)

	s = open(t, path, Options{})
	same(t, 0, count(t, s, "delegations"))
	same(t, 1500, s.Resume().Admission(prod))
}

func TestRetentionBySizeRemovesTheOldestAndShrinksTheFile(t *testing.T) {
	const limit, rows = 2 << 20, 400
	path := tempPath(t)
	s := open(t, path, Options{})
	namespaces := []wire.Namespace{prod, "dev"}
	for n := 1; n <= rows; n++ {
		r := record(n, wire.StateCompleted)
		r.Namespace, r.Whole = namespaces[n%2], &wire.Whole{Request: wire.Request{Prompt: strings.Repeat("x", 20<<10)}}
		s.Put(r)
	}
	testkit.Must(t, s.Flush(t.Context()))
	s.SetRetention(Retention{Bytes: limit})
	pruned(t, s)
	info, err := os.Stat(path)
	testkit.Must(t, err)
	if info.Size() > limit*5/4 || info.Size() < limit/2 {
		t.Errorf("the file has %d bytes under a limit of %d", info.Size(), limit)
	}
	s = open(t, path, Options{})
	kept := count(t, s, "delegations")
	for _, namespace := range namespaces {
		for _, n := range admissions(all(t, s, namespace, wire.HistoryQuery{})) {
			if n <= rows-kept {
				t.Fatalf("row %d is among the %d kept", n, kept)
			}
		}
	}
}
