package transcripts

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/testkit"
	_ "inflight/internal/testkit/seedtest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// disk is a real store whose writes can be made to fail.
type disk struct {
	store.Transcripts
	full atomic.Bool
}

func (d *disk) PutChunks(ctx context.Context, chunks []store.Chunk) error {
	if d.full.Load() {
		return errors.New("the disk is full")
	}
	return d.Transcripts.PutChunks(ctx, chunks)
}

func newDisk(t *testing.T) *disk {
	s := testkit.Value(sqlite.Open(filepath.Join(t.TempDir(), "history.db"), store.Options{}))
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	return &disk{Transcripts: s}
}

func keyOf(n int) Key {
	return Key{"prod", wire.Ref{Boot: "b", ID: "job", Admission: wire.Admission(n)}}
}

// batch is the entries after one and up to another, each of about a kilobyte.
func batch(after, last wire.Seq) peerwire.EntryBatch {
	b := peerwire.EntryBatch{After: after}
	for seq := after + 1; seq <= last; seq++ {
		b.Entries = append(b.Entries, wire.Entry{Seq: seq, Kind: wire.EntryNotice, Text: fmt.Sprint(seq, strings.Repeat(".", 1000))})
	}
	return b
}

func ending(seq wire.Seq) peerwire.EntryBatch {
	return peerwire.EntryBatch{After: seq - 1, Entries: []wire.Entry{{Seq: seq, Kind: wire.EntryEnd}}}
}

func appendTo(k *Keeper, key Key, b peerwire.EntryBatch) peerwire.EntryReceipt {
	return testkit.Value(k.Append(context.Background(), key, b, false))
}

// readAll checks that every number is there once, as its own entry or within a cut, and returns how many were cut.
func readAll(t testkit.T, k *Keeper, key Key) (last wire.Seq, cut uint64, over bool) {
	for {
		page := testkit.Value(k.Read(context.Background(), key, wire.TranscriptQuery{After: last}, 0, false))
		for _, e := range page.Entries {
			if e.Seq != last+wire.Seq(max(e.Count, 1)) || e.Kind == wire.EntryNotice && !strings.HasPrefix(e.Text, fmt.Sprint(e.Seq, ".")) {
				t.Fatalf("after %d came %.80v", last, e)
			}
			last, cut = e.Seq, cut+e.Count
		}
		if last == page.Last {
			return last, cut, page.Over
		}
	}
}

func TestEntriesSurviveRepeatsGapsCutsAndRestarts(t *testing.T) {
	d, runs := newDisk(t), 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		options := Options{Store: d, MaxBytes: 200 << 10}
		k, key := New(options), keyOf(runs)
		defer func() { k.Close() }()
		var have wire.Seq
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			after := wire.Seq(max(int(have)+rapid.IntRange(-20, 3).Draw(t, "offset"), 0))
			last := after + wire.Seq(rapid.IntRange(0, 90).Draw(t, "count"))
			if after <= have {
				have = max(have, last)
			}
			if got := appendTo(k, key, batch(after, last)); got.Received != have || got.Stored > have {
				t.Fatalf("got %+v, want %d", got, have)
			}
			if rapid.IntRange(0, 3).Draw(t, "restart") == 0 {
				k.Close()
				k = New(options)
			}
		}
		last, cut, _ := readAll(t, k, key)
		if kept := uint64(have) - cut; last != have || kept > 200 || cut > 0 && kept < 130 {
			t.Fatalf("of %d entries, %d were read and %d cut", have, last, cut)
		}
		if first := testkit.Value(k.Read(context.Background(), key, wire.TranscriptQuery{}, 0, false)).Entries; have > 0 && first[0].Seq != 1 {
			t.Fatalf("the start was cut")
		}
	})
}

func TestAWorkerIsToldToForgetOnlyWhatIsOnDisk(t *testing.T) {
	d := newDisk(t)
	d.full.Store(true)
	k := New(Options{Store: d})
	appendTo(k, keyOf(1), batch(0, 5))
	if got := appendTo(k, keyOf(1), ending(6)); got.Received != 6 || got.Stored != 0 {
		t.Errorf("with a full disk: %+v", got)
	}
	if last, _, over := readAll(t, k, keyOf(1)); last != 6 || !over {
		t.Errorf("meanwhile a reader got %d, %v", last, over)
	}
	d.full.Store(false)
	testkit.Eventually(t, "it is stored", func() bool { return appendTo(k, keyOf(1), batch(6, 6)).Stored == 6 })
	k.Close()

	k = New(Options{Store: d})
	defer k.Close()
	appendTo(k, keyOf(1), batch(6, 9))
	if last, cut, over := readAll(t, k, keyOf(1)); last != 6 || cut != 0 || !over {
		t.Errorf("after a restart: %d, %d, %v", last, cut, over)
	}
}

func TestMemoryGoesFirstFromEndedWorkAndThenFromTheMiddleOfLive(t *testing.T) {
	k := New(Options{MemoryBytes: 1 << 20})
	defer k.Close()
	appendTo(k, keyOf(1), batch(0, 300))
	appendTo(k, keyOf(1), ending(301))
	appendTo(k, keyOf(2), batch(0, 800))
	if last, _, _ := readAll(t, k, keyOf(1)); last != 0 {
		t.Errorf("the ended one still has %d", last)
	}
	if _, cut, _ := readAll(t, k, keyOf(2)); cut != 0 {
		t.Errorf("%d of the live one were cut", cut)
	}
	appendTo(k, keyOf(3), batch(0, 300))
	if last, cut, _ := readAll(t, k, keyOf(2)); last != 800 || cut == 0 || k.inMemory > 1<<20 {
		t.Errorf("%d, %d cut, %d bytes held", last, cut, k.inMemory)
	}
}

func TestAWaitingReaderGetsTheNextEntryAndTheTailIsShort(t *testing.T) {
	k := New(Options{})
	defer k.Close()
	pages := make(chan wire.TranscriptPage)
	go func() {
		pages <- testkit.Value(k.Read(t.Context(), keyOf(1), wire.TranscriptQuery{}, time.Hour, false))
	}()
	appendTo(k, keyOf(1), batch(0, 1000))
	if first := <-pages; first.Entries[0].Seq != 1 || first.Last != 1000 || len(first.Entries) > 300 {
		t.Errorf("the first page has %d entries", len(first.Entries))
	}
	tail := testkit.Value(k.Read(t.Context(), keyOf(1), wire.TranscriptQuery{Tail: true}, 0, false)).Entries
	if n := len(tail); n < 60 || n > 100 || tail[n-1].Seq != 1000 || tail[0].Kind == wire.EntryCut {
		t.Errorf("the tail has %d entries", n)
	}
}

func TestBadEntriesAreRefusedWhole(t *testing.T) {
	k := New(Options{})
	defer k.Close()
	for _, entries := range [][]wire.Entry{{{Seq: 2}, {Seq: 2}}, {{Seq: 0}}, {{Seq: 1}, {Seq: 2, Text: strings.Repeat("x", maxEntryBytes)}}} {
		if _, err := k.Append(t.Context(), keyOf(1), peerwire.EntryBatch{Entries: entries}, false); !errors.Is(err, ErrBadBatch) {
			t.Errorf("got %v", err)
		}
	}
	if last, _, _ := readAll(t, k, keyOf(1)); last != 0 {
		t.Errorf("%d were kept", last)
	}
}
