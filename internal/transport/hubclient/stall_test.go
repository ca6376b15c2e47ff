package hubclient

import (
	"net"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestAnUpgradeThatHangsTimesOutAndShutdownInterruptsIt(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer mute.Close()
	o := Options{Endpoint: Endpoint{URL: "ws://" + mute.Addr().String(), Key: "k"}, dialTimeout: time.Hour}
	r := run(t, o)
	conn, err := mute.Accept()
	testkit.Must(t, err)
	defer conn.Close()
	_, _ = conn.Read(make([]byte, 1))
	r.stop()

	o.dialTimeout = 100 * time.Millisecond
	_, err = Dial(t.Context(), o)
	wantProblem(t, err, Silent, "answer")
}

func TestAcksThatTheHubNeverReadsEndTheSession(t *testing.T) {
	h := newFakeHub(t, wire.Worker)
	h.options.writeTimeout = 500 * time.Millisecond
	r, s, _ := h.connected(t, usual)
	bulky := &wire.Error{Code: wire.CodeInvalidParams, Message: string(make([]byte, 10_000))}
	for s.ended.Err() == nil {
		s.Reply(wire.Frame{ID: new(wire.CallID(1))}, bulky)
	}
	wantProblem(t, (<-r.losses).why, Silent, "does not answer")
}

func TestPongsThatTheHubNeverReadsEndTheSession(t *testing.T) {
	h := newFakeHub(t, wire.Worker)
	r, s, p := h.connected(t, usual)
	if tcp, ok := s.conn.NetConn().(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(4096)
	}
	for err := error(nil); err == nil; {
		err = p.WriteControl(websocket.PingMessage, make([]byte, 125), time.Now().Add(time.Minute))
	}
	wantProblem(t, (<-r.losses).why, Silent, "does not answer")
}

func TestAPrimaryOutlastsItsLeaseOnlyWhileTheHubIsTalking(t *testing.T) {
	h := newFakeHub(t, wire.Primary)
	r, _, p := h.connected(t, usual)
	for range 6 { // no heartbeat is ever answered
		p.Write(wire.EncodeNotification(wire.MethodEvent, wire.Empty{}))
		<-r.frames
		h.clock.Advance(15 * time.Second)
		p.Expect(wire.MethodHeartbeat)
	}
	h.clock.Advance(30 * time.Second)
	wantProblem(t, (<-r.losses).why, Silent, "45s")
}
