package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

const (
	maxRecalled = 32 // whole requests, which are never written to disk
	// A handle outlives its deadline by this much, for a hub that is slow to end the work.
	handleGrace = 10 * time.Minute
)

var errCancelledHere = errors.New("cancelled through this operator")

// stockMemory makes up for what a stock runtime does not keep: which handle an id has, what was
// asked, and that a cancel is an ending.
type stockMemory struct {
	socket string // absolute

	mu      sync.Mutex
	handles handleStore
	recent  []wire.SpawnOp
	waiters map[*context.CancelCauseFunc]wire.Handle
}

func newStockMemory(socket, file string) *stockMemory {
	return &stockMemory{socket: socket, handles: handleStore{path: file}, waiters: map[*context.CancelCauseFunc]wire.Handle{}}
}

func (m *stockMemory) spawned(op wire.SpawnOp, handle wire.Handle) {
	expires := time.Now().Add(time.Duration(op.DeadlineSecs)*time.Second + handleGrace).Truncate(time.Second)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handles.put(savedHandle{Socket: m.socket, ID: op.DelegationID, Handle: handle, Expires: wire.At(expires)})
	if m.recent = append(m.recent, op); len(m.recent) > maxRecalled {
		m.recent = slices.Delete(m.recent, 0, 1)
	}
}

// saved returns this socket's handles, from every dashboard of this user.
func (m *stockMemory) saved() []savedHandle {
	m.mu.Lock()
	defer m.mu.Unlock()
	all, _ := m.handles.all()
	return slices.DeleteFunc(all, func(h savedHandle) bool { return h.Socket != m.socket })
}

func (m *stockMemory) ids() (ids []wire.DelegationID) {
	for _, h := range m.saved() {
		ids = append(ids, h.ID)
	}
	return ids
}

func (m *stockMemory) find(id wire.DelegationID) (savedHandle, bool) {
	for _, h := range m.saved() {
		if h.ID == id {
			return h, true
		}
	}
	return savedHandle{}, false
}

func (m *stockMemory) problem() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, err := m.handles.all()
	return cmp.Or(err, m.handles.writeErr)
}

func (m *stockMemory) act(ctx context.Context, conn *socket.Conn, act wire.Act) error {
	if act.Kind != wire.ActCancel {
		return fmt.Errorf("a stock runtime cannot %s\nFix: use --operator, or the socket of an `inflight run`", act.Kind)
	}
	saved, found := m.find(act.Ref.ID)
	switch {
	case !found:
		return errors.Join(fmt.Errorf("a stock runtime cancels only by handle, and none is saved for %s\n"+
			"Fix: cancel it where it was spawned, or use --operator on `inflight hub`", act.Ref.ID), m.problem())
	case saved.Cancelled:
		return fmt.Errorf("%s has already ended: %s", saved.ID, wire.Cancelled)
	case act.DryRun:
		outcome, err := check(ctx, conn, saved)
		if outcome != nil {
			return fmt.Errorf("%s has already ended: %s", saved.ID, outcome.Status)
		}
		return err
	}
	op := wire.CancelOp{Handle: saved.Handle, Reason: cmp.Or(act.Reason, "cancelled by operator")}
	if _, err := socket.Ask[wire.CancelledReply](ctx, conn, op); err != nil {
		return err
	}
	saved.Cancelled = true
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handles.put(saved)
	for wake, handle := range m.waiters {
		if handle == saved.Handle {
			(*wake)(errCancelledHere)
		}
	}
	return nil
}

// check returns nil while the work runs.
func check(ctx context.Context, conn *socket.Conn, saved savedHandle) (*wire.Outcome, error) {
	if saved.Cancelled {
		return &wire.Outcome{Status: wire.Cancelled}, nil
	}
	reply, err := conn.Call(ctx, wire.CheckOp{Handle: saved.Handle})
	if ended, ok := reply.(wire.TerminalReply); ok {
		return &ended.Outcome, nil
	}
	return nil, err
}

// await also ends at our own cancel, after which a stock runtime would keep it waiting.
func (m *stockMemory) await(ctx context.Context, conn *socket.Conn, handle wire.Handle) (wire.Outcome, error) {
	ctx, wake := context.WithCancelCause(ctx)
	m.mu.Lock()
	m.waiters[&wake] = handle
	m.mu.Unlock()
	defer func() {
		wake(nil)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.waiters, &wake)
	}()
	if slices.ContainsFunc(m.saved(), func(h savedHandle) bool { return h.Handle == handle && h.Cancelled }) {
		return wire.Outcome{Status: wire.Cancelled}, nil
	}
	reply, err := socket.Ask[wire.TerminalReply](ctx, conn, wire.AwaitOp{Handle: handle})
	if errors.Is(err, errCancelledHere) {
		return wire.Outcome{Status: wire.Cancelled}, nil
	}
	return reply.Outcome, err
}

func (m *stockMemory) recall(ctx context.Context, conn *socket.Conn, id wire.DelegationID) (whole wire.Whole, err error) {
	m.mu.Lock()
	i := slices.IndexFunc(m.recent, func(op wire.SpawnOp) bool { return op.DelegationID == id })
	if i >= 0 {
		whole.Request = m.recent[i].Request
	}
	m.mu.Unlock()
	saved, found := m.find(id)
	if i < 0 || !found {
		return wire.Whole{}, fmt.Errorf("a stock runtime keeps no prompts, and %s is not among this dashboard's latest spawns\n"+
			"Fix: use --operator on `inflight hub`, which keeps them", id)
	}
	whole.Outcome, err = check(ctx, conn, saved)
	return whole, err
}
