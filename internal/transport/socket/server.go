// Package socket is a runtime's local socket: both its ends, and the document that describes it.
//
// The server promises that only the socket's owner can reach it, that it never removes a node
// that is not its own or a dead leftover, and that each connection's requests are answered one
// at a time and in order. It reads nothing ahead beyond one line, so a client that does not read
// its replies stalls only itself. A client that leaves ends its own wait and frees its slot.
package socket

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed" // the OpenRPC document
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jonboulle/clockwork"

	"inflight/model/wire"
)

// Document is the socket's OpenRPC document, which the discover op returns byte for byte.
//
//go:embed openrpc.json
var Document string

const (
	maxConnections = 64
	maxWaiters     = 1024 // connections that have sent an await or a transcript, which are counted apart
	maxRefusals    = 16   // connections past the cap that are kept open until they have read why
	idleTimeout    = 5 * time.Minute
	writeTimeout   = 30 * time.Second
	lingerTimeout  = time.Second            // for a refusal, and for the last replies at Close
	slotWait       = 250 * time.Millisecond // for the connections of clients that have left to be seen closed
	acceptPause    = 100 * time.Millisecond
)

// Handler answers every op but discover. An error becomes an error reply. Ctx ends when the
// client leaves or the server closes.
type Handler func(ctx context.Context, peer Peer, request wire.SocketRequest) (wire.SocketReply, error)

// Options are a server's surroundings. The zero value uses the real clock and logs nothing.
type Options struct {
	Clock clockwork.Clock
	Log   *slog.Logger
}

// Server is a bound socket.
type Server struct {
	binding *binding
	clock   clockwork.Clock
	log     *slog.Logger

	open     context.Context
	shut     context.CancelFunc
	slots    chan struct{}
	waiters  chan struct{}
	refusals chan struct{}
	tasks    sync.WaitGroup
	closing  sync.Once
}

// Listen binds path. Clients that connect wait until [Server.Serve].
func Listen(path string, options Options) (*Server, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	binding, err := bind(path)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", path, err)
	}
	s := &Server{
		binding:  binding,
		clock:    cmp.Or(options.Clock, clockwork.NewRealClock()),
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		slots:    make(chan struct{}, maxConnections),
		waiters:  make(chan struct{}, maxWaiters),
		refusals: make(chan struct{}, maxRefusals),
	}
	s.open, s.shut = context.WithCancel(context.Background())
	return s, nil
}

// Path returns the socket's absolute path.
func (s *Server) Path() string { return s.binding.path }

// Serve starts answering with handle, and returns.
func (s *Server) Serve(handle Handler) { s.tasks.Go(func() { s.accept(handle) }) }

// Close removes the socket, ends every request and waits for the handlers.
func (s *Server) Close() {
	s.closing.Do(s.binding.release)
	s.shut()
	s.tasks.Wait()
}

func (s *Server) accept(handle Handler) {
	full := false
	for {
		conn, err := s.binding.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			s.log.Warn("cannot accept on the socket", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		full = !s.takeSlot(!full)
		if full {
			s.refuse(conn)
			continue
		}
		s.tasks.Go(func() {
			defer conn.Close()
			s.host(conn, handle)
		})
	}
}

// takeSlot reports whether a connection may be served. If patient, it waits a moment for a slot,
// because a client can reconnect before we have seen its last connection close. The caller is not
// patient straight after a refusal, so that a flood is refused promptly.
func (s *Server) takeSlot(patient bool) bool {
	select {
	case s.slots <- struct{}{}:
		return true
	default:
		if !patient {
			return false
		}
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-time.After(slotWait):
		return false
	}
}

// host serves a connection that holds a slot. At its first await or transcript it gives that up for a place
// among the waiters, so that those who wait for work cannot keep out whoever comes to cancel it.
func (s *Server) host(conn *net.UnixConn, handle Handler) {
	place := s.slots
	defer func() { <-place }()
	s.converse(conn, func(ctx context.Context, peer Peer, request wire.SocketRequest) (wire.SocketReply, error) {
		if waits := request.Op() == wire.OpAwait || request.Op() == wire.OpTranscript; waits && place == s.slots {
			select {
			case s.waiters <- struct{}{}:
				<-s.slots
				place = s.waiters
			default:
				return nil, fmt.Errorf("%s: %d are already waiting", tooManyConnections, cap(s.waiters))
			}
		}
		return handle(ctx, peer, request)
	})
}

// refuse never blocks: a new connection's buffer has room for one short line.
func (s *Server) refuse(conn *net.UnixConn) {
	_ = conn.SetDeadline(time.Now().Add(lingerTimeout))
	_, _ = conn.Write(encodeReply(wire.ErrorReply{Message: fmt.Sprintf("%s: the socket serves %d at once", tooManyConnections, maxConnections)}))
	select {
	case s.refusals <- struct{}{}:
		// Closing now would fail the client's write, and most clients then never read the reason.
		s.tasks.Go(func() {
			defer conn.Close()
			defer func() { <-s.refusals }()
			_ = conn.CloseWrite()
			_, _ = io.CopyN(io.Discard, conn, wire.MaxFrameBytes+1)
		})
	default:
		_ = conn.Close()
	}
}

func (s *Server) converse(conn *net.UnixConn, handle Handler) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("a socket connection panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	peer, err := peerOf(conn)
	if err != nil {
		s.log.Warn("cannot identify a socket client", "error", err)
		return
	}
	ctx, leave := context.WithCancel(s.open)
	defer leave()
	defer context.AfterFunc(s.open, func() {
		_ = conn.CloseRead()
		_ = conn.SetWriteDeadline(time.Now().Add(lingerTimeout))
	})()
	hangUp := func() { _ = conn.Close() }
	lines := newLineScanner(conn)
	for { // at Close, the lines that have already arrived are answered
		idle := s.clock.AfterFunc(idleTimeout, hangUp)
		scanned := lines.Scan()
		if !idle.Stop() || !scanned || !utf8.Valid(lines.Bytes()) {
			return
		}
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		stopWatching := onHangUp(conn, leave) // after a panic, closing conn stops it
		reply := encodeReply(answer(ctx, peer, lines.Bytes(), handle))
		stopWatching()
		stalled := s.clock.AfterFunc(writeTimeout, hangUp)
		_, err := conn.Write(reply)
		if stalled.Stop(); err != nil {
			return
		}
	}
}

func answer(ctx context.Context, peer Peer, line []byte, handle Handler) wire.SocketReply {
	request, err := wire.ParseSocketRequest(line)
	if err != nil {
		return wire.ErrorReply{Message: malformed + err.Error()}
	}
	if request.Op() == wire.OpDiscover {
		return wire.DocumentReply{Document: Document}
	}
	reply, err := handle(ctx, peer, request)
	if err != nil {
		return errorReply(request, err)
	}
	return reply
}

// encodeReply returns a line that every client can read, whatever the reply holds.
func encodeReply(reply wire.SocketReply) []byte {
	line, err := wire.EncodeSocketReply(reply)
	if err == nil {
		err = checkLine("reply", line)
	}
	if err != nil {
		return encodeReply(wire.ErrorReply{Message: "internal error: " + err.Error()})
	}
	return append(line, '\n')
}

func checkLine(what string, line []byte) error {
	if len(line) > wire.MaxFrameBytes {
		return fmt.Errorf("the %s has %d bytes and the socket's limit is %d", what, len(line), wire.MaxFrameBytes)
	}
	return nil
}

// newLineScanner splits input into lines of at most [wire.MaxFrameBytes] before the newline.
func newLineScanner(input io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, wire.MaxFrameBytes+len("\n"))
	return lines
}
