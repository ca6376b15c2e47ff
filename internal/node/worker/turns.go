package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"inflight/internal/node/acp"
	"inflight/internal/text"
	"inflight/model/wire"
)

// steerAgain is the pause before a message is offered again to an agent that was between turns.
const steerAgain = 250 * time.Millisecond

// converse runs the prompt's turn, and then one more for as long as messages wait. The ending is the
// last turn's, with the answers of all that were completed.
func (j *job) converse(preamble ...string) ending {
	prompt := joinParagraphs(j.Prompt, j.progress.takeMessages(wire.DeliveredInPrompt))
	var earlier string
	for {
		turn, err := j.runTurn(prompt, preamble)
		j.progress.endTurn(turn)
		e := finished(turn, err, j.progress.denials())
		_, refused := errors.AsType[*acp.Refusal](err)
		var forgotten string
		if turn.StopReason == wire.StopCancelled && j.agent.ForgetsCancelledTurn() {
			forgotten = prompt
		} else {
			preamble = nil
		}
		prompt = ""
		goOn := j.ctx.Err() == nil && (err == nil || refused) // the agent is still there
		if goOn {
			e, goOn = j.settleBudget(e)
		}
		if goOn {
			prompt = j.progress.takeMessages(wire.DeliveredAsTurn)
		}
		if prompt == "" {
			e.answer = joinParagraphs(earlier, e.answer)
			return e
		}
		prompt = joinParagraphs(forgotten, prompt)
		if e.status == wire.Completed {
			earlier = wire.Clip(joinParagraphs(earlier, turn.Text), maxResultBytes/2)
		}
	}
}

func joinParagraphs(paragraphs ...string) string {
	return strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
}

// runTurn returns only when no message is on its way into the turn, so each is known to be delivered or not.
func (j *job) runTurn(prompt string, preamble []string) (acp.Turn, error) {
	running, end := context.WithCancel(j.ctx)
	var alongside sync.WaitGroup
	defer alongside.Wait()
	defer end()
	alongside.Go(func() { j.guardBudget(running) })
	if j.agent.Steers() {
		deniedBefore := j.progress.denials().count
		alongside.Go(func() { j.steer(running, deniedBefore) })
	}
	return j.agent.Prompt(j.ctx, prompt, preamble...)
}

// steer gives messages to the running turn, in order. Those that it does not take wait for the next.
func (j *job) steer(running context.Context, deniedBefore int) {
	for running.Err() == nil {
		message := j.progress.nextToSteer()
		if j.agent.StopsWhenDenied() && j.progress.denials().count > deniedBefore {
			return
		}
		if message == nil {
			_ = await(running, j.progress.inbox.changed)
			continue
		}
		taken, err := j.agent.Steer(j.ctx, message.text)
		switch {
		case taken:
			j.progress.steered(message)
		case err == nil: // the agent is not yet in its turn, or no longer
			_ = await(running, time.After(steerAgain))
		default:
			if j.ctx.Err() == nil {
				j.log().Warn("a message will wait for the next turn", "error", text.Line(err.Error()))
			}
			return
		}
	}
}
