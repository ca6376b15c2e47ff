package soak

import (
	"math/rand/v2"
	"slices"
	"time"
)

type fault struct {
	name       string
	restartHub bool
	inject     func(*fleet, *rand.Rand)
}

func pick(members []*member, random *rand.Rand) *member { return members[random.IntN(len(members))] }

const pastTheLease = lease + 1500*time.Millisecond // the hub sweeps once a second

func briefly(random *rand.Rand) time.Duration {
	return time.Duration(100+random.IntN(700)) * time.Millisecond
}

var faults = []fault{
	{"kill the hub", true, func(f *fleet, _ *rand.Rand) { f.noteKill(); f.hub.Restart() }},
	{"stop the hub", true, func(f *fleet, _ *rand.Rand) { f.stop("the hub", f.hub.Process); f.hub.Restart() }},
	{"kill a worker", false, func(f *fleet, r *rand.Rand) { pick(f.workers[1:], r).Restart() }},
	{"kill a primary", false, func(f *fleet, r *rand.Rand) { pick(f.primaries[1:], r).Restart() }},
	{"stop a worker", false, func(f *fleet, r *rand.Rand) { f.cycle(pick(f.workers[1:], r)) }},
	{"stop a primary", false, func(f *fleet, r *rand.Rand) { f.cycle(pick(f.primaries[1:], r)) }},
	{"stall a worker briefly", false, func(f *fleet, r *rand.Rand) { pick(f.workers, r).relay.stall(briefly(r)) }},
	{"stall a primary briefly", false, func(f *fleet, r *rand.Rand) { pick(f.primaries, r).relay.stall(briefly(r)) }},
	{"stall the dashboard briefly", false, func(f *fleet, r *rand.Rand) { f.dashboardRelay.stall(briefly(r)) }},
	{"stall a runtime past its lease", false, func(f *fleet, r *rand.Rand) { pick(f.members(), r).relay.stall(pastTheLease) }},
	{"stall the dashboard past its lease", false, func(f *fleet, _ *rand.Rand) { f.dashboardRelay.stall(pastTheLease) }},
	{"cut a runtime's link", false, func(f *fleet, r *rand.Rand) { pick(f.members(), r).relay.cut() }},
}

// schedule deals whole shuffled decks, so that every fault happens. The hub is not restarted in
// the last third, which leaves it time to show a leak.
func schedule(decks int, random *rand.Rand) []fault {
	dealt := slices.Repeat(faults, decks)
	random.Shuffle(len(dealt), func(i, j int) { dealt[i], dealt[j] = dealt[j], dealt[i] })
	cut := 2 * len(dealt) / 3
	for late := cut; late < len(dealt); late++ {
		for dealt[late].restartHub {
			early := random.IntN(cut)
			dealt[late], dealt[early] = dealt[early], dealt[late]
		}
	}
	return dealt
}
