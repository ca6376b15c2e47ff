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
	// markStep is how finely the quiet between two changes is searched for attention that time alone brings.
	markStep = time.Second
	// patience is how long a quiet is searched that finely. Every deadline is shorter.
	patience = time.Hour
)

// spacing says how close together checkpoints may be.
type spacing struct {
	budget  int64 // bytes of memory for them all
	closest int64 // bytes of file between two
}

var usualSpacing = spacing{budget: 48 << 20, closest: 1 << 20}

// checkpoint is the fleet after every line before a place.
type checkpoint struct {
	place
	fleet frozen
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
	x := &index{grew: grew, checkpoints: []checkpoint{{begin, freeze(model.New())}}, done: make(chan struct{})}
	x.end, x.cut = glance(file, begin)
	return x
}

func (x *index) build(ctx context.Context, file *io.SectionReader, begin place, room spacing) {
	defer x.grew()
	defer close(x.done)
	t, w := newTape(file, begin), watch{index: x, fleet: model.New()}
	// Packing costs about as much as reading, so each checkpoint is packed while the way to the next is read.
	var packing sync.WaitGroup
	defer packing.Wait()
	next, size := begin.offset+room.closest, int64(1)
	for !t.ended {
		if ctx.Err() != nil {
			return
		}
		if t.offset >= next {
			packing.Wait()
			// What is left of the budget is spread over what is left of the file.
			next = t.offset + max(room.closest, (file.Size()-t.offset)/max(room.budget/size-1, 1))
			at, fleet := t.place, w.fleet.Clone()
			packing.Go(func() {
				packed := freeze(fleet)
				if size = int64(len(packed)); size < room.budget {
					room.budget -= size
					x.update(func() { x.checkpoints = append(x.checkpoints, checkpoint{at, packed}) })
				}
			})
		}
		w.pass(t.time, t.after.time)
		w.apply(t.take())
	}
	w.look(t.time)
	x.update(func() { x.end, x.cut, x.problem = t.time, t.problem != nil, t.problem })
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

// watch follows the fleet through the file, and marks when something comes to need attention.
type watch struct {
	index  *index
	fleet  *model.Fleet
	raised uint64
}

func (w *watch) apply(change model.Change) {
	if change.Restore != nil {
		w.raised = 0
	}
	w.fleet.Apply(change)
}

// pass looks at the fleet from one change up to just before the next.
func (w *watch) pass(from, to time.Time) {
	if !to.After(from) {
		return
	}
	for at := from; at.Before(to) && at.Sub(from) < patience; at = at.Add(markStep) {
		w.look(at)
	}
	if last := to.Add(-time.Millisecond); last.After(from) {
		w.look(last)
	}
}

func (w *watch) look(at time.Time) {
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
