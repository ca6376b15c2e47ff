package plugin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

const serveArgument = "serve-mcp"

// serveIfAsked turns the test binary into an MCP server with the tools in $TOOLS, one to a page.
func serveIfAsked() {
	if len(os.Args) < 2 || os.Args[1] != serveArgument {
		return
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 1})
	for name := range strings.FieldsSeq(os.Getenv("TOOLS")) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{}, nil, nil
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

func script(kind wire.PluginKind, body string) wire.PluginSpec {
	return wire.PluginSpec{Name: wire.PluginName(kind), Kind: kind, Command: "sh", Args: []string{"-c", body}}
}

// started returns a manager of real processes, and their directory.
func started(t *testing.T, clock clockwork.Clock, specs ...wire.PluginSpec) (*Manager, string) {
	file := fileWith(specs...)
	file.Agent.WorkingDir = t.TempDir()
	m := New(Options{Config: file, Env: append(proc.Scrubbed("/"), "GIVEN=yes"), Clock: clock})
	t.Cleanup(m.Close)
	return m, file.Agent.WorkingDir
}

func TestRealPluginsContribute(t *testing.T) {
	t.Setenv("WITHHELD", "no")
	self, err := os.Executable()
	testkit.Same(t, err, nil)
	m, dir := started(t, nil,
		script(wire.PluginExec, `cat; touch here; echo log >&2; echo "{\"env\": {\"TOOLS\": \"a b c\"}, \"instructions\": \"$GIVEN$WITHHELD\"}"`),
		wire.PluginSpec{Name: "silent", Command: "true"},
		wire.PluginSpec{Name: "tools", Kind: wire.PluginMCP, Command: self, Args: []string{serveArgument}},
	)
	lease, err := m.Acquire(t.Context(), "", 0)
	testkit.Same(t, err, nil)
	launch, err := lease.Resolve("")
	testkit.Same(t, err, nil)
	testkit.Same(t, launch.Instructions, "yes")
	testkit.Same(t, launch.MCPServers, []MCPServer{{Name: "tools", Transport: Stdio, Command: self, Args: []string{serveArgument}}})
	testkit.Same(t, m.Readiness()[0].Plugins[2].Contributed, wire.Contributed{MCPServers: []string{"tools"}, Tools: 3})
	_, err = os.Stat(filepath.Join(dir, "here"))
	testkit.Same(t, err, nil)
}

func TestRealFailuresKeepTheirCause(t *testing.T) {
	const initialized = `read request; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}'; read notice; read request; `
	for _, c := range []struct {
		spec  wire.PluginSpec
		words []string
	}{
		{script(wire.PluginExec, `echo '{}'; yes noise | head -n 50000 >&2; echo last words >&2; exit 3`), []string{"exit status 3", "last words"}},
		{script(wire.PluginExec, `echo why >&2; echo Installing`), []string{"invalid output", "why"}},
		{script(wire.PluginExec, `yes`), []string{"printed more than"}},
		{wire.PluginSpec{Name: "gone", Command: "no-such-program"}, []string{"not on PATH"}},
		{script(wire.PluginMCP, `echo no token >&2; exit 4`), []string{"initialize", "no token"}},
		{script(wire.PluginMCP, `echo Listening; cat >/dev/null`), []string{"initialize", "send logs to stderr"}},
		{script(wire.PluginMCP, `true`), []string{"initialize"}},
		{script(wire.PluginMCP, initialized+`echo '{"jsonrpc":"2.0","id":2,"error":{"code":1,"message":"no index"}}'; cat >/dev/null`), []string{"list its tools", "no index"}},
	} {
		m, _ := started(t, nil, c.spec)
		_, err := m.Acquire(t.Context(), "", 0)
		wantError(t, err, wire.ErrorPluginFailed, append(c.words, string(c.spec.Name))...)
		if len(err.Error()) > 2*maxStderrBytes {
			t.Errorf("an error of %d bytes", len(err.Error()))
		}
	}
}

func TestAHungPluginIsStoppedWithItsChildren(t *testing.T) {
	for _, kind := range []wire.PluginKind{wire.PluginExec, wire.PluginMCP} {
		fifo, clock := filepath.Join(t.TempDir(), "pid"), clockwork.NewFakeClock()
		testkit.Same(t, syscall.Mkfifo(fifo, 0o600), nil)
		m, _ := started(t, clock, script(kind, `trap '' TERM; echo waiting for the lock >&2; sleep 600 & echo $! >`+fifo+`; wait`))
		written, err := os.ReadFile(fifo)
		testkit.Same(t, err, nil)
		clock.Advance(time.Minute)
		_, err = m.Acquire(t.Context(), "", 0)
		wantError(t, err, wire.ErrorPluginFailed, "timed out", "waiting for the lock")
		pid, _ := strconv.Atoi(strings.TrimSpace(string(written)))
		if proc.CanConfirm && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			t.Errorf("%s: its child %d is still there", kind, pid)
		}
	}
}

func TestABareServerCommandIsFoundOnTheAgentsPath(t *testing.T) {
	dir := t.TempDir()
	testkit.Same(t, os.WriteFile(filepath.Join(dir, "server"), nil, 0o700), nil)
	testkit.Same(t, MCPServer{Command: "server"}.located("/", []string{"PATH=.:/none:" + dir}).Command, filepath.Join(dir, "server"))
}
