package feed

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

// reader is a watcher that takes its frames only when told to.
type reader struct {
	t       *testing.T
	queue   [][]byte
	unsent  int
	givenUp bool
	synced  int
	agents  map[wire.AgentKey]uint32
	notes   []uint64
}

func (r *reader) Send(frame []byte) {
	r.queue, r.unsent = append(r.queue, []byte(string(frame))), r.unsent+len(frame)
}
func (r *reader) Unsent() int { return r.unsent }
func (r *reader) Gone() bool  { return r.givenUp }
func (r *reader) GiveUp()     { r.givenUp = true }

func (r *reader) read() {
	for _, data := range r.queue {
		var changes wire.Changes
		frame, _ := wire.ParseFrame(data)
		if err := wire.Unmarshal(frame.Params, &changes); err != nil || len(data) > wire.MaxFrameBytes {
			r.t.Fatalf("a frame of %d bytes: %v", len(data), err)
		}
		for _, a := range changes.Agents {
			r.agents[a.AgentKey] = a.Active
		}
		for _, key := range changes.Gone {
			delete(r.agents, key)
		}
		for _, note := range changes.Notes {
			r.notes = append(r.notes, note.Seq)
		}
		if changes.Synced {
			r.synced++
		}
	}
	r.queue, r.unsent = nil, 0
}

var bulk = wire.InstanceID(strings.Repeat("x", 60_000))

func agent(key wire.AgentKey, version uint32) wire.Agent {
	return wire.Agent{AgentKey: key, Type: wire.Worker, Seat: wire.Seat{InstanceID: bulk, Active: version}}
}

func snapshotOf(truth map[wire.AgentKey]uint32) Batch {
	snapshot := wire.Changes{Status: &wire.HubStatus{}}
	for key, version := range truth {
		snapshot.Agents = append(snapshot.Agents, agent(key, version))
	}
	return Encode(&snapshot)
}

func TestAFrameIsWhatWireWouldWrite(t *testing.T) {
	changes := fieldguard.Full[wire.Changes]()
	want, _ := wire.EncodeNotification(wire.MethodChanges, changes)
	r := &reader{}
	new(Feed).Join(changes.Now.Time, r, Encode(&changes))
	if len(r.queue) != 1 || string(r.queue[0]) != string(want) {
		t.Fatalf("got\n%s\nwant\n%s", r.queue, want)
	}
}

func TestStalledWatchersConvergeAndLoseNoNote(t *testing.T) {
	for seed := range uint64(2) {
		random, truth := rand.New(rand.NewPCG(seed, 0)), map[wire.AgentKey]uint32{}
		var f Feed
		joinedAt, conflated := map[*reader]uint64{}, false
		const rounds = 80
		for round := uint64(1); round <= rounds; round++ {
			changes := wire.Changes{Notes: []wire.Note{{Seq: round}}}
			for _, n := range random.Perm(40)[:3] {
				if key := (wire.AgentKey{Name: "w", Registration: wire.Registration(n)}); random.IntN(4) == 0 {
					delete(truth, key)
					changes.Gone = append(changes.Gone, key)
				} else {
					truth[key]++
					changes.Agents = append(changes.Agents, agent(key, truth[key]))
				}
			}
			f.Publish(time.Time{}, Encode(&changes), 1<<30)
			if round%30 == 1 {
				r := &reader{t: t, agents: map[wire.AgentKey]uint32{}}
				f.Join(time.Time{}, r, snapshotOf(truth))
				joinedAt[r] = round
			}
			for _, w := range f.watchers {
				if r, _ := w.peer.(*reader); random.IntN(15) == 0 {
					r.read()
				}
				conflated = conflated || !w.caughtUp()
			}
		}
		for r, joined := range joinedAt {
			for r.read(); ; r.read() {
				if f.Publish(time.Time{}, Batch{}, 1<<30); len(r.queue) == 0 {
					break
				}
			}
			if !maps.Equal(r.agents, truth) || r.synced != 1 || uint64(len(r.notes)) != rounds-joined || !conflated {
				t.Fatalf("seed %d: joined at %d, synced %d times, %d notes, conflated %v:\n%v\nwant\n%v", seed, joined, r.synced, len(r.notes), conflated, r.agents, truth)
			}
		}
	}
}

func TestOnlyGrowthBeyondTheSnapshotCountsAgainstAWatcher(t *testing.T) {
	truth := map[wire.AgentKey]uint32{}
	for n := range wire.Registration(60) {
		truth[wire.AgentKey{Registration: n}] = 1
	}
	var f Feed
	r := &reader{t: t}
	f.Join(time.Time{}, r, snapshotOf(truth))
	for range 50 {
		f.Publish(time.Time{}, Encode(&wire.Changes{Agents: []wire.Agent{agent(wire.AgentKey{}, 2)}}), 1000)
	}
	if r.givenUp {
		t.Fatal("given up for a large snapshot and changes that conflate")
	}
	for n := range wire.Registration(50) {
		f.Publish(time.Time{}, Encode(&wire.Changes{Agents: []wire.Agent{agent(wire.AgentKey{Registration: 100 + n}, 1)}}), 1000)
	}
	if !r.givenUp || len(f.watchers) > 0 {
		t.Fatal("kept past its bound")
	}
}
