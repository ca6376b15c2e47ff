package recording

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var epoch = time.Date(2026, 3, 4, 3, 0, 0, 0, time.UTC)

func mentions(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !bytes.Contains([]byte(err.Error()), []byte(words)) {
		t.Fatalf("got error %v, want one that says %q", err, words)
	}
}

// session makes up what an observer sees of a hub, ours or stock. Each free text holds "PRIVATE".
type session struct {
	*rand.Rand
	stock    bool
	gap      time.Duration // the longest between two changes
	now      time.Time
	pending  []model.Change
	live     []wire.Delegation
	admitted wire.Admission
	seq      uint64
}

const skew = 3 * time.Minute

func newSession(seed uint64, stock bool, gap time.Duration) *session {
	s := &session{Rand: rand.New(rand.NewPCG(seed, 1)), stock: stock, gap: gap, now: epoch}
	s.connect()
	return s
}

func (s *session) hubNow() wire.Time { return wire.At(s.now.Add(skew)) }

func (s *session) text() string {
	return fmt.Sprintf("PRIVATE look at change %d in /srv/app/%x.go and say what it breaks", s.IntN(1e6), s.Uint32())
}

func (s *session) connect() {
	s.pending = append(s.pending, model.Change{Link: &model.Link{State: model.LinkSyncing, URL: "ws://hub/cp", Namespace: "prod", Stock: s.stock}})
	seat := wire.Seat{InstanceID: "i-1", Labels: wire.Labels{"team": "db"}, Active: uint32(len(s.live)), MaxSessions: 64}
	if s.stock {
		roster := &wire.Roster{Namespace: "prod", Agents: []wire.RosterAgent{{Name: "w0", Type: wire.Worker, Seat: seat}}}
		s.pending = append(s.pending, model.Change{Roster: roster})
		return
	}
	s.pending = append(s.pending,
		model.Change{Watching: &wire.Watching{Boot: "boot", Namespace: "prod", Now: s.hubNow()}},
		model.Change{Changes: &wire.Changes{
			Now: s.hubNow(), Status: &wire.HubStatus{StuckAfterSecs: 120}, Delegations: slices.Clone(s.live), Synced: true,
			Agents: []wire.Agent{{AgentKey: wire.AgentKey{Name: "w0", Registration: 1}, Type: wire.Worker, Seat: seat, Online: true}},
		}})
}

func (s *session) next() model.Change {
	for len(s.pending) == 0 {
		s.now = s.now.Add(time.Duration(s.IntN(4)/2+s.IntN(2)) * time.Duration(s.Int64N(int64(s.gap/2))))
		s.happen()
	}
	change := s.pending[0]
	s.pending, change.At = s.pending[1:], wire.At(s.now)
	return change
}

func (s *session) happen() {
	dice := s.IntN(1000)
	if s.Int64N(int64(time.Hour)) < int64(s.gap) { // a few times an hour
		s.pending = append(s.pending, model.Change{Link: &model.Link{State: model.LinkDown, Cause: s.text(), Heard: wire.At(s.now)}})
		s.connect()
		return
	}
	if len(s.live) == 0 || dice < 100 && len(s.live) < 40 {
		s.admitted++
		s.live = append(s.live, wire.Delegation{
			Ref:       wire.Ref{Boot: "boot", ID: wire.DelegationID(fmt.Sprintf("job-%08x", s.Uint32())), Admission: s.admitted},
			Namespace: "prod", From: "prod/planner", To: wire.AgentID(fmt.Sprintf("prod/w%d", s.IntN(3))), State: wire.StateRunning,
			Started: s.hubNow(), Deadline: s.hubNow().Shifted(10 * time.Minute), Summary: s.text(),
			Fingerprint: wire.Fingerprint(fmt.Sprintf("PRIVATE%d", s.IntN(4))),
		})
		s.tell(s.live[len(s.live)-1], wire.EventRequested)
		return
	}
	i := s.IntN(len(s.live))
	row := &s.live[i]
	switch {
	case dice < 200:
		row.State, row.Ended, row.Conclusion = []wire.State{wire.StateCompleted, wire.StateFailed}[s.IntN(2)], s.hubNow(), s.text()
		s.tell(*row, wire.EventCompleted)
		s.live = slices.Delete(s.live, i, i+1)
	case s.stock:
	case dice < 230:
		entry := wire.LedgerEntry{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Paths: []string{s.text()}}, Status: wire.StepCompleted}
		s.pending = append(s.pending, model.Change{Detail: &wire.Detail{Delegation: *row, Prompt: s.text(), Progress: wire.Progress{Ledger: []wire.LedgerEntry{entry}}}})
	default:
		row.Activity = wire.Activity{Phase: wire.PhaseWorking, LastActivity: s.hubNow(), Tool: s.text(), Usage: wire.Usage{Cost: s.Float64()}}
		s.tell(*row, "")
	}
}

func (s *session) tell(row wire.Delegation, kind wire.EventKind) {
	if !s.stock {
		s.pending = append(s.pending, model.Change{Changes: &wire.Changes{Now: s.hubNow(), Delegations: []wire.Delegation{row}}})
		return
	}
	s.seq++
	event := &wire.Event{Seq: s.seq, At: s.hubNow(), Namespace: "prod", Kind: kind, DelegationID: &row.ID, Admission: row.Admission, From: row.From, To: row.To}
	if kind == wire.EventRequested {
		event.PromptExcerpt, event.Deadline = &row.Summary, row.Deadline
	} else {
		event.Status, event.ResultExcerpt = wire.Status(row.State), &row.Conclusion
	}
	s.pending = append(s.pending, model.Change{Event: event})
}

func (s *session) take(n int) (changes []model.Change) {
	for range n {
		changes = append(changes, s.next())
	}
	return changes
}

// script is a source that has one batch to give.
type script struct {
	Source
	changes []model.Change
}

func (s script) Next(context.Context) ([]model.Change, error) { return s.changes, nil }

func feed(t testing.TB, source Source) {
	t.Helper()
	_, err := source.Next(t.Context())
	testkit.Must(t, err)
}

type memoryFile struct{ bytes.Buffer }

func (*memoryFile) Close() error { return nil }

// record returns the file of a session that is closed at end.
func record(t testing.TB, changes []model.Change, end time.Time, redact bool) []byte {
	t.Helper()
	var file memoryFile
	clock := clockwork.NewFakeClockAt(epoch)
	r, err := start("memory", &file, Options{Redact: redact, Clock: clock})
	testkit.Must(t, err)
	feed(t, r.Wrap(script{changes: changes}))
	clock.Advance(end.Sub(epoch))
	testkit.Must(t, r.Close())
	return file.Bytes()
}

// screen folds a player's changes as the dashboard does.
type screen struct {
	*Player
	t     testing.TB
	clock *clockwork.FakeClock
	fleet *model.Fleet
}

func tryReplay(t testing.TB, file []byte) (*screen, error) {
	clock := clockwork.NewFakeClock()
	p, err := play(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), &memoryFile{}, clock, spacing{most: testCheckpoints, closest: 16 << 10})
	if err == nil {
		t.Cleanup(func() { p.Close() })
	}
	return &screen{p, t, clock, model.New()}, err
}

func replay(t testing.TB, file []byte) *screen {
	t.Helper()
	s, err := tryReplay(t, file)
	testkit.Must(t, err)
	return s
}

// next waits for one batch, and returns its length.
func (s *screen) next() int {
	s.t.Helper()
	watchdog, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	changes, err := s.Next(watchdog)
	testkit.Must(s.t, err)
	s.fold(changes)
	return len(changes)
}

func (s *screen) fold(changes []model.Change) {
	for _, change := range changes {
		s.fleet.Apply(change)
	}
	s.fleet.Tick(s.Playback().Position)
}

// catchUp takes whatever is due, without waiting for more.
func (s *screen) catchUp() {
	<-s.index.done
	for more := true; more; {
		changes, _ := s.advance(s.t.Context())
		s.fold(changes)
		more = len(changes) > 0
	}
}

// view is everything that a dashboard can show.
type view struct {
	Now         time.Time
	Link        model.Link
	Status      wire.HubStatus
	Counts      model.Counts
	Stats       model.Stats
	Sparkline   []int
	Delegations []model.Detail
	Agents      []model.Agent
	Plugins     []model.PluginRow
	Events      []model.Event
}

func viewOf(f *model.Fleet) view {
	v := view{
		Now: f.Now(), Link: f.Link(), Status: f.Status(), Counts: f.Counts(), Stats: f.Stats(), Sparkline: f.Sparkline(60),
		Agents:  f.Agents(model.Filter[model.Agent]{}, model.Sort{}).All(),
		Plugins: f.Plugins(model.Filter[model.PluginRow]{}, model.Sort{}).All(),
		Events:  f.EventsAfter(0),
	}
	for _, row := range f.Delegations(model.Filter[model.Delegation]{}, model.Sort{}).All() {
		detail, _ := f.Detail(row.Ref)
		v.Delegations = append(v.Delegations, detail)
	}
	return v
}

// liveAt is what a dashboard that was there showed, ticking as it went.
func liveAt(changes []model.Change, at time.Time) view {
	fleet := model.New()
	for i, change := range changes {
		if change.At.After(at) {
			break
		}
		if fleet.Apply(change); i%3 == 0 {
			fleet.Tick(change.At.Time)
		}
	}
	fleet.Tick(at)
	return viewOf(fleet)
}

const testCheckpoints = 12
