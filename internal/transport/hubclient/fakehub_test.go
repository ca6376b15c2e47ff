package hubclient

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// peer is the hub's end of one connection, played by the test.
type peer struct {
	*websocket.Conn
	t *testing.T
}

type fakeHub struct {
	options Options
	clock   *clockwork.FakeClock
	peers   chan peer
}

func newFakeHub(t *testing.T, role wire.AgentType) *fakeHub {
	h := &fakeHub{clock: clockwork.NewFakeClock(), peers: make(chan peer, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			t.Cleanup(func() { conn.Close() })
			h.peers <- peer{conn, t}
		}
	}))
	t.Cleanup(server.Close)
	h.options = Options{
		Endpoint: Endpoint{URL: server.URL, Key: "k"}, Clock: h.clock,
		Register: wire.Register{Namespace: "lab", Name: "me", Type: role, InstanceID: "i"},
	}
	return h
}

func (p peer) expect(method wire.Method) wire.CallID {
	p.t.Helper()
	_, data, err := p.ReadMessage()
	frame, _ := wire.ParseFrame(data)
	if err != nil || frame.Method == nil || *frame.Method != method {
		p.t.Fatalf("want %s, got %.200s (%v)", method, data, err)
	}
	return *frame.ID
}

func (p peer) send(frame []byte, err error) {
	p.t.Helper()
	if err == nil {
		err = p.WriteMessage(websocket.TextMessage, frame)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

var usual = wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 15, LeaseSecs: 45}

func (p peer) admitAsStock(ack wire.Registered) peer {
	p.t.Helper()
	p.send(wire.EncodeResult(p.expect(wire.MethodRegister), ack))
	p.send(wire.EncodeError(p.expect(wire.MethodDiscover), wire.Errorf(wire.CodeMethodNotFound, "no")))
	return p
}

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
func (h *fakeHub) connected(t *testing.T, ack wire.Registered) (*recorder, *Session, peer) {
	r := run(t, h.options)
	p := (<-h.peers).admitAsStock(ack)
	p.send(wire.EncodeNotification(wire.MethodEvent, wire.Empty{}))
	<-r.frames
	return r, <-r.sessions, p
}

func wantProblem(t *testing.T, err error, kind ProblemKind, words string) {
	t.Helper()
	if err == nil || ProblemOf(err).Kind != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a %s problem that says %q", err, kind, words)
	}
}
