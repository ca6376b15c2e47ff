package hub

import "time"

// A burst of results may overfill an initiator's queue, since closing it would lose finished work
// and making workers wait would hold up other initiators. It gets no new admissions meanwhile.
const (
	burstFactor  = 16              // times max_outbound_queue_bytes: by default, 1,000 of the largest results
	backlogStall = 5 * time.Second // with nothing taken for this long, it is stuck and not just slow
)

// backlog follows an initiator while results hold its queue over the limit.
type backlog struct {
	headway int64
	moved   time.Time
}

// headway is a counter that grows while the peer reads. Its answers count as well as bytes written,
// because the kernel can take megabytes in one step and then nothing for a long time.
func (c *conn) headway() int64 { return c.link.Taken() + c.answers.Load() }

// sendResultLocked queues a worker's result, unless even a burst has no room for it.
func (c *conn) sendResultLocked(frame []byte) (sent bool) {
	if !c.link.HasRoom(len(frame)) {
		if (c.link.Unsent()+len(frame))/burstFactor > c.hub.config().MaxOutboundQueueBytes {
			return false
		}
		if c.backlog == nil {
			c.backlog = &backlog{c.headway(), c.hub.clock.Now()}
		}
	}
	c.link.PushUnasked(frame)
	return true
}

func (c *conn) sweepBacklogLocked(now time.Time) {
	switch b := c.backlog; {
	case b == nil:
	case c.link.HasRoom(0):
		c.backlog = nil
	case b.headway != c.headway():
		*b = backlog{c.headway(), now}
	case now.Sub(b.moved) >= backlogStall:
		c.dropLocked(closeOverflow)
	}
}
