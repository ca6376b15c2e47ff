package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/internal/config"
	"inflight/internal/node"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// toolFleet is a hub that lets workers delegate, with the operator desk and the workers heron and ibis.
type toolFleet struct {
	*testing.T
	hub         *hubtest.Hub
	desk, heron string // sockets
	tools       *sdk.ClientSession
}

func startToolFleet(t *testing.T) *toolFleet {
	f := &toolFleet{T: t, hub: hubtest.Start(t, hubtest.Operator("desk"), hubtest.Worker("heron"), hubtest.Worker("ibis"),
		hubtest.Policy(config.Policy{MaxDepth: 2, AllowWorkerInitiation: true}))}
	f.desk, f.heron, _ = f.join("desk"), f.join("heron"), f.join("ibis")
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	var err error
	f.tools, err = client.Connect(t.Context(), &sdk.CommandTransport{Command: f.command("mcp")}, nil)
	testkit.Must(f, err)
	t.Cleanup(func() { _ = f.tools.Close() })
	return f
}

func (f *toolFleet) join(name wire.AgentName) string {
	c, identity, agent := config.DefaultRuntime(), f.hub.Identity(name), acptest.Command()
	link := &c.ControlPlane
	link.URL, link.AuthKey, link.Namespace, link.Name, link.Type = f.hub.URL(), identity.Key, identity.Namespace, name, identity.Type
	link.Labels = wire.Labels{"bird": string(name)}
	c.Agent.Command, c.Agent.Args, c.Agent.WorkingDir = agent[0], agent[1:], f.TempDir()
	c.Agent.Env = map[string]string{"GORACE": "atexit_sleep_ms=0"}
	program, err := exec.LookPath("inflight")
	testkit.Must(f, err)
	n, err := node.Start(f.Context(), node.Options{Config: c, Socket: sockettest.Path(f.T), Executable: program})
	testkit.Must(f, err)
	f.Cleanup(n.Close)
	testkit.Must(f, n.Connected(f.Context()))
	return n.Socket()
}

func (f *toolFleet) command(args ...string) *exec.Cmd {
	command := exec.Command("inflight", args...)
	command.Env = []string{socket.PathVariable + "=" + f.desk, "GORACE=atexit_sleep_ms=0"}
	return command
}

func (f *toolFleet) viaCLI(args ...string) string {
	f.Helper()
	out, err := f.command(append([]string{"agent"}, args...)...).Output()
	testkit.Must(f, err)
	var compact bytes.Buffer
	testkit.Must(f, json.Compact(&compact, out))
	return compact.String()
}

func (f *toolFleet) viaMCP(tool, arguments string) string {
	f.Helper()
	result, err := f.tools.CallTool(f.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	testkit.Must(f, err)
	item, _ := result.Content[0].(*sdk.TextContent)
	return item.Text
}

func (f *toolFleet) viaSocket(line string) string { return sockettest.Dial(f.T, f.desk).Ask(line) }

func (f *toolFleet) spawn(prompt string) wire.SpawnedReply {
	f.Helper()
	spawned, err := socket.Call[wire.SpawnedReply](f.Context(), f.desk, wire.SpawnOp{
		DelegationID: socket.NewDelegationID(), Caller: wire.Caller{Extended: true},
		Request: wire.Request{Target: wire.ByName("heron"), Prompt: prompt, DeadlineSecs: 120},
	})
	testkit.Must(f, err)
	return spawned
}

func (f *toolFleet) result(spawned wire.SpawnedReply) string {
	f.Helper()
	ended, err := socket.Call[wire.TerminalReply](f.Context(), f.desk, wire.AwaitOp{Handle: spawned.Handle})
	testkit.Must(f, err)
	return wire.Text(ended.Result) + wire.Text(ended.Error)
}

func TestSocketCLIAndMCPReturnTheSameFields(t *testing.T) {
	f := startToolFleet(t)
	same := func(want string, replies ...string) {
		t.Helper()
		if len(slices.Compact(slices.Clone(replies))) != 1 || !strings.Contains(replies[0], want) {
			t.Errorf("want %s three times, got\n%s", want, strings.Join(replies, "\n"))
		}
	}
	same(`"labels":{"bird":"ibis"}`, f.viaSocket(`{"op":"list_agents"}`), f.viaCLI("list"), f.viaMCP("list_agents", `{}`))

	for _, c := range []struct{ prompt, profile, want string }{
		{"@reply <14> & ü", "", `"result":"<14> & ü"`},
		{"hello", "missing", `"error":"agent_not_found`},
	} {
		request := fmt.Sprintf(`"target":{"name":"heron"},"prompt":%q,"profile":%q`, c.prompt, c.profile)
		handle := handleIn(f.viaSocket(`{"op":"spawn","delegation_id":"d","deadline_secs":300,` + request + `}`))
		same(c.want, f.viaSocket(`{"op":"await","handle":"`+handle+`"}`),
			f.viaCLI("spawn", "--target", "heron", "--prompt", c.prompt, "--profile", c.profile), f.viaMCP("spawn_agent", `{`+request+`}`))
	}

	const hang = `"target":{"name":"heron"},"prompt":"@hang"`
	var spawns, cancels []string
	for _, surface := range []struct {
		spawn  func() string
		cancel func(handle string) string
	}{
		{func() string {
			return f.viaSocket(`{"op":"spawn","delegation_id":"d","deadline_secs":300,` + hang + `}`)
		},
			func(h string) string { return f.viaSocket(`{"op":"cancel","reason":"","handle":"` + h + `"}`) }},
		{func() string { return f.viaCLI("spawn", "--async", "--target", "heron", "--prompt", "@hang") },
			func(h string) string { return f.viaCLI("cancel", h) }},
		{func() string { return f.viaMCP("spawn_agent", `{"async":true,`+hang+`}`) },
			func(h string) string { return f.viaMCP("cancel_delegation", `{"handle":"`+h+`"}`) }},
	} {
		spawned := surface.spawn()
		h := handleIn(spawned)
		checks := func() []string {
			return []string{f.viaSocket(`{"op":"check","handle":"` + h + `"}`), f.viaCLI("status", h), f.viaMCP("check_delegation", `{"handle":"`+h+`"}`)}
		}
		same(`"running"`, checks()...)
		spawns, cancels = append(spawns, strings.Replace(spawned, h, "H", 1)), append(cancels, surface.cancel(h))
		same(`"status":"cancelled"`, checks()...)
	}
	same(`{"kind":"spawned","handle":"H","assigned_to":"test/heron"}`, spawns...)
	same(`{"kind":"cancelled"}`, cancels...)
}

func handleIn(line string) string {
	reply, _ := wire.ParseSocketReply([]byte(line))
	spawned, _ := reply.(wire.SpawnedReply)
	return string(spawned.Handle)
}

func TestAnAgentDelegatesThroughItsTools(t *testing.T) {
	f := startToolFleet(t)
	// The child's default deadline is longer than its parent's, which the hub alone would refuse.
	got := f.result(f.spawn(`@call inflight spawn_agent {"target":{"name":"ibis"},"prompt":"@seen"}`))
	if !strings.Contains(strings.ReplaceAll(got, `\`, ""), `"chain":["test/desk","test/heron"]`) {
		t.Errorf("the child was not sent as a child: %s", got)
	}
	if strings.Contains(got, "INFLIGHT_AGENT_TOKEN") || strings.Contains(got, string(f.hub.Key("ibis"))) {
		t.Errorf("an agent at max_depth got a credential: %s", got)
	}
}

func TestAParentsEndingStopsItsChildren(t *testing.T) {
	f := startToolFleet(t)
	for _, ending := range []string{"completes", "is cancelled"} {
		gate := filepath.Join(t.TempDir(), "gate")
		parent := f.spawn(`@call inflight spawn_agent {"async":true,"target":{"name":"ibis"},"prompt":"@pid ` + gate + `.pid\n@hang"}` + "\n@wait " + gate)
		child := acptest.Pid(t, gate+".pid")
		acted, err := socket.Call[wire.ActedReply](t.Context(), f.desk, wire.ActOp{Act: wire.Act{Kind: wire.ActCancel, Ref: parent.Ref, DryRun: true}})
		if testkit.Must(f, err); len(acted.Children) != 1 {
			t.Fatalf("the hub knows of %d children", len(acted.Children))
		}
		if ending == "completes" {
			testkit.Must(f, os.WriteFile(gate, nil, 0o600))
		} else {
			f.viaCLI("cancel", string(parent.Handle))
		}
		acptest.AwaitGone(t, child)
		f.result(parent)
	}
}

func TestOperatorAndPluginOpsAreRefusedFromAnAgent(t *testing.T) {
	f := startToolFleet(t)
	for path, lines := range map[string][]string{
		f.desk:  {`{"op":"act","act":"cordon","agent":"ibis"}`, `{"op":"recall","ref":{"id":"d","admission":1}}`},
		f.heron: {`{"op":"plugin_add","name":"p","command":"true"}`, `{"op":"plugin_remove","name":"p"}`, `{"op":"plugin_reload"}`},
	} {
		got := f.result(f.spawn("@run socketline " + path + " '" + strings.Join(lines, "' '") + `' '{"op":"list_agents"}'`))
		if strings.Count(got, "is refused from an agent's process tree") != len(lines) || !strings.Contains(got, `"kind":"agents"`) {
			t.Errorf("got %s", got)
		}
		for _, line := range lines {
			if reply := sockettest.Dial(t, path).Ask(line); strings.Contains(reply, "is refused") {
				t.Errorf("a person was refused too: %s", reply)
			}
		}
	}
}

// socketline PATH LINE... prints the answer to each line.
func init() {
	programs["socketline"] = func() {
		for _, line := range os.Args[2:] {
			request, _ := wire.ParseSocketRequest([]byte(line))
			reply, err := socket.Call[wire.SocketReply](context.Background(), os.Args[1], request)
			if err != nil {
				reply = wire.ErrorReply{Message: err.Error()}
			}
			encoded, _ := wire.EncodeSocketReply(reply)
			fmt.Println(string(encoded))
		}
	}
}

func TestMCPListsFourToolsAndExitsWithItsClient(t *testing.T) {
	f := startToolFleet(t)
	var names []string
	for tool, err := range f.tools.Tools(t.Context(), nil) {
		testkit.Must(f, err)
		names = append(names, tool.Name)
	}
	if want := []string{"cancel_delegation", "check_delegation", "list_agents", "spawn_agent"}; !slices.Equal(names, want) {
		t.Errorf("got %v", names)
	}

	// A client that dies during a blocking spawn leaves neither the server nor the work running.
	server, pidFile := f.command("mcp"), filepath.Join(t.TempDir(), "pid")
	input, err := server.StdinPipe()
	testkit.Must(f, err)
	testkit.Must(f, server.Start())
	fmt.Fprintln(input, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	fmt.Fprintln(input, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	fmt.Fprintln(input, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"spawn_agent","arguments":{"target":{"name":"heron"},"prompt":"@pid `+pidFile+`\n@hang"}}}`)
	agent := acptest.Pid(t, pidFile)
	testkit.Must(f, input.Close())
	testkit.Must(f, server.Wait())
	acptest.AwaitGone(t, agent)
}
