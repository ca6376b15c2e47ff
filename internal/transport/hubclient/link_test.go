package hubclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestBackoffKeepsGrowingWhenTheHubAcceptsThenCloses(t *testing.T) {
	h := newFakeHub(t, wire.Worker)
	r := run(t, h.options)
	for _, ceiling := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		h.Accept().AdmitAsStock(usual).Close()
		wait := (<-r.losses).retryIn
		if ceiling *= time.Second; wait < ceiling/2 || wait > ceiling {
			t.Fatalf("waits %s, want half to all of %s", wait, ceiling)
		}
		h.clock.Advance(wait)
	}
	p := h.Accept().AdmitAsStock(wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 500, LeaseSecs: 1000})
	p.Write(wire.EncodeNotification(wire.MethodEvent, wire.Empty{}))
	<-r.frames
	h.clock.Advance(steadySession)
	p.Close()
	if wait := (<-r.losses).retryIn; wait > firstBackoff {
		t.Errorf("waits %s after a steady session", wait)
	}
}

func TestRedialSkipsTheWaitAndDiscoversAgain(t *testing.T) {
	h := newFakeHub(t, wire.Observer)
	r, stock, p := h.connected(t, usual)
	p.Close()
	<-r.losses
	r.Redial()

	const document = "{\n \"methods\": [{\"name\": \"x/whoami\"}]\n}"
	p = h.Accept()
	p.Answer(p.Expect(wire.MethodRegister), usual)
	p.Write(wire.EncodeNotification(wire.MethodEvent, wire.Empty{}))
	p.Answer(p.Expect(wire.MethodDiscover), wire.Raw(document))
	p.Answer(p.Expect(wire.MethodWhoami), wire.Identity{Boot: "b", Type: wire.Observer})
	ours := <-r.sessions
	if stock.Document != nil || string(ours.Document) != document || ours.Identity.Boot != "b" {
		t.Errorf("first %q, then %q as %+v", stock.Document, ours.Document, ours.Identity)
	}
	if early := <-r.frames; *early.Method != wire.MethodEvent {
		t.Errorf("the frame sent during discovery became %+v", early)
	}
}

func TestAHangingRegistrationTimesOutAndShutdownInterruptsIt(t *testing.T) {
	h := newFakeHub(t, wire.Worker)
	hasty := h.options
	hasty.dialTimeout = time.Millisecond
	_, err := Dial(t.Context(), hasty)
	wantProblem(t, err, Silent, "answer")

	h = newFakeHub(t, wire.Worker)
	h.options.dialTimeout = time.Hour
	r := run(t, h.options)
	h.Accept().Expect(wire.MethodRegister)
	r.stop()
}

func flood(ctx context.Context, s *Session) (err error) {
	prompt := strings.Repeat("x", wire.MaxFrameBytes/2)
	for err == nil {
		err = Send(ctx, s, wire.MethodDelegate, prompt, func(wire.OK, error) {})
	}
	return err
}

func TestAHubThatStopsReadingIsDropped(t *testing.T) {
	h := newFakeHub(t, wire.Primary)
	h.options.writeTimeout = 500 * time.Millisecond
	r, s, _ := h.connected(t, usual)
	if err := flood(t.Context(), s); !errors.Is(err, ErrDisconnected) {
		t.Errorf("got %v", err)
	}
	wantProblem(t, (<-r.losses).why, Silent, "does not answer")
}

func TestShutdownWinsOverABlockedWrite(t *testing.T) {
	h := newFakeHub(t, wire.Primary)
	h.options.writeTimeout = time.Hour
	r, s, _ := h.connected(t, usual)
	full, cancel := context.WithCancel(t.Context())
	for prompt := strings.Repeat("x", wire.MaxFrameBytes/2); len(s.outbox) < cap(s.outbox); {
		_ = Send(full, s, wire.MethodDelegate, prompt, func(wire.OK, error) {})
	}
	cancel()
	r.stop()
	if err := flood(t.Context(), s); !errors.Is(err, ErrDisconnected) {
		t.Errorf("got %v", err)
	}
}

func TestWithheldRepliesExpireOnOurOwnTimer(t *testing.T) {
	h := newFakeHub(t, wire.Primary)
	_, s, p := h.connected(t, wire.Registered{ProtocolVersion: 1, HeartbeatSecs: math.MaxUint64 - 1, LeaseSecs: math.MaxUint64})
	failures := make(chan error, MaxPendingCalls)
	for range MaxPendingCalls {
		testkit.Must(t, Send(t.Context(), s, wire.MethodCancel, wire.Empty{}, func(_ wire.OK, err error) { failures <- err }))
		p.Expect(wire.MethodCancel)
	}
	gone, leave := context.WithCancel(t.Context())
	leave()
	if _, err := Call[wire.OK](gone, s, wire.MethodCancel, wire.Empty{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a call past the bound: %v", err)
	}
	h.clock.Advance(CallTimeout)
	for range MaxPendingCalls {
		if err := <-failures; !errors.Is(err, ErrNoReply) {
			t.Fatal(err)
		}
	}
	if len(s.slots) != 0 {
		t.Errorf("%d slots leaked", len(s.slots))
	}
}

func TestARuntimeGivesUpAfterALeaseWithNoAnswer(t *testing.T) {
	h := newFakeHub(t, wire.Worker)
	r, _, p := h.connected(t, usual)
	h.clock.Advance(15 * time.Second)
	p.Answer(p.Expect(wire.MethodHeartbeat), wire.OK{OK: true})
	p.Write(wire.EncodeNotification(wire.MethodEvent, wire.Empty{}))
	<-r.frames
	for range 2 {
		h.clock.Advance(15 * time.Second)
		p.Expect(wire.MethodHeartbeat)
	}
	h.clock.Advance(15 * time.Second)
	wantProblem(t, (<-r.losses).why, Silent, "45s")
}

func TestAnObserverGivesUpWithinTwoHeartbeats(t *testing.T) {
	h := newFakeHub(t, wire.Observer)
	r, s, p := h.connected(t, usual)
	h.clock.Advance(s.HeartbeatInterval())
	p.Expect(wire.MethodHeartbeat)
	h.clock.Advance(s.HeartbeatInterval())
	wantProblem(t, (<-r.losses).why, Silent, "10s")
}

func TestFramesOverTheLimit(t *testing.T) {
	h := newFakeHub(t, wire.Primary)
	r, s, p := h.connected(t, usual)
	huge := strings.Repeat("x", wire.MaxFrameBytes)
	if _, err := Call[wire.OK](t.Context(), s, wire.MethodDelegate, huge); !errors.Is(err, ErrTooLarge) || s.ended.Err() != nil {
		t.Errorf("outbound: %v; the session: %v", err, s.ended.Err())
	}
	_ = p.WriteMessage(websocket.TextMessage, []byte(huge+"x")) // it may be cut off mid-write
	wantProblem(t, (<-r.losses).why, Closed, "size limit")
}

func TestACloseReasonIsReportedAsText(t *testing.T) {
	h := newFakeHub(t, wire.Worker)
	r, _, p := h.connected(t, usual)
	_ = p.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(1008, "lease expired\x1b[2J"))
	wantProblem(t, (<-r.losses).why, Closed, "lease expired␛[2J")
}

func TestAFrameThatIsStillArrivingIsASignOfLife(t *testing.T) {
	h := newFakeHub(t, wire.Observer)
	r, s, p := h.connected(t, usual)
	frame, err := p.NextWriter(websocket.TextMessage)
	testkit.Must(t, err)
	_, _ = frame.Write([]byte(`{"method":"cp/event"`))
	for range 3 {
		h.clock.Advance(s.HeartbeatInterval())
		p.Expect(wire.MethodHeartbeat)
		before := s.heard.Load()
		_, _ = frame.Write(bytes.Repeat([]byte(" "), 1<<16)) // more than the writer holds back
		for s.heard.Load() == before && s.ended.Err() == nil {
			runtime.Gosched()
		}
	}
	_, _ = frame.Write([]byte("}"))
	testkit.Must(t, frame.Close())
	<-r.frames
}

func TestAnyAnswerButADocumentMeansStock(t *testing.T) {
	for _, answer := range []string{`"result":null`, `"result":{"ok":true}`, `"error":{"code":0,"message":"no"}`} {
		h := newFakeHub(t, wire.Observer)
		r := run(t, h.options)
		p := h.Accept()
		p.Answer(p.Expect(wire.MethodRegister), usual)
		p.Write(fmt.Appendf(nil, `{"id":%d,%s}`, *p.Expect(wire.MethodDiscover).ID, answer), nil)
		select {
		case s := <-r.sessions:
			if len(s.Offer.Methods) > 0 || s.Document != nil {
				t.Errorf("%s offers %v in %s", answer, s.Offer, s.Document)
			}
		case lost := <-r.losses:
			t.Errorf("%s: %v", answer, lost.why)
		}
	}
}
