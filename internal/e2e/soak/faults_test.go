package soak

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"inflight/internal/testkit/bintest"
)

type fault struct {
	name       string
	restartHub bool
	inject     func(*fleet, *rand.Rand)
}

func pick(members []*member, random *rand.Rand) *member { return members[random.IntN(len(members))] }

const (
	pastTheLease = lease + 1500*time.Millisecond // the hub sweeps once a second
	pastTheGrace = pastTheLease + shortGrace + time.Second
)

func briefly(random *rand.Rand) time.Duration {
	return time.Duration(100+random.IntN(700)) * time.Millisecond
}

// freeze stops a whole process for a while, as a paused virtual machine or a closed lid does.
func freeze(p *bintest.Process, length time.Duration) {
	p.Signal(syscall.SIGSTOP)
	time.Sleep(length)
	p.Signal(syscall.SIGCONT)
}

func killHub(f *fleet, _ *rand.Rand) { f.hub.Restart() }

// destructive faults may end the work of the runtime that they strike.
var destructive = []fault{
	{"kill the hub", true, killHub},
	{"kill a worker", false, func(f *fleet, r *rand.Rand) { pick(f.workers[1:], r).Restart() }},
	{"kill a primary", false, func(f *fleet, r *rand.Rand) { pick(f.primaries[1:], r).Restart() }},
	{"stop a worker", false, func(f *fleet, r *rand.Rand) { f.cycle(pick(f.workers[1:], r)) }},
	{"stop a primary", false, func(f *fleet, r *rand.Rand) { f.cycle(pick(f.primaries[1:], r)) }},
	{"cut a runtime off past the grace", false, func(f *fleet, r *rand.Rand) { pick(f.members(), r).relay.Partition(pastTheGrace) }},
}

// survivable faults must cost no work.
var survivable = []fault{
	{"kill the hub", true, killHub},
	{"kill the hub, and again as runtimes return", true, func(f *fleet, r *rand.Rand) { killHub(f, r); time.Sleep(briefly(r)); killHub(f, r) }},
	{"stop the hub", true, func(f *fleet, _ *rand.Rand) { f.stop("the hub", f.hub.Process); f.hub.Restart() }},
	{"freeze the hub past the lease", false, func(f *fleet, _ *rand.Rand) { freeze(f.hub.Process, pastTheLease) }},
	{"freeze a runtime past its lease", false, func(f *fleet, r *rand.Rand) { freeze(pick(f.members(), r).Process, pastTheLease) }},
	{"stall a runtime briefly", false, func(f *fleet, r *rand.Rand) { pick(f.members(), r).relay.Stall(briefly(r)) }},
	{"stall a runtime past its lease", false, func(f *fleet, r *rand.Rand) { pick(f.members(), r).relay.Stall(pastTheLease) }},
	{"stall the dashboard briefly", false, func(f *fleet, r *rand.Rand) { f.dashboardRelay.Stall(briefly(r)) }},
	{"stall the dashboard past its lease", false, func(f *fleet, _ *rand.Rand) { f.dashboardRelay.Stall(pastTheLease) }},
	{"cut a worker's link", false, func(f *fleet, r *rand.Rand) { pick(f.workers, r).relay.Cut() }},
	{"cut a primary's link", false, func(f *fleet, r *rand.Rand) { pick(f.primaries, r).relay.Cut() }},
	{"lose a worker's frames", false, func(f *fleet, r *rand.Rand) { pick(f.workers, r).relay.Swallow(briefly(r)) }},
	{"lose the answers to a primary", false, func(f *fleet, r *rand.Rand) { pick(f.primaries, r).relay.SwallowAnswers(briefly(r)) }},
	{"lose the answers to a worker", false, func(f *fleet, r *rand.Rand) { pick(f.workers, r).relay.SwallowAnswers(briefly(r)) }},
	{"reset a link on the runtime's side only", false, func(f *fleet, r *rand.Rand) { pick(f.members(), r).relay.CutClients(pastTheLease) }},
}

// schedule deals whole shuffled decks, so that every fault happens. The hub is not restarted in
// the last third, which leaves it time to show a leak.
func schedule(faults []fault, decks int, random *rand.Rand) []fault {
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
