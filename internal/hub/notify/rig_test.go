package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/config"
	"inflight/internal/hub/store"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secretPath = "/hooks/zq9zq9"

// receiver is a webhook on loopback.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	refuse   http.HandlerFunc // nil takes the message
	refusals int
	bodies   []string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refuse != nil {
		r.refusals++
		r.refuse(w, request)
		return
	}
	r.bodies = append(r.bodies, string(body))
}

func (r *receiver) answerWith(refuse http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = refuse
}

// take returns the bodies since the last call.
func (r *receiver) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	bodies := r.bodies
	r.bodies = nil
	return bodies
}

func unavailable(w http.ResponseWriter, r *http.Request) {
	http.Error(w, "nothing at "+r.URL.Path, http.StatusServiceUnavailable)
}

// notices is a store that can be made to fail.
type notices struct {
	bodies map[string]string
	broken bool
}

func (s *notices) Notices(context.Context) (all []store.Notice, _ error) {
	for _, key := range slices.Sorted(maps.Keys(s.bodies)) {
		all = append(all, store.Notice{Key: key, Body: []byte(s.bodies[key])})
	}
	return all, nil
}

func (s *notices) SaveNotices(_ context.Context, put []store.Notice, remove []string) error {
	if s.broken {
		return errors.New("disk full")
	}
	for _, key := range remove {
		delete(s.bodies, key)
	}
	for _, notice := range put {
		s.bodies[notice.Key] = string(notice.Body)
	}
	return nil
}

// rig plays a hub, and takes the place of the notifier's goroutine so that each second can be stepped.
type rig struct {
	*Notifier
	t        *testing.T
	clock    *clockwork.FakeClock
	cfg      config.Hub
	receiver *receiver
	store    *notices
	log      strings.Builder
	status   wire.HubStatus
	rows     map[wire.DelegationID]wire.Delegation
	agents   []wire.Agent
	deposed  bool // another hub may have taken over
}

func newRig(t *testing.T, rules ...config.NotifyRule) *rig {
	r := &rig{
		t: t, clock: clockwork.NewFakeClockAt(time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC)), cfg: config.DefaultHub(),
		receiver: new(receiver), store: &notices{bodies: map[string]string{}},
		status: wire.HubStatus{StuckAfterSecs: 10}, rows: map[wire.DelegationID]wire.Delegation{},
	}
	r.receiver.Server = httptest.NewServer(r.receiver)
	t.Cleanup(r.receiver.Close)
	r.cfg.Agents = []config.Identity{{Key: "the-hub-key", Namespace: "prod", Name: "w1", Type: wire.Worker}}
	r.setRules(rules...)
	r.restart()
	return r
}

func (r *rig) setRules(rules ...config.NotifyRule) {
	r.cfg.Notify = nil
	for _, rule := range rules {
		if rule.Command == "" && rule.URL == "" {
			rule.URL = secret.Key(r.receiver.URL + secretPath)
		}
		r.cfg.Notify = append(r.cfg.Notify, rule)
	}
	if r.Notifier != nil {
		r.Configure(r.cfg)
	}
}

func (r *rig) options() Options {
	return Options{Config: r.cfg, Store: r.store, Active: func() bool { return !r.deposed }, Clock: r.clock, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
}

// restart is a crash: only the store is kept.
func (r *rig) restart() {
	r.Notifier = testkit.Value(load(r.options()))
	r.offerSnapshot()
}

func (r *rig) offerSnapshot() {
	if slices.Contains(r.SnapshotsNeeded(), "prod") {
		r.Restart("prod", "boot", wire.Changes{Status: new(r.status), Agents: r.agents, Delegations: slices.Collect(maps.Values(r.rows))})
	}
}

func (r *rig) pass(length time.Duration) {
	for range length / checkInterval {
		r.step(checkInterval)
	}
}

func (r *rig) step(length time.Duration) {
	r.clock.Advance(length)
	r.offerSnapshot()
	r.check()
	for r.saveAndSend(r.t.Context(), gatherTime); r.isSending(); r.saveAndSend(r.t.Context(), gatherTime) {
		r.record(<-r.attempts)
	}
}

func (r *rig) now() wire.Time { return wire.At(r.clock.Now()) }

// start admits work that goes silent ten seconds later.
func (r *rig) start(id wire.DelegationID) {
	d := wire.Delegation{
		Ref: wire.Ref{Boot: "boot", ID: id, Admission: wire.Admission(len(r.rows) + 1)}, Namespace: "prod",
		From: "prod/planner", To: "prod/w1", State: wire.StateRunning, Started: r.now(), Summary: "private prompt",
	}
	d.Phase, d.Tool = wire.PhaseWorking, "psql -f private.sql"
	r.rows[id] = d
	r.edit(id, func(*wire.Delegation) {})
}

func (r *rig) edit(id wire.DelegationID, change func(*wire.Delegation)) {
	d := r.rows[id]
	change(&d)
	r.rows[id] = d
	r.Apply("prod", wire.Changes{Delegations: []wire.Delegation{d}})
}

func (r *rig) end(id wire.DelegationID, state wire.State) {
	r.edit(id, func(d *wire.Delegation) { d.State, d.Ended, d.Tool = state, r.now(), "" })
}

func (r *rig) stir(id wire.DelegationID) {
	r.edit(id, func(d *wire.Delegation) { d.LastActivity = r.now() })
}

func (r *rig) setWorker(registration wire.Registration, since wire.Time) {
	var gone []wire.AgentKey
	for _, agent := range r.agents {
		gone = append(gone, agent.AgentKey)
	}
	r.agents = []wire.Agent{{AgentKey: wire.AgentKey{Name: "w1", Registration: registration}, Type: wire.Worker, Online: registration != 0, Since: since}}
	r.Apply("prod", wire.Changes{Gone: gone, Agents: r.agents})
}

func parse[T any](body string) (message T) {
	if err := wire.Unmarshal([]byte(body), &message); err != nil {
		panic(fmt.Sprint(err, ": ", body))
	}
	return message
}

// want checks what has arrived since the last call, as "event subject: reason".
func (r *rig) want(want ...string) {
	r.t.Helper()
	var got []string
	for _, body := range r.receiver.take() {
		h := parse[Header](body)
		got = append(got, fmt.Sprintf("%s %s: %s", h.Event, h.Subject, h.Reason))
	}
	testkit.Same(r.t, got, want)
}

func lacks(t *testing.T, what, text, word string) {
	t.Helper()
	if text == "" || strings.Contains(text, word) {
		t.Fatalf("%s is empty or holds %q: %s", what, word, text)
	}
}
