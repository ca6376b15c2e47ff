package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

const (
	theKey   = "zq9zq9zq9zq9zq9zq9zq9zq9"
	oneAgent = "[[agents]]\nkey = \"" + theKey + "\"\nnamespace = \"lab\"\nname = \"w\"\ntype = \"worker\"\n"
	aWorker  = "[control_plane]\nurl = \"ws://localhost:1/cp\"\nauth_key = \"" + theKey + "\"\nnamespace = \"lab\"\nname = \"w\"\ntype = \"worker\"\n"
)

func save(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.toml")
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func mustLoad[T any](t *testing.T, load Loader[T], path string) T {
	t.Helper()
	value, _, err := load(path)
	testkit.Must(t, err)
	return value
}

func TestEveryHubKey(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	want := Hub{
		Listen: "0.0.0.0:9900", AllowInsecureBind: true, MetricsListen: "127.0.0.1:9901",
		TLSCertFile: absolute("testdata/tls/hub.crt"), TLSKeyFile: "/home/me/hub.key",
		HeartbeatIntervalSecs: 2, LeaseExpirySecs: 7, RegisterTimeoutSecs: 3, WriteTimeoutSecs: 4,
		ShutdownDrainSecs: 6, MaxDeadlineSecs: 600, StuckAfterSecs: 30,
		DefaultDeadlineSecs: 500, ReattachSecs: 60, MaxQueueWaitSecs: 700, MaxHoldSecs: 800, MaxQueuedDelegations: 900,
		MaxFrameBytes: 2e6, MaxPromptBytes: 1000, MaxResultBytes: 2000, MaxOutboundQueueBytes: 3e6, MaxEventExcerptBytes: 100,
		MaxConnectionsPerIdentity: 9, MaxObserversPerNamespace: 10, MaxInflightDelegations: 11, DefaultMaxDelegatedSessionsCap: 12,
		History:    History{"/var/lib/inflight/history.db", "", 13, 14},
		Namespaces: map[wire.Namespace]Policy{"prod": {3, true, true}},
		Agents:     []Identity{{"example-key", "prod", "café", wire.Primary, new(uint32(15)), true}},
		Notify: []NotifyRule{
			{Name: "down", When: "is:offline", On: OnAgents, Namespace: "prod", ForSecs: 16, URL: "https://chat.example.com/hook", Format: FormatSlack},
			{When: "is:stuck", Command: absolute("testdata/bin/page"), Args: []string{"--loud"}},
		},
	}
	testkit.Same(t, mustLoad(t, LoadHub, "testdata/hub.toml"), want)
	testkit.Same(t, fieldguard.Unset(want), []string{"History.URL", "Notify.Command", "Notify.Args"}) // a path rules out a URL, and the second rule has the others
}

func TestEveryRuntimeKey(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	want := Runtime{
		ControlPlane: ControlPlane{"wss://hub.test/cp", "example-key", "prod", "café", wire.Worker, wire.Labels{"team": "db"}, 2, true, absolute("testdata/ca.pem")},
		Agent:        Agent{"/home/me/bin/agent", []string{"acp"}, "/home/me/src", map[string]string{"MODE": "quiet"}, []string{"LANG"}, Ask, "review", true, 40, 2.5},
		Pool:         Pool{3, 4, 5, 6, 7, map[string]string{"model": "small"}, 8, 9},
		Locations:    map[wire.LocationName]Location{"api": {absolute("testdata/api"), true, "npm ci"}},
		Plugins:      []wire.PluginSpec{{Name: "catalog", Kind: wire.PluginMCP, Command: "./catalog", Args: []string{"--stdio"}, TimeoutSecs: 10, Optional: true}},
		Socket:       Socket{absolute("testdata/run/worker.sock")},
	}
	testkit.Same(t, mustLoad(t, LoadRuntime, "testdata/runtime.toml"), want)
	testkit.Same(t, fieldguard.Unset(want), nil)
	testkit.Same(t, want.Dirs(), map[wire.LocationName]string{"default": "/home/me/src", "api": absolute("testdata/api")})
}

func TestEveryDashboardKey(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	prod := Context{"ws://hub.test:9800/cp", "prod", "café", "/home/me/prod.key", "", "oncall", absolute("testdata/oncall.key"), "/etc/ca.pem", true, true}
	testkit.Same(t, mustLoad(t, LoadDashboard, "testdata/dashboard-v1.toml"), Dashboard{
		1, "prod", absolute("testdata/themes/mine.toml"), true, true, true, false,
		map[string]Strings{"cancel": {"X"}, "down": {"j", "ctrl+n"}},
		map[string]Context{"prod": prod, "lab": {Socket: "/home/me/agent.sock"}},
		"testdata/dashboard-v1.toml",
	})

	if unset := fieldguard.Unset(prod); len(unset) != 1 { // a context with an operator has no socket
		t.Errorf("unset: %v", unset)
	}
}

func TestHubDefaultsAreOpenABs(t *testing.T) {
	hub := mustLoad(t, LoadHub, save(t, "[namespaces.lab]\nmetadata_only = true\n"))
	testkit.Same(t, hub.Listen, "127.0.0.1:9800")
	testkit.Same(t, []Seconds{hub.HeartbeatIntervalSecs, hub.LeaseExpirySecs, hub.RegisterTimeoutSecs, hub.WriteTimeoutSecs,
		hub.ShutdownDrainSecs, hub.MaxDeadlineSecs, hub.StuckAfterSecs}, []Seconds{15, 45, 10, 30, 5, 1800, 120})

	testkit.Same(t, []int{hub.MaxFrameBytes, hub.MaxPromptBytes, hub.MaxResultBytes, hub.MaxOutboundQueueBytes, hub.MaxEventExcerptBytes,
		hub.MaxConnectionsPerIdentity, hub.MaxObserversPerNamespace, hub.MaxInflightDelegations, int(hub.DefaultMaxDelegatedSessionsCap)},
		[]int{1048576, 262144, 262144, 16777216, 4096, 8, 16, 4096, 16})

	testkit.Same(t, hub.Policy("lab"), Policy{MaxDepth: 1, MetadataOnly: true})
	testkit.Same(t, hub.Policy("other"), Policy{MaxDepth: 1})
	testkit.Same(t, DefaultHub().Validate(), nil)
}

func TestRuntimeDefaultsAreOpenABs(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("OPENAB_AGENT_COMMAND", "")
	r := mustLoad(t, LoadRuntime, save(t, aWorker))
	testkit.Same(t, r.Agent, Agent{Command: "openab-agent", WorkingDir: "/tmp", Permissions: Allow})
	testkit.Same(t, r.Pool, Pool{10, 1800, 30, 120, 4, nil, 3600, 25})
	testkit.Same(t, r.ControlPlane.MaxDelegatedSessions, 1)
	testkit.Same(t, r.Validate(), nil)

	t.Setenv("OPENAB_AGENT_COMMAND", " kiro  acp --all ")
	for section, want := range map[string][]string{"": {"kiro", "acp", "--all"}, `command = "x"`: {"x"}, `args = ["y"]`: {"kiro", "y"}} {
		agent := mustLoad(t, LoadRuntime, save(t, aWorker+"[agent]\n"+section)).Agent
		testkit.Same(t, append([]string{agent.Command}, agent.Args...), want)
	}
}

func TestVariablesGoIntoTheRawTextOnce(t *testing.T) {
	t.Setenv("N", "3")
	t.Setenv("INNER", "${N}")
	t.Setenv("A-B", "dash")
	agent := mustLoad(t, LoadRuntime, save(t, aWorker+"[agent]\nargs = ['${INNER}', '$N', '${A-B}', '${N:-1}', 'a${N}${N}', '${N']")).Agent
	testkit.Same(t, agent.Args, []string{"${N}", "$N", "${A-B}", "${N:-1}", "a33", "${N"})
	hub := mustLoad(t, LoadHub, save(t, "max_inflight_delegations = ${N}\n"+strings.Replace(oneAgent, `"w"`, `"${A-B}"`, 1)))
	if hub.MaxInflightDelegations != 3 || hub.Agents[0].Name != "dash" {
		t.Errorf("%+v", hub)
	}
}

func warningsOf[T any](t *testing.T, load Loader[T], content string) (lines []string) {
	t.Helper()
	path := save(t, content)
	_, warnings, err := load(path)
	testkit.Must(t, err)
	for _, warning := range warnings {
		lines = append(lines, strings.TrimPrefix(warning.Error(), path))
	}
	return lines
}

func TestWhatOpenABIgnoresIsAWarning(t *testing.T) {
	testkit.Same(t, warningsOf(t, LoadRuntime, aWorker+`# ${IN_A_COMMENT}
[discord]
bot_token = "${secrets.discord}"
channel = "${UNSET_CHANNEL}"
[secrets.refs]
discord = "exec://print-token"
[agent]
comand = "opencode"
env = { TOKEN = "${UNSET_TOKEN}" }
[pol]
`), []string{
		": ignoring OpenAB sections that inflight does not use: [discord], [secrets]",
		":14: unknown key agent.comand is ignored; did you mean command?",
		":15: ${UNSET_TOKEN} is not set, so it reads as empty",
		":16: unknown key pol is ignored; did you mean pool?",
	})

	testkit.Same(t, warningsOf(t, LoadHub, "lease_expiry = 5\nLISTEN = 1\n"+oneAgent+"stuck_after_secs = 5\n[namespaces.lba]\n"), []string{
		":1: unknown key lease_expiry is ignored; did you mean lease_expiry_secs?",
		":2: unknown key LISTEN is ignored; did you mean listen?",
		":8: unknown key agents.stuck_after_secs is ignored; it belongs at the top of the file, before any [section]",
		`:9: no agent is in namespace "lba", so its policy has no effect`,
	})

	testkit.Same(t, warningsOf(t, LoadHub, ""), []string{": there are no [[agents]], so nothing can connect"})
}

func TestOperatorOnAWorkerIsAWarning(t *testing.T) {
	testkit.Same(t, warningsOf(t, LoadHub, oneAgent+"operator = true"), []string{":6: operator is ignored: only a primary can be one, and the type of lab/w is worker"})
}

func TestAPaddedNameIsAWarning(t *testing.T) {
	for _, name := range []string{`" lab"`, `"lab "`} {
		if got := warningsOf(t, LoadHub, swap(oneAgent, `"lab"`, name)); len(got) != 1 || !strings.HasPrefix(got[0], ":3: the namespace of") {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestWarningsAreBounded(t *testing.T) {
	var content strings.Builder
	for i := range 2 * maxWarnings {
		fmt.Fprintf(&content, "odd%d = 1\n", i)
	}
	got := warningsOf(t, LoadHub, content.String())
	if len(got) != maxWarnings+1 || got[0] != ": there are more warnings than these" {
		t.Errorf("%d warnings, the first %q", len(got), got[0])
	}
}

func TestChoosingAContext(t *testing.T) {
	d := Dashboard{Contexts: map[string]Context{"staging": {Name: "s"}}}
	if name, context, _ := d.Context(""); name != "staging" || context.Name != "s" {
		t.Errorf("the only context: %q", name)
	}
	d.Contexts["prod"] = Context{}
	if name, _, err := d.Context(""); name != "" || err != nil {
		t.Errorf("guessed %q, %v", name, err)
	}
	d.CurrentContext = "prod"
	for asked, want := range map[string]string{"": "prod", "staging": "staging"} {
		name, _, _ := d.Context(asked)
		testkit.Same(t, name, want)
	}
	if _, _, err := d.Context("stagin"); err == nil || !strings.Contains(err.Error(), "did you mean staging?") {
		t.Error(err)
	}
}

func TestTheDashboardsPath(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "/xdg")
	testkit.Same(t, DashboardPath(), "/xdg/inflight/config.toml")
	t.Setenv("XDG_CONFIG_HOME", "")
	testkit.Same(t, DashboardPath(), os.Getenv("HOME")+"/.config/inflight/config.toml")
	if _, _, err := LoadDashboard(DashboardPath()); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
}

func TestStrictest(t *testing.T) {
	order := []Permissions{"", Allow, Ask, Deny}
	for i, a := range order {
		for j, b := range order {
			testkit.Same(t, slices.Index(order, a.Strictest(b)), max(i, j))
		}
	}
}

func TestADashboardMayAskForNotifications(t *testing.T) {
	testkit.Same(t, mustLoad(t, LoadDashboard, save(t, "notify = true\n")).Notify, true)
}
