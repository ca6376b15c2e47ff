package worker

import (
	"strings"
	"testing"

	"inflight/model/wire"
)

const question = `@question {"message":"Where to?","requestedSchema":{"properties":{"target":{"type":"string"},"note":{"type":"string"}}}}`

func TestAQuestionKeepsTheOrderOfItsFields(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.assignment("d", `@raw {"id":"q","method":"elicitation/create","params":`+strings.TrimPrefix(question, "@question ")+`}`, "@hang")
	a.MayAsk = true
	if form := r.held(r.send(a), "Where to?").Hold.Form; len(form) != 2 || form[0].Key != "target" {
		t.Errorf("the form is %+v", form)
	}
}

func TestAQuestionOnAStockHubIsDeclinedAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.stock = true })
	r.expect(r.assign("d", question), wire.Completed, `{"action":"decline"}`)
}
