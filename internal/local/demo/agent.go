package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/coder/acp-go-sdk"

	"inflight/model/wire"
)

const session acp.SessionId = "demo"

// agent is the scripted ACP agent. A worker starts one process of it for each delegation.
type agent struct {
	conn      *acp.Connection
	connected chan struct{}
	tools     []acp.McpServer
	spent     int64 // tokens
	cancelled context.Context
	cancel    context.CancelFunc
}

// serveAgent speaks ACP on in and out until in ends.
func serveAgent(in io.Reader, out io.Writer) {
	a := &agent{connected: make(chan struct{})}
	a.cancelled, a.cancel = context.WithCancel(context.Background())
	defer a.cancel()
	a.conn = acp.NewConnection(a.handle, out, in)
	close(a.connected)
	<-a.conn.Done()
}

func (a *agent) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	<-a.connected
	switch method {
	case acp.AgentMethodInitialize:
		return acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber}, nil
	case acp.AgentMethodSessionNew:
		var request acp.NewSessionRequest
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, acp.NewInvalidParams(err.Error())
		}
		a.tools = request.McpServers
		return acp.NewSessionResponse{SessionId: session}, nil
	case acp.AgentMethodSessionCancel:
		a.cancel()
		return nil, nil
	case acp.AgentMethodSessionPrompt:
		var request acp.PromptRequest
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, acp.NewInvalidParams(err.Error())
		}
		return a.prompt(request.Prompt)
	}
	return nil, acp.NewMethodNotFound(method)
}

func (a *agent) prompt(blocks []acp.ContentBlock) (acp.PromptResponse, *acp.RequestError) {
	var sender struct {
		ID wire.DelegationID `json:"delegation_id"`
	}
	prompt := ""
	for _, block := range blocks {
		if block.Text == nil {
			continue
		}
		if _, context, ok := strings.Cut(block.Text.Text, "<sender_context>"); ok && sender.ID == "" {
			_ = json.NewDecoder(strings.NewReader(context)).Decode(&sender) // only the names of children need it
		} else {
			prompt = block.Text.Text
		}
	}
	t := turn{agent: a, job: jobFor(prompt), id: sender.ID}
	err := t.play()
	switch {
	case errors.Is(a.cancelled.Err(), context.Canceled):
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	case err != nil:
		return acp.PromptResponse{}, acp.NewRequestError(int(wire.CodeInternal), err.Error(), nil)
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: &acp.Usage{TotalTokens: a.spent}}, nil
}

func (a *agent) update(update acp.SessionUpdate) {
	// A worker that no longer listens is about to end this process.
	_ = a.conn.SendNotification(context.Background(), acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: session, Update: update})
}

func (a *agent) permitted(call acp.ToolCallId, s step) (bool, error) {
	answer, err := acp.SendRequest[acp.RequestPermissionResponse](a.conn, a.cancelled, acp.ClientMethodSessionRequestPermission, acp.RequestPermissionRequest{
		SessionId: session,
		ToolCall:  acp.ToolCallUpdate{ToolCallId: call, Title: acp.PatchSet(s.title), Kind: acp.PatchSet(acp.ToolKind(s.kind))},
		Options: []acp.PermissionOption{
			{OptionId: "yes", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "no", Name: "Refuse", Kind: acp.PermissionOptionKindRejectOnce},
		},
	})
	if err != nil {
		return false, fmt.Errorf("asking for permission: %w", err)
	}
	return answer.Outcome.Selected != nil && answer.Outcome.Selected.OptionId == "yes", nil
}
