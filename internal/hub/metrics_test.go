package hub_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

var withMetrics = hubtest.Configure(func(c *config.Hub) { c.MetricsListen = "127.0.0.1:0" })

func (f *fleet) scrape() string {
	f.t.Helper()
	status, body := get(f.t, f.MetricsURL())
	same(f.t, "the scrape's status", status, 200)
	return body
}

func TestMetricsAreOptIn(t *testing.T) {
	f := start(t)
	status, _ := get(t, "http://"+f.Addr().String()+"/metrics")
	same(t, "without metrics_listen", []any{f.MetricsURL(), status}, []any{"", 404})
}

func TestMetricsFollowTheFleetAndNoPeerAddsASeries(t *testing.T) {
	f := start(t, withMetrics, withHistory(t))
	series := func() int { return strings.Count(f.scrape(), "\ninflight_") }
	before := series()
	planner, builder, linter := f.join("planner"), f.join("builder", ours), f.join("linter", ours)
	f.join("tester")
	f.watch(f.join("wall"))
	builder.ok(wire.MethodReadiness, located(wire.LocationFailed))
	linter.ok(wire.MethodReadiness, located("made up"))
	f.delegate(planner, f.work("silent", "linter"))
	linter.ok(wire.MethodProgress, f.report(f.delegate(planner, f.work("held", "linter")), holding("r")))
	failed := f.delegate(planner, f.work("failed", "builder"))
	planner.refused(wire.MethodDelegate, f.work("held", "linter"), wire.CodeDuplicate)
	f.join("oncall").act(wire.Act{Kind: wire.ActCordon, Agent: "tester"})
	f.pass(121 * time.Second)
	builder.finish(failed, wire.Failed, "")
	builder.heartbeat()
	linter.heartbeat()
	leaving := f.runtime("builder")
	unstopped := f.delegate(planner, f.work("unstopped", "builder"))
	f.delegate(planner, f.work("away", "builder"))
	leaving.finish(unstopped, wire.Completed, "")
	f.final(leaving, unstopped, false)
	f.leave(leaving)

	contains(t, f.scrape(),
		`inflight_agents{namespace="test",state="online",type="worker"} 3`,
		`inflight_agents{namespace="test",state="offline",type="primary"} 1`,
		`inflight_workers_cordoned{namespace="test"} 1`,
		`inflight_worker_slots{namespace="test"} 16`,
		`inflight_locations{namespace="test",state="failed"} 1`,
		`inflight_locations{namespace="test",state="unknown"} 1`,
		`inflight_locations{namespace="test",state="unreported"} 1`,
		`inflight_delegations_in_flight{namespace="test",state="held"} 1`,
		`inflight_delegations_admitted_total{namespace="test"} 5`,
		`inflight_delegations_ended_total{namespace="test",status="failed"} 1`,
		`inflight_delegations_refused_total{cause="duplicate",namespace="test"} 1`,
		`inflight_delegation_duration_seconds_sum{namespace="test"} 121`,
		`inflight_delegations_needing_attention{cause="silent",namespace="test"} 1`,
		`inflight_delegations_needing_attention{cause="held",namespace="test"} 1`,
		`inflight_delegations_needing_attention{cause="away",namespace="test"} 1`,
		`inflight_delegations_needing_attention{cause="unstopped",namespace="test"} 1`,
		`inflight_agents_needing_attention{cause="plugins",namespace="test"} 1`,
		`inflight_operator_acts_total{act="cordon",namespace="test"} 1`,
		`inflight_watchers{namespace="test"} 1`,
		"inflight_history_persistent 1", "inflight_history_failing 0", "go_goroutines",
	)
	same(t, "series", series(), before)
}

func TestTheDocsAndAlertsNameRealMetrics(t *testing.T) {
	scrape := start(t, withMetrics).scrape()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		return string(text)
	}
	page := read("../../docs/reference/metrics.md")
	for _, name := range regexp.MustCompile(`inflight_\w+`).FindAllString(page+read("../../docs/alerts.yml"), -1) {
		// One is the end of max_inflight_delegations, and only a hub on PostgreSQL serves the other.
		if name != "inflight_delegations" && name != "inflight_hub_active_since_timestamp_seconds" {
			contains(t, scrape, name)
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (inflight_\w+)`).FindAllStringSubmatch(scrape, -1) {
		contains(t, page, "`"+served[1]+"`")
	}
}
