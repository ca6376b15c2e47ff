package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/coder/acp-go-sdk"
)

const codeAuthRequired = -32000

// Refusal is an agent's JSON-RPC error.
type Refusal struct {
	Method string
	sdk.RequestError
}

func (r *Refusal) Error() string {
	message := fmt.Sprintf("the agent failed %s: %s (code %d)", r.Method, r.Message, r.Code)
	if data := string(r.Data); data != "" && data != "null" && data != "{}" {
		message += ": " + data
	}
	return message
}

// call makes one request, with no time limit of its own when limit is zero. The SDK's call runs
// apart and without ctx: it cannot be interrupted while it writes, and Close wants its answer.
func call[R any](ctx context.Context, a *Agent, method string, params any, limit time.Duration) (result R, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	var expired <-chan time.Time
	if limit > 0 {
		timer := a.options.Clock.NewTimer(limit)
		defer timer.Stop()
		expired = timer.Chan()
	}
	var raw json.RawMessage
	var failure error
	returned := make(chan struct{})
	a.unanswered = returned
	a.stdout.expect()
	a.writers.Go(func() {
		defer close(returned)
		raw, failure = sdk.SendRequest[json.RawMessage](a.conn, context.Background(), method, params)
	})
	select {
	case <-returned:
	case <-a.stdout.ended:
		if !a.stdout.answered() { // an agent may answer and exit in one breath
			return result, a.lost(method, a.stdout.err)
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return result, ctx.Err()
		}
	case <-expired:
		return result, fmt.Errorf("the agent did not answer %s within %s", method, limit)
	case <-ctx.Done():
		return result, ctx.Err()
	}
	a.unanswered = nil
	if broken := a.stdin.failure(); failure != nil && broken != nil && !a.stdout.answered() {
		return result, a.lost(method, broken)
	}
	if refused, ok := errors.AsType[*sdk.RequestError](failure); ok {
		return result, &Refusal{method, *refused}
	}
	_ = json.Unmarshal(raw, &result) // a field of the wrong type stays zero, and callers check what they need
	return result, failure
}

// lost explains a pipe that failed. An exit is the likely cause, and says more.
func (a *Agent) lost(method string, symptom error) error {
	select {
	case <-a.process.Exited():
	case <-time.After(exitWait):
		return fmt.Errorf("the agent %w during %s", symptom, method)
	}
	status := "exit status 0"
	if err := a.process.Wait(); err != nil {
		status = err.Error()
	}
	return fmt.Errorf("the agent exited during %s (%s)", method, status)
}
