package conformance

import (
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
)

// Another process has no fake clock, so these tests set short timers and wait for their effects.
const (
	shortLease    = "heartbeat_interval_secs = 1\nlease_expiry_secs = 6\n"
	shortDeadline = 2 * time.Second
)

// keepAlive heartbeats for the living until the hub sends the first of them something.
func keepAlive(t *testing.T, meanwhile func(), living ...*peer) {
	t.Helper()
	testkit.Eventually(t, living[0].name+" is sent a frame", func() bool {
		for _, p := range living {
			p.heartbeat()
		}
		meanwhile()
		return len(living[0].Inbox) > 0
	})
}

func TestRegistrationTimesOut(t *testing.T) {
	t.Parallel()
	start(t, "register_timeout_secs = 1").dial("builder").closedWith(1008, "registration timeout")
}

func TestDeadlineEndsWorkOnBothSides(t *testing.T) {
	t.Parallel()
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	attempt := planner.delegate(builder, "job", due(shortDeadline))
	planner.expect("cp/delegate_result", attempt.with(ending("timeout", "deadline exceeded")))
	builder.expect("cp/cancel", attempt.with(because("deadline exceeded")))
	builder.ok("cp/delegate_result", attempt.with(completed))
	planner.roundTrip(builder)
}

func TestOnlyHeartbeatsRenewALease(t *testing.T) {
	t.Parallel()
	h := start(t, shortLease)
	quietFrom := time.Now().Add(2500 * time.Millisecond)
	planner, silentWorker := h.join("planner"), h.join("builder")
	silentPrimary, linter := h.join("triage"), h.join("linter")
	served, initiated := planner.delegate(silentWorker, "served"), silentPrimary.delegate(linter, "initiated")

	// Chatter stops well before the lease can end, since a write that meets the hub's close would
	// reset the connection and lose the close frame. Had it renewed the lease, the primary, who
	// joined later, would be first to go.
	keepAlive(t, func() {
		if time.Now().Before(quietFrom) {
			_ = silentWorker.WriteControl(websocket.PingMessage, nil, time.Time{})
			silentWorker.ok("cp/delegate_result", served.with(completed, object{"admission": 99}))
		}
	}, linter, planner)
	linter.expect("cp/cancel", initiated.with(because("initiator test/triage disconnected")))
	planner.refused("cp/delegate", work("x", "builder"), noTarget)
	planner.expect("cp/delegate_result", served.with(ending("target_disconnected", "test/builder disconnected")))
	silentWorker.closedWith(1008, "lease expired")
	silentPrimary.closedWith(1008, "lease expired")
	planner.roundTrip(linter)
}

func TestShutdownSendsEndingsAndAReason(t *testing.T) {
	t.Parallel()
	shutdownPart.require(t)
	const reason = "control plane shutting down"
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		h := startObserved(t, "shutdown_drain_secs = 1")
		planner, builder := h.join("planner"), h.join("builder")
		attempt := planner.delegate(builder, "job")
		wallboard := h.observe("wallboard")
		h.Signal(signal)
		planner.expect("cp/delegate_result", attempt.with(ending("target_disconnected", reason)))
		builder.expect("cp/cancel", attempt.with(because(reason)))
		wallboard.event("delegation_completed", attempt, route, ending("target_disconnected", reason))
		for _, p := range []*peer{planner, builder, wallboard} {
			p.closedWith(1012, reason)
			p.Close()
		}
		same(t, "the exit code", h.Wait(), 0)
	}
}

func TestCrashSendsNothing(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	planner.delegate(builder, "job")
	h.Kill()
	planner.dropped()
	builder.dropped()
}
