package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"inflight/internal/text"
	"inflight/model/wire"
)

// SocketKind says what answers on the socket that writes go through.
type SocketKind string

// The kinds of socket. The zero kind is none.
const (
	SocketNone  SocketKind = ""
	SocketStock SocketKind = "stock"
	SocketOurs  SocketKind = "inflight"
)

// Access is what a socket turned out to be.
type Access struct {
	Socket  SocketKind
	Info    wire.InfoReply      // of our socket
	Roster  []wire.ListedAgent  // of a stock socket: the only clue to which hub it is on; nil when unknown
	Saved   []wire.DelegationID // spawned through it by this user, with a handle still saved
	Problem string              // why it cannot be used, with the fix
}

// Spawned is a delegation that a socket has started.
type Spawned struct {
	Ref        wire.Ref // a stock socket tells only the id; see [Fleet.Find]
	Handle     wire.Handle
	AssignedTo wire.AgentID
}

// CanWrite returns why nothing may be sent through the socket while this fleet is on screen, or nil.
// Like [Fleet.CanSpawn] and [Fleet.CanAct], its error names the fix and may hold remote text.
func (f *Fleet) CanWrite(a Access) error {
	switch info := a.Info; {
	case a.Problem != "":
		return errors.New(a.Problem)
	case a.Socket == SocketNone:
		return errors.New("read-only: there is no socket to write through; give --socket, or --operator with a primary's key")
	case !f.synced:
		return errors.New("not connected to the hub yet")
	case a.Socket == SocketStock:
		if len(a.Roster) > 0 && !slices.ContainsFunc(a.Roster, func(l wire.ListedAgent) bool { return f.connected(l.Name, l.InstanceID) }) {
			return errors.New("the socket's runtime sees none of the agents on screen, so it is on another hub or namespace; check --socket")
		}
	case info.Namespace != f.link.Namespace:
		return fmt.Errorf("the socket's runtime is in namespace %s, not %s; check --socket", info.Namespace, f.link.Namespace)
	case !info.Connected:
		return fmt.Errorf("the socket's runtime is not connected to its hub: %s", cmp.Or(info.Problem, "it is still dialling"))
	case info.Boot != f.link.Boot, f.link.Stock && !f.connected(info.Name, info.InstanceID):
		return fmt.Errorf("the socket's runtime is on another hub (%s) than the one on screen, or the hub has just restarted; check --socket", info.URL)
	case info.Type != wire.Primary:
		return fmt.Errorf("the socket belongs to the %s %s; give a primary's socket", info.Type, info.Name)
	}
	return nil
}

func (f *Fleet) connected(name wire.AgentName, instance wire.InstanceID) bool {
	return f.stockAgent(name, instance, nil) != noSlot
}

// CanSpawn returns why the request cannot be sent, or nil. Whether a worker will take it is for
// [Fleet.Candidates]. The zero request asks whether anything can be spawned.
func (f *Fleet) CanSpawn(a Access, r wire.Request) error {
	if err := f.CanWrite(a); err != nil {
		return err
	}
	maxPrompt := min(cmp.Or(f.status.MaxPromptBytes, wire.MaxPromptBytes), wire.MaxPromptBytes)
	_, maxDeadline := f.Deadlines(a)
	switch placed := r.Placement != (wire.Placement{}); {
	case placed && f.link.Stock:
		return errors.New("a stock hub would drop the profile and the location; leave them empty, or run inflight hub")
	case placed && a.Socket == SocketStock:
		return errors.New("a stock runtime would drop the profile and the location; leave them empty, or use the socket of inflight run")
	case r.Priority != 0 && !f.durable(a):
		return errors.New("a priority needs a hub and a runtime that have a queue; leave it out, or upgrade them")
	case r.Budget != (wire.Budget{}) && !a.Info.TakesBudgets:
		return errors.New("this hub or runtime would drop the budget; leave it out, or upgrade them")
	case len(r.Prompt) > maxPrompt:
		return fmt.Errorf("the prompt has %d bytes and the limit is %d; shorten it", len(r.Prompt), maxPrompt)
	case r.DeadlineSecs > maxDeadline:
		return fmt.Errorf("the deadline may be at most %d seconds", maxDeadline)
	}
	return nil
}

// durable reports whether both the socket's runtime and the hub know of queues and long deadlines.
func (f *Fleet) durable(a Access) bool {
	return a.Socket == SocketOurs && !f.link.Stock && a.Info.MaxDeadlineSecs > 0
}

// Deadlines returns, in seconds, the deadline that new work starts from and the most that it may ask for.
func (f *Fleet) Deadlines(a Access) (usual, limit uint64) {
	limit = cmp.Or(f.status.MaxDeadlineSecs, wire.MaxDeadlineSecs)
	if !f.durable(a) {
		limit = min(limit, wire.MaxDeadlineSecs)
	}
	return min(cmp.Or(f.status.DefaultDeadlineSecs, wire.DefaultDeadlineSecs), limit), limit
}

// CanDetach returns why work spawned through the socket cannot belong to the fleet, or nil.
func (f *Fleet) CanDetach(a Access) error {
	switch {
	case f.link.Stock:
		return errors.New("a stock hub cannot detach work; that needs inflight hub")
	case !f.durable(a):
		return errors.New("the hub or the socket's runtime is too old to detach work; upgrade both")
	case f.status.MetadataOnly:
		return errors.New("this namespace is metadata_only, so the hub may not store the prompt of detached work")
	case f.status.History.Error != "":
		return errors.New("the hub is not durable at present: " + f.status.History.Error)
	case f.status.MaxQueued == 0:
		return errors.New("this hub takes no detached work; see max_queued_delegations and [history] in its file")
	}
	return nil
}

// CanAct returns why the act cannot be done, or nil. The hub still has the last word, and has the
// only word on a target that has no row. An act with only its Kind asks whether any such is possible.
func (f *Fleet) CanAct(a Access, act wire.Act) error {
	if err := f.CanWrite(a); err != nil {
		return err
	}
	_, row := f.delegations.find(act.Ref)
	if row != nil {
		if err := tooLate(row, act); err != nil {
			return err
		}
	} else if HubRef(act.Ref) != act.Ref { // only this fleet gives such a name, and it drops no live row
		return fmt.Errorf("%s has already ended", act.Ref.Label())
	}
	cordon := act.Kind == wire.ActCordon || act.Kind == wire.ActUncordon
	others := row != nil && row.From != a.Info.Namespace.Agent(a.Info.Name)
	switch {
	case act.Kind != wire.ActCancel && f.link.Stock:
		return fmt.Errorf("a stock hub cannot %s; that needs inflight hub", act.Kind)
	case act.Kind != wire.ActCancel && a.Socket == SocketStock:
		return fmt.Errorf("a stock runtime cannot %s; use --operator, or the socket of inflight run", act.Kind)
	case a.Socket == SocketStock:
		if act.Ref != (wire.Ref{}) && !slices.Contains(a.Saved, act.Ref.ID) {
			return errors.New("a stock runtime can cancel only what this user's dashboard spawned through it; --operator on inflight hub can cancel anything")
		}
	case row != nil && f.link.Stock && f.link.State != LinkLive:
		return fmt.Errorf("the hub is out of sight and may have restarted, and a stock hub would then give %s to other work; wait until the link is live", row.Label())
	case others && f.link.Stock:
		return fmt.Errorf("on a stock hub only its initiator, %s, can cancel it; use that runtime's socket, or run inflight hub", row.From.In(row.Namespace))
	case (others || cordon) && !a.Info.Operator:
		return fmt.Errorf("%s lacks the operator grant; set operator = true on its [[agents]] entry in the hub's file", a.Info.Name)
	}
	return nil
}

func tooLate(row *Delegation, act wire.Act) error {
	switch by := row.CancelledBy; {
	case row.State == wire.StateCancelled && by.By != "":
		by.By, by.Reason = wire.AgentID(by.By.In(row.Namespace)), wire.Headline(by.Reason)
		return fmt.Errorf("%s was already cancelled by %s", row.Label(), text.Actor(by))
	case !row.State.Live():
		return fmt.Errorf("%s has already ended: %s", row.Label(), row.State)
	case act.Kind != wire.ActApprove && act.Kind != wire.ActDeny:
		return nil
	case row.State != wire.StateHeld:
		return fmt.Errorf("%s is not held for a decision", row.Label())
	case act.Request != "" && act.Request != row.Request:
		return fmt.Errorf("request %s has been decided; %s now asks %s", act.Request, row.Label(), row.Request)
	case act.Request == "" || act.Kind == wire.ActDeny:
	case row.Asking && act.Answer == nil:
		return fmt.Errorf("request %s is a question; use inflight answer, or deny it", row.Request)
	case !row.Asking && act.Answer != nil:
		return fmt.Errorf("request %s asks for a permission, not an answer; approve or deny it", row.Request)
	}
	return nil
}
