package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"inflight/internal/transport/socket"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// cue is a job that recurs, one at a time.
type cue struct {
	job    job
	start  time.Duration // after the fleet has connected
	rest   time.Duration // between its ending and its next start
	outage outage
}

// outage is when, after a job is sent, the remote worker's link is cut. The zero one is none.
type outage struct{ after, lasts time.Duration }

const routineRest = 3 * time.Second

// direct gives the fleet work until ctx ends.
func (d *Demo) direct(ctx context.Context, seed uint64) {
	// Each loop draws from its own stream, so that ids do not depend on which runs first.
	loop := func(stream int, start, rest time.Duration, play func(*rand.Rand)) {
		d.director.Go(func() {
			if d.Connected(ctx) != nil {
				return // the dashboard shows the fleet as it is
			}
			random := rand.New(rand.NewPCG(seed, uint64(stream)))
			for wait := start; pause(ctx, wait) == nil; wait = rest {
				play(random)
			}
		})
	}
	for n, c := range story {
		loop(n, c.start, c.rest, func(random *rand.Rand) {
			if c.outage != (outage{}) {
				d.director.Go(func() { d.cutLink(ctx, c.outage) })
			}
			d.spawnAndAwait(ctx, c.job, random)
		})
	}
	loop(len(story), routineRest, routineRest, func(random *rand.Rand) {
		d.spawnAndAwait(ctx, routine[random.IntN(len(routine))], random)
	})
}

func (d *Demo) spawnAndAwait(ctx context.Context, j job, random *rand.Rand) {
	id := wire.DelegationID(fmt.Sprintf("%s-%04x", j.name, random.Uint32N(1<<16)))
	// A refusal, as from a cordoned worker, is part of the show: the hub reports it.
	if spawned, err := socket.Call[wire.SpawnedReply](ctx, d.Socket(j.from), j.spawnOp(id)); err == nil {
		_, _ = socket.Call[wire.TerminalReply](ctx, d.Socket(j.from), wire.AwaitOp{Handle: spawned.Handle})
	}
}

func (d *Demo) cutLink(ctx context.Context, o outage) {
	if pause(ctx, o.after) != nil {
		return
	}
	d.relay.cut()
	defer d.relay.restore()
	_ = pause(ctx, o.lasts) // quitting restores it early
}

// pause returns ctx's error if that ends first.
func pause(ctx context.Context, length time.Duration) error {
	return wake.Await(ctx, time.After(length))
}
