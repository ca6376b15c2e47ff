package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// cue is a job that recurs, one at a time.
type cue struct {
	job  job
	rest time.Duration // between its ending and its next start
}

// story is what the demo opens with. Failures rest for long enough not to count as a loop.
var story = []cue{
	{migrate, time.Minute},
	{deploy, time.Minute},
	{review, 20 * time.Second},
	{bump, 6 * time.Minute},
	{docs, 12 * time.Second},
	{tests, 10 * time.Second},
	{search, 6 * time.Minute},
}

const (
	storyBeat   = 150 * time.Millisecond
	routineBeat = 1500 * time.Millisecond
)

func (d *Demo) direct(ctx context.Context, seed uint64) {
	// Each strand draws from its own stream, so that ids do not depend on which runs first.
	strand := func(n int, play func(*rand.Rand)) {
		d.director.Go(func() {
			if d.Connected(ctx) == nil && pause(ctx, time.Duration(n)*storyBeat) {
				play(rand.New(rand.NewPCG(seed, uint64(n))))
			}
		})
	}
	for n, c := range story {
		strand(n, func(random *rand.Rand) {
			for again := true; again; again = pause(ctx, c.rest) {
				d.spawn(ctx, c.job, random, false)
			}
		})
	}
	strand(len(story), func(random *rand.Rand) {
		for again := true; again; again = pause(ctx, routineBeat+time.Duration(random.Int64N(int64(routineBeat)))) {
			d.spawn(ctx, routine[random.IntN(len(routine))], random, true)
		}
	})
}

func (d *Demo) spawn(ctx context.Context, j job, random *rand.Rand, async bool) {
	id := wire.DelegationID(fmt.Sprintf("%s-%04x", j.name, random.Uint32N(1<<16)))
	if !slices.ContainsFunc(j.steps, func(s step) bool { return s.kind == wire.ToolEdit }) {
		d.send(ctx, id, j, async)
		return
	}
	// Two at once would change the same files, and their need for attention would distract from the story.
	if _, underWay := d.playing.LoadOrStore(j.name, true); underWay {
		return
	}
	play := func() {
		defer d.playing.Delete(j.name)
		d.send(ctx, id, j, false)
	}
	if async {
		d.director.Go(play)
	} else {
		play()
	}
}

func (d *Demo) send(ctx context.Context, id wire.DelegationID, j job, async bool) {
	// A refusal, as from a cordoned worker, is part of the show: the hub reports it.
	_, _ = socket.Spawn(ctx, d.Socket(j.from), wire.SpawnOp{DelegationID: id, Request: j.request()}, async)
}

func pause(ctx context.Context, d time.Duration) (elapsed bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
