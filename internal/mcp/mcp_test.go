package mcp

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bench is an MCP client of the tools, over a socket that records what it is asked.
type bench struct {
	*sdk.ClientSession
	clock    *clockwork.FakeClock
	asked    chan wire.SocketRequest
	endings  chan wire.Outcome
	progress chan float64
	server   *socket.Server
}

func newBench(t *testing.T) *bench { return benchFor(t, "test") }

func benchFor(t *testing.T, client string) *bench {
	b := &bench{
		clock: clockwork.NewFakeClock(), asked: make(chan wire.SocketRequest, 8),
		endings: make(chan wire.Outcome, 1), progress: make(chan float64, 1),
	}
	var err error
	b.server, err = socket.Listen(sockettest.Path(t), socket.Options{})
	testkit.Must(t, err)
	t.Cleanup(b.server.Close)
	b.server.Serve(b.answer)

	near, far := sdk.NewInMemoryTransports()
	serving, err := NewServer(Options{Socket: b.server.Path(), Token: "t", Clock: b.clock}).Connect(t.Context(), far, nil)
	testkit.Must(t, err)
	b.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: client}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{},
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			b.progress <- r.Params.Progress
		},
	}).Connect(t.Context(), near, nil)
	testkit.Must(t, err)
	t.Cleanup(func() { _, _ = b.Close(), serving.Wait() })
	return b
}

func (b *bench) answer(ctx context.Context, _ socket.Peer, request wire.SocketRequest) (wire.SocketReply, error) {
	b.asked <- request
	switch request.(type) {
	case wire.SpawnOp:
		return wire.SpawnedReply{Handle: "h", AssignedTo: "lab/heron"}, nil
	case wire.AwaitOp:
		select {
		case outcome := <-b.endings:
			return wire.TerminalReply{Outcome: outcome}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	case wire.CancelOp:
		return wire.CancelledReply{}, nil
	default:
		return wire.ErrorReply{Message: "unknown handle token"}, nil
	}
}

func (b *bench) call(t *testing.T, tool, arguments string) (text string, isError bool) {
	t.Helper()
	result, err := b.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	testkit.Must(t, err)
	item, ok := result.Content[0].(*sdk.TextContent)
	if !ok || len(result.Content) != 1 || result.StructuredContent != nil {
		t.Fatalf("got %+v, want one text item", result)
	}
	return item.Text, result.IsError
}

func TestInputThatBreaksASchemaNeverReachesTheSocket(t *testing.T) {
	b := newBench(t)
	for tool, inputs := range map[string][]string{
		"spawn_agent": {
			`{}`, `{"prompt":"p"}`, `{"prompt":"","target":{"name":"w"}}`, `{"prompt":"p","target":{}}`,
			`{"prompt":"p","target":{"name":""}}`, `{"prompt":"p","target":{"labels":{}}}`, `{"prompt":"p","target":{"labels":{"a":1}}}`,
			`{"prompt":"p","target":{"name":"w","labels":{"a":"b"}}}`, `{"prompt":"p","target":{"name":"w"},"deadline_secs":0}`,
			`{"prompt":"p","target":{"name":"w"},"async":"yes"}`,
		},
		"check_delegation":  {`{}`, `{"handle":""}`},
		"cancel_delegation": {`{}`, `{"handle":"h","reason":1}`},
		"list_agents":       {`{"all":true}`},
	} {
		for _, input := range inputs {
			if text, isError := b.call(t, tool, input); !isError || !strings.Contains(text, "\nFix: call "+tool+" with {") || len(b.asked) > 0 {
				t.Fatalf("%s %s: got %s", tool, input, text)
			}
		}
	}
}

func TestABadTargetIsNamedWithItsRule(t *testing.T) {
	b := newBench(t)
	for target, want := range map[string]string{
		`{}`:                              "invalid target: it must set exactly one of name or labels\n",
		`{"name":"w","labels":{"a":"b"}}`: "invalid target: it must set exactly one of name or labels\n",
		`"w"`:                             "invalid target: type: ",
		`{"labels":{"a":1}}`:              "invalid target: type: ",
	} {
		if text, _ := b.call(t, "spawn_agent", `{"prompt":"p","target":`+target+`}`); !strings.HasPrefix(text, want) {
			t.Errorf("%s: got %s", target, text)
		}
	}
}

func TestDefaultsAndTheCredentialAreSent(t *testing.T) {
	b := newBench(t)
	b.endings <- wire.Outcome{Status: wire.Failed, Error: new("<no>")}
	text, isError := b.call(t, "spawn_agent", `{"prompt":"p","target":{"labels":{"a":"b"}},"unknown":1,"token":"another's"}`)
	if isError || text != `{"kind":"terminal","status":"failed","error":"<no>"}` {
		t.Errorf("got %s, isError %v", text, isError)
	}
	b.call(t, "cancel_delegation", `{"handle":"h"}`)
	caller := wire.Caller{Token: "t"}
	spawn, _ := (<-b.asked).(wire.SpawnOp)
	if spawn.DeadlineSecs != 300 || spawn.Caller != caller || spawn.Parent != nil || spawn.Target.Labels["a"] != "b" {
		t.Errorf("got %+v", spawn)
	}
	for _, want := range []wire.SocketRequest{
		wire.AwaitOp{Handle: "h", Caller: caller},
		wire.CancelOp{Handle: "h", Reason: "cancelled by initiating agent", Caller: caller},
	} {
		if got := <-b.asked; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestEveryAuthoredFieldIsInTheSchemaAndIsSent(t *testing.T) {
	b, input := newBench(t), fieldguard.Full[spawnInput]()
	input.Target.Labels = nil
	input.Follows = wire.Ref{} // a follow-up is an operator's, so agents are not offered it
	arguments, _ := wire.Marshal(input)
	if text, _ := b.call(t, "spawn_agent", string(arguments)); text != `{"kind":"spawned","handle":"h","assigned_to":"lab/heron"}` {
		t.Fatalf("got %s", text)
	}
	if spawn, _ := (<-b.asked).(wire.SpawnOp); !cmp.Equal(spawn.Request, input.Request) || *spawn.Parent != *input.Parent || !spawn.Queue {
		t.Errorf("got %+v", spawn)
	}
	var fields map[string]any
	var schema struct{ Properties map[string]any }
	encoded, _ := json.Marshal(spawnTool.InputSchema)
	testkit.Must(t, json.Unmarshal(arguments, &fields))
	testkit.Must(t, json.Unmarshal(encoded, &schema))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(schema.Properties))); diff != "" {
		t.Error(diff)
	}
}

func TestARefusalIsJSONAndAMissingSocketIsPlainText(t *testing.T) {
	b := newBench(t)
	if text, isError := b.call(t, "check_delegation", `{"handle":"x"}`); !isError || text != `{"kind":"error","message":"unknown handle token"}` {
		t.Errorf("got %s, isError %v", text, isError)
	}
	b.server.Close()
	if text, isError := b.call(t, "list_agents", `{}`); !isError || !strings.HasPrefix(text, "cannot connect to") || !strings.Contains(text, "Fix: ") {
		t.Errorf("got %s, isError %v", text, isError)
	}
}

func TestALongSpawnReportsProgressAndHoldsUpNothing(t *testing.T) {
	b := newBench(t)
	params := &sdk.CallToolParams{Name: "spawn_agent", Arguments: json.RawMessage(`{"prompt":"p","target":{"name":"w"}}`)}
	params.SetProgressToken("long")
	ctx, giveUp := context.WithCancel(t.Context())
	returned := make(chan error)
	go func() {
		_, err := b.CallTool(ctx, params)
		returned <- err
	}()
	_, _ = <-b.asked, <-b.asked // the spawn and the await
	b.clock.Advance(progressInterval)
	if got := <-b.progress; got != progressInterval.Seconds() {
		t.Errorf("got %v", got)
	}
	b.call(t, "check_delegation", `{"handle":"x"}`)
	<-b.asked
	giveUp()
	if cancel, _ := (<-b.asked).(wire.CancelOp); <-returned == nil || cancel.Handle != "h" || cancel.Token != "t" {
		t.Errorf("giving up sent %+v", cancel)
	}
}

func TestOnlyAClientKnownToGiveUpIsHandedTheHandleFirst(t *testing.T) {
	for client, handedOver := range map[string]bool{"codex-mcp-client": true, "gemini-cli-mcp-client": false, "test": false} {
		b, returned := benchFor(t, client), make(chan *sdk.CallToolResult)
		go func() {
			arguments := json.RawMessage(`{"prompt":"p","target":{"name":"w"},"deadline_secs":400}`)
			returned <- testkit.Value(b.CallTool(t.Context(), &sdk.CallToolParams{Name: "spawn_agent", Arguments: arguments}))
		}()
		_, _ = <-b.asked, <-b.asked // the spawn and the await
		b.clock.Advance(299 * time.Second)
		want := `{"kind":"spawned","handle":"h","assigned_to":"lab/heron"}`
		if !handedOver {
			b.endings <- wire.Outcome{Status: wire.Completed}
			want = `{"kind":"terminal","status":"completed"}`
		}
		result := <-returned
		if first, _ := result.Content[0].(*sdk.TextContent); first.Text != want || (len(result.Content) == 2) != handedOver || len(b.asked) > 0 {
			t.Errorf("%s: got %s in %d items, and %d more requests", client, first.Text, len(result.Content), len(b.asked))
		}
	}
}
