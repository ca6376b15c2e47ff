package scribe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"pgregory.net/rapid"

	"inflight/internal/rules/transcript"
	"inflight/internal/testkit"
	_ "inflight/internal/testkit/seedtest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// forgetfulHub stores entries late, and loses calls, answers and whatever it has not stored.
type forgetfulHub struct {
	entries  []wire.Entry
	stored   int
	maxFrame int
	faults   []string // one for each call; after them it stores at once
}

var errDropped = errors.New("dropped")

func (h *forgetfulHub) last(count int) wire.Seq {
	if count == 0 {
		return 0
	}
	return h.entries[count-1].Seq
}

func (h *forgetfulHub) call(_ context.Context, sent Batch) (peerwire.EntryReceipt, error) {
	fault := "store"
	if len(h.faults) > 0 {
		fault, h.faults = h.faults[0], h.faults[1:]
	}
	frame := testkit.Value(wire.EncodeRequest(1, peerwire.MethodTranscribe, sent))
	var batch peerwire.EntryBatch
	if err := wire.Unmarshal(testkit.Value(wire.ParseFrame(frame)).Params, &batch); err != nil || len(frame) > h.maxFrame {
		panic(fmt.Sprint("a frame of ", len(frame), " bytes: ", err))
	}
	if fault == "restart" {
		h.entries = h.entries[:h.stored]
	}
	for _, e := range batch.Entries {
		if have := h.last(len(h.entries)); fault != "lose call" && batch.After <= have && e.Seq > have {
			h.entries = append(h.entries, e)
		}
	}
	if fault == "store" {
		h.stored = len(h.entries)
	}
	if strings.HasPrefix(fault, "lose") {
		return peerwire.EntryReceipt{}, errDropped
	}
	return peerwire.EntryReceipt{Received: h.last(len(h.entries)), Stored: h.last(h.stored), MaxFrameBytes: h.maxFrame}, nil
}

func (h *forgetfulHub) receive(s *Scribe) (err error) {
	for err = errDropped; errors.Is(err, errDropped); {
		err = s.Send(context.Background(), wire.Ref{ID: "job", Admission: 1}, h.call, NewWindow())
	}
	return err
}

func (h *forgetfulHub) text(kind transcript.Kind) (all string) {
	var fold transcript.Fold
	fold.Add(h.entries...)
	for _, b := range fold.Blocks {
		if b.Kind == kind {
			all += b.Text()
		}
	}
	return all
}

func say(s *Scribe, quoted string) {
	s.Add(wire.Entry{Kind: wire.EntryUpdate, Update: wire.Raw(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + quoted + `"}}`)})
}

func begin() *Scribe { return New(clockwork.NewRealClock(), "prod/console", "go") }

func TestNothingIsMissingOrRepeatedWhateverIsLost(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 1, 1, 500, 40_000}), 1, 20).Draw(r, "sizes")
		faults := rapid.SliceOfN(rapid.SampledFrom([]string{"hold", "hold", "store", "lose call", "lose answer", "restart"}), 0, 30).Draw(r, "faults")
		h, want := &forgetfulHub{maxFrame: wire.MaxFrameBytes, faults: faults}, ""
		synctest.Test(t, func(t *testing.T) {
			s := begin()
			go func() {
				for i, size := range sizes {
					say(s, fmt.Sprint(i)+strings.Repeat(`é\"`, size))
					want += fmt.Sprint(i) + strings.Repeat(`é"`, size)
					time.Sleep(20 * time.Millisecond)
				}
				s.Add(wire.Entry{Kind: wire.EntryEnd})
			}()
			testkit.Must(t, h.receive(s))
			<-s.Delivered()
		})
		if got := h.text(transcript.Said); got != want || int(h.last(h.stored)) != len(h.entries) {
			r.Fatalf("%d bytes of %d arrived, in %d entries up to %d", len(got), len(want), len(h.entries), h.last(h.stored))
		}
	})
}

func TestWithNoHubItKeepsTheStartAndTheEnd(t *testing.T) {
	s, h := begin(), &forgetfulHub{maxFrame: wire.MaxFrameBytes}
	for i := range 400 {
		say(s, fmt.Sprintf("<%d>", i)+strings.Repeat("x", 50_000))
	}
	s.Add(wire.Entry{Kind: wire.EntryEnd})
	testkit.Must(t, h.receive(s))
	if got := h.text(transcript.Said); !strings.HasPrefix(got, "<0>") || !strings.Contains(got, "<399>") || strings.Contains(got, "<100>") || len(got) > wire.MaxTranscriptBytes {
		t.Errorf("%d bytes arrived", len(got))
	}
}

func TestNoUpdateCanSpoilABatchOrMakeTheHubHangUp(t *testing.T) {
	s, h := begin(), &forgetfulHub{maxFrame: 32 << 10}
	say(s, "bad \xff byte, ")
	say(s, `repeated key, ","type":"text`)
	say(s, strings.Repeat("x", 40_000))
	s.Add(wire.Entry{Kind: wire.EntryUpdate, Update: wire.Raw(strings.Repeat("[", 9999) + strings.Repeat("]", 9999))})
	s.Add(wire.Entry{Kind: wire.EntryEnd})
	testkit.Must(t, h.receive(s))
	if said, notices := h.text(transcript.Said), h.text(transcript.Notice); said != "bad \uFFFD byte, repeated key, " || !strings.Contains(notices, "max_frame_bytes") {
		t.Errorf("got %q and %q", said, notices)
	}
}

func TestItGivesUpOnAHubThatNeverStores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, h := begin(), &forgetfulHub{maxFrame: wire.MaxFrameBytes, faults: strings.Fields(strings.Repeat("hold ", 1000))}
		s.Add(wire.Entry{Kind: wire.EntryEnd})
		if err := h.receive(s); !errors.Is(err, ErrNotStored) {
			t.Errorf("got %v", err)
		}
		<-s.Delivered()
	})
}
