package ui

import (
	"time"

	"inflight/model"
	"inflight/model/wire"
)

const (
	boot      wire.BootID    = "b1"
	namespace wire.Namespace = "prod"
)

func ago(d time.Duration) wire.Time { return wire.At(time.Now().Add(-d)) }

func ref(id string, admission int) wire.Ref {
	return wire.Ref{Boot: boot, ID: wire.DelegationID(id), Admission: wire.Admission(admission)}
}

func cancelOf(id string, admission int) wire.Act {
	return wire.Act{Kind: wire.ActCancel, Ref: ref(id, admission)}
}

// job is a running delegation with a deadline of five minutes, on a worker that does not report.
func job(id string, admission int, to string, age time.Duration) wire.Delegation {
	return wire.Delegation{
		Ref: ref(id, admission), Namespace: namespace, From: "prod/planner", To: namespace.Agent(wire.AgentName(to)),
		ToInstance: wire.InstanceID(to + "-a"), ServedBy: 1, State: wire.StateRunning, Target: wire.ByName(wire.AgentName(to)),
		Started: ago(age), Deadline: ago(age - 5*time.Minute), DeadlineSecs: 300,
	}
}

func ended(d wire.Delegation, state wire.State, conclusion string) wire.Delegation {
	d.State, d.Ended, d.Conclusion = state, ago(0), conclusion
	return d
}

func worker(name string, active, slots uint32, locations ...wire.Location) wire.Agent {
	agent := wire.Agent{
		AgentKey: wire.AgentKey{Name: wire.AgentName(name), Registration: 1}, Type: wire.Worker, Online: true,
		Seat:  wire.Seat{InstanceID: wire.InstanceID(name + "-a"), Active: active, MaxSessions: slots, Labels: wire.Labels{"role": name[:len(name)-2]}},
		Since: ago(time.Hour), LastHeartbeat: ago(3 * time.Second), Features: []wire.Feature{wire.FeatureProfile, wire.FeatureLocation},
	}
	if len(locations) > 0 {
		agent.Readiness = &wire.Readiness{Locations: locations}
	}
	return agent
}

func location(state wire.LocationState, applied, requested wire.Revision, plugins ...wire.Plugin) wire.Location {
	return wire.Location{Name: wire.DefaultLocation, State: state, Applied: applied, Requested: requested, Plugins: plugins}
}

func snapshot(agents []wire.Agent, rows ...wire.Delegation) []model.Change {
	return []model.Change{
		{Link: &model.Link{State: model.LinkSyncing, URL: "wss://hub.example/cp", Namespace: namespace}},
		{Watching: &wire.Watching{Boot: boot, Namespace: namespace, Version: "1.0.0", Now: ago(0)}},
		{Changes: &wire.Changes{Now: ago(0), Agents: agents, Delegations: rows, Synced: true, Status: &wire.HubStatus{
			StuckAfterSecs: 120, HeartbeatSecs: 3600, LeaseSecs: 10800, MaxDeadlineSecs: 1800, MaxPromptBytes: wire.MaxPromptBytes,
			History: wire.HistoryHealth{Persistent: true},
		}}},
	}
}

// connect brings the link up with these rows and one worker.
func (d *driver) connect(rows ...wire.Delegation) {
	d.feed(snapshot([]wire.Agent{worker("build-3", 0, 4, location(wire.LocationReady, 1, 1))}, rows...)...)
}

func (d *driver) connectStock() {
	d.hub.locked(func() { d.hub.access = model.Access{Socket: model.SocketStock, Saved: []wire.DelegationID{"mine"}} })
	requested := func(seq uint64, id wire.DelegationID, prompt string) model.Change {
		return model.Change{Event: &wire.Event{
			Seq: seq, At: ago(0), Namespace: namespace, Kind: wire.EventRequested, DelegationID: &id, Admission: wire.Admission(seq),
			From: "prod/planner", To: "prod/build-3", PromptExcerpt: &prompt, Deadline: ago(-5 * time.Minute),
		}}
	}
	d.feed(
		model.Change{Link: &model.Link{State: model.LinkSyncing, URL: "ws://127.0.0.1:9800/cp", Namespace: namespace, Stock: true}},
		model.Change{Roster: &wire.Roster{Namespace: namespace, Agents: []wire.RosterAgent{{Name: "build-3", Type: wire.Worker, Seat: worker("build-3", 3, 8).Seat}}}},
		requested(1, "mine", "Run the tests."),
		requested(2, "theirs", "Summarise the"+"\n…[truncated by control plane: 9000 bytes total]"),
	)
}

func storyAgents() []wire.Agent {
	tools := wire.Plugin{Name: "tools", Kind: wire.PluginExec, State: wire.PluginReady, DurationMS: 340,
		Contributed: wire.Contributed{Profiles: []wire.ProfileName{"careful"}, Env: []string{"GOFLAGS"}, Instructions: true}}
	github := wire.Plugin{Name: "github", Kind: wire.PluginMCP, State: wire.PluginReady, DurationMS: 1200,
		Contributed: wire.Contributed{MCPServers: []string{"github"}, Tools: 14}}
	ready := location(wire.LocationReady, 2, 2, tools)
	ready.Profiles = []wire.ProfileName{"careful"}
	docs := location(wire.LocationEvicted, 1, 1)
	docs.Name = "site"
	planner, offline := worker("planner", 0, 0), worker("lint-2", 0, 0)
	planner.Type, planner.Labels, offline.Online, offline.Registration = wire.Primary, nil, false, 0
	return []wire.Agent{
		worker("build-3", 3, 4, ready, docs), worker("db-1", 1, 1, ready), worker("ops-1", 1, 2, ready), worker("lint-1", 1, 2), planner, offline,
		worker("review-2", 1, 2, location(wire.LocationActivating, 0, 3, tools, github, wire.Plugin{Name: "catalog", Kind: wire.PluginExec, State: wire.PluginActivating})),
		worker("search-1", 0, 2, location(wire.LocationFailed, 0, 1, tools,
			wire.Plugin{Name: "index", Kind: wire.PluginExec, State: wire.PluginFailed, DurationMS: 80, Error: "exit status 1: index.db: permission denied"})),
	}
}

func storyRows() []wire.Delegation {
	working := func(d wire.Delegation, summary, tool string) wire.Delegation {
		d.Summary, d.Activity = summary, wire.Activity{Phase: wire.PhaseWorking, LastActivity: ago(time.Second), Tool: tool}
		return d
	}
	migrate := working(job("migrate-7f3a", 412, "db-1", 372*time.Second), "Apply migration 0042 to the staging database.", "psql -f 0042.sql")
	migrate.Deadline, migrate.DeadlineSecs, migrate.LastActivity, migrate.Changes = ago(-228*time.Second), 600, ago(242*time.Second), 2
	migrate.Usage = wire.Usage{Tokens: 18400, Cost: 0.21, Currency: "USD"}
	deploy := working(job("deploy-91c0", 420, "ops-1", 48*time.Second), "Restart the API.", "")
	deploy.State, deploy.Phase, deploy.Request, deploy.Asks = wire.StateHeld, wire.PhaseHeld, "r1", "kubectl rollout restart"
	review := working(job("review-22be", 423, "review-2", 9*time.Second), "Review the parser change.", "")
	review.State, review.Phase, review.WaitingOn = wire.StateWaiting, wire.PhasePlugins, "2/3: catalog"
	tests := working(job("tests-c41d", 418, "build-3", 63*time.Second), "Run the tests and fix what fails.", "go test ./...")
	lint := working(job("lint-08aa", 422, "lint-1", 21*time.Second), "Lint the parser.", "reading parser.go")
	lint.From, lint.Parent = "prod/build-3", tests.Ref
	return []wire.Delegation{
		migrate, deploy, review, tests, lint,
		ended(working(job("docs-5d19", 419, "build-3", 34*time.Second), "Update the manual.", ""), wire.StateCompleted, "Updated three pages."),
		ended(job("find-77e1", 421, "search-1", 2*time.Second), wire.StateFailed, "plugin_failed: index: permission denied"),
	}
}

// story is a fleet with one of everything, the stuck delegation on top.
func (d *driver) story() {
	rows := storyRows()
	migrate := wire.Detail{Delegation: rows[0], Prompt: rows[0].Summary, PromptBytes: len(rows[0].Summary), Progress: wire.Progress{
		Plan:   []wire.PlanStep{{Text: "Write the migration", Status: wire.StepCompleted}, {Text: "Apply it", Status: wire.StepInProgress}},
		Output: "Wrote the migration.\nApplying it now.",
		Ledger: []wire.LedgerEntry{
			{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Title: "Edit", Paths: []string{"migrations/0042.sql"}}, Status: wire.StepCompleted},
			{ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "psql -f 0042.sql"}, Status: wire.StepInProgress, Started: ago(242 * time.Second)},
		},
	}}
	deploy := wire.Detail{Delegation: rows[1], Progress: wire.Progress{Hold: &wire.Hold{
		Request: "r1", ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "kubectl rollout restart"}, Input: `{"command":"kubectl rollout restart deploy/api"}`,
	}}}
	d.hub.history = func(q wire.HistoryQuery) (wire.HistoryPage, error) {
		switch q.View {
		case wire.HistoryStats:
			return wire.HistoryPage{Stats: []wire.AgentStats{
				{Agent: "prod/build-3", Ended: 1204, Completed: 1180, Failed: 20, P50MS: 34000, P95MS: 191000, Usage: wire.Usage{Tokens: 8_400_000, Cost: 96.4, Currency: "USD"}},
				{Agent: "prod/db-1", Ended: 9, Completed: 9, P50MS: 9000, P95MS: 59000},
			}}, nil
		case wire.HistoryNotes:
			return wire.HistoryPage{Notes: []wire.Note{{At: ago(time.Hour), Namespace: namespace, Kind: wire.EventAct, Agent: "prod/oncall",
				Act: &wire.Act{Kind: wire.ActCordon, Agent: "db-1", User: "root", Reason: "disk full"}}}}, nil
		}
		return wire.HistoryPage{Delegations: rows[5:], Next: "more"}, nil
	}
	d.feed(append(snapshot(storyAgents(), rows...), model.Change{Detail: &migrate}, model.Change{Detail: &deploy})...)
}

func replaying(player *fakePlayer) setup {
	return func(_ *Options, s *Session) {
		now := time.Now()
		player.at = model.Playback{Start: now.Add(-20 * time.Minute), End: now.Add(40 * time.Minute), Position: now, Speed: 1, Paused: true,
			Marks: []time.Time{now.Add(-10 * time.Minute), now.Add(25 * time.Minute)}}
		s.Player, s.Commands = player, nil
	}
}
