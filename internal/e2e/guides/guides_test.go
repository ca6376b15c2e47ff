package guides

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/internal/testkit/gittest"
)

func TestYourOwnAgent(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	testkit.Must(t, os.Rename(gittest.New(t, map[string]string{"billing.py": billing}), filepath.Join(r.home, "shop")))
	r.follow("own-agent.md")
}

func TestATeamsFleet(t *testing.T) {
	t.Parallel()
	slack := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(slack.Close)
	r := newReader(t)
	r.env = append(r.env, "SLACK_WEBHOOK="+slack.URL)
	r.follow("fleet.md")
}

func TestOnCallAndThePostMortem(t *testing.T) {
	if !proc.CanConfirm {
		t.Skip("the guides show a confirmed stop, which only Linux gives")
	}
	t.Parallel()
	r := newReader(t)
	startTheIncident(r)
	r.follow("on-call.md")
	r.latest.Type("q")
	r.latest.Restored()
	r.follow("post-mortem.md")
}

// startTheIncident sets up a fleet in which work is stuck after a second, and a migration that hangs.
func startTheIncident(r *reader) {
	r.expect(`inflight init fleet --namespace prod --listen `+shownAddress+` -- claude-agent-acp
		inflight add worker db-1 fleet
		inflight add oncall night-shift fleet
		mv fleet/night-shift .
		{ echo 'stuck_after_secs = 1'; cat fleet/hub.toml; } > fleet/impatient.toml`, "...")
	r.start("inflight hub -c fleet/impatient.toml")
	r.start("inflight run -c fleet/primary.toml")
	r.start("inflight run -c fleet/db-1.toml")
	r.expect("inflight doctor --config fleet/dashboard.toml", "...")
	r.expect("inflight spawn --config fleet/dashboard.toml --target db-1 --id migrate --prompt 'Apply migration 0042 to staging.'", "migrate#1")
}
