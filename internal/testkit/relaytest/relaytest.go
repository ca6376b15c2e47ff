// Package relaytest stands between a client and its server on loopback, and fails as networks do.
package relaytest

import (
	"net"
	"sync"
	"testing"
	"time"

	"inflight/internal/testkit"
)

// Direction is one way through a [Relay].
type Direction int

// The directions.
const (
	Requests Direction = iota
	Replies
)

const unlimited = -1

// Relay carries one client's connections to a hub, or any TCP server. It can stall them for a time,
// hold them back until they are released, or cut them.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu        sync.Mutex
	changed   *sync.Cond
	pipes     map[*pipe]bool
	refusesTo time.Time
	holdsNew  bool
}

// pipe is one connection. The relay's lock guards the fields after its two ends.
type pipe struct {
	client, server net.Conn

	allowed   [2]int  // how many more bytes may pass in each direction, or unlimited
	waiting   [2]bool // whether bytes are being held back in each direction
	stalledTo time.Time
	deaf      bool // what the server sends is thrown away
	closed    bool
}

// Start relays to a host and port until the test ends.
func Start(t testing.TB, serverAddress string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	r := &Relay{listener: listener, pipes: map[*pipe]bool{}}
	r.changed = sync.NewCond(&r.mu)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.carry(client, serverAddress)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		r.Cut()
		r.running.Wait()
	})
	return r
}

// Address is the host and port to dial.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// URL is the hub's URL through the relay.
func (r *Relay) URL() string { return "ws://" + r.Address() + "/cp" }

func (r *Relay) carry(client net.Conn, serverAddress string) {
	if r.refusing() {
		client.Close()
		return
	}
	server, err := net.Dial("tcp", serverAddress)
	if err != nil {
		client.Close()
		return
	}
	p := &pipe{client: client, server: server}
	r.edit(func() {
		r.pipes[p], p.stalledTo = true, r.refusesTo // a partition may have begun during the dial
		if !r.holdsNew {
			p.release()
		}
	})
	r.running.Go(func() {
		var replies sync.WaitGroup
		replies.Go(func() { r.pump(p, Replies, server, client) })
		r.pump(p, Requests, client, server)
		replies.Wait()
		r.edit(func() {
			p.close()
			delete(r.pipes, p)
		})
	})
}

// pump copies one way. The end of the stream is held back as a byte is, as on a dead network.
func (r *Relay) pump(p *pipe, way Direction, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		for data := buffer[:n]; len(data) > 0; {
			passed, lost := r.admit(p, way, len(data))
			if !lost {
				_, _ = to.Write(data[:passed]) // the other pump sees a dead peer
			}
			data = data[passed:]
		}
		if tcp, ok := to.(*net.TCPConn); ok && err != nil {
			r.admit(p, way, 1)
			_ = tcp.CloseWrite()
			return
		}
	}
}

// admit waits until some of n bytes may pass. It returns how many, and whether they are lost on the way.
func (r *Relay) admit(p *pipe, way Direction, n int) (passed int, lost bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !p.closed && (p.allowed[way] == 0 || p.stalled()) {
		p.waiting[way] = true
		r.changed.Wait()
	}
	p.waiting[way] = false
	if p.allowed[way] > 0 {
		n = min(n, p.allowed[way])
		p.allowed[way] -= n
	}
	return n, p.deaf && way == Replies
}

func (p *pipe) stalled() bool { return time.Now().Before(p.stalledTo) }

func (p *pipe) release() { p.allowed = [2]int{unlimited, unlimited} }

func (p *pipe) close() {
	p.closed = true
	p.client.Close()
	p.server.Close()
}

// edit makes a change under the lock, and has each waiting pump look again.
func (r *Relay) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.changed.Broadcast()
}

func (r *Relay) each(do func(*pipe)) {
	r.edit(func() {
		for p := range r.pipes {
			do(p)
		}
	})
}

// Stall freezes the open connections for a while, or leaves them frozen for longer. New ones flow.
func (r *Relay) Stall(length time.Duration) {
	until := time.Now().Add(length)
	r.each(func(p *pipe) {
		if until.After(p.stalledTo) {
			p.stalledTo = until
		}
	})
	r.wakePumpsAfter(length)
}

func (r *Relay) wakePumpsAfter(length time.Duration) {
	time.AfterFunc(length, func() { r.edit(func() {}) })
}

// Stalled reports whether a stall or a partition is still going on.
func (r *Relay) Stalled() (some bool) {
	r.each(func(p *pipe) { some = some || p.stalled() })
	return some || r.refusing()
}

// Cut closes both ends of the open connections.
func (r *Relay) Cut() { r.each((*pipe).close) }

// Partition stalls the open connections for a while, and takes no new ones meanwhile. A length of 0 ends it.
func (r *Relay) Partition(length time.Duration) {
	until := time.Now().Add(length)
	r.edit(func() { r.refusesTo = until })
	r.each(func(p *pipe) { p.stalledTo = until })
	r.wakePumpsAfter(length)
}

func (r *Relay) refusing() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.refusesTo)
}

// Swallow loses what either side sends for a while, and then cuts the link.
func (r *Relay) Swallow(length time.Duration) {
	r.Stall(2 * length)
	time.Sleep(length)
	r.Cut()
}

// LoseAnswers lets the server act on what the open connections send, and loses all that it says.
func (r *Relay) LoseAnswers() { r.each(func(p *pipe) { p.deaf = true }) }

// SwallowAnswers loses answers for a while, and then cuts the link.
func (r *Relay) SwallowAnswers(length time.Duration) {
	r.LoseAnswers()
	time.Sleep(length)
	r.Cut()
}

// CutClients closes the clients' ends. The server's ends stay open, and silent, for a while, and
// after that for as long as requests are held.
func (r *Relay) CutClients(length time.Duration) {
	r.Stall(length)
	r.each(func(p *pipe) { p.client.Close() })
}

// Hold lets each open connection pass so many more bytes one way, and holds back the rest.
func (r *Relay) Hold(way Direction, after int) { r.each(func(p *pipe) { p.allowed[way] = after }) }

// HoldAll holds everything back. Unlike [Relay.Partition], it takes new connections and holds them too.
func (r *Relay) HoldAll() {
	r.edit(func() { r.holdsNew = true })
	r.each(func(p *pipe) { p.allowed = [2]int{} })
}

// Holding reports whether any bytes are being held back.
func (r *Relay) Holding(way Direction) (some bool) {
	r.each(func(p *pipe) { some = some || p.waiting[way] })
	return some
}

// Release ends every hold, and lets through what was held back.
func (r *Relay) Release() {
	r.edit(func() { r.holdsNew = false })
	r.each((*pipe).release)
}
