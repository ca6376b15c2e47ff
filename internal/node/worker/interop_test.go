//go:build interop

package worker

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/proc"
	"inflight/internal/testkit/acptest"
	"inflight/model/wire"
)

// installed finds a file of an npm package. The tag asks for these tests, so a missing one fails them.
func installed(t *testing.T, path string) string {
	t.Helper()
	path, _ = filepath.Abs(filepath.Join(os.Getenv("INFLIGHT_INTEROP_DIR"), "node_modules", path))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; set INFLIGHT_INTEROP_DIR to where the npm packages are installed", err)
	}
	return path
}

func exampleAgent(t *testing.T) func(*setup) {
	script := installed(t, "@agentclientprotocol/sdk/dist/examples/agent.js")
	return func(s *setup) { s.Config.Agent.Command, s.Config.Agent.Args = "node", []string{script} }
}

func TestExampleAgentPassesTheProbe(t *testing.T) {
	t.Parallel()
	var s setup
	exampleAgent(t)(&s)
	if _, err := acp.Probe(t.Context(), proc.Spec{Command: s.Config.Agent.Command, Args: s.Config.Agent.Args, Env: os.Environ()}, acp.Session{}); err != nil {
		t.Error(err)
	}
}

func TestExampleAgentFinishes(t *testing.T) {
	t.Parallel()
	r := newRig(t, exampleAgent(t))
	a := r.assign("d", "Improve the project.")
	r.expect(a, wire.Completed, "successfully updated")
	if final := r.final(a); len(final.Ledger) != 1 || final.Ledger[0].Kind != wire.ToolEdit || final.Ledger[0].Status != wire.StepCompleted || final.Stopped != proc.CanConfirm {
		t.Errorf("final report: %+v", final)
	}
}

func TestExampleAgentIsCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t, exampleAgent(t), mode(config.Ask)) // held, it cannot finish first
	a := r.assign("d", "Improve the project.")
	r.report(a, func(got wire.Report) bool { return got.Said != "" })
	r.cancel(a)
	r.expect(a, wire.Cancelled)
	if r.final(a).Stopped != proc.CanConfirm {
		t.Error("not stopped")
	}
}

func TestExampleAgentIsHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t, exampleAgent(t), mode(config.Ask), func(s *setup) { s.slots = 2 })
	approved, denied := r.assign("yes", "Improve the project."), r.assign("no", "Improve the project.")
	for _, a := range []wire.Attempt{approved, denied} {
		hold := r.report(a, func(got wire.Report) bool { return got.Hold != nil }).Hold
		if hold.Kind != wire.ToolEdit || len(hold.Paths) == 0 || hold.Input == "" {
			t.Errorf("held as %+v", hold)
		}
		if err := r.decide(a, hold.Request, a == approved); err != nil {
			t.Fatal(err)
		}
	}
	r.expect(approved, wire.Completed, "successfully updated")
	r.expect(denied, wire.Completed, "skip the configuration update")
}

// opencode runs it against fakeModel, with everything that would reach the network turned off.
func opencode(t *testing.T, permission string) func(*setup) {
	if _, err := exec.LookPath("rg"); err != nil {
		t.Fatal("opencode would download ripgrep; install it")
	}
	model := httptest.NewServer(http.HandlerFunc(fakeModel))
	t.Cleanup(model.Close)
	home := t.TempDir()
	for name, content := range map[string]string{
		".config/opencode/node_modules/.keep": "",
		".config/opencode/package-lock.json":  `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`,
		"opencode.json": `{"autoupdate":false,"share":"disabled","enabled_providers":["fake"],"model":"fake/m","small_model":"fake/m",
			"permission":{"bash":"` + permission + `"},"provider":{"fake":{"npm":"@ai-sdk/openai-compatible",
			"options":{"baseURL":"` + model.URL + `/v1","apiKey":"none"},
			"models":{"m":{"tool_call":true,"cost":{"input":3,"output":15},"limit":{"context":100000,"output":4000}}}}}}`,
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := map[string]string{"HOME": home, "OPENCODE_CONFIG": filepath.Join(home, "opencode.json"), "npm_config_offline": "true"}
	for _, name := range []string{"PURE", "DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH", "DISABLE_DEFAULT_PLUGINS", "DISABLE_LSP_DOWNLOAD"} {
		env["OPENCODE_"+name] = "1"
	}
	binary := installed(t, "opencode-"+runtime.GOOS+"-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1)+"/bin/opencode")
	return func(s *setup) {
		s.Config.Agent.Command, s.Config.Agent.Args, s.Config.Agent.Env = binary, []string{"acp"}, env
	}
}

// The opencode tests take turns: each process needs half a gigabyte.

func TestOpencodeCallsAToolThatAPluginSupplied(t *testing.T) {
	server := installed(t, "@modelcontextprotocol/server-everything/dist/index.js")
	r := newRig(t, opencode(t, "allow"), func(s *setup) {
		s.Config.Plugins = []wire.PluginSpec{{Name: "everything", Kind: wire.PluginMCP, Command: "node", Args: []string{server, "stdio"}}}
	})
	a := r.assign("d", "Use the tools.", `CALL write {"filePath":"`+r.path("note.txt")+`","content":"hi"}`, `CALL everything_get-sum {"a":19,"b":23}`)
	r.expect(a, wire.Completed, "The sum of 19 and 23 is 42")
	final := r.final(a)
	t.Logf("%q %+v", lines(final.Ledger), final.Usage)
	if len(final.Ledger) != 2 || !slices.Equal(final.Ledger[0].Paths, []string{r.path("note.txt")}) || r.read("note.txt") != "hi" {
		t.Errorf("ledger: %q", lines(final.Ledger))
	}
	if final.Usage.Tokens == 0 || final.Usage.Cost == 0 || final.Stopped != proc.CanConfirm {
		t.Errorf("usage %+v, stopped %v", final.Usage, final.Stopped)
	}
}

func TestOpencodeIsHeldAndThenCancelledWithNoDescendantLeft(t *testing.T) {
	if !proc.CanConfirm {
		t.Skip("this system cannot follow a process out of its group")
	}
	r := newRig(t, opencode(t, "ask"), mode(config.Ask))
	const command = `setsid sh -c 'trap : TERM; echo $$ >detached; while :; do sleep 1; done' & echo $$ >shell; sleep 600`
	a := r.assign("d", "Run it.", `CALL bash {"description":"Migrate","command":"`+command+`"}`)
	hold := r.held(a, command).Hold
	if r.exists("shell") {
		t.Error("the command ran before its approval")
	}
	if err := r.decide(a, hold.Request, true); err != nil {
		t.Fatal(err)
	}
	shell, detached := r.pid("shell"), r.pid("detached")
	r.cancel(a)
	r.expect(a, wire.Cancelled)
	final := r.final(a)
	t.Logf("%q", lines(final.Ledger))
	if !final.Stopped || acptest.Alive(shell) || acptest.Alive(detached) {
		t.Error("a process is left")
	}
	if len(final.Ledger) != 1 || final.Ledger[0].Title != command || final.Ledger[0].Status != wire.StepInProgress {
		t.Errorf("ledger: %q", lines(final.Ledger))
	}
}

func TestOpencodeDeniedOnAStockHubSaysWhy(t *testing.T) {
	r := newRig(t, opencode(t, "ask"), mode(config.Ask), func(s *setup) { s.stock = true })
	r.expect(r.assign("d", "Run it.", `CALL bash {"description":"Touch","command":"touch ran"}`), wire.Completed, `permission denied for "touch ran"`, "cannot ask")
	if r.exists("ran") {
		t.Error("the command ran")
	}
}
