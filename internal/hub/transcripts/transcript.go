package transcripts

import (
	"container/list"
	"slices"
	"time"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

const (
	chunkBytes = 32 << 10 // a chunk takes no more entries once it is this large
	chunkCost  = 64       // the memory of a chunk's own fields
	headShare  = 4        // a quarter of a transcript that is cut is its start
)

// chunk is consecutive entries as JSON lines.
type chunk struct {
	first, last wire.Seq
	size        int
	data        []byte // nil once it is in the store
	sealed      bool   // it has been given to the store, so it must not grow
}

// seqRange is entries that were cut, and may still be in the store.
type seqRange struct{ first, last wire.Seq }

// transcript is guarded by the keeper's lock.
type transcript struct {
	key        Key
	chunks     []*chunk // in order; a gap between two is a cut
	last       wire.Seq
	size       int // of all chunks
	held       int // of those in memory
	ended      bool
	appended   time.Time
	memoryOnly bool
	drops      []seqRange
	changed    chan struct{}

	indexed bool // chunks includes what the store has
	queued  bool // for the writer
	users   int
	counted int // in the keeper's total
	place   *list.Element
}

func (t *transcript) index(spans []store.ChunkSpan, ended bool) {
	for _, span := range spans {
		t.chunks = append(t.chunks, &chunk{first: wire.Seq(span.First), last: wire.Seq(span.Last), size: span.Bytes, sealed: true})
		t.last, t.size = wire.Seq(span.Last), t.size+span.Bytes
	}
	t.indexed, t.ended = true, ended
}

func (t *transcript) footprint() int { return t.held + chunkCost*len(t.chunks) }

func (t *transcript) add(seq wire.Seq, line []byte) {
	if n := len(t.chunks); n == 0 || t.chunks[n-1].sealed || t.chunks[n-1].size >= chunkBytes || seq != t.last+1 {
		t.chunks = append(t.chunks, &chunk{first: seq})
	}
	c := t.chunks[len(t.chunks)-1]
	c.data = append(append(c.data, line...), '\n')
	grown := len(c.data) - c.size
	c.last, c.size = seq, len(c.data)
	t.last, t.size, t.held = seq, t.size+grown, t.held+grown
}

// cutTo drops chunks from the middle until the transcript is within limit. The first and the last always stay.
func (t *transcript) cutTo(limit int) {
	if t.size <= limit {
		return
	}
	from := 0
	for head := 0; from == 0 || head < limit/headShare; from++ {
		head += t.chunks[from].size
	}
	to := from
	for ; t.size > limit && to < len(t.chunks)-1; to++ {
		t.size -= t.chunks[to].size
		t.held -= len(t.chunks[to].data)
	}
	if to == from {
		return
	}
	if !t.memoryOnly {
		cut := seqRange{t.chunks[from-1].last + 1, t.chunks[to-1].last}
		t.drops = append(slices.DeleteFunc(t.drops, func(older seqRange) bool { return older.first >= cut.first && older.last <= cut.last }), cut)
	}
	t.chunks = slices.Delete(t.chunks, from, to)
}

// unwritten returns the chunks that are only in memory. They are always the last ones.
func (t *transcript) unwritten() []*chunk {
	from := len(t.chunks)
	for from > 0 && t.chunks[from-1].data != nil {
		from--
	}
	return t.chunks[from:]
}

// stored returns the entry up to which the worker's copy is no longer needed.
func (t *transcript) stored() wire.Seq {
	if t.memoryOnly || t.held == 0 {
		return t.last
	}
	return t.unwritten()[0].first - 1
}

func (t *transcript) changes() <-chan struct{} {
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	return t.changed
}

func (t *transcript) wake() {
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}
