package work

import (
	"errors"
	"slices"
	"time"

	"inflight/internal/rules/hold"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// This file is the life of an operator's message. The hub keeps its whole text until the worker
// reports having it, and sends it again on each return until then; the worker ignores a repeat.

const (
	maxMessages            = 32 // the latest, in a record
	maxMessageExcerptBytes = 2048
)

// Send stores a message for live work, and forwards it if the work has a worker.
func (m *Machine) Send(now time.Time, from wire.Actor, operator bool, send *wire.Send) (wire.Message, *wire.Error) {
	defer m.begin(now)()
	e, refusal := m.target(send.Ref, from.By, operator, "send a message to")
	if refusal == nil {
		refusal = m.checkMessage(e)
	}
	if refusal != nil {
		return wire.Message{}, refusal
	}
	message := wire.Message{
		Receipt: wire.Receipt{ID: e.LastMessage.ID + 1, Delivery: wire.DeliveryStored}, Actor: from,
		Text: wire.Truncate(send.Text, min(m.rules.ExcerptBytes, maxMessageExcerptBytes)), TextBytes: len(send.Text),
	}
	forwarded := peerwire.Forwarded{Attempt: e.Attempt(), Message: message.ID, Text: send.Text, Actor: from}
	e.setMessages(appendKeepingLast(e.Messages, message, maxMessages))
	e.Custody.Messages = appendKeepingLast(e.Custody.Messages, forwarded, peerwire.MaxWaitingMessages)
	m.forward(e, forwarded)
	m.changed(e, urgently)
	return message, nil
}

func (m *Machine) checkMessage(e *entry) *wire.Error {
	pending := 0
	for _, message := range e.Messages {
		if message.Delivery.Pending() {
			pending++
		}
	}
	switch absent := e.worker == nil || e.worker.away(); {
	case !e.State.Live():
		return e.alreadyEnded()
	case pending >= peerwire.MaxWaitingMessages:
		return wire.Errorf(wire.CodeSaturated, "%s already has %d messages that its agent has yet to take", e.Label(), pending)
	case absent && m.rules.MetadataOnly:
		return wire.Errorf(wire.CodePolicyDenied, "%s is metadata_only, so a message cannot be stored while the worker of %s is away", m.Namespace, e.Label())
	case absent:
	case !e.worker.has(wire.FeatureTalk):
		return wire.Errorf(wire.CodePolicyDenied, "%s cannot be sent a message: it is a stock worker or an older inflight, without the feature %q", e.To, wire.FeatureTalk)
	case !m.Host.HasRoom(e.worker.row.Registration, 0):
		return wire.Errorf(wire.CodeTargetDisconnected, "%s is not reading its connection", e.To)
	}
	return nil
}

func (m *Machine) forward(e *entry, messages ...peerwire.Forwarded) {
	if e.worker == nil || !e.worker.has(wire.FeatureTalk) {
		return
	}
	for _, message := range messages {
		m.send(e.worker, Outgoing{Kind: Call, Frame: encodeCall(m.NextCall(), peerwire.MethodMessage, message)})
	}
}

// checkAnswer keeps an approval from passing for an answer, and an answer for an approval.
func checkAnswer(e *entry, act *wire.Act) *wire.Error {
	var flaw error
	switch answers := e.Asking && act.Kind == wire.ActApprove; {
	case answers && act.Answer == nil:
		flaw = errors.New(`it is a question; answer it with a current inflight's "answer", or deny it`)
	case answers:
		flaw = hold.CheckAnswer(e.Hold.Form, *act.Answer)
	case act.Answer != nil:
		flaw = errors.New("only the approval of a question takes an answer")
	}
	if flaw != nil {
		return wire.Errorf(wire.CodeInvalidParams, "request %s of %s: %s", act.Request, e.Label(), wire.Clip(flaw.Error(), maxReasonBytes))
	}
	return nil
}

// noteConversation takes what a report says of talk. A receipt counts after the ending too, since
// a cancel may have crossed the delivery.
func (m *Machine) noteConversation(e *entry, report *wire.Report) {
	said := report.Conversation
	e.Steers = said.Steers
	if said.Session.ID != "" && e.ErrorKind != wire.ErrorCannotResume {
		e.Custody.Session, e.Resumable = said.Session, true
	}
	if len(e.Messages) == 0 {
		return
	}
	messages := slices.Clone(e.Messages)
	for _, receipt := range said.Receipts {
		i := slices.IndexFunc(messages, func(m wire.Message) bool { return m.ID == receipt.ID })
		if i < 0 || messages[i].Delivery.Delivered() {
			continue
		}
		if receipt.Delivery.Delivered() {
			messages[i].Receipt = receipt
		} else if e.State.Live() {
			messages[i].Delivery = wire.DeliveryWaiting
		}
		e.Custody.Messages = slices.DeleteFunc(slices.Clone(e.Custody.Messages), func(f peerwire.Forwarded) bool { return f.Message == receipt.ID })
	}
	e.setMessages(messages)
	if report.Final && !e.State.Live() {
		e.closeMessages(wire.DeliveryFailed)
	}
}

// closeMessages says of each message that is not known to have been delivered that it never will be.
func (r *Record) closeMessages(as wire.Delivery) {
	r.Custody.Messages = nil
	r.setMessages(mapped(r.Messages, func(message wire.Message) wire.Message {
		if !message.Delivery.Delivered() && message.Delivery != wire.DeliveryFailed {
			message.Delivery = as
		}
		return message
	}))
}

// doubtMessagesWithoutText follows a restart. Under metadata_only a message's text was not stored, so
// it cannot be sent again, and only a receipt can show that the worker got it the first time.
func (r *Record) doubtMessagesWithoutText() {
	if len(r.Custody.Messages) > 0 {
		return
	}
	r.setMessages(mapped(r.Messages, func(message wire.Message) wire.Message {
		if message.Delivery == wire.DeliveryStored {
			message.Delivery = wire.DeliveryUnconfirmed
		}
		return message
	}))
}

// fateOfMessages is what an ending tells of the messages still on their way. A worker reports each
// delivery before its result.
func fateOfMessages(e *entry, how Ending) wire.Delivery {
	if how.fromWorker || e.To == "" || how.neverArrived && !how.lost {
		return wire.DeliveryFailed
	}
	return wire.DeliveryUnconfirmed
}

// setMessages keeps the row in step. Messages are delivered in order, so the last speaks for all.
func (r *Record) setMessages(messages []wire.Message) {
	if r.Messages = messages; len(messages) > 0 {
		r.LastMessage = messages[len(messages)-1].Receipt
	}
}
