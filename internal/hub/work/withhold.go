package work

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"inflight/model/wire"
)

// This file is metadata_only. Records share their slices and pointers with copies, so these functions
// replace them rather than change what they point to. Doing any of it twice changes nothing.

// WithholdRow removes the content from a row.
func WithholdRow(row *wire.Delegation) {
	row.Summary, row.Tool, row.Said, row.Asks, row.StderrLine = "", "", "", "", ""
	row.Overlap.Path = ""
	row.Loop.Calls = ""
	row.Conclusion, row.CancelledBy.Reason = ifHubWritten(row, row.Conclusion), ifHubWritten(row, row.CancelledBy.Reason)
}

// Withhold removes the content from all that an observer may read.
func (r *Record) Withhold() {
	WithholdRow(&r.Delegation)
	r.Prompt, r.Result, r.Error, r.Output, r.Withheld = "", "", ifHubWritten(&r.Delegation, r.Error), "", true
	r.Stderr = ""
	r.Plan = mapped(r.Plan, func(step wire.PlanStep) wire.PlanStep { return wire.PlanStep{Status: step.Status} })
	r.Ledger = mapped(r.Ledger, func(item wire.LedgerEntry) wire.LedgerEntry {
		item.ToolCall = wire.ToolCall{Kind: item.Kind}
		return item
	})
	if r.Hold != nil {
		r.Hold = &wire.Hold{Request: r.Hold.Request, ToolCall: wire.ToolCall{Kind: r.Hold.Kind}, Since: r.Hold.Since, Lasting: r.Hold.Lasting}
	}
	r.Acts = mapped(r.Acts, WithholdNote)
	r.Messages = mapped(r.Messages, func(message wire.Message) wire.Message {
		message.Text, message.Actor.Reason = "", ""
		return message
	})
}

// withholdCustody removes the texts that wait for a worker. No peer is shown them, so they stay in
// memory, to be sent again after a dropped link, and are removed only from what is stored.
func (r *Record) withholdCustody() {
	r.Custody.Messages = nil
	r.Custody.Decisions = mapped(r.Custody.Decisions, func(d wire.Decision) wire.Decision {
		d.Actor.Reason, d.Answer = "", nil
		return d
	})
}

func ifHubWritten(row *wire.Delegation, text string) string {
	if text == "" || row.State == wire.StateLost || slices.Contains(hubTexts, text) || text == textWorkerGone(row.To) || text == textInitiatorGone(row.From) {
		return text
	}
	return ""
}

// WithholdNote drops an act's reason and answer, and a message's text. The hub writes the text of every other note itself.
func WithholdNote(note wire.Note) wire.Note {
	if note.Act != nil {
		act := *note.Act
		act.Reason = ""
		if act.Answer != nil {
			act.Answer = &wire.Answer{}
		}
		note.Act = &act
	}
	if note.Kind == wire.EventAct || note.Act != nil {
		note.Text = ""
	}
	return note
}

// WithholdNotes is [WithholdNote] for each, in place.
func WithholdNotes(notes []wire.Note) {
	for i := range notes {
		notes[i] = WithholdNote(notes[i])
	}
}

// WithholdReadiness drops the errors of plugins and agents, which quote their output.
func WithholdReadiness(r *wire.Readiness) *wire.Readiness {
	withheld := *r
	withheld.Locations = mapped(r.Locations, func(l wire.Location) wire.Location {
		l.Plugins = mapped(l.Plugins, func(p wire.Plugin) wire.Plugin {
			if p.Error != "" {
				p.Error = "withheld by metadata_only"
			}
			return p
		})
		if l.AgentCheck != nil && l.AgentCheck.Error != "" {
			agent := *l.AgentCheck
			agent.Error, agent.Fix = "withheld by metadata_only", ""
			l.AgentCheck = &agent
		}
		return l
	})
	return &withheld
}

// blind keys a fingerprint with this boot's secret. Equal requests still match, and nobody can
// test a guess at a prompt against it.
func (m *Machine) blind(f wire.Fingerprint) wire.Fingerprint {
	mac := hmac.New(sha256.New, []byte(m.Salt))
	mac.Write([]byte(f))
	return wire.Fingerprint(hex.EncodeToString(mac.Sum(nil))[:len(f)])
}

// withholdAll applies metadata_only to what the machine took in before it was turned on.
func (m *Machine) withholdAll() {
	for _, e := range slices.SortedFunc(maps.Values(m.attempts), byAdmission) {
		if !e.Withheld {
			e.Fingerprint = m.blind(e.Fingerprint)
			m.changed(e, lazily)
		}
	}
}

func mapped[T any](items []T, change func(T) T) []T {
	items = slices.Clone(items)
	for i := range items {
		items[i] = change(items[i])
	}
	return items
}
