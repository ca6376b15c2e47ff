package hub

import (
	"cmp"
	"fmt"
	"slices"

	"inflight/model/wire"
)

// notebook keeps a namespace's latest notes. Each kind has its own allowance, so that a storm of
// refusals or reconnects cannot push an operator's act out.
type notebook struct {
	byKind map[wire.EventKind][]wire.Note

	refusals   int // since the last sweep
	lastUnseen wire.Note
}

// noteLocked stamps a note and hands it to watchers and history.
func (ns *namespace) noteLocked(note wire.Note) wire.Note {
	h := ns.hub
	h.noteSeq++
	note.Boot, note.Seq, note.At, note.Namespace = h.boot, h.noteSeq, wire.At(h.clock.Now()), ns.name
	if ns.policy.MetadataOnly {
		note = withholdNote(note)
	}
	ns.notes.keep(note)
	ns.markNoteLocked(note)
	h.recordNoteLocked(note)
	return note
}

// noteRefusalLocked notes so many refusals a second, and leaves the rest for the sweep to count.
func (ns *namespace) noteRefusalLocked(note wire.Note) {
	if ns.notes.refusals++; ns.notes.refusals <= maxRefusalNotes {
		ns.noteLocked(note)
	} else {
		ns.notes.lastUnseen = note
	}
}

func (ns *namespace) sumUpRefusalsLocked() {
	if unseen := ns.notes.refusals - maxRefusalNotes; unseen > 0 {
		note := ns.notes.lastUnseen
		note.Text = fmt.Sprintf("the last of %d more refusals within a second: %s", unseen, note.Text)
		ns.noteLocked(note)
	}
	ns.notes.refusals = 0
}

func (b *notebook) keep(note wire.Note) {
	if b.byKind == nil {
		b.byKind = map[wire.EventKind][]wire.Note{}
	}
	kept := append(b.byKind[note.Kind], note)
	b.byKind[note.Kind] = kept[max(len(kept)-maxNotesOfAKind, 0):]
}

// all returns a copy, oldest first.
func (b *notebook) all() []wire.Note {
	var notes []wire.Note
	for _, kept := range b.byKind {
		notes = append(notes, kept...)
	}
	slices.SortFunc(notes, func(a, b wire.Note) int { return cmp.Or(a.At.Compare(b.At.Time), cmp.Compare(a.Seq, b.Seq)) })
	return notes
}
