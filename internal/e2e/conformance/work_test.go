package conformance

import (
	"fmt"
	"time"
)

// in returns a deadline in whole seconds, which a hub writes back unchanged.
func in(wait time.Duration) string {
	return time.Now().Add(wait + time.Second).UTC().Format(time.RFC3339)
}

func due(wait time.Duration) object { return object{"deadline": in(wait)} }

// farDeadline is shared, so that a child never outlasts its parent by accident.
var farDeadline = in(25 * time.Minute)

func work(id, target string, changes ...object) object {
	return object{"delegation_id": id, "target": object{"name": target}, "prompt": "Compile.", "deadline": farDeadline}.with(changes...)
}

func labelled(labels object) object { return object{"target": object{"labels": labels}} }

func childOf(parent object) object {
	return object{"parent_delegation_id": parent["delegation_id"], "parent_admission": parent["admission"]}
}

func attemptOf(params object) object {
	return object{"delegation_id": params["delegation_id"], "admission": params["admission"]}
}

// delegate has work admitted, checks that worker is the one who gets it, and returns the attempt.
func (p *peer) delegate(worker *peer, id string, changes ...object) object {
	p.t.Helper()
	attempt := attemptOf(p.result("cp/delegate", work(id, worker.name, changes...)))
	same(p.t, "the attempt that "+worker.name+" got", attemptOf(worker.next("cp/delegate")), attempt)
	return attempt
}

var completed = object{"status": "completed", "result": "Green."}

func because(reason string) object { return object{"reason": reason} }

func ending(status, text string) object { return object{"status": status, "error": text} }

func (p *peer) finish(initiator *peer, attempt object) {
	p.t.Helper()
	p.ok("cp/delegate_result", attempt.with(completed))
	initiator.expect("cp/delegate_result", attempt.with(completed))
}

// roundTrip shows that worker has a free slot, and that the hub has sent neither peer anything
// else: a stray frame would be ahead of these in its queue.
func (p *peer) roundTrip(worker *peer) {
	p.t.Helper()
	worker.finish(p, p.delegate(worker, "round-trip"))
}

func marker(total int) string {
	return fmt.Sprintf("\n…[truncated by control plane: %d bytes total]", total)
}
