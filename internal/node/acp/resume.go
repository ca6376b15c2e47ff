package acp

import (
	"context"
	"errors"

	sdk "github.com/coder/acp-go-sdk"
)

// ResumeError means that the agent would not take up an earlier session.
type ResumeError struct{ Cause error }

func (e *ResumeError) Error() string {
	return "the agent could not resume its session: " + e.Cause.Error()
}

func (e *ResumeError) Unwrap() error { return e.Cause }

// ResumableSession returns the id by which a later process of this agent can continue the session,
// or "" if the agent cannot.
func (a *Agent) ResumableSession() string {
	if a.resumeMethod() == "" {
		return ""
	}
	return string(a.sessionID())
}

func (a *Agent) resumeMethod() string {
	switch can := a.hello.AgentCapabilities; {
	case can.SessionCapabilities.Resume != nil:
		return "session/resume"
	case can.LoadSession:
		return sdk.AgentMethodSessionLoad
	}
	return ""
}

// resume opens an earlier session in place of a new one. session/load plays the whole conversation
// back as updates, which must not be taken for new work. Some agents go on with that after they have answered.
func (a *Agent) resume(ctx context.Context, id string, like sdk.NewSessionRequest, opened *offer) error {
	method := a.resumeMethod()
	if method == "" {
		return &ResumeError{errors.New("it offers neither session/resume nor session/load")}
	}
	a.replaying.Store(true)
	defer a.replaying.Store(false)
	params := sdk.LoadSessionRequest{SessionId: sdk.SessionId(id), Cwd: like.Cwd, McpServers: like.McpServers, Meta: like.Meta}
	if err := a.conn.call(ctx, method, params, opened, newSessionTimeout); err != nil {
		return &ResumeError{err}
	}
	if method == sdk.AgentMethodSessionLoad {
		a.awaitPause(ctx, lastWordPause)
	}
	opened.SessionID = params.SessionId
	return nil
}
