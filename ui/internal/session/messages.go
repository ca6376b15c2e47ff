package session

import (
	"errors"
	"slices"

	"inflight/internal/rules/talk"
	"inflight/model/wire"
)

// maxMessages bounds the drafts, and the messages that are followed. The oldest is dropped; its text
// is still among the earlier prompts.
const maxMessages = 32

// Messages are those that were written in this session and have not reached their agents.
type Messages struct {
	drafts []writtenMessage
	sent   []writtenMessage
}

type writtenMessage struct {
	ref  wire.Ref
	text string
	id   wire.MessageID
	told wire.Delivery // the state that the user was last told of
}

func appendBounded(messages []writtenMessage, m writtenMessage) []writtenMessage {
	return append(messages[max(0, len(messages)+1-maxMessages):], m)
}

// KeepDraft keeps text for the next message to ref, after any that is kept already.
func (m *Messages) KeepDraft(ref wire.Ref, text string) {
	if earlier := m.TakeDraft(ref); earlier != "" {
		text = earlier + "\n\n" + text
	}
	if text != "" {
		m.drafts = appendBounded(m.drafts, writtenMessage{ref: ref, text: text})
	}
}

// TakeDraft returns the text that is kept for ref, and forgets it.
func (m *Messages) TakeDraft(ref wire.Ref) (text string) {
	if i := slices.IndexFunc(m.drafts, func(w writtenMessage) bool { return w.ref == ref }); i >= 0 {
		text = m.drafts[i].text
		m.drafts = slices.Delete(m.drafts, i, i+1)
	}
	return text
}

// FollowMessage reports what becomes of a message that the hub has taken, as its row shows it.
func (s *Session) FollowMessage(host Host, ref wire.Ref, id wire.MessageID, text string) {
	s.Messages.sent = appendBounded(s.Messages.sent, writtenMessage{ref: ref, text: text, id: id})
	s.followMessages(host)
}

func (s *Session) followMessages(host Host) {
	var unsettled []writtenMessage
	for _, m := range s.Messages.sent {
		if !s.reportMessage(host, &m) {
			unsettled = append(unsettled, m)
		}
	}
	s.Messages.sent = unsettled
}

// reportMessage tells the user of a change, and reports whether there will be no more.
func (s *Session) reportMessage(host Host, m *writtenMessage) (settled bool) {
	row, listed := s.Fleet.Delegation(m.ref)
	latest := row.LastMessage
	if !listed || latest.ID > m.id { // the row speaks of the later one, and the detail of both
		return true
	}
	if latest.ID < m.id || latest.Delivery == m.told || !talk.AtRest(&row.Delegation, latest.Delivery) {
		return false
	}
	m.told = latest.Delivery
	subject, status := "The message to "+m.ref.Label(), talk.Status(&row.Delegation, latest.Delivery)
	switch {
	case latest.Delivery.Pending():
		host.Inform(subject + " is " + status + ".")
		return false
	case latest.Delivery.Delivered():
		host.Succeed(subject + " was " + status + ".")
	default:
		s.Messages.KeepDraft(m.ref, m.text)
		host.Fail(subject+" was "+status, errors.New(host.Keys().Key("message")+" on it brings the text back, for a follow-up"))
	}
	return true
}
