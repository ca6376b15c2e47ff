package notify

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

var stuck = config.NotifyRule{When: "is:stuck"}

const wentSilent = "firing job#1 on w1: silent 10s in: psql -f private.sql"

func TestARowFiresOnceAndIsResolvedOnce(t *testing.T) {
	r := newRig(t, stuck)
	r.start("job")
	r.pass(time.Minute)
	r.end("job", wire.StateCancelled)
	r.pass(time.Minute)
	bodies := r.receiver.take()
	testkit.Same(t, len(bodies), 2)
	firing, resolved := parse[Notification](bodies[0]), parse[Notification](bodies[1])
	testkit.Same(t, firing.Header, Header{
		Version: 1, Event: Firing, Rule: "is:stuck", Namespace: "prod", At: r.rows["job"].Started.Shifted(10 * time.Second),
		Subject: "job#1 on w1", Reason: "silent 10s in: psql -f private.sql", Command: "inflight describe 'job#1'",
	})

	testkit.Same(t, []any{resolved.Event, resolved.ID, resolved.Reason}, []any{Resolved, firing.ID, "cancelled after 1m00s"})
	testkit.Same(t, resolved.Delegation.Delegation, r.rows["job"])
	testkit.Same(t, r.store.bodies, map[string]string{})
}

func TestARowThatFlickersStaysFiring(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "is:held"})
	r.start("job")
	for range 5 {
		r.edit("job", func(d *wire.Delegation) { d.State = wire.StateHeld })
		r.pass(3 * time.Second)
		r.edit("job", func(d *wire.Delegation) { d.State, d.LastActivity = wire.StateRunning, r.now() })
		r.pass(3 * time.Second)
	}
	r.want("firing job#1 on w1: held for a decision")
	r.pass(5 * time.Second)
	r.want("resolved job#1 on w1: running, 33s old: psql -f private.sql")
}

func TestForSecsIgnoresWhatIsSoonOver(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "is:stuck", ForSecs: 20})
	r.start("job")
	r.pass(29 * time.Second)
	r.stir("job")
	r.pass(29 * time.Second)
	r.want()
	r.pass(3 * time.Second)
	r.want("firing job#1 on w1: silent 30s in: psql -f private.sql")
}

func TestAnEndingFiresOnceAndIsNeverCalledResolved(t *testing.T) {
	r := newRig(t)
	r.start("old")
	r.end("old", wire.StateFailed)
	r.step(time.Hour)
	r.setRules(config.NotifyRule{When: "is:failed"})
	r.start("job")
	r.end("job", wire.StateTimeout)
	r.pass(5 * time.Second)
	r.restart()
	r.pass(2 * endedWindow)
	r.want("firing job#2 on w1: timeout after 0s")
	testkit.Same(t, r.store.bodies, map[string]string{})
}

func TestWorkThatEndsIsResolvedThoughItStillMatches(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "duration:>=5s"})
	r.start("job")
	r.pass(8 * time.Second)
	r.end("job", wire.StateCompleted)
	r.pass(2 * endedWindow)
	r.want("firing job#1 on w1: running, 5s old: psql -f private.sql", "resolved job#1 on w1: completed after 8s")
}

func TestARestartWithTheReceiverDownLosesAndRepeatsNothing(t *testing.T) {
	r := newRig(t, stuck)
	r.receiver.answerWith(unavailable)
	r.start("job")
	r.pass(time.Minute)
	testkit.Same(t, r.Trouble("prod"), "is:stuck: the receiver answered 503 Service Unavailable; 1 waiting")
	testkit.Same(t, r.receiver.refusals, 6) // after 0, 1, 3, 7, 15 and 31 seconds
	lacks(t, "the log", r.log.String(), secretPath)
	lacks(t, "the store", fmt.Sprint(r.store.bodies), secretPath)

	r.restart()
	r.receiver.answerWith(nil)
	r.pass(time.Minute)
	r.want(wentSilent)
	testkit.Same(t, r.Trouble("prod"), "")

	clear(r.rows)
	r.restart()
	r.pass(time.Minute)
	r.want("resolved job#1 on w1: lost: outcome unknown: the hub no longer knows it")
}

func TestARestartDoesNotPageForRuntimesThatAreOnTheirWayBack(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "type:worker is:offline"})
	r.setWorker(0, wire.Time{})
	r.pass(30 * time.Second)
	r.setWorker(1, r.now())
	r.pass(time.Second)
	r.want()

	r.setWorker(0, r.now())
	r.pass(3 * time.Second)
	r.want("firing w1: offline")
	r.restart()
	r.pass(time.Minute)
	r.setWorker(2, r.now())
	r.pass(10 * time.Second)
	r.want("resolved w1: unreported")

	r.Apply("prod", wire.Changes{Status: &wire.HubStatus{Draining: true}})
	r.setWorker(0, r.now())
	r.pass(10 * time.Second)
	r.restart()
	r.pass(40 * time.Second)
	r.want()
	r.pass(10 * time.Second)
	r.want("firing w1: offline")
}

func TestWorkIsNotResolvedWhileItsWorkerIsAway(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "activity:psql"})
	r.start("job")
	r.pass(time.Minute)
	r.receiver.take()
	r.edit("job", func(d *wire.Delegation) { d.Tool, d.WorkerAwayUntil = "", r.now().Shifted(2*time.Minute) })
	r.pass(time.Minute)
	r.want()
}

func TestAStormIsADigest(t *testing.T) {
	r := newRig(t, stuck)
	for i := range 1000 {
		r.start(wire.DelegationID(fmt.Sprint("job-", i)))
		if i%200 == 199 {
			r.pass(time.Second)
		}
	}
	r.pass(30 * time.Second)
	for id := range r.rows {
		r.end(id, wire.StateCancelled)
	}
	r.pass(30 * time.Second)
	bodies := r.receiver.bodies
	r.want(
		"firing 600 delegations: now match is:stuck", "firing 400 delegations: now match is:stuck",
		"resolved 1,000 delegations: have ended or no longer match is:stuck",
	)
	digest := parse[Digest](bodies[0])
	testkit.Same(t, []any{digest.Count, len(digest.IDs), len(digest.First), digest.Command}, []any{600, 600, 20, "inflight get delegations -- 'is:stuck'"})
}

func TestRowsPastTheBoundAreReportedAndFireWhenThereIsRoom(t *testing.T) {
	r := newRig(t, stuck)
	r.journal.store = nil
	for i := range maxAlerts + 1 {
		r.start(wire.DelegationID(fmt.Sprint("job-", i)))
	}
	r.step(time.Minute)
	r.step(time.Minute)
	r.want("firing 10,000 delegations: now match is:stuck")
	testkit.Same(t, r.Trouble("prod"), "is:stuck: more than 10,000 rows match, and the rest are not reported")
	r.end("job-0", wire.StateCompleted)
	r.step(time.Minute)
	r.step(time.Minute)
	testkit.Same(t, []any{len(r.receiver.take()), r.Trouble("prod")}, []any{2, ""})
}

func TestEachRowAlternatesThroughOutagesAndRestarts(t *testing.T) {
	for seed := range uint64(10) {
		random, r := rand.New(rand.NewPCG(seed, 1)), newRig(t, stuck)
		for range 200 {
			switch id := wire.DelegationID(fmt.Sprint("job-", random.IntN(8))); random.IntN(20) {
			case 0:
				r.restart()
			case 1:
				r.receiver.answerWith(unavailable)
			case 2:
				r.receiver.answerWith(nil)
			default:
				if _, started := r.rows[id]; !started {
					r.start(id)
				}
				r.stir(id)
			}
			r.pass(time.Duration(random.IntN(5)) * time.Second)
		}
		for id := range r.rows {
			r.end(id, wire.StateCompleted)
		}
		r.receiver.answerWith(nil)
		r.pass(10 * time.Minute)

		open, seen := map[string]AlertID{}, 0
		for _, body := range r.receiver.take() {
			if strings.Contains(body, `"ids"`) { // a digest of eight rows gives them all in full
				for _, n := range parse[Digest](body).First {
					seen += alternate(t, open, n)
				}
			} else {
				seen += alternate(t, open, parse[Notification](body))
			}
		}
		if seen == 0 || len(open) > 0 || len(r.store.bodies) > 0 {
			t.Fatalf("seed %d: %d fired, %v were not resolved, and %d records are left", seed, seen, open, len(r.store.bodies))
		}
	}
}

func alternate(t *testing.T, open map[string]AlertID, n Notification) (fired int) {
	t.Helper()
	if n.Event == Resolved {
		testkit.Same(t, open[n.Subject], n.ID)
		delete(open, n.Subject)
		return 0
	}
	testkit.Same(t, open[n.Subject], "")
	open[n.Subject] = n.ID
	return 1
}

func TestTurningOnMetadataOnlyReachesWhatIsWaiting(t *testing.T) {
	r := newRig(t, stuck)
	r.receiver.answerWith(unavailable)
	r.start("job")
	r.pass(15 * time.Second)

	r.cfg.Namespaces = map[wire.Namespace]config.Policy{"prod": {MetadataOnly: true}}
	r.Configure(r.cfg)
	clear(r.rows) // the hub has dropped the row, so no change withdraws its text
	r.status.MetadataOnly = true
	r.Apply("prod", wire.Changes{Status: &r.status})
	r.pass(time.Second)
	lacks(t, "the store", fmt.Sprint(r.store.bodies), "private")
	r.receiver.answerWith(nil)
	r.pass(time.Minute)
	lacks(t, "what was sent", fmt.Sprint(r.receiver.bodies), "private")
	r.want("firing job#1 on w1: silent", "resolved job#1 on w1: lost: outcome unknown: the hub no longer knows it")
}

func TestAnEditKeepsTheStateOfARuleThatKeepsItsName(t *testing.T) {
	r := newRig(t, config.NotifyRule{Name: "page", When: "is:stuck", Command: "false"}, config.NotifyRule{Name: "gone", When: "is:stuck", Command: "false"})
	r.start("job")
	r.pass(13 * time.Second)
	testkit.Same(t, r.Trouble("prod"), "page: the command failed: exit status 1; 1 waiting (and 1 more)")
	r.setRules(config.NotifyRule{Name: "page", When: "is:silent"})
	r.pass(time.Second)
	r.want(wentSilent)
	testkit.Same(t, []any{len(r.store.bodies), r.Trouble("prod")}, []any{1, ""})
	r.setRules()
	r.pass(time.Second)
	testkit.Same(t, []any{len(r.store.bodies), r.Covers("prod")}, []any{0, false})
}

func TestARuleSeesAndTroublesOnlyItsNamespace(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "is:stuck", Namespace: "lab"}, config.NotifyRule{When: "is:stuck", Namespace: "prod", Command: "false"})
	r.start("job")
	r.pass(13 * time.Second)
	r.want()
	testkit.Same(t, []bool{r.Trouble("lab") != "", r.Trouble("prod") != ""}, []bool{false, true})
}

func TestABrokenStoreDoesNotStopNotifications(t *testing.T) {
	r := newRig(t, stuck)
	r.store.broken = true
	r.start("job")
	r.pass(15 * time.Second)
	r.want(wentSilent)
	testkit.Same(t, r.Trouble("prod"), "they cannot be stored, so a restart may repeat or lose some")
	r.store.broken = false
	r.pass(storeRetry)
	r.restart()
	r.pass(time.Minute)
	r.want()
}

func TestWhatIsNotTakenForADayIsDroppedAndSaidSo(t *testing.T) {
	r := newRig(t, stuck)
	r.receiver.answerWith(unavailable)
	r.start("job")
	r.pass(15 * time.Second)
	r.step(giveUpAfter)
	testkit.Same(t, r.Trouble("prod"), "is:stuck: the receiver answered 503 Service Unavailable; gave up after a day")
}

func TestVersion1RecordsLoadAndOthersAreLeftAlone(t *testing.T) {
	r := newRig(t, stuck)
	for line := range strings.Lines(string(testkit.Value(os.ReadFile("testdata/records-1.txt")))) {
		key, body, _ := strings.Cut(line, " ")
		r.store.bodies[key] = body
	}
	later := map[string]string{"alert/later/firing": `{"record_version":2}`}
	r.store.bodies["alert/later/firing"] = later["alert/later/firing"]
	r.restart()
	r.pass(time.Minute)
	r.want(wentSilent, "resolved job#1 on w1: lost: outcome unknown: the hub no longer knows it")
	testkit.Same(t, r.store.bodies, later)
}

func TestCloseSendsWhatIsDueWithoutWaitingForMore(t *testing.T) {
	r := newRig(t, stuck)
	r.start("job")
	r.clock.Advance(10 * time.Second)
	r.Notifier = testkit.Value(Start(r.options()))
	r.offerSnapshot()
	r.Close(t.Context())
	r.want(wentSilent)
	testkit.Same(t, len(r.store.bodies), 1)
}

func TestAHubThatMayHaveBeenReplacedNeitherFiresNorSends(t *testing.T) {
	r := newRig(t, config.NotifyRule{Name: "stuck", When: "is:stuck"})
	r.receiver.answerWith(unavailable)
	r.start("fired")
	r.pass(20 * time.Second)
	r.start("later")
	r.deposed = true
	r.receiver.answerWith(nil)
	r.pass(5 * time.Minute)
	r.want()

	r.stir("later") // it was never stuck: this hub had stopped hearing of it
	r.deposed = false
	r.pass(5 * time.Second)
	bodies := r.receiver.take()
	testkit.Same(t, len(bodies), 1)
	testkit.Same(t, parse[Notification](bodies[0]).Delegation.ID, "fired")
}
