package worker

import (
	"cmp"
	"context"

	"inflight/internal/node/acp"
	"inflight/internal/rules/hold"
	"inflight/model/wire"
)

// ask holds the agent until an operator answers its question. A question waits in line with the
// permission requests, since an operator is shown one thing at a time.
func (j *job) ask(ctx context.Context, question acp.Question) func() acp.Verdict {
	p := j.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activity.Phase == wire.PhaseStopping || p.activity.OverBudget {
		return func() acp.Verdict { return acp.Verdict{} }
	}
	r := &permissionRequest{wanted: ctx, settled: make(chan struct{})}
	r.Kind, r.Title, r.Text = wire.ToolQuestion, cmp.Or(wire.Headline(question.Text), "a question"), question.Text
	r.Input = shortened(question.Text, maxInputBytes)
	hold.Fit(&r.Hold)
	var declined string
	switch {
	case !j.MayAsk:
		declined = "this hub cannot put a question to an operator"
	case question.Flaw != nil:
		declined = question.Flaw.Error()
	default:
		r.Request, r.Form = newRequestID(), question.Form
		p.waiting = append(p.waiting, r)
		p.showNextLocked()
	}
	p.transcript.Add(wire.Entry{Kind: wire.EntryQuestion, Request: r.Request, Text: questionText(r.Text, r.Form)})
	if declined != "" {
		p.settleLocked(r, acp.Verdict{Choice: acp.Reject, Reason: declined}, wire.Actor{})
	}
	return func() acp.Verdict { return p.awaitVerdict(r) }
}

// questionText adds what the fields ask, since an agent with several questions puts them there.
func questionText(text string, form []wire.Input) string {
	for _, input := range form {
		text += "\n" + cmp.Or(input.Title, input.Key) + " (" + hold.Takes(input) + ")"
		if input.Description != "" {
			text += ": " + input.Description
		}
	}
	return text
}

// concludeQuestionLocked is the part of settling a request that is a question's own.
func (p *progress) concludeQuestionLocked(r *permissionRequest, by wire.Actor) {
	entry := wire.Entry{Kind: wire.EntryDecision, Request: r.Request, Actor: by, Verdict: wire.VerdictWithdrawn}
	switch {
	case r.verdict.Answer != nil:
		entry.Verdict, entry.Text = wire.VerdictAnswered, hold.AnswerText(*r.verdict.Answer)
	case r.verdict.Choice != acp.Withdraw:
		entry.Verdict = wire.VerdictDeclined
		if by == (wire.Actor{}) {
			entry.Text = r.verdict.Reason
			p.endLineLocked()
			p.output.add("[declined the question \"" + r.Title + "\": " + r.verdict.Reason + "]\n")
		}
	}
	p.transcript.Add(entry)
}

// explainDenialLocked passes an operator's reason on as a message. ACP has no place for one in a
// denial, and no agent that we know reads ours.
func (p *progress) explainDenialLocked(r *permissionRequest, by wire.Actor) {
	what := "denied your request"
	if r.Kind == wire.ToolQuestion {
		what = "declined your question"
	}
	p.tellLocked("The operator " + what + " \"" + wire.Headline(cmp.Or(r.Title, string(r.Kind))) + "\", and said: " + by.Reason)
}
