package conformance

import (
	"strconv"
	"strings"
	"testing"
)

func TestWorkerMayReportAnyStatus(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	for _, outcome := range []object{
		{"status": "completed"}, {"status": "completed", "result": "", "error": ""},
		{"status": "failed", "result": "half", "error": "disk full"},
		{"status": "timeout"}, {"status": "cancelled"}, {"status": "target_disconnected"},
	} {
		attempt := planner.delegate(builder, "job")
		builder.ok("cp/delegate_result", attempt.with(outcome))
		planner.expect("cp/delegate_result", attempt.with(outcome))
	}
}

func TestResultCountsOnlyFromTheServerOfTheLiveAdmission(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	stale := planner.delegate(builder, "job")
	builder.finish(planner, stale)
	live, wrong := planner.delegate(builder, "job"), ending("failed", "wrong")

	builder.ok("cp/delegate_result", stale.with(wrong))
	builder.ok("cp/delegate_result", live.with(wrong, object{"delegation_id": "other"}))
	builder.ok("cp/delegate_result", live.with(wrong, object{"admission": 0}))
	for _, other := range []*peer{planner, h.join("linter"), h.join("auditor")} {
		other.ok("cp/delegate_result", live.with(wrong))
	}
	builder.refused("cp/delegate_result", live.with(object{"status": "lost"}), invalidParams)
	builder.refused("cp/delegate_result", live.with(completed, object{"admission": absent{}}), invalidParams)

	builder.finish(planner, live)
	builder.ok("cp/delegate_result", live.with(wrong))
	planner.roundTrip(builder)
}

func TestResultsAreTruncated(t *testing.T) {
	for _, c := range []struct{ name, settings, text, want string }{
		{"at the cap", "max_result_bytes = 80", strings.Repeat("x", 80), strings.Repeat("x", 80)},
		{"past it", "max_result_bytes = 80", strings.Repeat("x", 81), strings.Repeat("x", 80-len(marker(81))) + marker(81)},
		{"inside a character", "max_result_bytes = 80", strings.Repeat("審", 100), strings.Repeat("審", (80-len(marker(300)))/3) + marker(300)},
		{"a cap smaller than the marker", "max_result_bytes = 10", strings.Repeat("x", 81), marker(81)[:10]},
		{"a cap inside the marker's ellipsis", "max_result_bytes = 3", "long", "\n"},
		{"by default", "", strings.Repeat("x", 262145), strings.Repeat("x", 262144-len(marker(262145))) + marker(262145)},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := start(t, c.settings)
			planner, builder := h.join("planner"), h.join("builder")
			attempt := planner.delegate(builder, "job")
			builder.ok("cp/delegate_result", attempt.with(ending("failed", c.text), object{"result": c.text}))
			wantError := c.want
			if !observersPart.offered(t) {
				wantError = c.text // hubs of that age cap only the result
			}
			planner.expect("cp/delegate_result", attempt.with(ending("failed", wantError), object{"result": c.want}))
		})
	}
}

func TestCancelReachesTheWorkerAndSendsNoTerminal(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	for _, reason := range []string{"plan changed", ""} {
		attempt := planner.delegate(builder, "job")
		planner.ok("cp/cancel", attempt.with(because(reason), object{"colour": "blue"}))
		builder.expect("cp/cancel", attempt.with(because(reason)))
		builder.ok("cp/delegate_result", attempt.with(object{"status": "cancelled"}))
	}
	planner.roundTrip(builder)
}

func TestCancelFreesTheSlotAtOnce(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	attempt := planner.delegate(builder, "job")
	planner.ok("cp/cancel", attempt.with(because("retry")))
	retry := attemptOf(planner.result("cp/delegate", work("job", "builder")))
	builder.expect("cp/cancel", attempt.with(because("retry")))
	same(t, "the retry", attemptOf(builder.next("cp/delegate")), retry)
}

func TestEveryWrongCancelGetsTheSameRefusal(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	stale := planner.delegate(builder, "job")
	builder.finish(planner, stale)
	want := planner.refused("cp/cancel", stale.with(because("ended")), policyDenied)

	live := planner.delegate(builder, "job")
	same(t, "a stale admission", planner.refused("cp/cancel", stale.with(because("")), policyDenied), want)
	for _, other := range []*peer{builder, h.join("planner"), h.join("triage"), h.join("clerk")} {
		same(t, "a cancel by "+other.name, other.refused("cp/cancel", live.with(because("")), policyDenied), want)
	}
	planner.refused("cp/cancel", live, invalidParams)
	planner.refused("cp/cancel", live.with(because(""), object{"admission": absent{}}), invalidParams)
	builder.finish(planner, live)
}

func TestWorkerDisconnectEndsItsWork(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	attempt := planner.delegate(builder, "job")
	builder.Close()
	planner.expect("cp/delegate_result", attempt.with(ending("target_disconnected", "test/builder disconnected")))
	planner.refused("cp/delegate", work("job", "builder"), noTarget)
}

func TestInitiatorDisconnectCancelsItsWork(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	attempt := planner.delegate(builder, "job")
	planner.Close()
	builder.expect("cp/cancel", attempt.with(because("initiator test/planner disconnected")))
	h.join("triage").roundTrip(builder)
}

func TestEndingAParentLeavesItsChildRunning(t *testing.T) {
	h := start(t, nested)
	planner, builder, linter := h.join("planner"), h.join("builder"), h.join("linter")
	parent := planner.delegate(builder, "parent")
	child := builder.delegate(linter, "child", childOf(parent))
	planner.ok("cp/cancel", parent.with(because("stop")))
	builder.expect("cp/cancel", parent.with(because("stop")))
	linter.finish(builder, child)
}

// A stock runtime loses a result that comes before the ack of its delegation.
func TestAckPrecedesTheResult(t *testing.T) {
	const count = 200
	h := start(t, "")
	planner, large := h.join("planner"), h.join("large", slots(count))
	for i := range count {
		planner.send("cp/delegate", work(strconv.Itoa(i), "large"))
		// Admissions are predictable, so the result can race the ack as closely as possible.
		large.send("cp/delegate_result", completed.with(object{"delegation_id": strconv.Itoa(i), "admission": i + 1}))
	}
	for range count {
		large.ReadReply()
	}
	var assigned []object
	for range count {
		assigned = append(assigned, attemptOf(large.next("cp/delegate")))
	}
	for _, attempt := range assigned { // again, for those whose result came too early to count
		large.send("cp/delegate_result", attempt.with(completed))
	}
	acked := map[any]bool{}
	for range 2 * count {
		frame := planner.Read()
		if ack := frame.at("result"); ack != nil {
			acked[ack["admission"]] = true
		} else if !acked[frame.at("params")["admission"]] {
			t.Fatalf("%v came before its ack", frame)
		}
	}
}

func TestInitiatorThatStopsReadingIsDisconnected(t *testing.T) {
	t.Parallel()
	const count = 200 // of 256 KiB: more than the queue and the kernel's buffers hold
	h := start(t, "max_outbound_queue_bytes = 1100000\nwrite_timeout_secs = 1")
	planner, large := h.join("planner"), h.join("large", slots(count+1))
	witness := planner.delegate(large, "witness")
	var attempts []object
	for i := range count {
		attempts = append(attempts, planner.delegate(large, strconv.Itoa(i)))
	}
	big := object{"status": "completed", "result": strings.Repeat("x", 256<<10)}
	for _, attempt := range attempts {
		if large.call("cp/delegate_result", attempt.with(big)); len(large.Inbox) > 0 {
			break
		}
	}
	for {
		if cancel := large.next("cp/cancel"); cancel["delegation_id"] == "witness" {
			same(t, "the cancel", cancel, witness.with(because("initiator test/planner disconnected")))
			break
		}
	}
	// The close frame is behind everything unread, so the hub may have given up on it.
	if closed := planner.end(); closed.Code != 1006 {
		same(t, "the close frame", []any{closed.Code, closed.Text}, []any{1008, "outbound queue overflow"})
	}
}
