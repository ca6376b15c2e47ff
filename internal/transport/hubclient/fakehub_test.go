package hubclient

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeHub is a scripted hub, and the options and clock of a client that dials it.
type fakeHub struct {
	*peertest.Hub
	options Options
	clock   *clockwork.FakeClock
}

func newFakeHub(t *testing.T, role wire.AgentType) *fakeHub {
	h := &fakeHub{clock: clockwork.NewFakeClock(), Hub: peertest.StartHub(t, nil)}
	h.options = Options{
		Endpoint: Endpoint{URL: h.URL, Key: "k"}, Clock: h.clock,
		Register: wire.Register{Namespace: "lab", Name: "me", Type: role, InstanceID: "i"},
	}
	return h
}

var usual = wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 15, LeaseSecs: 45}

type loss struct {
	why     *Problem
	retryIn time.Duration
}

type recorder struct {
	*Link
	sessions chan *Session
	frames   chan wire.Frame
	losses   chan loss
	stop     func()
}

func (r *recorder) Connected(s *Session)            { r.sessions <- s }
func (r *recorder) Handle(_ *Session, f wire.Frame) { r.frames <- f }
func (r *recorder) Disconnected(why *Problem, retryIn time.Duration) {
	r.losses <- loss{why, retryIn}
}

func run(t *testing.T, o Options) *recorder {
	r := &recorder{Link: NewLink(o), sessions: make(chan *Session, 16), frames: make(chan wire.Frame, 16), losses: make(chan loss, 16)}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { r.Run(ctx, r); close(done) }()
	r.stop = func() { cancel(); <-done }
	t.Cleanup(r.stop)
	return r
}

// connected returns once the session is being served.
func (h *fakeHub) connected(t *testing.T, ack wire.Registered) (*recorder, *Session, *peertest.Peer) {
	r := run(t, h.options)
	p := h.Accept().AdmitAsStock(ack)
	p.Write(wire.EncodeNotification(wire.MethodEvent, wire.Empty{}))
	<-r.frames
	return r, <-r.sessions, p
}

func wantProblem(t *testing.T, err error, kind ProblemKind, words string) {
	t.Helper()
	if err == nil || ProblemOf(err).Kind != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a %s problem that says %q", err, kind, words)
	}
}
