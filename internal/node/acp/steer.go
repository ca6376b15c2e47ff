package acp

import (
	"context"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/model/wire"
)

const methodSteer = "_session/steering"

// Steers reports whether the agent takes a message in the middle of a turn.
func (a *Agent) Steers() bool { return a.hello.Meta.Steering.Supported }

// StopsWhenDenied reports whether a denial makes the agent drop its turn, with all that was steered into it.
func (a *Agent) StopsWhenDenied() bool { return a.vendor.stopsWhenDenied }

// Steer gives text to the turn that is running, and reports whether the agent took it. If it did
// not, the text is still the caller's to give as a prompt.
func (a *Agent) Steer(ctx context.Context, text string) (taken bool, err error) {
	prompt := []sdk.ContentBlock{sdk.TextBlock(text)}
	if note := a.vendor.steeringNote; note != "" {
		prompt = append(prompt, sdk.TextBlock(note))
	}
	params := map[string]any{
		"sessionId": a.sessionID(),
		"prompt":    prompt,
		// Otherwise an agent that has just finished starts a turn of its own, whose end we would not be told.
		"_meta": map[string]any{"steering": map[string]string{"idleBehavior": "promptRequired"}},
	}
	var reply struct{ Outcome string }
	err = a.conn.call(ctx, methodSteer, params, &reply, replyTimeout)
	if err == nil && reply.Outcome != "injected" && reply.Outcome != "promptRequired" {
		err = fmt.Errorf("the agent answered %s with %q", methodSteer, wire.Headline(reply.Outcome))
	}
	return reply.Outcome == "injected", err
}
