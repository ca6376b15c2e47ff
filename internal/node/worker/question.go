package worker

import (
	"cmp"
	"context"

	"inflight/internal/node/acp"
	"inflight/internal/rules/hold"
	"inflight/internal/text"
	"inflight/model/wire"
)

// Ask implements [acp.Listener]. It holds the agent until an operator answers its question.
func (p *progress) Ask(ctx context.Context, question acp.Question) func() acp.Verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stoppingLocked() || p.activity.OverBudget {
		return withdrawn
	}
	r := newRequest(ctx, wire.Hold{Text: question.Text, Input: shortened(question.Text, maxInputBytes)})
	r.Kind, r.Title = wire.ToolQuestion, cmp.Or(wire.Headline(question.Text), "a question")
	hold.Fit(&r.Hold)
	var declined string
	switch {
	case !p.terms.takesQuestions:
		declined = "this hub cannot put a question to an operator"
	case question.Flaw != nil:
		declined = question.Flaw.Error()
	default:
		r.Form = question.Form
		p.holdLocked(r)
	}
	p.transcript.Add(wire.Entry{Kind: wire.EntryQuestion, Request: r.Request, Text: questionText(r.Text, r.Form)})
	if declined != "" {
		p.settleLocked(r, acp.Verdict{Choice: acp.Reject, Reason: declined}, wire.Actor{})
	}
	return func() acp.Verdict { return p.awaitVerdict(r) }
}

// questionText adds what the fields ask, since an agent with several questions puts them there.
func questionText(asked string, form []wire.Input) string {
	for _, input := range form {
		asked += "\n" + cmp.Or(input.Title, input.Key) + " (" + hold.Takes(input) + ")" + text.Prefixed(": ", input.Description)
	}
	return asked
}
