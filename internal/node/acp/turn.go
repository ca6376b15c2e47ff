package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/model/wire"
)

// Agents write updates and responses from different tasks, so an update can come on the wrong side of
// a response. These waits are for the agent's output to pause, in real time.
const (
	bannerPause   = 50 * time.Millisecond  // after the session opens: what it says then is no part of an answer
	lastWordPause = 300 * time.Millisecond // after a turn ends
	maxPause      = 3 * time.Second
)

// StopError is our own stop reason, for a turn that the agent ended with an error.
const StopError wire.StopReason = "error"

// Turn is how a prompt ended.
type Turn struct {
	// Text is the agent's answer, right-trimmed, up to MaxTextBytes: what it said after the last tool
	// call that it said anything after.
	Text       string
	TextBytes  int // of the whole text
	StopReason wire.StopReason
	Failure    wire.ErrorKind // empty only for a turn that ended normally
	Tokens     uint64         // spent on the whole turn; zero when that is not known
	// Silent means that the agent did nothing and says that its model wrote nothing, which is how
	// a failed model call often looks.
	Silent bool
}

type turnEnd struct {
	StopReason wire.StopReason
	Usage      struct {
		OutputTokens *uint64
		TotalTokens  uint64
	}
}

// Prompt runs one turn, for as long as ctx allows. Each block of the preamble that is not empty goes
// before the prompt, unless the prompt is a command that the agent offers: it would then be read as prose.
// With an error the turn still has the text so far, and a Failure.
func (a *Agent) Prompt(ctx context.Context, prompt string, preamble ...string) (Turn, error) {
	a.awaitPause(ctx, bannerPause)
	if a.isCommand(ctx, prompt) {
		preamble = nil
	}
	if err := ctx.Err(); err != nil {
		return Turn{}, err
	}
	params := sdk.PromptRequest{SessionId: a.sessionID()}
	for _, block := range append(slices.Clone(preamble), prompt) {
		if block != "" {
			params.Prompt = append(params.Prompt, sdk.TextBlock(block))
		}
	}
	a.mu.Lock()
	a.answer = answer{}
	call := a.conn.send(sdk.AgentMethodSessionPrompt, params)
	a.turn = call
	a.mu.Unlock()

	var end turnEnd
	var err error
	select {
	case <-call.done:
		a.awaitPause(ctx, lastWordPause)
		err = a.conn.outcome(call, &end)
	case <-ctx.Done():
		err = ctx.Err()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.vendor.judge(a.answer, end, err), err
}

// awaitPause returns when the agent has said nothing for a while, or can say no more.
func (a *Agent) awaitPause(ctx context.Context, pause time.Duration) {
	limit := time.After(maxPause)
	for {
		select {
		case <-a.heard:
			continue
		case <-time.After(pause):
		case <-limit:
		case <-a.conn.ended():
		case <-ctx.Done():
		}
		return
	}
}

// isCommand waits for the list of commands if it has to: agents send it some time after the session opens.
func (a *Agent) isCommand(ctx context.Context, prompt string) bool {
	words := strings.Fields(wire.Headline(prompt))
	if !strings.HasPrefix(prompt, "/") || strings.Count(words[0], "/") > 1 {
		return false
	}
	offered := false
	a.awaitUntil(ctx, maxPause, func() bool {
		offered = slices.Contains(a.commands, words[0][1:])
		return a.commands != nil
	})
	return offered
}

// judge decides how a turn ended, from what the agent said during it and its reply to the prompt.
func (v vendor) judge(said answer, end turnEnd, err error) Turn {
	turn := said.turn()
	turn.StopReason = end.StopReason
	// A turn with tool calls makes several model calls, which together spend more tokens than the context
	// ever holds. A total that is no larger covers only the last call, and is left unknown.
	if !said.usedTools || !v.countsLastCallOnly && end.Usage.TotalTokens > said.peakContext {
		turn.Tokens = end.Usage.TotalTokens
	}
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case refused:
		turn.StopReason, turn.Failure = StopError, v.kindOf(refusal)
		if turn.Failure == wire.ErrorCutOff {
			turn.StopReason = wire.StopMaxTokens
		}
	case err != nil:
		turn.Failure = wire.ErrorAgent
	case said.modelFailed:
		turn.StopReason, turn.Failure = StopError, wire.ErrorModel
	case end.StopReason == wire.StopEndTurn:
		output := end.Usage.OutputTokens
		turn.Silent = turn.TextBytes == 0 && !said.usedTools && output != nil && *output == 0
	case end.StopReason == wire.StopRefusal:
		turn.Failure = wire.ErrorRefused
	case end.StopReason == wire.StopMaxTokens, end.StopReason == wire.StopMaxTurnRequests:
		turn.Failure = wire.ErrorCutOff
	case end.StopReason == wire.StopCancelled:
		turn.Failure = wire.ErrorInterrupted
	default:
		turn.Failure = wire.ErrorAgent
	}
	return turn
}

func (v vendor) kindOf(r *Refusal) wire.ErrorKind {
	if wantsLogin(r, "") {
		return wire.ErrorNeedsLogin
	}
	for _, f := range v.failures {
		if strings.Contains(string(r.Data), f.data) {
			return f.kind
		}
	}
	if r.Code >= 400 && r.Code < 600 { // the model's HTTP status, passed on
		return wire.ErrorModel
	}
	return wire.ErrorAgent
}
