// Package talk has what the dashboard, the command line and the hub share about messages and
// follow-ups: whether one can be sent, what it would do, and the words for what became of it.
package talk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"inflight/model"
	"inflight/model/wire"
)

// CheckText returns why text cannot be a message to live work, or nil.
func CheckText(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the message is empty")
	case len(text) > wire.MaxMessageBytes:
		return fmt.Errorf("the message has %d bytes and the limit is %d; shorten it", len(text), wire.MaxMessageBytes)
	}
	return nil
}

// CanSend returns why neither a message nor a follow-up may be sent about row, or nil. With a nil
// row it asks whether any can be. The hub still has the last word.
func CanSend(fleet *model.Fleet, access model.Access, row *wire.Delegation) error {
	if err := fleet.CanWrite(access); err != nil {
		return err
	}
	switch info := access.Info; {
	case fleet.Link().Stock:
		return errors.New("a stock hub cannot carry a message; that needs inflight hub")
	case access.Socket == model.SocketStock:
		return errors.New("a stock runtime cannot send a message; use --operator, or the socket of inflight run")
	case info.MaxDeadlineSecs == 0:
		return errors.New("the hub or the socket's runtime is too old to carry a message; upgrade both")
	case row == nil:
	case row.From != info.Namespace.Agent(info.Name) && !info.Operator:
		return fmt.Errorf("%s lacks the operator grant; set operator = true on its [[agents]] entry in the hub's file", info.Name)
	case OnOlderWorker(fleet, row):
		return fmt.Errorf("%s is a stock worker or an older inflight, which cannot be sent a message", row.To.In(row.Namespace))
	}
	return nil
}

// OnOlderWorker reports whether row is live on a stock worker or an older inflight. Such a worker
// takes no message, and sends no transcript.
func OnOlderWorker(fleet *model.Fleet, row *wire.Delegation) bool {
	return row.State.Live() && slices.ContainsFunc(fleet.Replicas(row.To.In(row.Namespace)), func(a model.Agent) bool {
		return a.Online && a.Registration == row.ServedBy && !slices.Contains(a.Features, wire.FeatureTalk)
	})
}

// WorkerOf names the worker that has the session of an attempt. A follow-up that never left the queue has only a target.
func WorkerOf(row *wire.Delegation) wire.AgentName {
	if row.To == "" && row.Target.Name != nil {
		return *row.Target.Name
	}
	return row.To.In(row.Namespace)
}

// FollowUp returns the request that continues the session of ended work. It has at least the usual
// deadline, since the first may have been too short.
func FollowUp(fleet *model.Fleet, access model.Access, row *wire.Delegation, text string) wire.Request {
	usual, limit := fleet.Deadlines(access)
	return wire.Request{
		Follows: row.Ref, Target: wire.ByName(WorkerOf(row)), Placement: row.Placement, Priority: row.Priority, Budget: row.Budget,
		Prompt: text, DeadlineSecs: min(max(row.DeadlineSecs, usual), limit),
	}
}

// FollowUpID keeps the work's own id, so that the id goes on naming the latest turn of the
// conversation. It is empty, for a new one, if other live work has that id.
func FollowUpID(fleet *model.Fleet, row *wire.Delegation) wire.DelegationID {
	if latest, found := fleet.Find(wire.Ref{ID: row.ID}); found && latest.State.Live() && latest.Ref != row.Ref {
		return ""
	}
	return row.ID
}

// WhyNotResumable says why ended work has no session to continue.
func WhyNotResumable(row *wire.Delegation) string {
	switch {
	case row.To == "":
		return "it never started"
	case row.ErrorKind == wire.ErrorCannotResume:
		return "its agent could not resume the session"
	case row.Phase == "":
		return "its worker did not report a session"
	case row.StopReason == "" && row.State == wire.StateFailed:
		return "it failed before its agent had a session to resume"
	}
	return "its worker has no session that its agent can resume"
}

// Outlook says what would become of a message that was sent to live work now.
func Outlook(row *wire.Delegation) string {
	switch {
	case row.Queued:
		return "It is queued: the message is stored, and follows the prompt when it starts."
	case !row.WorkerAwayUntil.IsZero():
		return "Its worker is away: the message is stored until the worker returns."
	case row.Phase != wire.PhaseWorking && row.Phase != wire.PhaseHeld:
		return "Its agent has yet to start: the message will follow the prompt."
	case !row.Steers:
		return "Its agent takes nothing in mid-turn: the message will be its next turn, before the work ends."
	case row.State == wire.StateHeld:
		return "It is held: its agent gets the message as soon as that is decided."
	}
	return "Its agent gets the message at once, in the middle of its turn."
}

// Status says what has become of a message to row, and completes "the message is".
func Status(row *wire.Delegation, delivery wire.Delivery) string {
	switch delivery {
	case wire.DeliveredInPrompt:
		return "delivered with the prompt"
	case wire.DeliveredInTurn:
		return "delivered in mid-turn"
	case wire.DeliveredAsTurn:
		return "delivered as the next turn"
	case wire.DeliveryFailed:
		if row.State.Live() {
			return "not delivered: its worker cannot take messages"
		}
		return "not delivered: the work ended first"
	case wire.DeliveryUnconfirmed:
		if row.State.Live() {
			return "not known to be delivered: the hub restarted, and had not stored its text"
		}
		return "not known to be delivered: the work ended first"
	case wire.DeliveryStored, wire.DeliveryWaiting:
		return waitingStatus(row, delivery)
	}
	return string(delivery)
}

func waitingStatus(row *wire.Delegation, delivery wire.Delivery) string {
	switch {
	case row.Queued:
		return "stored until the work starts"
	case delivery == wire.DeliveryStored && !row.WorkerAwayUntil.IsZero():
		return "stored until its worker returns"
	case delivery == wire.DeliveryStored:
		return "on its way to the worker"
	case row.Phase != wire.PhaseWorking && row.Phase != wire.PhaseHeld:
		return "waiting for the agent to start"
	case !row.Steers:
		return "waiting for the agent's next turn"
	case row.State == wire.StateHeld:
		return "waiting for the hold to be decided"
	}
	return "waiting for the agent to take it"
}

// AtRest reports whether a message will stay as it is for a while: it is over, or waits for something slow.
func AtRest(row *wire.Delegation, delivery wire.Delivery) bool {
	switch {
	case delivery == wire.DeliveryUnconfirmed: // the worker's last word will tell, if it can come
		return row.Stop != wire.StopRequested || !row.WorkerAwayUntil.IsZero()
	case !delivery.Pending(), row.Queued, !row.WorkerAwayUntil.IsZero():
		return true
	}
	return delivery == wire.DeliveryWaiting && (!row.Steers || row.State == wire.StateHeld)
}
