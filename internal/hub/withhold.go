package hub

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"inflight/model/wire"
)

// This file is metadata_only. Each function replaces slices and pointers rather than change what
// they point to, and doing it twice changes nothing.

func withholdRow(row *wire.Delegation) {
	row.Summary, row.Tool, row.Said, row.Asks, row.StderrLine = "", "", "", "", ""
	row.Conclusion, row.CancelledBy.Reason = ifHubWritten(row, row.Conclusion), ifHubWritten(row, row.CancelledBy.Reason)
}

func withholdDetail(d *wire.Detail) {
	withholdRow(&d.Delegation)
	d.Prompt, d.Result, d.Error, d.Output, d.Withheld = "", "", ifHubWritten(&d.Delegation, d.Error), "", true
	d.Stderr = ""
	d.Plan = mapped(d.Plan, func(step wire.PlanStep) wire.PlanStep { return wire.PlanStep{Status: step.Status} })
	d.Ledger = mapped(d.Ledger, func(item wire.LedgerEntry) wire.LedgerEntry {
		item.ToolCall = wire.ToolCall{Kind: item.Kind}
		return item
	})
	if d.Hold != nil {
		d.Hold = &wire.Hold{Request: d.Hold.Request, ToolCall: wire.ToolCall{Kind: d.Hold.Kind}, Since: d.Hold.Since, Lasting: d.Hold.Lasting}
	}
	d.Acts = mapped(d.Acts, withholdNote)
}

func ifHubWritten(row *wire.Delegation, text string) string {
	if text == "" || row.State == wire.StateLost ||
		slices.Contains([]string{textDeadline, textShuttingDown, textNotForwarded, textWorkerGone(row.To), textInitiatorGone(row.From)}, text) {
		return text
	}
	return ""
}

// withholdNote drops an act's reason. The hub writes the text of every other note itself.
func withholdNote(note wire.Note) wire.Note {
	if note.Act != nil {
		act := *note.Act
		act.Reason = ""
		note.Act, note.Text = &act, ""
	}
	return note
}

// withholdReadiness drops the errors of plugins and agents, which quote their output.
func withholdReadiness(r *wire.Readiness) *wire.Readiness {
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
func (h *Hub) blind(f wire.Fingerprint) wire.Fingerprint {
	mac := hmac.New(sha256.New, []byte(h.salt))
	mac.Write([]byte(f))
	return wire.Fingerprint(hex.EncodeToString(mac.Sum(nil))[:len(f)])
}

// withholdAllLocked applies metadata_only to what the namespace took in before it was turned on.
func (ns *namespace) withholdAllLocked() {
	for _, e := range ns.attempts {
		if !e.Withheld {
			e.Fingerprint = ns.hub.blind(e.Fingerprint)
			e.changedLocked()
		}
	}
	for _, c := range ns.agents {
		if c.row.Readiness != nil {
			c.row.Readiness = withholdReadiness(c.row.Readiness)
			c.rerankLocked()
		}
	}
	for kind, notes := range ns.notes.byKind {
		ns.notes.byKind[kind] = mapped(notes, withholdNote)
	}
	for key, by := range ns.cordons {
		if actor := *by; actor.Reason != "" {
			actor.Reason = ""
			ns.setCordonLocked(key, &actor)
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
