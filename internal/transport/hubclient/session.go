package hubclient

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const (
	outboxFrames  = 64
	closeTimeout  = time.Second
	whoamiTimeout = time.Second
)

// Session is one registered connection. Its exported fields do not change.
type Session struct {
	URL        string
	Registered wire.Registered
	Identity   wire.Identity // Boot and Operator are known only on our hub
	Offer      wire.Offer
	Document   wire.Raw // the answer to rpc.discover; nil on a stock hub
	// Reattached is the answer to x/reattach. It is nil without an [Owner], and on a hub that does not offer it.
	Reattached *peerwire.Reattached

	options Options
	conn    *websocket.Conn
	early   [][]byte
	outbox  chan []byte   // nil stands for a ping
	slots   chan struct{} // one for each unanswered call
	lastID  atomic.Uint64
	heard   atomic.Uint64 // counts reads, so that a large frame on a slow link is a sign of life
	pings   atomic.Uint64
	opened  time.Time

	ended context.Context // its cause is why the session ended
	end   context.CancelCauseFunc

	mu      sync.Mutex
	pending map[wire.CallID]call // nil once the session has ended
	renewed time.Time            // when the last answered heartbeat was sent
	echoed  uint64               // the latest ping that was answered
	echo    chan struct{}        // closed, and replaced, at each pong
}

func newSession(conn *websocket.Conn, address string, o Options) *Session {
	s := &Session{
		URL: address, options: o, conn: conn, opened: o.Clock.Now(),
		outbox: make(chan []byte, outboxFrames), slots: make(chan struct{}, MaxPendingCalls),
		pending: map[wire.CallID]call{}, echo: make(chan struct{}),
	}
	s.renewed = s.opened
	conn.SetPongHandler(s.pong)
	s.ended, s.end = context.WithCancelCause(context.Background())
	return s
}

func (s *Session) nextID() wire.CallID { return wire.CallID(s.lastID.Add(1)) }

// Done is closed when the session ends.
func (s *Session) Done() <-chan struct{} { return s.ended.Done() }

// Ended reports whether the session has ended.
func (s *Session) Ended() bool { return s.ended.Err() != nil }

// CurrentIdentity asks the hub again, because its file can change a grant or a limit at any time.
// If no answer comes promptly, it returns what the hub said at the start.
func (s *Session) CurrentIdentity(ctx context.Context) wire.Identity {
	if s.Offer.Has(wire.MethodWhoami) {
		ctx, stop := context.WithTimeout(ctx, whoamiTimeout)
		defer stop()
		if identity, err := Call[wire.Identity](ctx, s, wire.MethodWhoami, wire.Empty{}); err == nil {
			return identity
		}
	}
	return s.Identity
}

// Close ends the session. Frames that are still queued are not sent.
func (s *Session) Close() {
	if s.ended.Err() == nil {
		s.end(&Problem{Kind: Closed, Cause: "the connection to the hub was closed from this side"})
		goodbye := websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
		_ = s.conn.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(closeTimeout))
	}
	// Not the TLS connection's Close, which waits to write an alert.
	if under, ok := s.conn.NetConn().(interface{ NetConn() net.Conn }); ok {
		under.NetConn().Close()
	}
	s.conn.Close()
}

func (s *Session) fail(err error) {
	s.end(ProblemOf(err))
	s.Close()
}

// Serve runs the session until it or ctx ends, and returns why. It calls handle with each request
// and notification, whose Method is never nil; requests need a [Session.Reply]. While handle runs nothing
// is read, so it must not wait for a reply. When Serve returns, every call has been settled.
func (s *Session) Serve(ctx context.Context, handle func(wire.Frame)) *Problem {
	defer context.AfterFunc(ctx, s.Close)()
	var helpers sync.WaitGroup
	ticker := s.options.Clock.NewTicker(tick)
	defer ticker.Stop()
	helpers.Go(s.writeQueued)
	helpers.Go(func() { s.keepAlive(ticker.Chan()) })
	for _, data := range s.early {
		s.dispatch(data, handle)
	}
	s.early = nil
	for {
		data, err := s.read()
		if err != nil {
			s.fail(err)
			break
		}
		s.dispatch(data, handle)
	}
	helpers.Wait()
	s.abandonCalls()
	return ProblemOf(context.Cause(s.ended))
}

func (s *Session) read() ([]byte, error) {
	_, frame, err := s.conn.NextReader()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(countedReader{frame, &s.heard})
}

type countedReader struct {
	io.Reader
	reads *atomic.Uint64
}

func (r countedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.reads.Add(1)
	}
	return n, err
}

func (s *Session) dispatch(data []byte, handle func(wire.Frame)) {
	frame, err := wire.ParseFrame(data)
	switch {
	case err != nil: // v1 runtimes skip what they cannot parse
	case frame.Method != nil:
		handle(frame)
	case frame.ID != nil:
		s.settle(*frame.ID, frame, nil)
	}
}

func (s *Session) writeQueued() {
	for {
		select {
		case <-s.Done():
			return
		case frame := <-s.outbox:
			if err := s.write(frame); err != nil {
				s.failWrite(err)
				return
			}
		}
	}
}

// failWrite gives the reader a moment first: a hub that closed on us may have said why.
func (s *Session) failWrite(err error) {
	if !isTimeout(err) {
		select {
		case <-s.Done():
		case <-time.After(closeTimeout):
		}
	}
	s.fail(err)
}

func (s *Session) write(frame []byte) error {
	_ = s.conn.SetWriteDeadline(time.Now().Add(s.options.writeTimeout))
	if frame == nil {
		return s.conn.WriteMessage(websocket.PingMessage, strconv.AppendUint(nil, s.pings.Load(), 10))
	}
	return s.conn.WriteMessage(websocket.TextMessage, frame)
}

func (s *Session) enqueue(ctx context.Context, frame []byte) error {
	select {
	case s.outbox <- frame:
		return nil
	case <-s.Done():
		return ErrDisconnected
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reply answers a request: with OK when failure is nil. A notification gets no answer.
func (s *Session) Reply(request wire.Frame, failure *wire.Error) {
	if request.ID == nil {
		return
	}
	reply, err := wire.EncodeResult(*request.ID, wire.OK{OK: true})
	if failure != nil {
		reply, err = wire.EncodeError(*request.ID, failure)
	}
	if err == nil {
		_ = s.enqueue(s.ended, reply) // it fails only when there is no one left to answer
	}
}

// Answer decodes a request's params, and replies with what serve makes of them.
func Answer[P any](s *Session, request wire.Frame, serve func(P) *wire.Error) {
	var params P
	if err := wire.Unmarshal(request.Params, &params); err != nil {
		s.Reply(request, wire.Errorf(wire.CodeInvalidParams, "invalid params: %v", err))
		return
	}
	s.Reply(request, serve(params))
}
