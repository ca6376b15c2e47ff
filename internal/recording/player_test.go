package recording

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
)

func TestReplayShowsWhatLiveDidHoweverItGotThere(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		source := newSession(seed, seed%3 == 0, 20*time.Second)
		changes := source.take(500)
		end := source.now.Add(5 * time.Minute)
		s, dice := replay(t, record(t, changes, end, false)), rand.New(rand.NewPCG(seed, 2))
		for move := range 40 {
			switch dice.IntN(9) {
			case 5, 6:
				s.Seek(s.Playback().Position.Add(time.Duration(dice.IntN(90)-70) * time.Second))
			case 0:
				s.Seek(epoch.Add(time.Duration(dice.Int64N(int64(end.Sub(epoch))))))
			case 1:
				s.Seek(changes[dice.IntN(len(changes))].At.Add(time.Duration(dice.IntN(3) - 1)))
			case 2:
				s.Step()
			case 3:
				s.NextAttention()
			case 4:
				s.SetSpeed(float64(1 + dice.IntN(40)))
			default:
				s.Pause(false)
				s.clock.Advance(time.Duration(dice.IntN(30)) * time.Second)
			}
			s.catchUp()
			if want, got := liveAt(changes, s.Playback().Position), viewOf(s.fleet); !reflect.DeepEqual(want, got) {
				t.Logf("seed %d, move %d", seed, move)
				testkit.Same(t, got, want)
			}
		}
		if len(s.index.checkpoints) < 5 {
			t.Fatalf("seed %d had only %d checkpoints to test", seed, len(s.index.checkpoints))
		}
	}
}

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// story has a row that falls silent at 130 s, in a quiet that lasts until it is held at 400 s.
func story() []model.Change {
	row := wire.Delegation{Ref: wire.Ref{Boot: "b", ID: "job", Admission: 1}, Namespace: "prod", To: "prod/w", State: wire.StateRunning, Started: wire.At(at(10))}
	row.Phase = wire.PhaseWorking
	changes := []model.Change{
		{At: wire.At(at(0)), Watching: &wire.Watching{Boot: "b", Namespace: "prod"}},
		{At: wire.At(at(0)), Changes: &wire.Changes{Status: &wire.HubStatus{StuckAfterSecs: 120}, Synced: true}},
	}
	tell := func(seconds float64, state wire.State) {
		row.State, row.LastActivity = state, wire.At(at(seconds))
		changes = append(changes, model.Change{At: row.LastActivity, Changes: &wire.Changes{Delegations: []wire.Delegation{row}}})
	}
	tell(10, wire.StateRunning)
	tell(390, wire.StateRunning)
	tell(400, wire.StateHeld)
	return append(changes, model.Change{At: wire.At(at(410)), Detail: &wire.Detail{Delegation: row, Prompt: "migrate", Progress: wire.Progress{Ledger: []wire.LedgerEntry{}}}})
}

func TestChangesComeAtTheirOwnPace(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	testkit.Same(t, s.next(), 2)
	s.SetSpeed(4)
	s.clock.Advance(2 * time.Second)
	s.catchUp()
	testkit.Same(t, s.Playback().Position, at(8))
	testkit.Same(t, s.fleet.Counts().Live, 0)

	s.Pause(true)
	s.clock.Advance(time.Hour)
	testkit.Same(t, s.Playback().Position, at(8))
	s.Pause(false)
	select {
	case <-s.woken: // so that Next waits only once
	default:
	}
	go func() {
		if s.clock.BlockUntilContext(t.Context(), 1) == nil {
			s.clock.Advance(time.Second / 2)
		}
	}()
	testkit.Same(t, s.next(), 1)
	testkit.Same(t, s.fleet.Counts().Live, 1)

	s.clock.Advance(time.Hour)
	testkit.Same(t, s.Playback().Position, at(390)) // it waits for the change that it has not given
	s.catchUp()
	testkit.Same(t, s.Playback(), model.Playback{Start: at(0), End: at(500), Position: at(500), Paused: true, Speed: 4, Marks: []time.Time{at(130), at(400)}})
	s.Pause(false)
	s.next()
	testkit.Same(t, s.Playback().Position, at(0))
	testkit.Same(t, s.fleet.Counts().Live, 0)
}

func TestStepPlaysOneChangeAndPauses(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	s.next()
	for _, seconds := range []float64{10, 390, 400, 410, 500} {
		s.Step()
		testkit.Same(t, s.next(), 1)
		testkit.Same(t, s.Playback().Position, at(seconds))
		testkit.Same(t, s.Playback().Paused, true)
	}
}

func TestNextAttentionFindsWhatTimeAloneBrought(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	for _, want := range []model.Cause{model.CauseSilent, model.CauseHeld} {
		s.NextAttention()
		s.catchUp()
		row, _ := s.fleet.Find(wire.Ref{ID: "job"})
		testkit.Same(t, row.Cause, want)
		testkit.Same(t, s.Playback().Paused, true)
	}
	s.NextAttention()
	s.catchUp()
	testkit.Same(t, s.Playback().Position, at(400))
}

func TestControlsStayWithinTheRecording(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	s.Pause(true)
	for _, c := range [][2]time.Time{{at(1e6), at(500)}, {{}, at(0)}} {
		s.Seek(c[0])
		s.next()
		testkit.Same(t, s.Playback().Position, c[1])
	}
	for _, c := range [][2]float64{{-1, minSpeed}, {math.Inf(1), maxSpeed}, {math.NaN(), maxSpeed}} {
		s.SetSpeed(c[0])
		testkit.Same(t, s.Playback().Speed, c[1])
	}
}

func TestDescribeNeverKnowsTheFuture(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	ref := wire.Ref{Boot: "b", ID: "job", Admission: 1}
	s.Seek(at(410))
	s.next()
	detail, err := s.Describe(t.Context(), ref)
	testkit.Must(t, err)
	testkit.Same(t, detail.Prompt, "migrate")
	s.Seek(at(409))
	s.next()
	_, err = s.Describe(t.Context(), ref)
	mentions(t, err, "not in the recording")
}

func TestAClockThatWasSetBackIsUndone(t *testing.T) {
	changes := story()
	for i := 4; i < len(changes); i++ {
		changes[i].At = changes[i].At.Shifted(-time.Hour)
	}
	s := replay(t, record(t, changes, at(500-3600), false))
	s.catchUp()
	testkit.Same(t, s.Playback().End, at(490)) // only the 10 s in which it happened are lost
	testkit.Same(t, s.Playback().Marks, []time.Time{at(130), at(390)})
}

func TestCloseEndsAWaitingNext(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	s.next()
	go func() {
		_ = s.clock.BlockUntilContext(t.Context(), 1)
		s.Close()
	}()
	_, err := s.Next(t.Context())
	testkit.Same(t, errors.Is(err, errClosed), true)
}

func TestCheckpointsAreBoundedAndSpanTheFile(t *testing.T) {
	t.Parallel()
	source := newSession(1, false, time.Second)
	file := record(t, source.take(8000), source.now, false)
	s := replay(t, file)
	<-s.index.done
	checkpoints := s.index.checkpoints[1:]
	if last := checkpoints[len(checkpoints)-1].offset; len(checkpoints) > testCheckpoints || last < int64(len(file))*3/4 {
		t.Errorf("%d checkpoints reach %d of %d", len(checkpoints), last, len(file))
	}
}

func TestPlaybackSaysWhenTheFleetIsNotAtThePosition(t *testing.T) {
	s := replay(t, record(t, story(), at(500), false))
	s.next()
	s.Seek(at(400))
	testkit.Same(t, s.Playback().Seeking, true)
	s.next()
	testkit.Same(t, s.Playback().Seeking, false)
	testkit.Same(t, s.fleet.Counts().Attention, 1)
}
