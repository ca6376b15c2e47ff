package demo

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"inflight/model/wire"
)

const (
	agentName               = "inflight-demo" // a worker knows by this name that modeAsk asks
	session   acp.SessionId = "demo"
)

// In modeAsk the agent asks before each edit and command, and in modeAuto before none.
const (
	modeAuto acp.SessionModeId = "auto"
	modeAsk  acp.SessionModeId = "ask"
)

// The methods that the SDK has no names for.
const (
	methodResume = "session/resume"
	methodSteer  = "_session/steering"
	methodElicit = "elicitation/create"
)

// object is a JSON object that the SDK has no type for.
type object = map[string]any

// agent is the scripted ACP agent. A worker starts one process of it for each delegation, and runs one turn at a time.
type agent struct {
	conn      *acp.Connection
	connected chan struct{}

	// Set before the first prompt.
	tools []acp.McpServer
	mode  acp.SessionModeId

	// Only the running turn uses these.
	id     wire.DelegationID
	job    *job // nil until the first prompt
	next   int  // the step at which an interrupted job goes on
	over   bool // the job has ended, so a further prompt is a message
	calls  int
	tokens int64

	mu        sync.Mutex
	interrupt context.CancelFunc // nil between turns
	messages  []string           // steered into the turn, and not yet acknowledged
}

// serveAgent speaks ACP on in and out until in ends.
func serveAgent(in io.Reader, out io.Writer) {
	a := &agent{connected: make(chan struct{}), mode: modeAuto}
	a.conn = acp.NewConnection(a.handle, out, in)
	a.conn.SetLogger(slog.New(slog.DiscardHandler)) // or every transcript would end with the SDK's note on stderr
	close(a.connected)
	<-a.conn.Done()
}

func (a *agent) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	<-a.connected
	var request struct {
		MCPServers []acp.McpServer
		ModeID     acp.SessionModeId
		Prompt     []acp.ContentBlock
	}
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	switch method {
	case acp.AgentMethodInitialize:
		return object{
			"protocolVersion":   acp.ProtocolVersionNumber,
			"agentInfo":         object{"name": agentName},
			"agentCapabilities": object{"sessionCapabilities": object{"resume": object{}}},
			"_meta":             object{"steering": object{"supported": true}},
		}, nil
	case acp.AgentMethodSessionNew, methodResume: // a follow-up is improvised, so it needs no memory
		a.tools = request.MCPServers
		return acp.NewSessionResponse{SessionId: session, Modes: &acp.SessionModeState{
			CurrentModeId: a.mode, AvailableModes: []acp.SessionMode{{Id: modeAuto, Name: "Auto"}, {Id: modeAsk, Name: "Ask"}},
		}}, nil
	case acp.AgentMethodSessionSetMode:
		a.mode = request.ModeID
		return object{}, nil
	case acp.AgentMethodSessionPrompt:
		return a.prompt(ctx, a.readPrompt(request.Prompt))
	case methodSteer:
		return object{"outcome": a.steer(lastText(request.Prompt))}, nil
	case acp.AgentMethodSessionCancel:
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.interrupt != nil {
			a.interrupt()
		}
		return nil, nil
	}
	return nil, acp.NewMethodNotFound(method)
}

// readPrompt returns the prompt itself, and notes the delegation's id from the worker's block before it.
func (a *agent) readPrompt(blocks []acp.ContentBlock) string {
	if len(blocks) > 1 {
		var sender struct {
			ID wire.DelegationID `json:"delegation_id"`
		}
		encoded := strings.TrimPrefix(lastText(blocks[:1]), "<sender_context>")
		_ = json.NewDecoder(strings.NewReader(encoded)).Decode(&sender) // only the ids of children need it
		a.id = sender.ID
	}
	return lastText(blocks)
}

func lastText(blocks []acp.ContentBlock) string {
	if len(blocks) == 0 || blocks[len(blocks)-1].Text == nil {
		return ""
	}
	return blocks[len(blocks)-1].Text.Text
}

func (a *agent) prompt(ctx context.Context, prompt string) (acp.PromptResponse, *acp.RequestError) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	a.mu.Lock()
	a.interrupt = interrupt
	a.mu.Unlock()

	tokensBefore := a.tokens
	err := a.playTurn(ctx, prompt)

	a.mu.Lock()
	a.interrupt = nil
	a.mu.Unlock()
	a.acknowledgeMessages(ctx) // no more can come now
	switch {
	case errors.Is(err, context.Canceled):
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	case err != nil:
		return acp.PromptResponse{}, acp.NewRequestError(int(wire.CodeInternal), err.Error(), nil)
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: &acp.Usage{TotalTokens: a.tokens - tokensBefore}}, nil
}

// steer takes a message for the running turn, and returns the outcome as the method names it.
func (a *agent) steer(message string) (outcome string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.interrupt == nil {
		return "promptRequired"
	}
	a.messages = append(a.messages, message)
	return "injected"
}

func (a *agent) acknowledgeMessages(ctx context.Context) {
	a.mu.Lock()
	messages := a.messages
	a.messages = nil
	a.mu.Unlock()
	for _, message := range messages {
		a.acknowledge(ctx, message)
	}
}

func (a *agent) acknowledge(ctx context.Context, message string) {
	a.say(ctx, "Noted, though a script cannot act on it: "+wire.Headline(message))
}

func (a *agent) update(update acp.SessionUpdate) {
	// A worker that no longer listens is about to end this process.
	_ = a.conn.SendNotification(context.Background(), acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: session, Update: update})
}
