package recording

import (
	"context"
	"io"
	"slices"
	"sort"
	"sync"
	"time"

	"inflight/model"
)

const (
	maxMarks = 1 << 17
	// A row can come to need attention with no change recorded, by falling silent. So between two
	// changes the fleet is ticked forward in steps of markStep.
	markStep = time.Second
	// maxQuietSearched bounds that stepping. Anything later in the same gap is marked at the gap's end.
	maxQuietSearched = time.Hour
)

// spacing bounds the checkpoints. Each is a clone of the fleet, whose size the model bounds, so their
// memory does not grow with the file; the part of it that a seek reads does.
type spacing struct {
	most    int64 // besides the empty one at the start
	closest int64 // bytes of file between two
}

var usualSpacing = spacing{most: 23, closest: 1 << 20}

// checkpoint is the fleet after every line before a place.
type checkpoint struct {
	place
	fleet *model.Fleet
}

// index is what one pass over the file learns. It can be read while that pass is under way.
type index struct {
	grew func() // called when there is more to read

	mu          sync.Mutex
	checkpoints []checkpoint
	marks       []time.Time
	end         time.Time // an estimate until done
	cut         bool
	problem     error
	done        chan struct{}
}

func newIndex(file *io.SectionReader, begin place, grew func()) *index {
	x := &index{grew: grew, checkpoints: []checkpoint{{begin, model.New()}}, done: make(chan struct{})}
	x.end, x.cut = estimateEnd(file, begin)
	return x
}

func (x *index) build(ctx context.Context, file *io.SectionReader, begin place, limits spacing) {
	defer x.grew()
	defer close(x.done)
	r, w := newReader(file, begin), attentionWatch{index: x, fleet: model.New()}
	gap := max(limits.closest, file.Size()/(limits.most+1)+1)
	for next := begin.offset + gap; !r.ended; {
		if ctx.Err() != nil {
			return
		}
		if r.offset >= next {
			next = r.offset + gap
			saved := checkpoint{r.place, w.fleet.Clone()}
			x.update(func() { x.checkpoints = append(x.checkpoints, saved) })
		}
		w.pass(r.time, r.after.time)
		w.apply(r.take())
	}
	w.look(r.time)
	x.update(func() { x.end, x.cut, x.problem = r.time, r.problem != nil, r.problem })
}

func (x *index) update(change func()) {
	x.mu.Lock()
	change()
	x.mu.Unlock()
	x.grew()
}

func (x *index) finished() bool {
	select {
	case <-x.done:
		return true
	default:
		return false
	}
}

// before returns the last checkpoint that holds nothing later than t, and whether no better one is to come.
func (x *index) before(t time.Time) (best checkpoint, final bool) {
	final = x.finished()
	x.mu.Lock()
	defer x.mu.Unlock()
	later := sort.Search(len(x.checkpoints), func(i int) bool { return x.checkpoints[i].time.After(t) })
	return x.checkpoints[max(later-1, 0)], final || later < len(x.checkpoints) || !t.After(x.checkpoints[later-1].time)
}

// markAfter returns the first mark later than t, or the zero time, and whether that answer is final.
func (x *index) markAfter(t time.Time) (mark time.Time, final bool) {
	final = x.finished()
	x.mu.Lock()
	defer x.mu.Unlock()
	if i := sort.Search(len(x.marks), func(i int) bool { return x.marks[i].After(t) }); i < len(x.marks) {
		return x.marks[i], true
	}
	return time.Time{}, final
}

func (x *index) describe(into *model.Playback) {
	x.mu.Lock()
	defer x.mu.Unlock()
	into.End, into.Cut, into.Marks = x.end, x.cut, slices.Clip(x.marks)
}

// attentionWatch follows the fleet through the file, and marks when something comes to need attention.
type attentionWatch struct {
	index  *index
	fleet  *model.Fleet
	raised uint64
}

func (w *attentionWatch) apply(change model.Change) {
	if change.Restore != nil {
		w.raised = 0
	}
	w.fleet.Apply(change)
}

// pass looks at the fleet from one change up to just before the next.
func (w *attentionWatch) pass(from, to time.Time) {
	if !to.After(from) {
		return
	}
	for at := from; at.Before(to) && at.Sub(from) < maxQuietSearched; at = at.Add(markStep) {
		w.look(at)
	}
	if last := to.Add(-time.Millisecond); last.After(from) {
		w.look(last)
	}
}

func (w *attentionWatch) look(at time.Time) {
	w.fleet.Tick(at)
	if w.fleet.Raised() == w.raised {
		return
	}
	w.raised = w.fleet.Raised()
	x, counts := w.index, w.fleet.Counts()
	x.update(func() {
		n := len(x.marks)
		if counts.Attention+counts.AgentAttention > 0 && n < maxMarks && (n == 0 || at.Sub(x.marks[n-1]) >= markStep) {
			x.marks = append(x.marks, at)
		}
	})
}
