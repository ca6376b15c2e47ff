package conformance

import (
	"testing"
)

func TestRegisterAck(t *testing.T) {
	h := start(t, "")
	ack := object{"protocol_version": 1, "heartbeat_interval_secs": 15, "lease_expiry_secs": 45}
	for _, c := range []struct {
		name       string
		advertised any
		effective  int
	}{
		{"builder", absent{}, 1}, {"builder", 0, 0}, {"builder", 4, 4}, {"builder", 100, 16},
		{"small", 4, 2}, {"large", 100, 100},
	} {
		got := h.join(c.name, object{"max_delegated_sessions": c.advertised}).ack
		same(t, "the ack to "+c.name, got, ack.with(object{"effective_max_delegated_sessions": c.effective}))
	}

	h = start(t, "heartbeat_interval_secs = 100\nlease_expiry_secs = 200\ndefault_max_delegated_sessions_cap = 3")
	same(t, "the configured ack", h.join("builder", slots(9)).ack,
		object{"protocol_version": 1, "heartbeat_interval_secs": 100, "lease_expiry_secs": 200, "effective_max_delegated_sessions": 3})
}

// A case with two faults shows which check comes first.
func TestRefusedRegistrationIsAnsweredThenDropped(t *testing.T) {
	h := start(t, "max_connections_per_identity = 100")
	for frame, want := range map[string]struct{ id, code int }{
		`{`:                                {0, invalidParams},
		`{"id":4,"method":"cp/heartbeat"}`: {4, invalidRequest},
		`{"jsonrpc":"2.0","method":"cp/register"}`:         {0, invalidRequest},
		`{"jsonrpc":"2.0","id":4,"method":"cp/heartbeat"}`: {4, notRegistered},
		`{"jsonrpc":"2.0","id":4,"method":"rpc.discover"}`: {4, notRegistered},
		`{"jsonrpc":"2.0","id":4,"result":{}}`:             {4, notRegistered},
		`{"jsonrpc":"2.0","id":4,"method":"cp/register"}`:  {4, invalidParams},
	} {
		t.Run(frame, func(t *testing.T) {
			p := h.within(t).dial("builder")
			p.write(frame)
			isError(t, p.ReadReply(), want.id, want.code)
			p.dropped()
		})
	}
	for name, c := range map[string]struct {
		change object
		code   int
	}{
		"no instance, bad version":  {object{"instance_id": absent{}, "protocol_version": 2}, invalidParams},
		"null labels":               {object{"labels": nil}, invalidParams},
		"a label that is no string": {object{"labels": object{"a": 1}}, invalidParams},
		"null capacity":             {object{"max_delegated_sessions": nil}, invalidParams},
		"negative capacity":         {slots(-1), invalidParams},
		"unknown type":              {object{"type": "robot"}, invalidParams},
		"bad version, wrong name":   {object{"protocol_version": 2, "name": "linter"}, unsupportedVersion},
		"wrong name, blank id":      {object{"name": "linter", "instance_id": ""}, identityMismatch},
		"wrong namespace":           {object{"namespace": "vault"}, identityMismatch},
		"wrong type":                {object{"type": "primary"}, identityMismatch},
		"blank id":                  {object{"instance_id": " \t"}, invalidParams},
	} {
		t.Run(name, func(t *testing.T) {
			p := h.within(t).dial("builder")
			p.refused("cp/register", h.registration("builder").with(c.change), c.code)
			p.dropped()
		})
	}
}

func (h *hub) within(t *testing.T) *hub { return &hub{h.Hub, t, h.fleet} }

func TestReconnectNeitherEvictsNorInherits(t *testing.T) {
	h := start(t, "")
	planner, old := h.join("planner"), h.join("builder")
	attempt := planner.delegate(old, "job")
	twin := h.join("builder")
	twin.ok("cp/delegate_result", attempt.with(ending("failed", "not mine")))
	old.finish(planner, attempt)
}

func TestRoster(t *testing.T) {
	rosterPart.require(t)
	h := start(t, "")
	builder := h.join("builder", slots(100), object{"labels": object{"lang": "go"}})
	planner := h.join("planner")
	h.join("auditor")
	planner.delegate(builder, "job")
	h.join("builder", object{"instance_id": "second"})
	builder.ok("cp/heartbeat", object{"instance_id": "ignored", "active_delegated_sessions": 9})

	row := object{"name": "builder", "type": "worker", "labels": object{}, "active_sessions": 0}
	want := object{"namespace": "test", "agents": []object{
		row.with(slots(16), object{"instance_id": "builder-1", "labels": object{"lang": "go"}, "active_sessions": 1}),
		row.with(slots(0), object{"instance_id": "planner-1", "name": "planner", "type": "primary"}),
		row.with(slots(1), object{"instance_id": "second"}),
	}}
	for _, params := range []any{nil, object{}, []int{1}} {
		same(t, "the roster", planner.result("cp/list_agents", params), want)
	}
	same(t, "a worker's roster", builder.result("cp/list_agents", nil), want)
}
