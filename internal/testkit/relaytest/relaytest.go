// Package relaytest stands between a client and its server on loopback, and fails as networks do.
package relaytest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Relay carries one client's connections to a hub, or any TCP server, and can stall or cut them.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu        sync.Mutex
	pipes     map[*pipe]bool
	refusesTo time.Time
}

type pipe struct {
	client, hub net.Conn
	stalledTo   atomic.Pointer[time.Time]
	deaf        atomic.Bool // what the hub sends is thrown away
	closed      chan struct{}
	close       func()
}

// Start relays to a host and port until the test ends.
func Start(t testing.TB, hubAddress string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{listener: listener, pipes: map[*pipe]bool{}}
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.carry(client, hubAddress)
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		<-accepting
		r.Cut()
		r.running.Wait()
	})
	return r
}

// Address is the host and port to dial.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// URL is the hub's URL through the relay.
func (r *Relay) URL() string { return "ws://" + r.Address() + "/cp" }

func (r *Relay) carry(client net.Conn, hubAddress string) {
	if r.refusing() {
		client.Close()
		return
	}
	hub, err := net.Dial("tcp", hubAddress)
	if err != nil {
		client.Close()
		return
	}
	p := &pipe{client: client, hub: hub, closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() {
		close(p.closed)
		client.Close()
		hub.Close()
	})
	r.mu.Lock()
	r.pipes[p] = true
	r.mu.Unlock()
	r.running.Go(func() {
		var both sync.WaitGroup
		both.Go(func() { p.pump(client, hub) })
		p.pump(hub, client)
		both.Wait()
		p.close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.pipes, p)
	})
}

// pump copies one way. A stall holds back the end of the stream too, as a dead network does.
func (p *pipe) pump(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if until := p.stalledTo.Load(); until != nil && time.Now().Before(*until) {
			select {
			case <-time.After(time.Until(*until)):
			case <-p.closed:
			}
		}
		if from == p.client || !p.deaf.Load() {
			_, _ = to.Write(buffer[:n]) // the other pump sees a dead peer
		}
		if err != nil {
			if tcp, ok := to.(*net.TCPConn); ok {
				_ = tcp.CloseWrite()
			}
			return
		}
	}
}

func (r *Relay) each(do func(*pipe)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p := range r.pipes {
		do(p)
	}
}

// Stall freezes the open connections for a while. New ones flow.
func (r *Relay) Stall(length time.Duration) {
	until := time.Now().Add(length)
	r.each(func(p *pipe) { p.stalledTo.Store(&until) })
}

// Stalled reports whether a stall or a partition is still going on.
func (r *Relay) Stalled() (some bool) {
	r.each(func(p *pipe) {
		until := p.stalledTo.Load()
		some = some || until != nil && time.Now().Before(*until)
	})
	return some || r.refusing()
}

// Cut closes both ends of the open connections.
func (r *Relay) Cut() { r.each(func(p *pipe) { p.close() }) }

// Partition stalls the open connections for a while, and takes no new ones meanwhile. A length of 0 ends it.
func (r *Relay) Partition(length time.Duration) {
	r.mu.Lock()
	r.refusesTo = time.Now().Add(length)
	r.mu.Unlock()
	r.Stall(length)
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

// LoseAnswers lets the hub act on what the open connections send, and loses all that it says.
func (r *Relay) LoseAnswers() { r.each(func(p *pipe) { p.deaf.Store(true) }) }

// SwallowAnswers loses answers for a while, and then cuts the link.
func (r *Relay) SwallowAnswers(length time.Duration) {
	r.LoseAnswers()
	time.Sleep(length)
	r.Cut()
}

// CutClients closes the clients' ends. The hub's ends stay open, and silent, for a while.
func (r *Relay) CutClients(length time.Duration) {
	r.Stall(length)
	r.each(func(p *pipe) { p.client.Close() })
}
