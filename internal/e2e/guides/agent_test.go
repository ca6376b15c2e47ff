package guides

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
)

// The test binary is linked under these names, and is the agent when it is run by one of them.
var agentCommands = []string{"npx", "claude-agent-acp"}

func TestMain(m *testing.M) {
	for _, name := range agentCommands {
		if filepath.Base(os.Args[0]) == name {
			serveAgent()
			return
		}
	}
	m.Run()
}

type object = map[string]any

// agent stands in for Claude Code. Unlike acptest's, it is given the guides' own prompts, and its
// transcript reads like real work, since the guides print it.
type agent struct {
	conn      *acp.Connection
	connected chan struct{}
	cancelled context.Context
	cancel    context.CancelFunc
	messages  chan string
	dir       string
	calls     int
}

func serveAgent() {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the SDK logs to stderr, which transcripts show
	a := &agent{connected: make(chan struct{}), messages: make(chan string, 1)}
	a.cancelled, a.cancel = context.WithCancel(context.Background())
	defer a.cancel()
	a.conn = acp.NewConnection(a.handle, os.Stdout, os.Stdin)
	close(a.connected)
	<-a.conn.Done()
}

func (a *agent) handle(_ context.Context, method string, raw json.RawMessage) (any, *acp.RequestError) {
	<-a.connected
	var params struct {
		Cwd    string
		Prompt []struct{ Text string }
	}
	if err := json.Unmarshal(raw, &params); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	switch method {
	case "initialize":
		return object{
			"protocolVersion": 1, "agentInfo": object{"name": "claude-agent-acp", "version": "1"},
			"agentCapabilities": object{"sessionCapabilities": object{"resume": object{}}},
			"_meta":             object{"steering": object{"supported": true}},
		}, nil
	case "session/new", "session/resume":
		a.dir = params.Cwd
		a.notify("_auth/status_update", object{"authStatus": object{"kind": "account"}})
		return object{"sessionId": "guide", "modes": object{"currentModeId": "default", "availableModes": []object{{"id": "default"}}}}, nil
	case "session/prompt":
		return a.turn(params.Prompt[len(params.Prompt)-1].Text)
	case "_session/steering":
		a.messages <- params.Prompt[0].Text
		return object{"outcome": "injected"}, nil
	case "session/cancel":
		a.cancel()
		return nil, nil
	}
	return nil, acp.NewMethodNotFound(method)
}

func (a *agent) turn(prompt string) (any, *acp.RequestError) {
	job, ok := jobs[prompt]
	if !ok {
		return nil, acp.NewInvalidParams(fmt.Sprintf("no job is scripted for %q", prompt))
	}
	job(a)
	select {
	case <-a.cancelled.Done():
		return object{"stopReason": "cancelled"}, nil
	default:
	}
	a.update("usage_update", object{"used": 18_000, "size": 200_000, "cost": object{"amount": 0.12, "currency": "USD"}})
	return object{"stopReason": "end_turn", "usage": object{"inputTokens": 17_000, "outputTokens": 1_000, "totalTokens": 18_000}}, nil
}

func (a *agent) notify(method string, params object) {
	_ = a.conn.SendNotification(context.Background(), method, params) // a worker that has stopped listening is ending this process
}

func (a *agent) update(kind string, fields object) {
	fields["sessionUpdate"] = kind
	a.notify("session/update", object{"sessionId": "guide", "update": fields})
}

func (a *agent) say(text string) {
	a.update("agent_message_chunk", object{"content": object{"type": "text", "text": text}})
}

// begin announces a tool call and returns once it is permitted. No guide denies one.
func (a *agent) begin(call object) (id string) {
	a.calls++
	id = fmt.Sprint("call-", a.calls)
	call["toolCallId"], call["status"] = id, "pending"
	a.update("tool_call", call)
	_, err := acp.SendRequest[object](a.conn, a.cancelled, "session/request_permission", object{
		"sessionId": "guide", "toolCall": call,
		"options": []object{{"optionId": "yes", "name": "Allow", "kind": "allow_once"}, {"optionId": "no", "name": "Reject", "kind": "reject_once"}},
	})
	must(err)
	a.update("tool_call_update", object{"toolCallId": id, "status": "in_progress"})
	return id
}

// edit replaces text in a file, or with no old text creates the file.
func (a *agent) edit(name, old, replacement string) {
	path := filepath.Join(a.dir, name)
	before, _ := os.ReadFile(path) // a new file reads as empty
	after := strings.Replace(string(before), old, replacement, 1)
	id := a.begin(object{
		"kind": "edit", "title": "Edit " + name, "locations": []object{{"path": path}},
		"content": []object{{"type": "diff", "path": path, "oldText": string(before), "newText": after}},
	})
	must(os.WriteFile(path, []byte(after), 0o600))
	a.update("tool_call_update", object{"toolCallId": id, "status": "completed"})
}

// start pretends to start a command that prints output, and returns the function that ends it.
func (a *agent) start(command, output string) (exit func(code int)) {
	id := a.begin(object{"kind": "execute", "title": command, "rawInput": object{"command": command}})
	a.update("tool_call_update", object{"toolCallId": id, "_meta": object{"terminal_output": object{"data": output}}})
	return func(code int) {
		a.update("tool_call_update", object{"toolCallId": id, "status": "completed", "_meta": object{"terminal_exit": object{"exit_code": code}}})
	}
}

func (a *agent) ask(question, field string, choices ...string) (answer string) {
	reply, err := acp.SendRequest[struct{ Content map[string]string }](a.conn, a.cancelled, "elicitation/create", object{
		"sessionId": "guide", "mode": "form", "message": question,
		"requestedSchema": object{"type": "object", "required": []string{field}, "properties": object{field: object{"type": "string", "enum": choices}}},
	})
	must(err)
	return reply.Content[field]
}

// must ends the agent, whose stderr then shows in the failed delegation.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
