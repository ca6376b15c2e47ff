package client

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/stocktest"
	"inflight/model"
	"inflight/model/wire"
)

func TestObserverSeesEarlierWorkAndFollowsItsDetail(t *testing.T) {
	h := observedHub(t)
	boss, w1 := joinHub(t, h, "boss"), joinHub(t, h, "w1")
	job := boss.delegate("job", "w1")
	o := startObserver(t, Observe(observerOptions(h, h.URL())))
	if detail, err := o.Describe(t.Context(), wire.Ref{ID: "job"}); err != nil || detail.Prompt != "do job" {
		t.Fatalf("before any Next: %+v, %v", detail, err)
	}
	testkit.Must(t, o.Sync(t.Context(), o.fleet))
	row, _ := o.fleet.Find(wire.Ref{ID: "job"})
	if counts := o.fleet.Counts(); !row.State.Live() || counts.Workers != 2 || counts.Offline != 1 {
		t.Fatalf("row %+v, counts %+v", row, counts)
	}
	o.Follow(row.Ref)
	for _, output := range []string{"one", "two"} {
		w1.report(job, output)
		o.until("the detail says "+output, func(f *model.Fleet) bool {
			detail, _ := f.Detail(row.Ref)
			return detail.Output == output
		})
	}
	w1.finish(job, wire.Completed)
	o.until("the detail has the result", func(f *model.Fleet) bool {
		detail, _ := f.Detail(row.Ref)
		return detail.Result == "result"
	})
	o.Close()
	if _, err := o.Next(t.Context()); !errors.Is(err, ErrObserverClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestObserverNamesTheCauseAndTheFix(t *testing.T) {
	h := observedHub(t)
	for want, edit := range map[string]func(*ObserverOptions){
		"does not know this key": func(o *ObserverOptions) { o.Key = "wrong" },
		"does not belong":        func(o *ObserverOptions) { o.Name = "other" },
		"user or a password":     func(o *ObserverOptions) { o.URL = strings.Replace(o.URL, "//", "//me:hunter2@", 1) },
	} {
		options := observerOptions(h, h.URL())
		edit(&options)
		o := startObserver(t, Observe(options))
		if err := o.Sync(t.Context(), o.fleet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Sync: %v, want %q", err, want)
		}
		if _, err := o.History(t.Context(), wire.HistoryQuery{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("History: %v, want %q", err, want)
		}
		if link := o.fleet.Link(); link.State != model.LinkDown || strings.Contains(fmt.Sprint(link), "hunter2") {
			t.Errorf("link %+v", link)
		}
	}
}

func TestObserverFollowsASwapOfStockForOursAndBack(t *testing.T) {
	h := observedHub(t)
	front := stocktest.Start(t, h.URL())
	boss, _ := joinHub(t, h, "boss"), joinHub(t, h, "w1")
	job := boss.delegate("job", "w1")
	o := startObserver(t, Observe(observerOptions(h, front.URL())))
	for _, stock := range []bool{true, false, true} {
		front.SetStock(stock)
		o.Redial()
		o.until("the other hub is live", func(f *model.Fleet) bool { return f.Link().State == model.LinkLive && f.Link().Stock == stock })
		counts := o.fleet.Counts()
		if stock && (counts.Earlier != 1 || counts.Live != 0 || counts.Offline != 0) || !stock && (counts.Earlier != 0 || counts.Live != 1 || counts.Offline != 1) {
			t.Errorf("stock %v: %+v", stock, counts)
		}
		if _, err := o.Describe(t.Context(), job.Ref("")); errors.Is(err, ErrStockHub) != stock {
			t.Errorf("stock %v: Describe: %v", stock, err)
		}
	}
}

func TestObserverOnAStockHubDoubtsAfterAGapAndRefreshesTheRoster(t *testing.T) {
	h := observedHub(t)
	front := stocktest.Start(t, h.URL())
	o := startObserver(t, Observe(observerOptions(h, front.URL())))
	o.untilLink(model.LinkLive)
	boss, w1, _ := joinHub(t, h, "boss"), joinHub(t, h, "w1"), joinHub(t, h, "w2")
	front.LoseEvents(func(e wire.Event) bool { return e.Kind == wire.EventCompleted })
	over, going := boss.delegate("over", "w1"), boss.delegate("going", "w2")
	w1.finish(over, wire.Completed)
	fresh := boss.delegate("fresh", "w2")
	o.untilState(over, wire.StateLost)
	o.until("the roster gives w2's load", func(f *model.Fleet) bool {
		w2 := f.Replicas("w2")
		return len(w2) == 1 && w2[0].Active == 2 && w2[0].MaxSessions == 16 && w2[0].State == model.AgentUnreported
	})
	if !o.untilState(going, wire.StateRunning).Unverified || o.untilState(fresh, wire.StateRunning).Unverified {
		t.Error("only the row from before the gap should be unverified")
	}
}

func TestObserverCallsASilentHubStaleAndKeepsItsRows(t *testing.T) {
	h := observedHub(t, hubtest.Configure(func(c *config.Hub) { c.HeartbeatIntervalSecs = 1 }))
	front := stocktest.Start(t, h.URL())
	front.SetStock(false)
	boss, w1 := joinHub(t, h, "boss"), joinHub(t, h, "w1")
	job := boss.delegate("job", "w1")
	o := startObserver(t, Observe(observerOptions(h, front.URL())))
	o.untilLink(model.LinkLive)
	front.Refuse(true)
	front.Silence(wire.Observer)
	w1.finish(job, wire.Completed)
	link := o.untilLink(model.LinkStale)
	if row, _ := o.fleet.Find(job.Ref("")); !row.Unverified || o.fleet.StaleFor() <= 0 || !strings.Contains(link.Cause, "not answered") {
		t.Errorf("row %+v, stale for %s, link %+v", row, o.fleet.StaleFor(), link)
	}
	front.Refuse(false)
	o.Redial()
	if row := o.untilState(job, wire.StateCompleted); row.Unverified || o.fleet.StaleFor() != 0 {
		t.Errorf("after the resync: %+v", row)
	}
}

func TestObserverRedialsWhenTheMachineWakes(t *testing.T) {
	h := observedHub(t)
	front := stocktest.Start(t, h.URL())
	front.SetStock(false)
	clock := clockwork.NewFakeClock()
	o := startObserver(t, observe(observerOptions(h, front.URL()), clock, maxQueuedBytes))
	o.untilLink(model.LinkLive)
	front.Silence(wire.Observer)
	clock.Advance(8 * time.Hour) // and no further, so neither a heartbeat nor a backoff can run out
	o.untilLink(model.LinkStale)
	o.untilLink(model.LinkLive)
	if skew := time.Since(o.fleet.Now()).Abs(); skew > time.Hour {
		t.Errorf("the fleet's time is %s from the hub's", skew)
	}
}

func TestObserverThatIsNotReadDisconnectsAndResyncs(t *testing.T) {
	h := observedHub(t)
	boss, w1 := joinHub(t, h, "boss"), joinHub(t, h, "w1")
	o := startObserver(t, observe(observerOptions(h, h.URL()), clockwork.NewRealClock(), 64<<10))
	o.untilLink(model.LinkLive)
	job := boss.delegate("job", "w1")
	o.queue.push(model.Change{}, 64<<10) // a backlog
	w1.report(job, "one more")
	for deadline := time.Now().Add(observerWatchdog); time.Now().Before(deadline); {
		if _, err := o.Describe(t.Context(), job.Ref("")); err != nil {
			break
		}
		w1.report(job, time.Now().String())
	}
	w1.finish(job, wire.Failed)
	if link := o.untilLink(model.LinkStale); !strings.Contains(link.Cause, "faster") {
		t.Errorf("link %+v", link)
	}
	o.untilState(job, wire.StateFailed)
}

func TestObserverConvergesOnTheHubThroughAStormAndReconnects(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 7))
		h := observedHub(t)
		boss, names := joinHub(t, h, "boss"), []wire.AgentName{"w1", "w2"}
		workers := []scriptedPeer{joinHub(t, h, "w1"), joinHub(t, h, "w2")}
		o := startObserver(t, Observe(observerOptions(h, h.URL())))
		var live [2][]wire.Attempt
		for step := range 400 {
			w := random.IntN(2)
			switch roll := random.IntN(100); {
			case roll < 45 || len(live[w]) == 0:
				if attempt, err := boss.tryDelegate(wire.DelegationID(fmt.Sprint("d", step%40)), names[w]); err == nil {
					live[w] = append(live[w], attempt)
				}
			case roll < 60:
				workers[w].report(live[w][0], fmt.Sprint(step))
			case roll < 98:
				i := random.IntN(len(live[w]))
				workers[w].finish(live[w][i], []wire.Status{wire.Completed, wire.Failed, wire.Cancelled}[roll%3])
				live[w] = slices.Delete(live[w], i, i+1)
			default:
				o.Redial()
			}
		}
		fresh := startObserver(t, Observe(observerOptions(h, h.URL())))
		fresh.untilLink(model.LinkLive)
		want := recordsOf(fresh.fleet)
		if fresh.fleet.Counts().Live != len(live[0])+len(live[1]) {
			t.Fatalf("seed %d: a snapshot has %+v", seed, fresh.fleet.Counts())
		}
		o.until("it equals a fresh snapshot", func(f *model.Fleet) bool {
			return f.Link().State == model.LinkLive && f.Counts().Ended == fresh.fleet.Counts().Ended && cmp.Equal(recordsOf(f), want)
		})
	}
}

func recordsOf(f *model.Fleet) (records []wire.Delegation) {
	for _, row := range f.Delegations(model.Filter[model.Delegation]{}, model.Sort{By: "admission"}).All() {
		records = append(records, row.Delegation)
	}
	return records
}

func TestObserverOptionsReachTheDial(t *testing.T) {
	if unset := fieldguard.Unset(fieldguard.Full[ObserverOptions]().endpoint()); unset != nil {
		t.Errorf("dropped: %v", unset)
	}
}

func TestEachFrameOfChangesHasRowsOfItsOwn(t *testing.T) {
	frames := []wire.Changes{
		{Agents: []wire.Agent{{Type: wire.Worker, Online: true}}, Delegations: []wire.Delegation{{Summary: "first", Conclusion: "done"}, {Summary: "second"}}},
		{Agents: []wire.Agent{{Type: wire.Primary, Operator: true}}, Delegations: []wire.Delegation{{Summary: "third"}}, Synced: true},
		{},
	}
	var w watcher
	var decoded []wire.Changes
	for _, frame := range frames {
		changes, err := w.decodeChanges(testkit.Value(wire.Marshal(frame)))
		testkit.Must(t, err)
		decoded = append(decoded, *changes)
	}
	if got, want := testkit.Value(wire.Marshal(decoded)), testkit.Value(wire.Marshal(frames)); string(got) != string(want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
