package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"inflight/internal/hub/notify"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func TestAParentIsHeldForWhatItsEndedChildrenCostOnAnotherWorker(t *testing.T) {
	f := startLaptops(t)
	f.startRemote("")
	const child = `@call inflight spawn_agent {"target":{"name":"db-2"},"prompt":"@usage 10 0.4\n@reply done","max_tool_calls":7}` + "\n"
	parent := f.spawn("@usage 10 0.3\n"+child+"@pid first\n@wait gate\n"+child+"@hang", "--max-cost", "1", "--id", "parent")
	acptest.Pid(t, f.Path("first"))
	f.shows(parent, `"child_costs":[{"amount":0.4,`)
	f.hub.Restart()
	f.Write("gate", "")

	held := peertest.Decode[wire.Detail](t, []byte(f.shows(parent, `"state":"held"`)))
	if want := "more budget: it has used 1.10 USD of 1 with its children"; held.Asks != want {
		t.Errorf("it asks %q, want %q", held.Asks, want)
	}
	f.want(0, f.as("night", "get", "delegations", "is:child", "-o", "json"), `"max_tool_calls":7`)
	f.want(0, f.as("night", "deny", parent, "--request", string(held.Request), "--yes"))
	f.want(1, f.as("night", "wait", parent, "-o", "json"), `"error_kind":"over_budget"`, "more was denied by test/night")
	f.want(0, f.as("night", "history", "error:over_budget is:over_budget"), "parent")
}

func TestSpawnRefusesALimitThatWouldMeanNone(t *testing.T) {
	f := startLaptops(t)
	for _, limit := range []string{"--max-cost=0", "--max-cost=-1", "--max-cost=NaN", "--max-tool-calls=0"} {
		flag, _, _ := strings.Cut(limit, "=")
		f.want(2, f.as("day", "spawn", "--target", "db-1", "--prompt", "hello", limit), flag+" must be")
	}
}

func TestALoopPagesAndAFailingPageIsAMetric(t *testing.T) {
	t.Parallel()
	f := fleet{Fleet: bintest.New(t), t: t}
	p, metrics := &pager{address: f.ReserveAddress()}, f.ReserveAddress()
	f.hub = f.StartHub(bintest.HubOptions{
		TOML:       fmt.Sprintf("metrics_listen = %q\n[[notify]]\nwhen = \"is:looping\"\nurl = %q\n", metrics, p.url()),
		Identities: []bintest.Identity{{Name: "planner", Type: wire.Primary}, {Name: "db-1", Type: wire.Worker}},
	})
	f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "db-1", Agent: acptest.Command()})
	f.planner = f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "planner"})
	awaitMetric := func(line string) {
		t.Helper()
		testkit.Eventually(t, line, func() bool {
			response, err := http.Get("http://" + metrics + "/metrics")
			testkit.Must(t, err)
			defer response.Body.Close()
			return strings.Contains(string(testkit.Value(io.ReadAll(response.Body))), line+"\n")
		})
	}
	f.spawn("fix", strings.Repeat("@tool execute make test\n", 8)+"@hang")
	awaitMetric("inflight_notifications_failing 1")
	awaitMetric(`inflight_delegations_needing_attention{cause="looping",namespace="test"} 1`)
	p.start(t)
	awaitMetric("inflight_notifications_failing 0")
	page := received[notify.Notification](t, p)[0].Delegation
	if !strings.HasPrefix(page.Attention, "looping, ") || !strings.HasSuffix(page.Attention, " times: make test") {
		t.Errorf("the page says %q", page.Attention)
	}
}
