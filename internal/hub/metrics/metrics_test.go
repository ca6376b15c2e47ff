package metrics

import (
	"os/exec"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"inflight/model/wire"
)

func TestNamesFollowPrometheusConventions(t *testing.T) {
	m := New(func() Gauges { return Gauges{Namespaces: []Namespace{{Name: "prod", Snapshot: &wire.Changes{}}}} })
	m.Counters("prod")
	if problems, err := testutil.GatherAndLint(m.registry); err != nil || len(problems) > 0 {
		t.Fatal(problems, err)
	}
}

func TestAlertRules(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not on the PATH")
	}
	for _, args := range [][]string{{"check", "rules", "../../../docs/alerts.yml"}, {"test", "rules", "testdata/alerts_test.yml"}} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}
