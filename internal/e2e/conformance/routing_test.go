package conformance

import (
	"strings"
	"testing"
	"time"
)

func TestDelegationIsRebuiltFromV1Fields(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	const prompt = "<b>審查員</b> & \u2028 \x00 \"quoted\"\n"
	attempt := object{"delegation_id": "job", "admission": 1}

	ack := planner.result("cp/delegate", work("job", "builder", object{"prompt": prompt, "colour": "blue", "parent_admission": nil}))
	same(t, "the ack", ack, attempt.with(object{"assigned_to": "test/builder"}))
	builder.expect("cp/delegate", attempt.with(object{
		"prompt": prompt, "deadline": farDeadline, "from": "test/planner", "chain": []string{"test/planner"},
	}))
	builder.ok("cp/delegate_result", attempt.with(completed, object{"colour": "blue", "error": nil}))
	planner.expect("cp/delegate_result", attempt.with(completed))
}

func TestDeadlinesGoOutInUTC(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder", slots(8))
	at := time.Now().Add(10 * time.Minute)
	const layout = "2006-01-02T15:04:05"
	for sent, forwarded := range map[string]string{
		"": "", ".000": "", ".25": ".250", ".0001": ".000100", ".1234567": ".123456700",
	} {
		deadline := at.In(time.FixedZone("", 8*3600)).Format(layout) + sent + "+08:00"
		planner.result("cp/delegate", work("job"+sent, "builder", object{"deadline": deadline}))
		same(t, deadline, builder.next("cp/delegate")["deadline"], at.UTC().Format(layout)+forwarded+"Z")
	}
}

func TestDeadlinesAreReadLeniently(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder", slots(8))
	for _, deadline := range []string{
		strings.ToLower(farDeadline), strings.Replace(farDeadline, "T", " ", 1), strings.Replace(farDeadline, "Z", "+0000", 1),
	} {
		planner.result("cp/delegate", work(deadline, "builder", object{"deadline": deadline}))
		same(t, deadline, builder.next("cp/delegate")["deadline"], farDeadline)
	}
	planner.refused("cp/delegate", work("x", "builder", object{"deadline": strings.TrimSuffix(farDeadline, "Z")}), invalidParams)
}

func TestAdmissionsCountPerNamespaceAndIDsAreReusable(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	clerk, auditor := h.join("clerk"), h.join("auditor")
	for i, id := range []string{"job", "job", "", "a/b #1 審"} {
		attempt := planner.delegate(builder, id)
		same(t, "the attempt", attempt, object{"delegation_id": id, "admission": i + 1})
		builder.finish(planner, attempt)
	}
	planner.delegate(builder, "job")
	same(t, "the other namespace's first admission", clerk.delegate(auditor, "job")["admission"], 1)
	h.Restart()
	same(t, "the first admission after a restart", h.join("planner").delegate(h.join("builder"), "job")["admission"], 1)
}

// A case with two faults shows which check comes first.
func TestRefusalsComeInOrder(t *testing.T) {
	h := start(t, "max_prompt_bytes = 10\nmax_deadline_secs = 1600")
	planner, builder, linter := h.join("planner"), h.join("builder"), h.join("linter")
	h.join("auditor")
	h.join("tester", slots(0))
	live := planner.delegate(builder, "live")
	past, both := due(-time.Minute), object{"target": object{"name": "nobody", "labels": object{"a": "b"}}}
	for name, c := range map[string]struct {
		params object
		code   int
	}{
		"no prompt, duplicate":      {work("live", "linter", object{"prompt": absent{}}), invalidParams},
		"null target":               {work("x", "linter", object{"target": nil}), invalidParams},
		"bad deadline":              {work("x", "linter", object{"deadline": "soon"}), invalidParams},
		"long prompt, duplicate":    {work("live", "linter", object{"prompt": "審查員審"}), invalidParams},
		"duplicate, half a parent":  {work("live", "linter", object{"parent_admission": 1}), duplicate},
		"parent id alone":           {work("x", "nobody", object{"parent_delegation_id": "live"}), invalidParams},
		"parent admission alone":    {work("x", "nobody", object{"parent_admission": 1}), invalidParams},
		"parent that others serve":  {work("x", "nobody", childOf(live)), invalidParams},
		"name and labels":           {work("x", "", both), invalidParams},
		"neither name nor labels":   {work("x", "", object{"target": object{}}), invalidParams},
		"no match, past deadline":   {work("x", "nobody", past), noTarget},
		"empty name":                {work("x", ""), noTarget},
		"name with its namespace":   {work("x", "test/linter"), noTarget},
		"name in another case":      {work("x", "Linter"), noTarget},
		"another namespace's agent": {work("x", "auditor"), noTarget},
		"configured but offline":    {work("x", "packer"), noTarget},
		"no such label":             {work("x", "", labelled(object{"a": "b"})), noTarget},
		"full, past deadline":       {work("x", "builder", past), saturated},
		"no capacity":               {work("x", "tester"), saturated},
		"past deadline":             {work("x", "linter", past), policyDenied},
		"deadline too far":          {work("x", "linter", due(1790*time.Second)), policyDenied},
	} {
		reply := planner.call("cp/delegate", c.params)
		t.Run(name, func(t *testing.T) { isError(t, reply, planner.lastID, c.code) })
	}
	h.join("triage").refused("cp/delegate", work("live", "linter"), duplicate)
	planner.delegate(linter, "x", object{"prompt": strings.Repeat("x", 10)})
}

func TestDefaultPromptAndDeadlineLimits(t *testing.T) {
	h := start(t, "")
	planner, builder := h.join("planner"), h.join("builder")
	largest := strings.Repeat("x", 256<<10)
	planner.refused("cp/delegate", work("job", "builder", object{"prompt": largest + "x"}), invalidParams)
	planner.refused("cp/delegate", work("job", "builder", due(1900*time.Second)), policyDenied)
	planner.delegate(builder, "job", object{"prompt": largest}, due(1799*time.Second))
}

func TestInflightCapIsHubWide(t *testing.T) {
	h := start(t, "max_inflight_delegations = 1")
	planner, builder := h.join("planner"), h.join("builder", slots(4))
	clerk, auditor := h.join("clerk"), h.join("auditor")
	live := planner.delegate(builder, "live")
	planner.refused("cp/delegate", work("live", "builder"), duplicate)
	planner.refused("cp/delegate", work("x", "nobody", object{"parent_admission": 1}), saturated)
	clerk.refused("cp/delegate", work("x", "auditor"), saturated)
	builder.finish(planner, live)
	clerk.delegate(auditor, "x")
}

func TestNameGoesToTheNewestReplicaWithRoom(t *testing.T) {
	h := start(t, "")
	planner, older, newer := h.join("planner"), h.join("builder", slots(2)), h.join("builder", slots(2))
	first := planner.delegate(newer, "a")
	planner.delegate(newer, "b")
	planner.delegate(older, "c")
	newer.finish(planner, first)
	planner.delegate(newer, "d")
	planner.delegate(older, "e")
	planner.refused("cp/delegate", work("f", "builder"), saturated)
}

func TestLabelsGoToTheFewestActiveThenTheNewest(t *testing.T) {
	h := start(t, "")
	planner := h.join("planner")
	builder := h.join("builder", slots(16), object{"labels": object{"lang": "go", "pool": "fast"}})
	linter := h.join("linter", slots(3), object{"labels": object{"lang": "go"}})
	tester := h.join("tester", object{"labels": object{"lang": "rust", "pool": "fast"}})
	goes := labelled(object{"lang": "go"})
	planner.delegate(linter, "a", goes)
	planner.delegate(builder, "b", goes)
	planner.delegate(linter, "c", goes) // a tie by count; by ratio the builder would win
	planner.delegate(builder, "d", labelled(object{"lang": "go", "pool": "fast"}))
	planner.delegate(tester, "e", labelled(object{}))
	planner.refused("cp/delegate", work("f", "", labelled(object{"lang": "rust"})), saturated)
	planner.refused("cp/delegate", work("f", "", labelled(object{"lang": "go", "pool": ""})), noTarget)
}

// Stock forwards to a primary, which can only time out. Ours refuses at once.
func TestPrimaryAsATarget(t *testing.T) {
	h := start(t, "")
	extended := h.extended()
	planner, triage := h.join("planner"), h.join("triage", slots(1))
	if !extended {
		planner.delegate(triage, "job")
		return
	}
	planner.refused("cp/delegate", work("job", "triage"), noTarget)
}

func TestWorkersInitiateOnlyWherePolicyAllows(t *testing.T) {
	h := start(t, "[namespaces.vault]\nallow_worker_initiation = true")
	builder, linter := h.join("builder"), h.join("linter")
	builder.refused("cp/delegate", work("x", "nobody"), noTarget)
	builder.refused("cp/delegate", work("x", "linter"), policyDenied)

	h.join("planner").roundTrip(linter)

	h = start(t, "[namespaces.test]\nallow_worker_initiation = true")
	builder, linter = h.join("builder"), h.join("linter")
	parent := h.join("planner").delegate(builder, "parent")
	builder.refused("cp/delegate", work("x", "linter", childOf(parent)), policyDenied) // the default depth is 1
	builder.result("cp/delegate", work("root", "linter"))
	same(t, "the chain of work with no parent fields", linter.next("cp/delegate")["chain"], []string{"test/builder"})
}

func TestParentChains(t *testing.T) {
	h := start(t, nested)
	planner := h.join("planner")
	builder, linter, tester := h.join("builder", slots(4)), h.join("linter", slots(4)), h.join("tester", slots(4))
	h.join("packer")
	root := planner.delegate(builder, "root")

	builder.refused("cp/delegate", work("x", "linter", childOf(root), object{"parent_admission": 99}), invalidParams)
	linter.refused("cp/delegate", work("x", "tester", childOf(root)), invalidParams)
	builder.refused("cp/delegate", work("x", "builder"), policyDenied)
	builder.refused("cp/delegate", work("x", "linter", childOf(root), due(28*time.Minute)), policyDenied)
	child := builder.delegate(linter, "child", childOf(root))
	linter.refused("cp/delegate", work("x", "builder", childOf(child)), policyDenied)

	grandchild := attemptOf(linter.result("cp/delegate", work("grandchild", "tester", childOf(child))))
	tester.expect("cp/delegate", grandchild.with(object{
		"prompt": "Compile.", "deadline": farDeadline, "from": "test/linter",
		"chain": []string{"test/planner", "test/builder", "test/linter"},
	}))
	tester.refused("cp/delegate", work("x", "packer", childOf(grandchild)), policyDenied)

	builder.finish(planner, root)
	builder.refused("cp/delegate", work("x", "tester", childOf(root)), invalidParams)
}

func TestPolicyRefusalDoesNotTryTheNextCandidate(t *testing.T) {
	h := start(t, nested)
	pool := object{"labels": object{"pool": "a"}}
	h.join("linter", pool)
	h.join("builder", pool).refused("cp/delegate", work("x", "", labelled(object{"pool": "a"})), policyDenied)
}
