package hub_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

var roomy = hubtest.Configure(func(c *config.Hub) { c.DefaultMaxDelegatedSessionsCap = 5000 })

// burst delegates count times without waiting for each answer.
func (f *fleet) burst(from *peer, count int, work wire.Delegate) (refs []wire.Ref) {
	f.t.Helper()
	for name := work.DelegationID; len(refs) < count; {
		batch := min(count-len(refs), 100)
		for i := range batch {
			work.DelegationID = wire.DelegationID(fmt.Sprint(name, len(refs)+i))
			from.Send(wire.MethodDelegate, work)
		}
		for want := len(refs) + batch; len(refs) < want; {
			if frame := from.Read(); frame.Error != nil {
				f.t.Fatal(frame.Error)
			} else if frame.Method == nil {
				refs = append(refs, peertest.Decode[wire.Admitted](f.t, frame.Result).Ref(f.Boot()))
			}
		}
	}
	return refs
}

func TestAWatchShowsOfflineIdentitiesAndHeartbeats(t *testing.T) {
	f := start(t)
	wall := f.watch(f.join("wall")).catchUp()
	same(t, "the status", wall.status, wire.HubStatus{StuckAfterSecs: 120, HeartbeatSecs: 15, LeaseSecs: 3600, MaxDeadlineSecs: 1800, MaxPromptBytes: wire.MaxPromptBytes,
		ReattachSecs: 120, MaxQueued: 10_000, DefaultDeadlineSecs: 300})
	same(t, "before it connects", wall.agent("oncall"), []wire.Agent{{AgentKey: wire.AgentKey{Name: "oncall"}, Type: wire.Primary, Operator: true}})

	builder, since := f.join("builder", ours, labels(pool)), f.now()
	builder.ok(wire.MethodReadiness, located(wire.LocationActivating))
	builder.ok(wire.MethodReadiness, located(wire.LocationActivating))
	builder.ok(wire.MethodReadiness, located(wire.LocationReady))
	wall.catchUp()
	f.pass(time.Minute)
	builder.heartbeat()
	same(t, "while connected", wall.catchUp().agent("builder"), []wire.Agent{{
		AgentKey: wire.AgentKey{Name: "builder", Registration: 2}, Type: wire.Worker, Seat: wire.Seat{InstanceID: "builder-1", Labels: pool, MaxSessions: 8},
		Online: true, Since: since, LastHeartbeat: f.now(), Features: f.registration("builder", ours).Features, Readiness: new(located(wire.LocationReady)),
	}})
	changes := wall.noted(wire.EventReadiness)
	same(t, "readiness notes", []any{len(changes), changes[1].Text}, []any{2, "default: ready"})

	f.leave(builder)
	same(t, "after it leaves", wall.catchUp().agent("builder"), []wire.Agent{{AgentKey: wire.AgentKey{Name: "builder"}, Type: wire.Worker, Since: f.now()}})
}

func TestChangesArriveWithoutBeingAskedFor(t *testing.T) {
	f := start(t)
	wall, builder := f.watch(f.join("wall")), f.join("builder")
	until := func(holds func() bool) {
		for wall.apply(wall.drain()); !holds(); {
			wall.apply([]wire.Frame{wall.Read()})
		}
	}
	ref := f.delegate(f.join("planner"), f.work("job", "builder"))
	until(func() bool { return wall.rows[ref].State.Live() })
	f.pass(time.Second)
	builder.heartbeat()
	until(func() bool { return wall.agent("builder")[0].LastHeartbeat.Equal(f.clock.Now()) })
}

func TestAFullHubLoadsWithinTheFrameLimit(t *testing.T) {
	f := start(t, roomy)
	f.join("builder", slots(4096))
	work := f.work("job-", "builder")
	work.Prompt = strings.Repeat("\x01", 300) // the longest row: each byte of the summary is six in JSON
	f.burst(f.join("planner"), 4096, work)
	wall := f.watch(f.join("wall"))
	wall.matchesHub()
	same(t, "rows", len(wall.rows), 4096)
}

// bulky returns a report of about 100 KB, so that a few fill the buffers of a watcher that is not reading.
func bulky(revision int) wire.Readiness {
	r := located(wire.LocationReady)
	r.Locations[0].Applied = wire.Revision(revision)
	for range 25 {
		r.Locations[0].Plugins = append(r.Locations[0].Plugins, wire.Plugin{Error: strings.Repeat("e", 4000)})
	}
	return r
}

func TestAStalledWatcherGetsTheLatestOfEachRecord(t *testing.T) {
	const updates = 160
	f := start(t, withMetrics)
	planner, builder, stalled := f.join("planner"), f.join("builder"), f.watch(f.join("wall"))
	for i := range updates {
		builder.ok(wire.MethodReadiness, bulky(i))
		builder.finish(f.delegate(planner, f.work("job", "builder")), wire.Completed, "")
		f.Publish()
	}
	f.pass(3 * time.Second)
	contains(t, f.scrape(), `inflight_watcher_lag_seconds{namespace="test"} 3`)
	queued := stalled.drain()
	if len(queued) >= updates {
		t.Errorf("%d frames were queued for %d rounds: nothing conflated", len(queued), updates)
	}
	stalled.apply(queued)
	stalled.matchesHub()
	same(t, "rows", len(stalled.rows), updates)
	contains(t, f.scrape(), `inflight_watcher_lag_seconds{namespace="test"} 0`)
}

func TestAWatcherTooFarBehindIsClosedWithAReason(t *testing.T) {
	f := start(t, hubtest.Configure(func(c *config.Hub) { c.MaxOutboundQueueBytes, c.MaxConnectionsPerIdentity = 2<<20, 500 }))
	stalled := f.watch(f.join("wall"))
	for f.online("wall") {
		f.join("builder").ok(wire.MethodReadiness, bulky(0))
		f.Publish()
	}
	stalled.closedWith(websocket.CloseTryAgainLater, "watcher too slow")
	f.watch(f.join("wall")).matchesHub()
}

func (f *fleet) online(name wire.AgentName) bool {
	for _, a := range f.State(hubtest.Namespace).Agents {
		if a.Name == name && a.Online {
			return true
		}
	}
	return false
}

func TestRecentEndingsAreBoundedAndHistoryHasTheRest(t *testing.T) {
	for name, option := range map[string]hubtest.Option{"in memory": roomy, "in a file": withHistory(t)} {
		t.Run(name, func(t *testing.T) {
			f := start(t, roomy, option)
			planner, builder, wall := f.join("planner"), f.join("builder", ours, slots(5000)), f.join("oncall")
			refs := f.burst(planner, hub.MaxRecent+1, f.work("job-", "builder"))
			f.leave(planner)
			builder.ok(wire.MethodProgress, f.report(refs[1], func(r *wire.Report) { r.Final, r.Stopped = true, true }))
			same(t, "an ending past the bound whose stop is awaited", wall.describe(refs[0]).Stop, wire.StopRequested)
			f.pass(10 * time.Second)
			f.AwaitHistory()
			same(t, "rows in memory", len(f.State(hubtest.Namespace).Delegations), hub.MaxRecent)
			same(t, "leaks", f.Leaks(), nil)
			if name == "in memory" {
				wall.refused(wire.MethodDescribe, refs[0], wire.CodeNotFound, "[history] path")
			} else {
				same(t, "the oldest", wall.describe(refs[0]).Stop, wire.StopUnconfirmed)
			}
			f.AwaitHistory()
			page := call[wire.HistoryPage](wall, wire.MethodHistory, wire.HistoryQuery{Filter: "state:cancelled", Limit: 2})
			same(t, "the first page", []any{page.Delegations[0].Ref, len(page.Delegations), page.Next != ""}, []any{refs[hub.MaxRecent], 2, true})
			wall.refused(wire.MethodHistory, wire.HistoryQuery{Filter: `"`}, wire.CodeInvalidParams)
			if retry := f.work("retry", "builder"); name == "in a file" {
				retry.RetryOf = refs[0]
				want := []wire.Ref{f.delegate(wall, retry)}
				same(t, "the retries of a row that only history has", wall.describe(refs[0]).Retries, want)
			}
		})
	}
}

func TestARestartCarriesOnFromHistory(t *testing.T) {
	f := start(t, withHistory(t))
	f.join("builder")
	before := f.delegate(f.join("planner"), f.work("job", "builder"))
	f.join("oncall").act(wire.Act{Kind: wire.ActCancel, Ref: before})
	f.Restart()
	f.join("builder")
	after := f.delegate(f.join("planner"), f.work("job", "builder"))
	same(t, "a new boot and a later admission", after.Boot != before.Boot && after.Admission > before.Admission, true)
	wall := f.watch(f.join("wall")).catchUp()
	same(t, "what a watcher sees", []any{wall.rows[before].State, len(wall.noted(wire.EventAct)), wall.status.History}, []any{wire.StateCancelled, 1, wire.HistoryHealth{Persistent: true}})
}

func TestAStormOfRefusalsIsCountedAndPushesNoActOut(t *testing.T) {
	f := start(t)
	planner := f.join("planner")
	f.join("oncall").act(wire.Act{Kind: wire.ActCordon, Agent: "builder"})
	for range 3 {
		for range hub.MaxRefusalNotes + 7 {
			planner.refused(wire.MethodDelegate, f.work("job", "nobody"), wire.CodeNoTarget)
		}
		f.Sweep()
	}
	wall := f.watch(f.join("wall")).catchUp()
	refusals := wall.noted(wire.EventRefused)
	contains(t, refusals[len(refusals)-1].Text, "7 more refusals")
	same(t, "acts", len(wall.noted(wire.EventAct)), 1)
}
