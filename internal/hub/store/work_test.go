package store_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

func TestAHubLoadsEveryFieldThatTheLastOneLeft(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{Clock: clockwork.NewFakeClockAt(epoch)})
		full, note, actor := fieldguard.Full[work.Record](), fieldguard.Full[wire.Note](), fieldguard.Full[wire.Actor]()
		full.Namespace, full.Admission, full.State, full.Withheld, note.Namespace = prod, 1, wire.StateHeld, false, prod
		full.Whole.Hold = nil // only an answer to x/recall has it; the record's own is stored
		stopping := record(2, wire.StateCancelled)
		stopping.Stop = wire.StopRequested
		kept := store.Cordon{Agent: "db-1", InstanceID: "i\x00-1", By: &actor}
		testkit.Must(t, s.Commit(t.Context(), store.Batch{
			Namespace: prod, Admission: 900, Records: []work.Record{full, stopping}, Notes: []wire.Note{note},
			Cordons: []store.Cordon{kept, {Agent: "db-2", By: &actor}, {Agent: "db-2"}},
		}))
		ended := storetest.Completed(100, 500)
		commit(t, s, ended...)
		testkit.Must(t, s.Close())

		next := db.open(store.Options{})
		if id := s.Tenure().Store; id == "" || id != next.Tenure().Store {
			t.Errorf("store %q is now %q", id, next.Tenure().Store)
		}
		storetest.Same(t,
			testkit.Value(next.Load(t.Context())), store.Loaded{Written: wire.At(epoch), Namespaces: map[wire.Namespace]store.Recovered{prod: {
				Admission: 900, Open: []*work.Record{&full, &stopping}, Recent: ended[len(ended)-256:], Notes: []wire.Note{note}, Cordons: []store.Cordon{kept},
			}}})
	})
}

func TestTheLatestRecordWinsAndKeepsItsWholeText(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		whole := &wire.Whole{Request: wire.Request{Prompt: "the whole\x00prompt"}}
		ended := &wire.Whole{Request: whole.Request, Outcome: &wire.Outcome{Status: wire.Completed}}
		for _, step := range []struct {
			state     wire.State
			put, want *wire.Whole
		}{
			{wire.StateWaiting, whole, whole},
			{wire.StateHeld, nil, whole},
			{wire.StateCompleted, ended, ended},
			{wire.StateCompleted, nil, ended},
		} {
			r := record(1, step.state)
			r.Whole = step.put
			commit(t, s, r)
			r.Whole = step.want
			storetest.Same(t, testkit.Value(s.Get(t.Context(), prod, r.Ref)), r)
		}
	})
}

func TestAStoredEndingIsFinal(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		states := []wire.State{wire.StateWaiting, wire.StateHeld, wire.StateCompleted, wire.StateCancelled, wire.StateLost}
		n := 0
		for _, from := range states {
			for _, to := range states {
				n++
				first, second := record(n, from), record(n, to)
				second.Summary = "second"
				commit(t, s, first)
				commit(t, s, second)
				if got := testkit.Value(s.Get(t.Context(), prod, first.Ref)); (got.Summary == "second") != (from.Live() || from == to) {
					t.Errorf("%s and then %s is stored as %s", from, to, got.State)
				}
			}
		}
	})
}

func TestABatchIsWrittenWholeOrNotAtAll(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		beyond := record(2, wire.StateRunning)
		beyond.Admission = 1 << 50
		testkit.Mentions(t, s.Commit(t.Context(), store.Batch{Namespace: prod, Records: []work.Record{record(1, wire.StateRunning), beyond}}), "used up")
		storetest.Same(t, admissions(all(t, s, prod, wire.HistoryQuery{})), nil)
	})
}

func TestANoteThatIsCommittedAgainIsReplacedInItsPlace(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		notes := []wire.Note{{Boot: "b", Seq: 1, Kind: wire.EventAct}, {Boot: "b", Seq: 2}}
		testkit.Must(t, s.Commit(t.Context(), store.Batch{Namespace: prod, Notes: notes}))
		notes[0].TooLate = true
		testkit.Must(t, s.Commit(t.Context(), store.Batch{Namespace: prod, Notes: notes[:1]}))
		storetest.Same(t, testkit.Value(s.Load(t.Context())).Namespaces[prod].Notes, notes)
	})
}

func TestGetAndByKeyFindExactlyTheAttemptNamed(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		for n, id := range []wire.DelegationID{"job", "job", "JOB", "", "other"} {
			r := record(n+1, wire.StateCompleted)
			r.ID, r.Custody.Key = id, wire.SpawnKey(fmt.Sprint("key-", n+1))
			commit(t, s, r)
		}
		for range 2 { // before and after they are indexed
			for ref, want := range map[wire.Ref]wire.Admission{
				{ID: "job"}: 2, {ID: "JOB"}: 3, {ID: ""}: 4, {ID: "job", Admission: 1}: 1, {Boot: "boot", ID: "job", Admission: 1}: 1,
				{ID: "job", Admission: 5}: 0, {Boot: "other", ID: "job", Admission: 1}: 0, {ID: "none"}: 0, {ID: "job", Admission: 1<<63 + 1}: 0,
			} {
				got, err := s.Get(t.Context(), prod, ref)
				if got.Admission != want || errors.Is(err, store.ErrNotFound) != (want == 0) {
					t.Errorf("%+v: got admission %d and %v, want %d", ref, got.Admission, err, want)
				}
			}
			storetest.Same(t, testkit.Value(s.ByKey(t.Context(), prod, "prod/planner", "key-3")).Admission, 3)
			if _, err := s.ByKey(t.Context(), prod, "prod/another", "key-3"); !errors.Is(err, store.ErrNotFound) {
				t.Errorf("another initiator's key: %v", err)
			}
			testkit.Must(t, s.CatchUp(t.Context()))
		}
	})
}

func TestNamespacesAreApartAndMayCommitAtOnce(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		namespaces := []wire.Namespace{prod, "PROD", "dev"}
		var group sync.WaitGroup
		for _, namespace := range namespaces {
			r := record(1, wire.StateCompleted)
			r.Namespace, r.To = namespace, namespace.Agent("w")
			batch := store.Batch{Namespace: namespace, Records: []work.Record{r}, Notes: []wire.Note{{Namespace: namespace, At: r.Started}}}
			group.Go(func() {
				if err := s.Commit(t.Context(), batch); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		for _, namespace := range namespaces {
			rows := all(t, s, namespace, wire.HistoryQuery{Filter: "id:job-1 OR -id:job-1"}).Delegations
			notes := all(t, s, namespace, wire.HistoryQuery{View: wire.HistoryNotes}).Notes
			stats := all(t, s, namespace, wire.HistoryQuery{View: wire.HistoryStats}).Stats
			if len(rows) != 1 || len(notes) != 1 || len(stats) != 1 ||
				rows[0].Namespace != namespace || notes[0].Namespace != namespace || stats[0].Agent != namespace.Agent("w") {
				t.Errorf("%s sees %v, %v and %v", namespace, rows, notes, stats)
			}
		}
		storetest.Same(t, all(t, s, "unknown", wire.HistoryQuery{}), wire.HistoryPage{})
		if _, err := s.Get(t.Context(), "unknown", wire.Ref{ID: "job-1", Admission: 1}); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("got %v from another namespace", err)
		}
	})
}

func TestAClosedStoreIsLost(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		storetest.Same(t, s.Held(), true)
		testkit.Must(t, s.Close())
		_, reading := s.Query(t.Context(), prod, wire.HistoryQuery{})
		writing := s.Commit(t.Context(), store.Batch{Namespace: prod})
		if s.Held() || !errors.Is(reading, store.ErrLost) || !errors.Is(writing, store.ErrLost) {
			t.Errorf("held %v, reading: %v, writing: %v", s.Held(), reading, writing)
		}
	})
}

func TestChunksComeBackInOrderAndTheirMiddleCanBeCut(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, ctx, ref := db.open(store.Options{}), t.Context(), record(1, wire.StateRunning).Ref
		var chunks []store.Chunk
		for first := uint64(1); first < 50; first += 10 {
			chunks = append(chunks, store.Chunk{Namespace: prod, Ref: ref, First: first, Last: first + 9, Data: fmt.Appendf(nil, "\x00\xff%08d", first)})
		}
		testkit.Must(t, s.PutChunks(ctx, []store.Chunk{chunks[4], {Namespace: prod, Ref: ref, First: 1, Last: 2}}), s.PutChunks(ctx, chunks[:4]), s.Close())

		s = db.open(store.Options{})
		storetest.Same(t, testkit.Value(s.Chunks(ctx, prod, ref, 0, 1<<20)), chunks)
		storetest.Same(t, testkit.Value(s.Chunks(ctx, prod, ref, 15, 11)), chunks[1:3])
		storetest.Same(t, testkit.Value(s.Chunks(ctx, prod, ref, 20, 0)), chunks[2:3])
		storetest.Same(t, testkit.Value(s.Chunks(ctx, "dev", ref, 0, 1<<20)), nil)
		storetest.Same(t, testkit.Value(s.Chunks(ctx, prod, wire.Ref{Boot: "other", ID: ref.ID, Admission: 1}, 0, 1<<20)), nil)
		testkit.Must(t, s.DropChunks(ctx, prod, ref, 5, 45))
		storetest.Same(t, testkit.Value(s.ChunkSpans(ctx, prod, ref)), []store.ChunkSpan{{First: 1, Last: 10, Bytes: 10}, {First: 41, Last: 50, Bytes: 10}})
	})
}

func TestNoticesOutliveAHubAndRetention(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, ctx := db.open(store.Options{Retention: store.Retention{Age: time.Millisecond, Bytes: 1}}), t.Context()
		want := []store.Notice{{Key: "a\x00b", Body: []byte("second")}, {Key: "c"}}
		testkit.Must(t,
			s.SaveNotices(ctx, []store.Notice{{Key: "gone", Body: []byte("x")}, {Key: "a\x00b", Body: []byte("first")}}, nil),
			s.SaveNotices(ctx, want, []string{"gone", "never there"}), s.CatchUp(ctx), s.Close())
		storetest.Same(t, testkit.Value(db.open(store.Options{}).Notices(ctx)), want)
	})
}
