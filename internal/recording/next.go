package recording

import (
	"context"
	"errors"
	"time"

	"inflight/internal/wake"
	"inflight/model"
)

// maxBatchBytes of the file go into one batch, so that keys are answered at any speed.
const maxBatchBytes = 512 << 10

var errClosed = errors.New("the replay is closed")

// Next waits for the changes that are due. At the end it pauses, and waits for a seek.
func (p *Player) Next(ctx context.Context) ([]model.Change, error) {
	for {
		if err := p.stopped(ctx); err != nil {
			return nil, err
		}
		changes, nextDue := p.advance(ctx)
		if len(changes) > 0 {
			return changes, nil
		}
		wake.Sleep(ctx, p.clock, nextDue, p.woken)
	}
}

func (p *Player) stopped(ctx context.Context) error {
	select {
	case <-p.closed:
		return errClosed
	default:
		return ctx.Err()
	}
}

// advance does what the controls ask for. It reads without the lock, so that they never wait.
func (p *Player) advance(ctx context.Context) (changes []model.Change, nextDue time.Time) {
	p.mu.Lock()
	p.jumpLocked()
	target, seekCount, seeking, stepping := p.targetLocked(), p.seekCount, p.seeking, p.steps > 0 && p.jumps == 0
	p.mu.Unlock()
	switch {
	case seeking:
		changes = p.restore(ctx, target)
		if changes == nil {
			return nil, time.Time{}
		}
	case stepping && !p.reader.ended:
		changes = []model.Change{p.take()}
	default:
		for from := p.reader.offset; p.reader.due(target) && p.reader.offset-from < maxBatchBytes; {
			changes = append(changes, p.take())
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seekCount != seekCount {
		return changes, time.Time{}
	}
	if seeking {
		p.seeking = false
		p.moveToLocked(target)
	} else if stepping {
		p.steps--
	}
	return p.settleLocked(changes)
}

// settleLocked brings the position into line with the reader, and says when the next change
// is due on the wall clock, or the zero time if only the controls or the index can bring one.
func (p *Player) settleLocked(changes []model.Change) ([]model.Change, time.Time) {
	p.nextChangeAt = p.reader.after.time
	switch target := p.targetLocked(); {
	case p.reader.ended:
		if !p.paused && len(changes) == 0 {
			changes = []model.Change{{}} // so that the pause is seen
		}
		p.paused, p.steps = true, 0
		p.moveToLocked(p.reader.time)
	case p.paused:
		p.moveToLocked(latest(p.position, p.reader.time))
	case p.reader.due(target): // reading is slower than the chosen speed, so playback slows to match
		p.moveToLocked(p.nextChangeAt)
		p.woken.Notify()
	default:
		return changes, p.clock.Now().Add(max(scaled(p.nextChangeAt.Sub(target), 1/p.speed), 1))
	}
	return changes, time.Time{}
}

func (p *Player) jumpLocked() {
	for ; p.jumps > 0; p.jumps-- {
		mark, final := p.index.markAfter(p.positionLocked())
		if !final {
			return
		}
		if !mark.IsZero() {
			p.seekLocked(mark)
			p.paused = true
		}
	}
}

func (p *Player) take() model.Change {
	change := p.reader.take()
	p.fleetMu.Lock()
	defer p.fleetMu.Unlock()
	p.fleet.Apply(change)
	return change
}

// restore brings the fleet to a time, from where it is or from the nearest checkpoint. It returns
// nil while the index has yet to get there.
func (p *Player) restore(ctx context.Context, to time.Time) []model.Change {
	nearest, final := p.index.before(to)
	if !final {
		return nil
	}
	usable := func(from place) bool { return !from.time.After(to) && from.offset >= nearest.offset }
	switch {
	case usable(p.reader.place):
	case p.recent.fleet != nil && usable(p.recent.place):
		p.rewind(p.recent.place, p.recent.fleet.Clone())
	default:
		p.rewind(nearest.place, nearest.fleet.Clone())
	}
	p.runTo(ctx, to.Add(-recentLead))
	if p.recent.fleet == nil || !usable(p.recent.place) || to.Sub(p.recent.time) > 2*recentLead {
		p.recent = checkpoint{p.reader.place, p.fleet.Clone()}
	}
	p.runTo(ctx, to)
	if p.reader.due(to) {
		return nil
	}
	restored := p.fleet.Clone()
	restored.Tick(to)
	return []model.Change{{Restore: restored}}
}

// recentLead is how long before the target of a seek an extra checkpoint is kept, so that short
// seeks back from there cost little.
const recentLead = 2 * time.Minute

func (p *Player) rewind(to place, fleet *model.Fleet) {
	p.reader = newReader(p.file, to)
	p.fleetMu.Lock()
	defer p.fleetMu.Unlock()
	p.fleet = fleet
}

func (p *Player) runTo(ctx context.Context, to time.Time) {
	for p.reader.due(to) && p.stopped(ctx) == nil {
		p.take()
	}
}
