package hub

import (
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// Most answers wait their turn behind what has been decided and not yet committed, so that none
// tells of something that a crash would undo. Those that say nothing of work go at once.

func encodeReply[R any](id wire.CallID, result R) ([]byte, *wire.Error) {
	frame, err := wire.EncodeResult(id, result)
	switch {
	case err != nil:
		return nil, wire.Errorf(wire.CodeInternal, "encoding the answer: %v", err)
	case len(frame) > wire.MaxFrameBytes:
		return nil, wire.Errorf(wire.CodeSaturated, "the answer would be %d bytes, over the frame limit of %d", len(frame), wire.MaxFrameBytes)
	}
	return frame, nil
}

func encodeRefusal(id wire.CallID, refusal *wire.Error) []byte {
	refusal.Message = wire.Truncate(refusal.Message, maxMessageBytes)
	frame, _ := wire.EncodeError(id, refusal) // a number and a string always encode
	return frame
}

// replyLocked sends an encoded answer in its turn, or passes on why there is none.
func (c *conn) replyLocked(frame []byte, refusal *wire.Error) *wire.Error {
	if refusal == nil {
		c.ns.work.Post(work.Outgoing{To: c.row.Registration, Kind: work.Reply, Frame: frame})
	}
	return refusal
}

func (c *conn) reply(frame []byte, refusal *wire.Error) *wire.Error {
	return c.locked(func() *wire.Error { return c.replyLocked(frame, refusal) })
}

func (c *conn) refuse(id wire.CallID, refusal *wire.Error) {
	_ = c.reply(encodeRefusal(id, refusal), nil) // it fails only once the connection has gone
}

func replyAtOnce[R any](c *conn, id wire.CallID, result R) *wire.Error {
	frame, refusal := encodeReply(id, result)
	if refusal == nil {
		c.link.Push(frame)
	}
	return refusal
}

// acknowledge runs a request under the lock and, unless it is refused, answers OK at once.
func (c *conn) acknowledge(id wire.CallID, request func() *wire.Error) *wire.Error {
	if refusal := c.locked(request); refusal != nil {
		return refusal
	}
	return replyAtOnce(c, id, wire.OK{OK: true})
}
