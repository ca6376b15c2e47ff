package load

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/model/wire"
)

const (
	primaries         = 8
	window            = 64 // delegations on their way at once
	heartbeatInterval = 15 * time.Second
	dashboardName     = "dashboard"
)

var resultTail = `,"status":"completed","result":"` + strings.Repeat("All tests pass. ", 16) + `"}`

// setup describes a hub and who connects to it.
type setup struct {
	command   []string
	workers   int
	live      int // delegations that workers keep open; each new one then ends the oldest
	dashboard bool
	quickAcks bool
}

// crowd is a hub with simulated agents connected. Workers answer at once.
type crowd struct {
	setup
	t     testing.TB
	fleet *bintest.Fleet
	hub   *bintest.Hub
	peers []*peer // primaries, and then workers
	ctx   context.Context
	fail  context.CancelCauseFunc
	room  chan struct{} // a token for each delegation that may be sent
	sent  int

	mu   sync.Mutex
	open []assignment // oldest first
}

type assignment struct {
	worker *peer
	result []byte
}

func (s setup) identities() []bintest.Identity {
	var all []bintest.Identity
	add := func(role wire.AgentType, count int) {
		for i := range count {
			all = append(all, bintest.Identity{Name: wire.AgentName(fmt.Sprintf("%s-%d", role, i)), Type: role})
		}
	}
	add(wire.Primary, primaries)
	add(wire.Worker, s.workers)
	return all
}

func gather(t testing.TB, s setup) *crowd {
	t.Helper()
	c := &crowd{setup: s, t: t, fleet: bintest.New(t), room: make(chan struct{}, window)}
	settings := fmt.Sprintf("max_inflight_delegations = %[1]d\ndefault_max_delegated_sessions_cap = %[1]d\n", s.live+2*window)
	identities := s.identities()
	c.peers = make([]*peer, len(identities))
	if s.dashboard {
		identities = append(identities, bintest.Identity{Name: dashboardName, Type: wire.Observer})
	}
	c.hub = c.fleet.StartHub(bintest.HubOptions{Command: s.command, Identities: identities, TOML: settings})
	c.ctx, c.fail = context.WithCancelCause(context.Background())
	t.Cleanup(c.disperse)
	c.connectAll(identities[:len(c.peers)])
	go c.heartbeat()
	for range window {
		c.room <- struct{}{}
	}
	c.drive(plan{count: s.live})
	return c
}

func (c *crowd) connectAll(identities []bintest.Identity) {
	var group errgroup.Group
	group.SetLimit(8)
	for i, identity := range identities {
		identity = c.hub.Identity(identity.Name)
		group.Go(func() (err error) {
			slots := 0
			if identity.Type == wire.Worker {
				slots = c.live/c.workers + 1 + window
			}
			c.peers[i], err = c.connect(identity, slots)
			return err
		})
	}
	testkit.Must(c.t, group.Wait())
	for _, p := range c.peers {
		go c.listen(p)
	}
}

func (c *crowd) disperse() {
	c.fail(nil)
	c.hub.Kill()
	for _, p := range c.peers {
		if p != nil {
			p.conn.Close()
		}
	}
}

func (c *crowd) listen(p *peer) {
	for {
		frame, err := p.read()
		if err != nil {
			c.fail(fmt.Errorf("%s lost its connection: %w", p.name, err))
			return
		}
		c.answer(p, frame)
	}
}

func (c *crowd) answer(p *peer, frame []byte) {
	switch method := member(frame, `"method"`); {
	case string(method) == `"cp/delegate"`:
		p.acknowledge(frame)
		c.serve(p, frame)
	case string(method) == `"cp/delegate_result"` && string(member(frame, `"status"`)) == `"completed"`:
		p.acknowledge(frame)
		c.room <- struct{}{}
	case method != nil || member(frame, `"error"`) != nil:
		c.fail(fmt.Errorf("%s got %.300s", p.name, frame))
	}
}

func (c *crowd) serve(worker *peer, frame []byte) {
	result := append(append(make([]byte, 0, 384), `{"delegation_id":`...), member(frame, `"delegation_id"`)...)
	result = append(append(append(result, `,"admission":`...), member(frame, `"admission"`)...), resultTail...)
	c.mu.Lock()
	c.open = append(c.open, assignment{worker, result})
	if len(c.open) <= c.live {
		c.mu.Unlock()
		c.room <- struct{}{}
		return
	}
	oldest := c.open[0]
	c.open = c.open[1:]
	c.mu.Unlock()
	oldest.worker.call("cp/delegate_result", oldest.result)
}

// heartbeat spreads the peers' heartbeats evenly over the interval, as in a fleet that started over time.
func (c *crowd) heartbeat() {
	start, tick := time.Now(), time.NewTicker(20*time.Millisecond)
	defer tick.Stop()
	for sent := 0; c.ctx.Err() == nil; <-tick.C {
		for due := int(time.Since(start) * time.Duration(len(c.peers)) / heartbeatInterval); sent < due; sent++ {
			c.peers[sent%len(c.peers)].call("cp/heartbeat", []byte(`{"instance_id":"load"}`))
		}
	}
}
