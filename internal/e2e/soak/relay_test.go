package soak

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// relay carries one client's connections to the hub, and can stall or cut them.
type relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu    sync.Mutex
	pipes map[*pipe]bool
}

type pipe struct {
	client, hub net.Conn
	stalledTo   atomic.Pointer[time.Time]
	closed      chan struct{}
	close       func()
}

func startRelay(t *testing.T, hubAddress string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{listener: listener, pipes: map[*pipe]bool{}}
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
		r.cut()
		r.running.Wait()
	})
	return r
}

func (r *relay) url() string { return "ws://" + r.listener.Addr().String() + "/cp" }

func (r *relay) carry(client net.Conn, hubAddress string) {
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
		_, _ = to.Write(buffer[:n]) // the other pump sees a dead peer
		if err != nil {
			if tcp, ok := to.(*net.TCPConn); ok {
				_ = tcp.CloseWrite()
			}
			return
		}
	}
}

func (r *relay) each(do func(*pipe)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p := range r.pipes {
		do(p)
	}
}

// stall freezes the open connections for a while. New ones flow.
func (r *relay) stall(length time.Duration) {
	until := time.Now().Add(length)
	r.each(func(p *pipe) { p.stalledTo.Store(&until) })
}

func (r *relay) stalled() (some bool) {
	r.each(func(p *pipe) {
		until := p.stalledTo.Load()
		some = some || until != nil && time.Now().Before(*until)
	})
	return some
}

func (r *relay) cut() { r.each(func(p *pipe) { p.close() }) }
