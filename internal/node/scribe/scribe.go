// Package scribe numbers what happens in a delegation and sends it to the hub as its transcript.
//
// It promises that adding an entry never waits, and that every entry is kept until the hub has
// stored it, so none is lost or repeated when a link drops or a hub restarts. Past
// [wire.MaxTranscriptBytes] of entries that the hub lacks, it keeps the start and the end.
package scribe

import (
	"slices"
	"sort"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jonboulle/clockwork"

	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	headBytes = wire.MaxTranscriptBytes / 4
	tailBytes = wire.MaxTranscriptBytes - headBytes
	partBytes = 64 << 10 // an entry larger than this is sent in parts
)

// line is an entry as JSON.
type line struct {
	seq  wire.Seq
	json wire.Raw
}

// Scribe is one delegation's transcript. It is safe for concurrent use. Adding to a nil one does nothing.
type Scribe struct {
	clock         clockwork.Clock
	added         wake.Signal // wakes the sender
	delivered     chan struct{}
	markDelivered func() // closes delivered, once

	mu         sync.Mutex
	head, tail []line // the head is never cut
	written    int    // bytes ever added
	tailSize   int
	last       wire.Seq
	ended      bool
}

// New begins a transcript with its prompt.
func New(clock clockwork.Clock, from wire.AgentID, prompt string) *Scribe {
	s := &Scribe{clock: clock, added: wake.NewSignal(), delivered: make(chan struct{})}
	s.markDelivered = sync.OnceFunc(func() { close(s.delivered) })
	s.Add(wire.Entry{Kind: wire.EntryPrompt, Version: wire.TranscriptVersion, Actor: wire.Actor{By: from}, Text: prompt})
	return s
}

// Notice adds something that the worker has to say.
func (s *Scribe) Notice(text string) { s.Add(wire.Entry{Kind: wire.EntryNotice, Text: text}) }

// Add gives entry its number and its time. After [wire.EntryEnd] it does nothing.
func (s *Scribe) Add(entry wire.Entry) {
	if s == nil {
		return
	}
	if entry.Update != nil && !embeddable(entry.Update) { // it goes as a string, which readers parse
		entry.Text, entry.Update = string(entry.Update), nil
	}
	if entry.Kind == wire.EntryEnd { // the hub must be able to see it, so it is never in parts
		entry.Text = wire.Clip(entry.Text, partBytes/8)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	entry.Seq, entry.At = s.last+1, wire.At(s.clock.Now())
	if encoded := encode(entry); len(encoded) <= partBytes {
		s.keepLocked(encoded)
	} else {
		s.keepInPartsLocked(string(encoded), entry.At)
	}
	s.ended = entry.Kind == wire.EntryEnd
	s.added.Notify()
}

// embeddable reports whether an agent's JSON can be part of a frame. A repeated key, bad UTF-8 or
// nesting near the decoder's limit would make the whole batch unreadable. The brackets stand for the
// levels that a frame puts around it.
func embeddable(update wire.Raw) bool {
	return len(update) > 0 && jsontext.Value(slices.Concat([]byte("[[[[[[[["), update, []byte("]]]]]]]]"))).IsValid()
}

func encode(entry wire.Entry) wire.Raw {
	encoded, _ := wire.Marshal(entry) // strings, numbers and JSON that was checked always encode
	return encoded
}

func (s *Scribe) keepInPartsLocked(whole string, at wire.Time) {
	var parts []string
	for whole != "" {
		part := wire.Clip(whole, partBytes/2) // quoting at most doubles it
		parts, whole = append(parts, part), whole[len(part):]
	}
	for i, part := range parts {
		s.keepLocked(encode(wire.Entry{Seq: s.last + 1, At: at, Kind: wire.EntryPart, Text: part, Part: i + 1, Parts: len(parts)}))
	}
}

func (s *Scribe) keepLocked(encoded wire.Raw) {
	s.last++
	s.written += len(encoded)
	if s.written <= headBytes {
		s.head = append(s.head, line{s.last, encoded})
		return
	}
	s.tail, s.tailSize = append(s.tail, line{s.last, encoded}), s.tailSize+len(encoded)
	for s.tailSize > tailBytes {
		s.dropFromTailLocked()
	}
}

func (s *Scribe) dropFromTailLocked() {
	s.tailSize -= len(s.tail[0].json)
	s.tail[0], s.tail = line{}, s.tail[1:]
}

// forget lets go of the entries that the hub has stored, and reports whether that is all there will be.
func (s *Scribe) forget(stored wire.Seq) (done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.head) > 0 && s.head[0].seq <= stored {
		s.head[0], s.head = line{}, s.head[1:]
	}
	for len(s.tail) > 0 && s.tail[0].seq <= stored {
		s.dropFromTailLocked()
	}
	return s.ended && len(s.head)+len(s.tail) == 0
}

// following returns the entries after a number: as many as fit in limit bytes, and at least one if there is any.
func (s *Scribe) following(after wire.Seq, limit int) (lines []line, size int, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kept := range [][]line{s.head, s.tail} {
		for _, l := range kept[sort.Search(len(kept), func(i int) bool { return kept[i].seq > after }):] {
			if len(lines) > 0 && size+len(l.json) >= limit {
				return lines, size, true
			}
			lines, size = append(lines, l), size+len(l.json)+len(",")
		}
	}
	return lines, size, false
}

// endedAt reports whether seq is the transcript's end.
func (s *Scribe) endedAt(seq wire.Seq) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended && seq >= s.last
}
