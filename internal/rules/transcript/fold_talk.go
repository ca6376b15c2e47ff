package transcript

import (
	"cmp"

	"inflight/internal/text"
	"inflight/model/wire"
)

func (f *Fold) hearMessage(e wire.Entry) {
	how := map[wire.Delivery]string{
		wire.DeliveredInPrompt: ", with the prompt", wire.DeliveredInTurn: ", in mid-turn", wire.DeliveredAsTurn: ", as the next turn",
	}[e.Delivery]
	b := f.begin(Prompt, e.Text)
	b.By, b.Label = e.Actor, "message from "+cmp.Or(text.Actor(e.Actor), "the worker")+how
}

// answer folds a decision in if it is that of a question, and reports whether it was.
func (f *Fold) answer(e wire.Entry) bool {
	if !f.question[e.Request] && e.Verdict != wire.VerdictAnswered && e.Verdict != wire.VerdictDeclined {
		return false
	}
	delete(f.question, e.Request)
	if e.Verdict != wire.VerdictAnswered {
		f.begin(Notice, "The question was "+string(e.Verdict)+text.Prefixed(" by ", text.Actor(e.Actor))+text.Prefixed(": ", e.Text))
		return true
	}
	b := f.begin(Prompt, e.Text)
	b.By, b.Label = e.Actor, "answer"+text.Prefixed(" from ", text.Actor(e.Actor))
	return true
}
