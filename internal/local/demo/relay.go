package demo

import (
	"context"
	"io"
	"net"
	"sync"
)

// relay carries one worker's TCP connections to the hub, so that the demo can cut them as a network
// would. Neither end is told: what the dashboard then shows is their own doing.
type relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu   sync.Mutex
	up   context.Context // ends when the link is cut
	drop context.CancelFunc
}

// listenForRelay binds a port on loopback. Connections wait there until [relay.forwardTo].
func listenForRelay() (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener}
	r.restore()
	return r, nil
}

func (r *relay) url() string { return "ws://" + r.listener.Addr().String() + "/cp" }

func (r *relay) forwardTo(hubAddress string) {
	r.running.Go(func() {
		for {
			worker, err := r.listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.carry(worker, hubAddress) })
		}
	})
}

// carry copies both ways until either end closes, or the link is cut.
func (r *relay) carry(worker net.Conn, hubAddress string) {
	defer worker.Close()
	r.mu.Lock()
	open, end := context.WithCancel(r.up)
	r.mu.Unlock()
	defer end()
	hub, err := new(net.Dialer).DialContext(open, "tcp", hubAddress)
	if err != nil {
		return
	}
	defer hub.Close()
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // both ends learn of any error from the close
		end()
	}
	r.running.Go(func() { pump(hub, worker) })
	r.running.Go(func() { pump(worker, hub) })
	<-open.Done()
}

// cut closes the open connections, and every new one until [relay.restore].
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop()
}

func (r *relay) restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.up == nil || r.up.Err() != nil {
		r.up, r.drop = context.WithCancel(context.Background())
	}
}

func (r *relay) close() {
	_ = r.listener.Close()
	r.cut()
	r.running.Wait()
}
