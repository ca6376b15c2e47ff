package hubclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/jonboulle/clockwork"

	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const (
	dialTimeout  = 10 * time.Second // and as long again to register and discover
	writeTimeout = 30 * time.Second
	// How long an address may stay silent before the next is dialled beside it.
	headStart = time.Second
	// A stock hub does not cap its roster, and an observer has no other way to see a large fleet.
	maxObserverFrameBytes = 16 << 20
	maxEarlyBytes         = 32 << 20 // frames that arrive before discovery has finished
)

// Options describe one identity's connection.
type Options struct {
	Endpoint
	Register  wire.Register         // ProtocolVersion is filled in
	Owner     *Owner                // nil for a client whose work ends with its connection
	Readiness func() wire.Readiness // a worker's, sent before x/reattach lets the hub assign it work; may be nil
	Active    func() uint32         // for heartbeats; may be nil
	Clock     clockwork.Clock       // for heartbeats, call expiry and backoff; nil means real

	// Network deadlines are on the real clock, so tests shorten them instead.
	dialTimeout, writeTimeout time.Duration
}

func (o Options) withDefaults() Options {
	if o.Clock == nil {
		o.Clock = clockwork.NewRealClock()
	}
	o.Register.ProtocolVersion = wire.ProtocolVersion
	o.dialTimeout = cmp.Or(o.dialTimeout, dialTimeout)
	o.writeTimeout = cmp.Or(o.writeTimeout, writeTimeout)
	return o
}

// Dial connects to the first address that takes it, registers, discovers and reattaches. Its error
// is a [*Problem], or that of ctx.
// The caller must then call [Session.Serve] or [Session.Close].
func Dial(ctx context.Context, o Options) (*Session, error) {
	o = o.withDefaults()
	addresses, trust, err := o.resolve()
	if err != nil {
		return nil, err
	}
	var dials sync.WaitGroup
	racing, won := context.WithCancel(ctx)
	defer won()
	var winner *Session
	registering, problems := make(chan struct{}, 1), make([]*Problem, len(addresses))
	for i := 0; i < len(addresses) && racing.Err() == nil; i++ {
		over := make(chan struct{})
		dials.Go(func() {
			defer close(over)
			if s, err := dialOne(racing, addresses[i], trust, o, registering); err != nil {
				problems[i] = ProblemOf(err)
			} else {
				winner = s
				won()
			}
		})
		select {
		case <-over:
		case <-racing.Done():
		case <-time.After(headStart):
		}
	}
	if dials.Wait(); winner != nil {
		return winner, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, combineProblems(problems)
}

// dialOne registers only while it holds the one place in registering, and keeps that place if it
// succeeds, so that a client is never registered with two hubs.
func dialOne(ctx context.Context, address string, trust *tls.Config, o Options, registering chan struct{}) (*Session, error) {
	// The library does not watch ctx while it waits for the upgrade; closing the socket interrupts it.
	disarm := func() bool { return true }
	defer func() { disarm() }()
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, HandshakeTimeout: o.dialTimeout,
		NetDialContext: func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(dialing, network, address)
			if err == nil {
				disarm = context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
	}
	conn, response, err := dialer.DialContext(ctx, address, http.Header{"Authorization": {"Bearer " + string(o.Key)}})
	if response != nil {
		defer response.Body.Close()
	}
	if err != nil {
		return nil, dialProblem(address, response, err)
	}
	select {
	case registering <- struct{}{}:
	case <-ctx.Done():
		conn.Close()
		return nil, ctx.Err()
	}
	s := newSession(conn, address, o)
	if err := s.handshake(); err != nil {
		conn.Close()
		<-registering
		return nil, err
	}
	return s, nil
}

func (s *Session) handshake() error {
	as := s.options.Register
	s.conn.SetReadLimit(wire.MaxFrameBytes)
	if as.Type == wire.Observer {
		s.conn.SetReadLimit(maxObserverFrameBytes)
	}
	_ = s.conn.SetReadDeadline(time.Now().Add(s.options.dialTimeout))
	err := exchange(s, wire.MethodRegister, as, &s.Registered)
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return registerProblem(as, refusal)
	} else if err != nil {
		return err
	}
	if version := s.Registered.ProtocolVersion; version != wire.ProtocolVersion {
		return &Problem{Closed, fmt.Sprintf("the hub speaks protocol version %d", version), "use a hub that speaks version 1"}
	}
	s.Identity = wire.Identity{Namespace: as.Namespace, Name: as.Name, Type: as.Type}
	if err := exchange(s, wire.MethodDiscover, wire.Empty{}, &s.Document); err != nil && !isAnswer(err) {
		return err
	}
	if wire.Unmarshal(s.Document, &s.Offer) != nil {
		s.Offer, s.Document = wire.Offer{}, nil // a refusal, or an answer that is not a document, means stock
	}
	if s.Offer.Has(wire.MethodWhoami) {
		if err := exchange(s, wire.MethodWhoami, wire.Empty{}, &s.Identity); err != nil {
			return err
		}
	}
	if owner := s.options.Owner; owner != nil && s.Offer.Has(peerwire.MethodReattach) {
		if err := owner.reattach(s); err != nil {
			return err
		}
	}
	return s.conn.SetReadDeadline(time.Time{})
}

// isAnswer tells a hub's refusal or useless reply from a broken connection.
func isAnswer(err error) bool {
	_, refused := errors.AsType[*wire.Error](err)
	return refused || errors.Is(err, ErrBadReply)
}

// exchange makes one call before the session is served. Other frames are kept for Serve.
func exchange[P, R any](s *Session, method wire.Method, params P, result *R) error {
	id := s.nextID()
	request, err := wire.EncodeRequest(id, method, params)
	if err != nil {
		return err
	}
	if err := s.write(request); err != nil {
		return err
	}
	for held := 0; held < maxEarlyBytes; {
		_, data, err := s.conn.ReadMessage()
		if err != nil {
			return err
		}
		frame, err := wire.ParseFrame(data)
		if err != nil && method == wire.MethodRegister {
			return &Problem{Closed, s.URL + " does not speak the control plane protocol", "check the URL"}
		}
		if err == nil && frame.Method == nil && frame.ID != nil && (*frame.ID == id || *frame.ID == 0 && frame.Error != nil) {
			return decodeReply(frame, result)
		}
		s.early = append(s.early, data)
		held += len(data) + 64
	}
	return fmt.Errorf("the hub sent %d MiB without answering %s", maxEarlyBytes>>20, method)
}

func decodeReply[R any](reply wire.Frame, result *R) error {
	if reply.Error != nil {
		return reply.Error
	}
	if err := wire.Unmarshal(reply.Result, result); err != nil {
		return fmt.Errorf("%w: %w", ErrBadReply, err)
	}
	return nil
}
