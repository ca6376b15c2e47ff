package primary

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestTheFirstEndingWinsAndWakesEveryWaiter(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	spawned := r.spawn(spawnOp("d"))
	waiters := []func() (wire.TerminalReply, error){r.startAwait(spawned), r.startAwait(spawned)}
	r.push(wire.MethodResult, completed(wire.Attempt{DelegationID: "d", Admission: 99}, "another attempt"))
	r.wantState(spawned, "running")
	r.complete(spawned, "first")
	r.complete(spawned, "second")
	for _, wait := range append(waiters, r.startAwait(spawned)) {
		if ended, err := wait(); err != nil || *ended.Result != "first" {
			t.Errorf("got %+v, %v", ended, err)
		}
	}
	r.wantState(wire.SpawnedReply{Handle: "none"}, "unknown handle token")
}

func TestOurOwnCancelIsAnEnding(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	spawned := r.spawn(spawnOp("d"))
	await, cancel := r.startAwait(spawned), r.startCancel(spawned)
	frame := r.hub.Expect(wire.MethodCancel)
	if want := `{"delegation_id":"d","admission":1,"reason":"wrong branch"}`; string(frame.Params) != want {
		t.Errorf("got %s", frame.Params)
	}
	r.wantState(spawned, "running")
	r.hub.Answer(frame, wire.OK{OK: true})
	_, err := cancel()
	testkit.Must(t, err)
	ended, err := await()
	if line, _ := wire.EncodeSocketReply(ended); err != nil || string(line) != `{"kind":"terminal","status":"cancelled"}` {
		t.Errorf("got %s, %v", line, err)
	}
	_, err = r.startCancel(spawned)()
	wantError(t, err, "control plane returned an error: delegation is not in flight for this instance (code -32003)")

	retry := r.spawn(spawnOp("d"))
	r.complete(spawned, "late")
	r.wantState(spawned, "cancelled")
	r.wantState(retry, "running")
}

func TestARefusedCancelEndsNothing(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	spawned := r.spawn(spawnOp("d"))
	cancel := r.startCancel(spawned)
	r.hub.Refuse(r.hub.Expect(wire.MethodCancel), wire.CodePolicyDenied, "not in flight")
	_, err := cancel()
	wantError(t, err, "control plane returned an error")
	r.complete(spawned, "it won the race")
	r.wantState(spawned, "completed")
}

func TestADisconnectLosesLiveWorkAndKeepsResultsReadable(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	live, ended := r.spawn(spawnOp("a")), r.spawn(spawnOp("b"))
	r.complete(ended, "kept")
	unacked, _ := r.startSpawn(t.Context(), spawnOp("c"))
	await := r.startAwait(live)
	r.drop()
	_, err := unacked()
	wantError(t, err, "control-plane connection dropped")
	if _, err = await(); err == nil || !strings.Contains(err.Error(), "control-plane connection dropped") {
		t.Errorf("got %v", err)
	}
	r.wantState(live, "no such delegation is tracked")
	r.wantState(ended, "completed: kept")
	_, err = r.startAwait(ended)()
	testkit.Must(t, err)

	// A restarted stock hub gives out the same names again; the old handles must not reach them.
	r.reconnect(stock)
	for _, old := range []wire.SpawnedReply{live, ended} {
		again := r.spawn(spawnOp(old.Ref.ID))
		if _, err := r.startCancel(old)(); err == nil || again.Ref != old.Ref {
			t.Errorf("cancel: %v; %v and %v", err, again.Ref, old.Ref)
		}
		r.complete(again, "new")
		r.wantState(again, "completed: new")
	}
	r.wantState(ended, "completed: kept")
}

func TestOverdueWorkIsForgottenOnOurOwnTimer(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	spawned := r.spawn(spawnOp("d"))
	r.clock.Advance(300*time.Second + overdue - time.Second)
	r.wantState(spawned, "running")
	await := r.startAwait(spawned)
	r.clock.Advance(time.Second)
	if _, err := await(); err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
	r.wantState(spawned, "no such delegation is tracked")
}

func TestEvictionGoesByEndingAndSparesLiveWork(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	var all []wire.SpawnedReply
	for range maxEntries {
		all = append(all, r.spawn(spawnOp("d")))
	}
	_, err := r.Spawn(t.Context(), spawnOp("d"))
	wantError(t, err, "this runtime already has 4096 delegations in flight")
	r.complete(all[2], "ended first")
	r.complete(all[1], "ended last")
	r.spawn(spawnOp("d"))
	r.wantState(all[0], "running")
	r.wantState(all[1], "completed")
	r.wantState(all[2], "unknown handle token")
}

func TestResultsAndPromptsEachHaveABudget(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	large := spawnOp("d")
	large.Prompt = strings.Repeat("x", 1_000_000)
	live := r.spawn(large)
	var all []wire.SpawnedReply
	for i := range 17 {
		all = append(all, r.spawn(large))
		r.complete(all[i], large.Prompt)
	}
	r.wantState(all[0], "unknown handle token")
	r.wantState(all[1], "completed")
	r.wantState(live, "running")
	_, err := r.Recall(t.Context(), live.Ref)
	wantError(t, err, "newer prompts have displaced that of d#1")
	_, err = r.Recall(t.Context(), all[16].Ref)
	testkit.Must(t, err)
}

func TestAnyOrderOfEventsGivesEachDelegationOneEnding(t *testing.T) {
	for seed := range uint64(8) {
		random, r := rand.New(rand.NewPCG(seed, 0)), connected(t, wire.Primary, stock)
		all, want := []wire.SpawnedReply{r.spawn(spawnOp("d"))}, []string{"running"}
		for step := range 200 {
			i := len(all) - 1 - random.IntN(min(len(all), 6))
			switch roll := random.IntN(20); {
			case roll < 7:
				all, want = append(all, r.spawn(spawnOp("d"))), append(want, "running")
			case roll < 13:
				r.complete(all[i], fmt.Sprint(step))
				for j := range all { // after a restart the name may belong to later work
					if all[j].Ref == all[i].Ref && want[j] == "running" {
						want[j] = fmt.Sprint("completed: ", step)
					}
				}
			case roll < 19:
				cancel := r.startCancel(all[i])
				if want[i] == "running" {
					r.hub.Answer(r.hub.Expect(wire.MethodCancel), wire.OK{OK: true})
					want[i] = "cancelled"
				}
				_, _ = cancel()
			default:
				r.drop()
				r.reconnect(stock)
				for j := range want {
					want[j] = strings.Replace(want[j], "running", "no such delegation is tracked", 1)
				}
			}
			for j := range all {
				r.wantState(all[j], want[j])
			}
		}
	}
}
