package sqlite

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func fullRecord() Record {
	r := fieldguard.Full[Record]()
	r.Namespace, r.State, r.Withheld = prod, wire.StateFailed, false
	return r
}

func TestACleanStopLosesNothing(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, Options{})
	full, note, actor := fullRecord(), fieldguard.Full[wire.Note](), fieldguard.Full[wire.Actor]()
	note.Namespace = prod
	kept, lifted := CordonKey{prod, "db-1", "i-1"}, CordonKey{prod, "db-2", ""}
	s.Put(full)
	s.PutNote(note)
	s.PutCordon(kept, &actor)
	s.PutCordon(lifted, &actor)
	testkit.Must(t, s.Flush(t.Context()))
	s.PutCordon(lifted, nil)
	const last = 100 + 2*recordsPerCommit
	for n := 100; n <= last; n++ {
		s.Put(record(n, wire.StateCompleted))
	}
	testkit.Must(t, s.Close())

	s = open(t, path, Options{})
	resume := s.Resume()
	same(t, map[CordonKey]wire.Actor{kept: actor}, resume.Cordons)
	same(t, []wire.Note{note}, resume.Notes)
	same(t, last, resume.Admission(prod))
	same(t, 0, resume.Admission("other"))
	same(t, 0, resume.Lost)
	same(t, recentEndings, len(resume.Ended))
	same(t, record(last, wire.StateCompleted).Detail, resume.Ended[recentEndings-1])
	got, err := s.Get(t.Context(), prod, full.Ref)
	testkit.Must(t, err)
	same(t, full, got)
	rows := all(t, s, prod, wire.HistoryQuery{Limit: maxLimit}).Delegations
	same(t, last-100+2, len(rows))
	same(t, full.Delegation, rows[len(rows)-1])
	same(t, wire.HistoryHealth{Persistent: true}, s.Health())
}

func TestTheLatestRecordWinsAndKeepsItsWholeText(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	whole := &wire.Whole{Request: wire.Request{Prompt: "the whole prompt"}}
	ended := &wire.Whole{Request: whole.Request, Outcome: &wire.Outcome{Status: wire.Completed}}
	for _, step := range []struct {
		state     wire.State
		put, want *wire.Whole
	}{
		{wire.StateWaiting, whole, whole},
		{wire.StateRunning, whole, whole},
		{wire.StateHeld, nil, whole},
		{wire.StateCompleted, ended, ended},
		{wire.StateCompleted, nil, ended},
	} {
		r := record(1, step.state)
		r.Whole = step.put
		s.Put(r)
		s.Put(record(1, step.state))
		got, err := s.Get(t.Context(), prod, r.Ref)
		testkit.Must(t, err)
		same(t, Record{r.Detail, step.want}, got)
	}
}

func TestGetFindsExactlyTheAttemptNamed(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	for n, id := range []wire.DelegationID{"job", "job", "JOB", "", "other"} {
		r := record(n+1, wire.StateCompleted)
		r.ID = id
		s.Put(r)
	}
	for ref, want := range map[wire.Ref]wire.Admission{
		{ID: "job"}: 2, {ID: "JOB"}: 3, {ID: ""}: 4, {ID: "job", Admission: 1}: 1, {Boot: "boot", ID: "job", Admission: 1}: 1,
		{ID: "job", Admission: 5}: 0, {Boot: "other", ID: "job", Admission: 1}: 0, {ID: "none"}: 0, {ID: "job", Admission: 1<<63 + 1}: 0,
	} {
		got, err := s.Get(t.Context(), prod, ref)
		if got.Admission != want || errors.Is(err, ErrNotFound) != (want == 0) {
			t.Errorf("%+v: got admission %d and %v, want %d", ref, got.Admission, err, want)
		}
	}
}

func TestNamespacesAreApart(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	for _, namespace := range []wire.Namespace{prod, "PROD", "dev"} {
		r := record(1, wire.StateCompleted)
		r.Namespace, r.To = namespace, namespace.Agent("w")
		s.Put(r)
		s.PutNote(wire.Note{Namespace: namespace, At: r.Started})
	}
	for _, namespace := range []wire.Namespace{prod, "PROD", "dev"} {
		rows := all(t, s, namespace, wire.HistoryQuery{Filter: "id:job-1 OR -id:job-1"}).Delegations
		notes := all(t, s, namespace, wire.HistoryQuery{View: wire.HistoryNotes}).Notes
		stats := all(t, s, namespace, wire.HistoryQuery{View: wire.HistoryStats}).Stats
		if len(rows) != 1 || len(notes) != 1 || len(stats) != 1 ||
			rows[0].Namespace != namespace || notes[0].Namespace != namespace || stats[0].Agent != namespace.Agent("w") {
			t.Errorf("%s sees %v, %v and %v", namespace, rows, notes, stats)
		}
	}
	same(t, wire.HistoryPage{}, all(t, s, "unknown", wire.HistoryQuery{}))
	if _, err := s.Get(t.Context(), "unknown", wire.Ref{ID: "job-1", Admission: 1}); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v from another namespace", err)
	}
}

func TestAWithheldRecordsWholeTextIsNeverWritten(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, Options{})
	for n, text := range []string{"shown-text", "withheld-text"} {
		r := record(n+1, wire.StateCompleted)
		r.Withheld, r.Whole = n == 1, &wire.Whole{Request: wire.Request{Prompt: text}}
		s.Put(r)
	}
	testkit.Must(t, s.Close())
	file, err := os.ReadFile(path)
	testkit.Must(t, err)
	same(t, true, bytes.Contains(file, []byte("shown-text")))
	same(t, false, bytes.Contains(file, []byte("withheld-text")))
}

func TestPutsReadsAndCloseMayOverlap(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for n := worker*50 + 1; n <= worker*50+50; n++ {
				s.Put(record(n, wire.StateCompleted))
				_, err := s.Get(t.Context(), prod, record(n, wire.StateCompleted).Ref)
				if err != nil && !errors.Is(err, ErrClosed) {
					t.Error(err)
				}
				if n == 40 {
					s.Close()
				}
			}
		})
	}
	group.Wait()
	if _, err := s.Query(t.Context(), prod, wire.HistoryQuery{}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v after Close", err)
	}
	if s.Health().Dropped < 10 {
		t.Errorf("only %d of the puts after Close were counted", s.Health().Dropped)
	}
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}
