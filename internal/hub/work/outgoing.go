package work

import "inflight/model/wire"

// Kind tells the host what to do with a frame for a peer that is slow to read.
type Kind uint8

// The kinds of frame.
const (
	Reply  Kind = iota // the answer to a call of the peer's
	Call               // always queued: the admissions bound their number
	Result             // a worker's result on its way to the initiator, which may be large
	Event              // a cp/event, which may be dropped
)

// Outgoing is a frame for one connection.
type Outgoing struct {
	To    wire.Registration
	Kind  Kind
	Frame []byte

	// If the commit fails, a message that claims something about the store is replaced or dropped.
	claim claim
	about *entry
	call  wire.CallID
}

// claim is what a peer would conclude from a message.
type claim uint8

const (
	noClaim       claim = iota
	claimAdmitted       // a reply: the admission will outlive the hub
	claimAssigned       // an assignment: the store knows that it has left the queue
	claimReported       // a reply: the worker may forget the attempt
	claimEnded          // a cancel or a result: the attempt was admitted
)

// messageBytes is counted for each message, so that small ones fill the backlog too.
const messageBytes = 128

// Post sends a frame of the host's in its turn, after everything that has been decided so far.
func (m *Machine) Post(message Outgoing) {
	if m.journal.fault != "" {
		if message = m.unstored(message); message.Frame == nil {
			return
		}
	}
	m.journal.waiting = append(m.journal.waiting, message)
	m.journal.bytes += messageBytes + len(message.Frame)
}

// Sendable returns the frames that may leave now, in order. The host calls it after every command.
func (m *Machine) Sendable() (frames []Outgoing) {
	j := &m.journal
	frames, j.ready = j.ready, nil
	if !m.Uncommitted() {
		frames = append(frames, j.waiting...)
		clear(j.waiting)
		j.waiting, j.bytes = j.waiting[:0], 0
	}
	return frames
}

// unstored returns the message as it must be when its commit has failed. A nil Frame means none.
func (m *Machine) unstored(message Outgoing) Outgoing {
	e := message.about
	switch {
	case message.claim == claimAdmitted && e.promised == promisedAdmission:
		message.Frame = encodeError(message.call, m.notDurable().Error)
	case message.claim == claimAssigned && e.promised != noPromise, message.claim == claimEnded && e.promised == promisedAdmission:
		message.Frame = nil
	case message.claim == claimReported && e.storedOpen:
		message.Frame = encodeError(message.call, wire.Errorf(wire.CodeInternal, "the hub has this but cannot store it, so send it again later: %s", m.journal.fault))
	}
	return message
}

// NextCall numbers a call from the hub.
func (m *Machine) NextCall() wire.CallID {
	m.calls++
	return m.calls
}

// The hub's own types always encode.

func encodeCall[P any](id wire.CallID, method wire.Method, params P) []byte {
	frame, _ := wire.EncodeRequest(id, method, params)
	return frame
}

func encodeReply[R any](id wire.CallID, result R) []byte {
	frame, _ := wire.EncodeResult(id, result)
	return frame
}

func encodeError(id wire.CallID, refusal *wire.Error) []byte {
	frame, _ := wire.EncodeError(id, refusal)
	return frame
}

// send posts a message to a peer, unless it is away.
func (m *Machine) send(to *Peer, message Outgoing) {
	if to.connected {
		message.To = to.row.Registration
		m.Post(message)
	}
}

// acknowledge answers a result or a final report. To a worker that can reattach, OK means
// committed. e is nil when the attempt is not that worker's.
func (m *Machine) acknowledge(worker *Peer, call wire.CallID, e *entry) {
	message := Outgoing{Kind: Reply, Frame: encodeReply(call, wire.OK{OK: true})}
	if e != nil && worker.proven() {
		message.claim, message.about, message.call = claimReported, e, call
	}
	m.send(worker, message)
}

// sendResult tells an initiator of an ending, cutting texts whose escapes would overfill the frame.
func (m *Machine) sendResult(to *Peer, e *entry, kind Kind) {
	r := wire.Result{Attempt: e.Attempt(), Outcome: e.outcomeForInitiator()}
	if !to.has(wire.FeatureErrorKind) {
		r.ErrorKind = ""
	}
	whole, limit := r.Outcome, max(len(wire.Text(r.Result)), len(wire.Text(r.Error)))
	for call := m.NextCall(); ; {
		frame := encodeCall(call, wire.MethodResult, r)
		if len(frame) <= wire.MaxFrameBytes || limit == 0 {
			m.send(to, Outgoing{Kind: kind, Frame: frame, claim: claimEnded, about: e})
			return
		}
		limit = int(float64(limit) * 0.95 * wire.MaxFrameBytes / float64(len(frame)))
		r.Result, r.Error = Truncated(whole.Result, limit), Truncated(whole.Error, limit)
	}
}

// Truncated is [wire.Truncate] for a text that may be absent.
func Truncated(text *string, limit int) *string {
	if text == nil || len(*text) <= limit {
		return text
	}
	return new(wire.Truncate(*text, limit))
}
