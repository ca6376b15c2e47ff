package conformance

import (
	"regexp"
	"strings"
	"testing"
)

var (
	route     = object{"from": "test/planner", "to": "test/builder"}
	requested = route.with(object{"prompt_excerpt": "Compile.", "deadline": farDeadline, "chain": []string{"test/planner"}})
	utc       = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.(\d{3}){1,3})?Z$`)
)

// observe joins as an observer, and reads its own arrival.
func (h *hub) observe(name string) *peer {
	h.t.Helper()
	p := h.join(name)
	p.event("agent_registered", arrival(string(h.identity(name).Namespace), name, "observer"))
	return p
}

func arrival(namespace, name, role string) object {
	return object{"namespace": namespace, "agent": namespace + "/" + name, "type": role, "instance_id": name + "-1", "labels": object{}}
}

func departure(name, reason string) object {
	return object{"agent": "test/" + name, "instance_id": name + "-1", "reason": reason}
}

// event checks the next event whole, and that none was skipped.
func (p *peer) event(kind string, fields ...object) {
	p.t.Helper()
	got := p.next("cp/event")
	if p.seq++; p.seq == 1 {
		p.seq, _ = got["seq"].(float64)
	}
	at, _ := got["ts"].(string)
	if !utc.MatchString(at) {
		p.t.Fatalf("the time of %v is not as v1 writes it", got)
	}
	same(p.t, "the event", got, object{"seq": p.seq, "ts": at, "namespace": "test", "event": kind}.with(fields...))
}

func TestObserverIsListedButNeitherActsNorServes(t *testing.T) {
	h := startObserved(t, "")
	planner, wallboard := h.join("planner"), h.observe("wallboard")
	for _, method := range []string{"cp/delegate", "cp/delegate_result", "cp/cancel"} {
		wallboard.refused(method, nil, policyDenied) // before the params are looked at
	}
	wallboard.refused("cp/nonsense", nil, methodNotFound)
	planner.refused("cp/delegate", work("job", "wallboard"), noTarget)
	row := object{"labels": object{}, "active_sessions": 0}
	same(t, "the roster", wallboard.result("cp/list_agents", nil)["agents"], []object{
		row.with(slots(0), object{"name": "planner", "type": "primary", "instance_id": "planner-1"}),
		row.with(slots(1), object{"name": "wallboard", "type": "observer", "instance_id": "wallboard-1"}),
	})
}

func TestObserverCapCountsConnectionsInOneNamespace(t *testing.T) {
	h := startObserved(t, "max_observers_per_namespace = 2")
	h.join("wallboard")
	h.join("wallboard")
	third := h.dial("pager")
	third.refused("cp/register", h.registration("pager"), saturated)
	third.dropped()
	h.dial("pager").refused("cp/register", h.registration("pager").with(object{"instance_id": ""}), invalidParams)
	h.join("guard")
	h.join("builder")
}

func TestSeqIsPerNamespaceAndWaitsForAnObserver(t *testing.T) {
	h := startObserved(t, "")
	h.join("planner").roundTrip(h.join("builder"))
	wallboard, guard, pager := h.observe("wallboard"), h.observe("guard"), h.observe("pager")
	same(t, "each observer's first seq", []float64{wallboard.seq, guard.seq, pager.seq}, []int{1, 1, 2})
	wallboard.event("agent_registered", arrival("test", "pager", "observer"))
	pager.Close()
	wallboard.event("agent_deregistered", departure("pager", "disconnect"))
	h.join("auditor")
	guard.event("agent_registered", arrival("vault", "auditor", "worker"))
}

func TestEventsFollowADelegation(t *testing.T) {
	h := startObserved(t, "")
	planner, wallboard := h.join("planner"), h.observe("wallboard")
	labels := object{"labels": object{"lang": "go"}}
	builder := h.join("builder", labels)
	wallboard.event("agent_registered", arrival("test", "builder", "worker"), labels)
	admit := func(id string) object {
		attempt := planner.delegate(builder, id)
		wallboard.event("delegation_requested", attempt, requested)
		return attempt
	}

	planner.refused("cp/delegate", work("refusals are not events", "nobody"), noTarget)
	attempt := admit("")
	builder.finish(planner, attempt)
	wallboard.event("delegation_completed", attempt, route, object{"status": "completed", "result_excerpt": "Green."})

	attempt = admit("cancelled")
	planner.ok("cp/cancel", attempt.with(because("plan changed")))
	builder.next("cp/cancel")
	builder.ok("cp/delegate_result", attempt.with(object{"status": "cancelled"}))
	wallboard.event("delegation_cancelled", attempt, route, object{"by": "test/planner"}, because("plan changed"))

	attempt = admit("worker leaves")
	builder.Close()
	wallboard.event("agent_deregistered", departure("builder", "disconnect"))
	wallboard.event("delegation_completed", attempt, route, ending("target_disconnected", "test/builder disconnected"))

	builder = h.join("builder")
	wallboard.event("agent_registered", arrival("test", "builder", "worker"))
	attempt = admit("initiator leaves")
	planner.Close()
	wallboard.event("agent_deregistered", departure("planner", "disconnect"))
	wallboard.event("delegation_cancelled", attempt, route, object{"by": "control-plane"}, because("initiator test/planner disconnected"))
}

func TestEventsOfTheSweep(t *testing.T) {
	t.Parallel()
	h := startObserved(t, shortLease)
	planner, builder := h.join("planner"), h.join("builder")
	h.join("linter")
	wallboard := h.observe("wallboard")
	await := func() { keepAlive(t, func() {}, wallboard, planner, builder) }
	await()
	wallboard.event("agent_deregistered", departure("linter", "lease_expired"))

	deadline := due(shortDeadline)
	attempt := planner.delegate(builder, "job", deadline)
	wallboard.event("delegation_requested", attempt, requested, deadline)
	await()
	wallboard.event("delegation_completed", attempt, route, ending("timeout", "deadline exceeded"))
}

func TestExcerptsAreTruncated(t *testing.T) {
	h := startObserved(t, "max_event_excerpt_bytes = 80\nmax_result_bytes = 200")
	planner, builder, wallboard := h.join("planner"), h.join("builder"), h.observe("wallboard")
	long := strings.Repeat("x", 320)
	excerpt := func(total int) string { return long[:80-len(marker(total))] + marker(total) }

	attempt := planner.delegate(builder, "job", object{"prompt": long})
	wallboard.event("delegation_requested", attempt, requested, object{"prompt_excerpt": excerpt(320)})
	builder.ok("cp/delegate_result", attempt.with(ending("failed", long), object{"result": long}))
	wallboard.event("delegation_completed", attempt, route, ending("failed", excerpt(200)), object{"result_excerpt": excerpt(200)})

	attempt = planner.delegate(builder, "job")
	wallboard.event("delegation_requested", attempt, requested)
	planner.ok("cp/cancel", attempt.with(because(long)))
	builder.expect("cp/cancel", attempt.with(because(excerpt(320))))
	wallboard.event("delegation_cancelled", attempt, route, object{"by": "test/planner"}, because(excerpt(320)))
}

func TestMetadataOnlyKeepsAgentsWordsFromObservers(t *testing.T) {
	h := startObserved(t, "[namespaces.test]\nmetadata_only = true")
	planner, builder, wallboard := h.join("planner"), h.join("builder"), h.observe("wallboard")
	admit := func() object {
		attempt := planner.delegate(builder, "job")
		wallboard.event("delegation_requested", attempt, requested, object{"prompt_excerpt": absent{}})
		return attempt
	}

	attempt, outcome := admit(), object{"status": "failed", "result": "private", "error": "private"}
	builder.ok("cp/delegate_result", attempt.with(outcome))
	planner.expect("cp/delegate_result", attempt.with(outcome))
	wallboard.event("delegation_completed", attempt, route, object{"status": "failed"})

	attempt = admit()
	planner.ok("cp/cancel", attempt.with(because("private")))
	builder.expect("cp/cancel", attempt.with(because("private")))
	wallboard.event("delegation_cancelled", attempt, route, object{"by": "test/planner"})

	attempt = admit()
	builder.Close()
	wallboard.event("agent_deregistered", departure("builder", "disconnect"))
	wallboard.event("delegation_completed", attempt, route, ending("target_disconnected", "test/builder disconnected"))
}
