package pgtest

import (
	"net"
	"sync"

	"inflight/internal/testkit"
)

// Direction is one way through a [Relay].
type Direction int

// The directions.
const (
	Requests Direction = iota
	Replies
)

// Relay carries connections to a server, and can hold their bytes back as a broken network does.
type Relay struct {
	Address string
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	links   map[*link]bool
	dark    bool // new connections are held too
}

type link struct {
	client, server net.Conn
	// allowed is how many more bytes may pass each way; it is negative for no limit.
	allowed [2]int
	waiting [2]bool
}

// NewRelay starts a relay to a server's address.
func NewRelay(t T, to string) *Relay {
	listener := testkit.Value(net.Listen("tcp", "127.0.0.1:0"))
	r := &Relay{Address: listener.Addr().String(), links: map[*link]bool{}}
	r.changed = sync.NewCond(&r.mu)
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.carry(client, to)
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		<-accepted
		r.each(func(l *link) { l.client.Close(); l.server.Close() })
		r.Release()
		r.running.Wait()
	})
	return r
}

func (r *Relay) carry(client net.Conn, to string) {
	server, err := net.Dial("tcp", to)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server, allowed: [2]int{-1, -1}}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.links[l] = true; r.dark {
		l.allowed = [2]int{}
	}
	r.running.Go(func() { r.pump(l, Replies, server, client) })
	r.running.Go(func() {
		r.pump(l, Requests, client, server)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.links, l)
		l.allowed[Replies] = -1
		r.changed.Broadcast()
	})
}

// pump holds back the end of a stream too.
func (r *Relay) pump(l *link, way Direction, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		for data := buffer[:n]; len(data) > 0; {
			passed := r.admit(l, way, len(data))
			_, _ = to.Write(data[:passed]) // the other pump sees a dead peer
			data = data[passed:]
		}
		if tcp, ok := to.(*net.TCPConn); ok && err != nil {
			r.admit(l, way, 1)
			_ = tcp.CloseWrite()
			if way == Replies {
				from.Close()
				to.Close()
			}
			return
		}
	}
}

// admit waits until some of n bytes may pass, and returns how many.
func (r *Relay) admit(l *link, way Direction, n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l.allowed[way] == 0 {
		l.waiting[way] = true
		r.changed.Wait()
	}
	if l.waiting[way] = false; l.allowed[way] > 0 {
		n = min(n, l.allowed[way])
		l.allowed[way] -= n
	}
	return n
}

func (r *Relay) each(do func(*link)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		do(l)
	}
	r.changed.Broadcast()
}

// Hold lets each open connection pass so many more bytes one way, and holds back the rest.
func (r *Relay) Hold(way Direction, after int) { r.each(func(l *link) { l.allowed[way] = after }) }

// Holding reports whether any bytes are being held back.
func (r *Relay) Holding(way Direction) (some bool) {
	r.each(func(l *link) { some = some || l.waiting[way] })
	return some
}

// Partition holds everything back, on new connections too.
func (r *Relay) Partition() {
	r.mu.Lock()
	r.dark = true
	r.mu.Unlock()
	r.each(func(l *link) { l.allowed = [2]int{} })
}

// DropClients closes the clients' ends. The server learns of it only when requests may pass.
func (r *Relay) DropClients() { r.each(func(l *link) { l.client.Close() }) }

// Release lets everything pass, including what was held back.
func (r *Relay) Release() {
	r.mu.Lock()
	r.dark = false
	r.mu.Unlock()
	r.each(func(l *link) { l.allowed = [2]int{-1, -1} })
}
