package conformance

import (
	"encoding/json"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
)

// team is our worker and our primary on the hub under test, used through `inflight agent`.
type team struct {
	*hub
	worker, primary *bintest.Runtime
}

func startTeam(t *testing.T) team {
	h := start(t, "")
	return team{
		hub:     h,
		worker:  h.fleet.StartRuntime(h.Hub, bintest.RuntimeOptions{Name: "builder", Labels: map[string]string{"lang": "go"}, Agent: acptest.Command()}),
		primary: h.fleet.StartRuntime(h.Hub, bintest.RuntimeOptions{Name: "planner"}),
	}
}

func (m team) agent(args ...string) (reply object) {
	m.t.Helper()
	out := m.fleet.Run(nil, append([]string{"agent", "--socket", m.primary.Socket}, args...)...)
	if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &reply) != nil {
		m.t.Fatalf("inflight agent %q: %+v", args, out)
	}
	return reply
}

// hang starts work that never ends by itself, and returns once its agent runs.
func (m team) hang(name string) (handle string, pid int) {
	m.t.Helper()
	pidFile := m.fleet.Path(name)
	handle, _ = m.agent("spawn", "--async", "--target", "builder", "--prompt", "@pid "+pidFile+"\n@hang")["handle"].(string)
	return handle, acptest.Pid(m.t, pidFile)
}

func (m team) completes() {
	m.t.Helper()
	same(m.t, "the ending", m.agent("spawn", "--label", "lang=go", "--prompt", "@reply Green."), completed.with(object{"kind": "terminal"}))
}

func TestOurRuntimesDelegateAndCancel(t *testing.T) {
	m := startTeam(t)
	m.completes()
	same(t, "a failure", m.agent("spawn", "--target", "builder", "--prompt", "@fail disk full")["status"], "failed")

	handle, pid := m.hang("cancelled")
	same(t, "the status", m.agent("status", handle), object{"kind": "running", "assigned_to": "test/builder"})
	same(t, "the cancel", m.agent("cancel", handle), object{"kind": "cancelled"})
	m.completes() // at once, on the worker's only slot
	same(t, "the status after a cancel", m.agent("status", handle)["status"], "cancelled")
	acptest.AwaitGone(t, pid)
}

func TestOurRuntimesTimeOut(t *testing.T) {
	t.Parallel()
	m := startTeam(t)
	same(t, "the ending", m.agent("spawn", "--target", "builder", "--deadline-secs", "3", "--prompt", "@hang")["status"], "timeout")
	m.completes()
}

func TestOurRuntimesOutliveTheHubAndEachOther(t *testing.T) {
	t.Parallel()
	m := startTeam(t)
	_, pid := m.hang("hub dies")
	m.Restart()
	acptest.AwaitGone(t, pid)
	m.worker.WaitReady()
	m.primary.WaitReady()

	_, pid = m.hang("primary dies")
	m.primary.Restart()
	acptest.AwaitGone(t, pid)

	handle, _ := m.hang("worker dies")
	m.worker.Restart()
	testkit.Eventually(t, "the primary hears of the worker's death", func() bool {
		return m.agent("status", handle)["status"] == "target_disconnected"
	})
	m.completes()
}
