package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"inflight/internal/node/acp"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// steerAgain is the pause before a message is offered again to an agent that was between turns.
const steerAgain = 250 * time.Millisecond

// converse runs the prompt's turn, and then one more for as long as messages wait. The ending is the
// last turn's, with the answers of all that were completed.
func (j *job) converse(preamble ...string) ending {
	prompt := joinParagraphs(j.Prompt, j.progress.takeMessages(wire.DeliveredInPrompt))
	var earlier answers
	for {
		turn, err := j.runTurn(prompt, preamble)
		j.progress.endTurn(turn)
		e, messages := j.afterTurn(finished(turn, err, j.progress.denials()), err)
		if messages == "" {
			return earlier.before(e)
		}
		if e.status == wire.Completed {
			earlier.add(turn)
		}
		if turn.StopReason == wire.StopCancelled && j.agent.ForgetsCancelledTurn() {
			prompt = joinParagraphs(prompt, messages)
		} else {
			prompt, preamble = messages, nil
		}
	}
}

// afterTurn returns the messages that make the next turn. Without any, the work ends as e.
func (j *job) afterTurn(last ending, err error) (e ending, messages string) {
	if _, refused := errors.AsType[*acp.Refusal](err); j.ctx.Err() != nil || err != nil && !refused { // the agent is gone
		return last, ""
	}
	if failure, overspent := j.settleBudget(last); overspent {
		return failure, ""
	}
	return last, j.progress.takeMessages(wire.DeliveredAsTurn)
}

// answers gathers those of the turns before the last.
type answers struct {
	head         string // as much as a result can hold
	droppedBytes int    // bytes of the rest
}

func (a *answers) add(turn acp.Turn) {
	joined := joinParagraphs(a.head, turn.Text)
	if a.droppedBytes == 0 {
		a.head = wire.Clip(joined, maxResultBytes)
	}
	a.droppedBytes += len(joined) - len(a.head) + turn.TextBytes - len(turn.Text)
}

// before puts the answers in front of the last turn's. If not all fits, they get half of the room at least.
func (a *answers) before(e ending) ending {
	if a.head == "" {
		return e
	}
	if e.answer == noResponse {
		e.answer = ""
	}
	_, lastBytes := fit("\n\n"+e.answer, maxResultBytes/2)
	e.answer = joinParagraphs(capped(a.head, len(a.head)+a.droppedBytes, maxResultBytes-lastBytes), e.answer)
	return e
}

func joinParagraphs(paragraphs ...string) string { return text.Joined("\n\n", paragraphs...) }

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
			_ = wake.Await(running, j.progress.inbox.changed)
			continue
		}
		taken, err := j.agent.Steer(j.ctx, message.text)
		switch {
		case taken:
			j.progress.steered(message)
		case err == nil: // the agent is not yet in its turn, or no longer
			_ = wake.Await(running, time.After(steerAgain))
		default:
			if j.ctx.Err() == nil {
				j.log().Warn("a message will wait for the next turn", "error", text.Line(err.Error()))
			}
			return
		}
	}
}
