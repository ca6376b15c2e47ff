package recording

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/secret"
	"inflight/internal/version"
	"inflight/internal/wake"
	"inflight/model"
	"inflight/model/wire"
)

const (
	maxQueuedRows = 1 << 16
	closeWait     = 5 * time.Second
	// minScrubbedKeyBytes keeps a key that is a mere word from being struck out of names and states.
	minScrubbedKeyBytes = 12
)

// Source is where a dashboard's changes come from: an observer, or a [Player].
type Source interface {
	Next(ctx context.Context) ([]model.Change, error)
	Follow(ref wire.Ref)
	Describe(ctx context.Context, ref wire.Ref) (wire.Detail, error)
	History(ctx context.Context, query wire.HistoryQuery) (wire.HistoryPage, error)
	Redial()
}

// Options configure a [Recorder].
type Options struct {
	Redact bool // leave out prompts, results, paths and every other free text
	Clock  clockwork.Clock
}

// Recorder writes one recording. It is safe for concurrent use.
type Recorder struct {
	path     string
	clock    clockwork.Clock
	redactor *redactor // nil keeps the texts
	woken    wake.Signal
	done     chan struct{}
	written  atomic.Uint64 // lines

	mu      sync.Mutex
	queue   []line
	rows    int // queued, or being written
	keys    [][]byte
	wrapped int // the number of sources so far
	current int // the one being recorded
	closed  bool
	err     error
}

// Create starts a recording in a new file. It never replaces one.
func Create(path string, options Options) (*Recorder, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot record to %s: it exists already; choose another name, or remove it first", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot record: %w", err)
	}
	r, err := start(path, file, options)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot record: %w", err), file.Close(), os.Remove(path))
	}
	return r, nil
}

func start(path string, file io.WriteCloser, options Options) (*Recorder, error) {
	r := &Recorder{path: path, clock: options.Clock, woken: wake.NewSignal(), done: make(chan struct{})}
	if r.clock == nil {
		r.clock = clockwork.NewRealClock()
	}
	if options.Redact {
		r.redactor = newRedactor()
	}
	first, err := wire.Marshal(header{formatName, formatVersion, wire.At(r.clock.Now()), version.Release(), options.Redact})
	if err == nil {
		_, err = file.Write(append(first, '\n'))
	}
	if err != nil {
		return nil, err
	}
	go r.run(file)
	return r, nil
}

// Wrap returns source, recorded. A source that is wrapped later takes over with its first change.
// No change has a field for a key; the keys given here are also struck out where a text quotes one.
func (r *Recorder) Wrap(source Source, keys ...secret.Key) Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		if quoted, err := wire.Marshal(string(key)); err == nil && len(key) >= minScrubbedKeyBytes {
			r.keys = append(r.keys, quoted[1:len(quoted)-1])
		}
	}
	r.wrapped++
	return recorded{source, r, r.wrapped}
}

type recorded struct {
	Source
	recorder *Recorder
	number   int
}

func (s recorded) Next(ctx context.Context) ([]model.Change, error) {
	changes, err := s.Source.Next(ctx)
	s.recorder.add(s.number, changes)
	return changes, err
}

func (r *Recorder) add(source int, changes []model.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, change := range changes {
		if r.closed || r.err != nil || source < r.current {
			break
		}
		if change.At.IsZero() {
			change.At = wire.At(r.clock.Now())
		}
		r.rows += weight(change)
		if r.rows > maxQueuedRows {
			r.failLocked(errors.New("the disk is not keeping up"))
			break
		}
		r.queue = append(r.queue, line{Change: change, Reset: r.current != 0 && source > r.current})
		r.current = source
	}
	r.woken.Notify()
}

// weight is roughly the memory that a change keeps alive, in rows.
func weight(c model.Change) int {
	const rowBytes, detailRows = 1024, 64
	switch {
	case c.Changes != nil:
		return 1 + len(c.Changes.Delegations) + len(c.Changes.Agents) + len(c.Changes.Notes)
	case c.Roster != nil:
		return 1 + len(c.Roster.Agents)
	case c.Event != nil:
		return 1 + (len(wire.Text(c.Event.PromptExcerpt))+len(wire.Text(c.Event.ResultExcerpt))+len(wire.Text(c.Event.Error)))/rowBytes
	case c.Detail != nil:
		return detailRows
	}
	return 1
}

func (r *Recorder) failLocked(cause error) {
	if failure, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = failure.Err
	}
	if r.err == nil {
		r.err = fmt.Errorf("recording to %s stopped: %w; the file plays up to that point", r.path, cause)
	}
}

func (r *Recorder) fail(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failLocked(cause)
}

// Err returns why the recording has stopped, or nil while it goes on. It does not wait.
func (r *Recorder) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Close writes what is queued, for as long as the disk goes on taking it, and returns [Recorder.Err].
func (r *Recorder) Close() error {
	r.mu.Lock()
	if !r.closed && r.err == nil {
		r.queue = append(r.queue, line{Change: model.Change{At: wire.At(r.clock.Now())}, End: true})
	}
	r.closed = true
	r.mu.Unlock()
	r.woken.Notify()
	for {
		before := r.written.Load()
		select {
		case <-r.done:
			return r.Err()
		case <-time.After(closeWait):
		}
		if r.written.Load() == before {
			r.fail(errors.New("the disk is not answering"))
			return r.Err()
		}
	}
}

// run hands each batch to the system as it comes, so that a killed dashboard loses next to nothing.
func (r *Recorder) run(file io.WriteCloser) {
	defer close(r.done)
	out := bufio.NewWriterSize(file, 64<<10)
	for last := false; !last; {
		<-r.woken
		r.mu.Lock()
		lines, rows, keys := r.queue, r.rows, r.keys
		r.queue, last = nil, r.closed || r.err != nil
		r.mu.Unlock()
		err := r.write(out, lines, keys)
		r.mu.Lock()
		r.rows -= rows
		if err != nil {
			r.failLocked(err)
			r.queue, last = nil, true
		}
		r.mu.Unlock()
	}
	if err := file.Close(); err != nil {
		r.fail(err)
	}
}

func (r *Recorder) write(out *bufio.Writer, lines []line, keys [][]byte) error {
	for _, l := range lines {
		text, err := r.encode(l, keys)
		if err != nil {
			_ = out.Flush() // what came before it is good
			return fmt.Errorf("a change cannot be written: %w", err)
		}
		if _, err := out.Write(append(text, '\n')); err != nil {
			return err
		}
		r.written.Add(1)
	}
	return out.Flush()
}

func (r *Recorder) encode(l line, keys [][]byte) ([]byte, error) {
	if l.Link != nil {
		l.Link = new(*l.Link)
		l.Link.URL = withoutCredentials(l.Link.URL)
	}
	if r.redactor != nil {
		l.Change = r.redactor.change(l.Change)
	}
	text, err := wire.Marshal(l)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		text = bytes.ReplaceAll(text, key, []byte(placeholder))
	}
	return text, checkSize(text)
}

func withoutCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}
