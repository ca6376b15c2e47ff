package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
)

const (
	wordsAtOnce = 4
	wordsPause  = 100 * time.Millisecond

	tokensPerStep = 1500 // by which each step fills the context
	contextSize   = 200_000
	tokenPrice    = 1e-6 // US dollars
)

// errRefused means that the operator denied a step or declined its question.
var errRefused = errors.New("refused")

// playTurn starts the prompt's job, or goes on with one that was interrupted, as at its budget.
func (a *agent) playTurn(ctx context.Context, prompt string) error {
	switch {
	case a.job == nil:
		j, message := jobFor(prompt)
		a.job = &j
		if message != "" {
			a.acknowledge(ctx, message)
		}
	case a.over:
		a.acknowledge(ctx, prompt)
		return nil
	}
	err := a.playSteps(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	a.over = true
	switch {
	case errors.Is(err, errRefused):
		a.say(ctx, "I stopped there, since you said no.")
	case err != nil:
		return err
	case a.job.fails != "":
		return errors.New(a.job.fails)
	default:
		a.showPlan()
		a.say(ctx, a.job.answer)
	}
	return nil
}

func (a *agent) playSteps(ctx context.Context) error {
	for ; a.next < len(a.job.steps); a.next++ {
		s := a.job.steps[a.next]
		a.showPlan()
		a.acknowledgeMessages(ctx)
		a.stream(ctx, acp.UpdateAgentThoughtText, s.thinks)
		a.say(ctx, s.says)
		err := ctx.Err()
		switch {
		case err != nil:
		case s.question != nil:
			err = a.ask(ctx, *s.question)
		default:
			err = a.call(ctx, s)
		}
		if err != nil {
			return err
		}
		a.spend()
	}
	return nil
}

// say sends a paragraph of the agent's own text.
func (a *agent) say(ctx context.Context, paragraph string) {
	if paragraph != "" {
		a.stream(ctx, acp.UpdateAgentMessageText, paragraph+"\n\n")
	}
}

// stream sends text a few words at a time, as a model does. An interruption cuts it short.
func (a *agent) stream(ctx context.Context, as func(string) acp.SessionUpdate, text string) {
	const longest = 25 // pieces, so that echoing a long prompt takes no longer than a short answer
	if text == "" {
		return
	}
	words := strings.SplitAfter(text, " ")
	for piece := range slices.Chunk(words, max(wordsAtOnce, len(words)/longest)) {
		if pause(ctx, wordsPause) != nil {
			return
		}
		a.update(as(strings.Join(piece, "")))
	}
}

func (a *agent) showPlan() {
	var plan []acp.PlanEntry
	for i, s := range a.job.steps {
		status := acp.PlanEntryStatusPending
		if i < a.next {
			status = acp.PlanEntryStatusCompleted
		} else if i == a.next {
			status = acp.PlanEntryStatusInProgress
		}
		if s.plan != "" {
			plan = append(plan, acp.PlanEntry{Content: s.plan, Status: status, Priority: acp.PlanEntryPriorityMedium})
		}
	}
	if plan != nil {
		a.update(acp.UpdatePlan(plan...))
	}
}

// spend reports one more call to the model, which reads the whole context.
func (a *agent) spend() {
	used := int64(a.next+1) * tokensPerStep
	a.tokens += used
	a.update(acp.SessionUpdate{UsageUpdate: &acp.SessionUsageUpdate{
		Used: used, Size: contextSize, Cost: &acp.Cost{Amount: float64(a.tokens) * tokenPrice, Currency: "USD"},
	}})
}

func (a *agent) ask(ctx context.Context, q question) error {
	type answer struct{ Content map[string]string }
	got, err := acp.SendRequest[answer](a.conn, ctx, methodElicit, object{
		"sessionId": session, "mode": "form", "message": q.text,
		"requestedSchema": object{
			"type": "object", "required": []string{q.field},
			"properties": object{q.field: object{"type": "string", "enum": q.choices}},
		},
	})
	if err != nil {
		return fmt.Errorf("asking a question: %w", err)
	}
	if got.Content[q.field] == "" {
		return errRefused
	}
	a.say(ctx, "Going on with **"+got.Content[q.field]+"**.")
	return nil
}
