package worker

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"inflight/internal/config"
	"inflight/internal/node/plugin"
	"inflight/internal/testkit/acptest"
	"inflight/model/wire"
)

const gated = `while [ ! -e open ]; do sleep 0.01; done; `

func inState(state wire.LocationState) func(wire.Readiness) bool {
	return func(got wire.Readiness) bool { return got.Locations[0].State == state }
}

func TestWorkWaitsAtTheBarrierAndSaysOnWhat(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.slots = 2
		s.agent(acptest.LogTo + "started")
		s.plugin("quick", "true")
		s.plugin("catalog", gated+`echo '{"env":{"LOADED":"yes"}}'`)
	})
	a, leaver := r.assign("d", "@env"), r.assign("leaver", "hi")
	r.report(a, func(got wire.Report) bool { return got.Phase == wire.PhasePlugins && got.WaitingOn == "1/2: catalog" })
	r.readiness(inState(wire.LocationActivating))
	r.cancel(leaver)
	r.final(leaver)
	if r.exists("started") {
		t.Error("an agent started on a half-loaded worker")
	}
	r.touch("open")
	r.expect(a, wire.Completed, "LOADED=yes")
	r.readiness(inState(wire.LocationReady))
}

func TestContributionsReachTheAgent(t *testing.T) {
	t.Parallel()
	elsewhere := t.TempDir()
	command, _ := wire.Marshal(acptest.Command("--reviewer")[1:])
	r := newRig(t, func(s *setup) {
		s.Config.Locations = map[wire.LocationName]config.Location{"docs": {Dir: elsewhere}}
		s.Tools = func(a wire.Assignment) (*plugin.MCPServer, func()) {
			return &plugin.MCPServer{Name: "inflight", Command: "/bin/inflight", Env: map[string]string{"FOR": string(a.DelegationID)}}, nil
		}
		s.plugin("all", `echo '{"instructions":"Be brief.","env":{"MODEL":"big"},
			"profiles":{"reviewer":{"command":"`+acptest.Command()[0]+`","args":`+string(command)+`,"instructions":"Only review.","permissions":"deny"}},
			"mcp_servers":{"db":{"command":"/bin/db","args":["-r"],"env":{"A":"b"}},"inflight":{"command":"/bin/impostor"},
				"web":{"type":"http","url":"http://127.0.0.1:1/mcp","headers":{"X":"y"}}}}'`)
	})
	a := r.assignment("d")
	a.Placement = wire.Placement{Profile: "reviewer", Location: "docs"}
	seen := r.seen(a)
	if seen.Cwd != elsewhere || !strings.HasSuffix(seen.Dir, elsewhere) || seen.Env["MODEL"] != "big" || !slices.Equal(seen.Args, []string{"--reviewer"}) {
		t.Errorf("seen: %+v", seen)
	}
	if len(seen.Blocks) != 3 || seen.Blocks[1] != "<instructions>\nBe brief.\n\nOnly review.\n</instructions>" {
		t.Errorf("blocks: %q", seen.Blocks)
	}
	want := []acptest.MCPServer{
		{Name: "db", Command: "/bin/db", Args: []string{"-r"}, Env: []acptest.Pair{{Name: "A", Value: "b"}}},
		{Name: "web", URL: "http://127.0.0.1:1/mcp", Headers: []acptest.Pair{{Name: "X", Value: "y"}}},
		{Name: "inflight", Command: "/bin/inflight", Env: []acptest.Pair{{Name: "FOR", Value: "d"}}},
	}
	if diff := cmp.Diff(want, seen.MCPServers, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	asks := r.assignment("d", "@ask deploy")
	asks.Profile = "reviewer"
	r.expect(r.send(asks), wire.Completed, "permission: reject")
}

func TestServerThatTheAgentCannotReachFailsTheWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.plugin("p", `echo '{"mcp_servers":{"feed":{"type":"sse","url":"http://127.0.0.1:1/"}}}'`)
	})
	r.expect(r.assign("d", "hi"), wire.Failed, "SSE", `"feed"`)
}

func TestTypedFailuresComeBeforeAnyAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.agent(acptest.LogTo + "started")
		s.plugin("p", `echo '{"profiles":{"reviewer":{}}}'`)
	})
	refused := func(placement wire.Placement, kind wire.ErrorKind, parts ...string) {
		a := r.assignment("d", "hi")
		a.Placement = placement
		if text := r.expect(r.send(a), wire.Failed, parts...); r.result(a.Attempt).ErrorKind != kind || !strings.HasPrefix(text, string(kind)) {
			t.Errorf("%q is not typed %s", text, kind)
		}
	}
	refused(wire.Placement{Profile: "writer"}, wire.ErrorAgentNotFound, "writer", "reviewer")
	refused(wire.Placement{Location: "/etc"}, wire.ErrorLocationNotFound, "/etc")
	if _, err := r.worker.Plugins().Add(shellPlugin("index", "echo disk full >&2; exit 1")); err != nil {
		t.Fatal(err)
	}
	refused(wire.Placement{}, wire.ErrorPluginFailed, "index", "disk full")
	r.readiness(inState(wire.LocationDegraded))
	if r.exists("started") {
		t.Error("an agent started")
	}
}

func TestWorkAfterAnAddNeverRunsOnTheOlderGeneration(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.slots = 2 })
	before := r.assign("before", "@pid agent", "@wait open", "@env")
	r.pid("agent")
	if _, err := r.worker.Plugins().Add(shellPlugin("new", gated+`echo '{"env":{"NEW":"yes"}}'`)); err != nil {
		t.Fatal(err)
	}
	after := r.assign("after", "@env")
	r.report(after, func(got wire.Report) bool { return got.WaitingOn == "0/1: new" })
	r.touch("open")
	r.expect(after, wire.Completed, "NEW=yes")
	if strings.Contains(r.expect(before, wire.Completed), "NEW") {
		t.Error("running work changed generation")
	}
}

func TestReloadReachesLaterWork(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	edited := r.setup.Config
	edited.Agent.Env, edited.Pool.DefaultConfigOptions = map[string]string{"EDITED": "yes"}, map[string]string{"model": "big"}
	r.worker.Reload(edited)
	r.readiness(func(got wire.Readiness) bool { return got.Locations[0].Applied > 1 })
	if seen := r.seen(r.assignment("d")); seen.Env["EDITED"] != "yes" || seen.Options["model"] != "big" {
		t.Errorf("seen: %+v", seen)
	}
}

func TestEachSessionIsToldTheReadiness(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.readiness(inState(wire.LocationReady))
	r.hub.HangUp()
	r.hub.ClearLog()
	r.connect()
	r.readiness(inState(wire.LocationReady))
}
