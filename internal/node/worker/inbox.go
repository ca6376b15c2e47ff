package worker

import (
	"slices"

	"inflight/internal/transport/peerwire"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// maxReceipts covers every message that a hub may still be waiting to hear of.
const maxReceipts = 4 * peerwire.MaxWaitingMessages

// inbox holds what the agent has yet to be told. The progress's lock guards it.
type inbox struct {
	changed      wake.Signal       // notified when a message may have become deliverable
	waiting      []*pendingMessage // oldest first
	last         wire.MessageID
	conversation wire.Conversation
}

// pendingMessage is a message that the agent has yet to get: an operator's, or with no id the worker's own.
type pendingMessage struct {
	id    wire.MessageID
	text  string
	actor wire.Actor
}

// receive takes a message from the hub.
func (p *progress) receive(f peerwire.Forwarded) *wire.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case f.Message <= p.inbox.last: // the hub could not tell that it had arrived
		return nil
	case len(p.inbox.waiting) >= 2*maxReceipts:
		return wire.Errorf(wire.CodeSaturated, "%d messages are already waiting for the agent", len(p.inbox.waiting))
	}
	p.inbox.last = f.Message
	p.inbox.waiting = append(p.inbox.waiting, &pendingMessage{f.Message, f.Text, f.Actor})
	receipts := &p.inbox.conversation.Receipts
	*receipts = append((*receipts)[max(0, len(*receipts)+1-maxReceipts):], wire.Receipt{ID: f.Message, Delivery: wire.DeliveryWaiting})
	p.inbox.changed.Notify()
	p.raiseLocked(urgent)
	return nil
}

// tellLocked has the agent given the worker's own words, as it would be given a message.
func (p *progress) tellLocked(text string) {
	if len(p.inbox.waiting) < maxReceipts { // the rest of the room is for operators' messages
		p.inbox.waiting = append(p.inbox.waiting, &pendingMessage{text: text})
		p.inbox.changed.Notify()
	}
}

func (p *progress) beginConversation(steers bool, session wire.AgentSession) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inbox.conversation.Steers, p.inbox.conversation.Session = steers, session
	p.raiseLocked(vital)
}

// nextToSteer returns nil while the agent is held: some drop what they are told then.
func (p *progress) nextToSteer() *pendingMessage {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heldLocked() != nil || p.activity.OverBudget || len(p.inbox.waiting) == 0 {
		return nil
	}
	return p.inbox.waiting[0]
}

func (p *progress) steered(m *pendingMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inbox.waiting = p.inbox.waiting[1:]
	p.deliveredLocked(m, wire.DeliveredInTurn)
}

// takeMessages returns all that waits as one text, which the caller gives to the agent at once.
func (p *progress) takeMessages(how wire.Delivery) (text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.inbox.waiting {
		text = joinParagraphs(text, m.text)
		p.deliveredLocked(m, how)
	}
	p.inbox.waiting = nil
	if text != "" {
		p.activity.StopReason = ""
		p.endLineLocked()
	}
	return text
}

func (p *progress) deliveredLocked(m *pendingMessage, how wire.Delivery) {
	p.transcript.Add(wire.Entry{Kind: wire.EntryMessage, Text: m.text, Actor: m.actor, Delivery: how})
	receipts := p.inbox.conversation.Receipts
	if i := slices.IndexFunc(receipts, func(r wire.Receipt) bool { return r.ID == m.id }); i >= 0 {
		receipts[i].Delivery, receipts[i].Delivered = how, wire.At(p.clock.Now())
	}
	if how == wire.DeliveredAsTurn { // steering says nothing of whether the agent is alive
		p.activeLocked()
	}
	p.raiseLocked(vital)
}
