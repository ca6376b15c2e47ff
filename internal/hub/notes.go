package hub

import (
	"cmp"
	"fmt"
	"slices"

	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// notebook keeps a namespace's latest notes. Each kind has its own allowance, so that a storm of
// refusals or reconnects cannot push an operator's act out.
type notebook struct {
	byKind map[wire.EventKind][]wire.Note

	refusals   int // since the last sweep
	lastUnseen wire.Note
}

func (ns *namespace) noteLocked(note wire.Note) { ns.keepNoteLocked(ns.stampLocked(note)) }

// stampLocked gives a note its identity and time, and applies metadata_only.
func (ns *namespace) stampLocked(note wire.Note) wire.Note {
	h := ns.hub
	h.noteSeq++
	note.Boot, note.Seq, note.At, note.Namespace = h.boot, h.noteSeq, wire.At(h.clock.Now()), ns.name
	if ns.policy.MetadataOnly {
		note = work.WithholdNote(note)
	}
	return note
}

// keepNoteLocked hands a stamped note to watchers and the store. It replaces one with the same identity.
func (ns *namespace) keepNoteLocked(note wire.Note) {
	ns.notes.keep(note)
	ns.markNoteLocked(note)
	ns.saveNoteLocked(note)
}

// noteRefusalLocked notes so many refusals a second, and leaves the rest for the sweep to count.
func (ns *namespace) noteRefusalLocked(note wire.Note) {
	ns.notes.refusals++
	if ns.notes.refusals <= maxRefusalNotes {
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
	kept := b.byKind[note.Kind]
	if note.TooLate {
		kept = slices.DeleteFunc(kept, func(n wire.Note) bool { return n.Boot == note.Boot && n.Seq == note.Seq })
	}
	kept = append(kept, note)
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
