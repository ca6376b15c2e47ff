package recording

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

// clockStep is the least that time must go back to count as a change of the recorder's clock.
const clockStep = time.Second

// place is a point between two lines, with all that is needed to read on from it.
type place struct {
	offset int64
	lines  int
	time   time.Time     // the latest so far, so it never goes back
	shift  time.Duration // undoes the steps back of the recorder's clock
}

// reader reads changes in order, one ahead. A line that cannot be read ends it, since playing on
// past a hole would show a fleet that never was.
type reader struct {
	place   // before the change ahead
	ahead   model.Change
	after   place // after it
	ended   bool  // there is no change ahead
	problem error // why it ended early
	input   *bufio.Reader
	long    []byte
}

func newReader(file *io.SectionReader, from place) *reader {
	t := &reader{after: from, input: bufio.NewReaderSize(io.NewSectionReader(file, from.offset, file.Size()-from.offset), 64<<10)}
	t.take()
	return t
}

// due reports whether there is a change ahead that had come by then.
func (t *reader) due(by time.Time) bool { return !t.ended && !t.after.time.After(by) }

// take returns the change ahead, and reads the next.
func (t *reader) take() model.Change {
	taken := t.ahead
	t.place = t.after
	if err := t.read(); err != nil {
		t.ahead, t.after, t.ended = model.Change{}, t.place, true
		if !errors.Is(err, io.EOF) {
			t.problem = err
		}
	}
	return taken
}

func (t *reader) read() error {
	for {
		content, err := t.line()
		last := errors.Is(err, io.EOF)
		switch {
		case err != nil && !last:
			return fmt.Errorf("line %d cannot be read: %w", t.after.lines, err)
		case len(bytes.TrimSpace(content)) > 0:
		case last:
			return io.EOF
		default:
			continue
		}
		l, err := parseLine(content)
		switch {
		case err == nil:
			t.ahead = l.Change
			t.keepOrder()
			if l.End {
				t.ahead = model.Change{} // with its time left in, the model would think it had just heard from the hub
			}
			return nil
		case last:
			return fmt.Errorf("it is cut off in line %d", t.after.lines)
		}
		return fmt.Errorf("line %d is damaged: %s", t.after.lines, text.Line(wire.Clip(err.Error(), wire.MaxLineBytes)))
	}
}

// line returns the next line, valid until the next call.
func (t *reader) line() ([]byte, error) {
	t.after.lines++
	content, err := t.input.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for t.long = append(t.long[:0], content...); errors.Is(err, bufio.ErrBufferFull); {
			if len(t.long) > maxLineBytes {
				return nil, errLongLine
			}
			content, err = t.input.ReadSlice('\n')
			t.long = append(t.long, content...)
		}
		content = t.long
	}
	t.after.offset += int64(len(content))
	return bytes.TrimRight(content, "\r\n"), err
}

func (t *reader) keepOrder() {
	c := &t.ahead
	if back := t.time.Sub(c.At.Add(t.after.shift)); back > clockStep {
		t.after.shift += back
	}
	c.At = c.At.Shifted(t.after.shift)
	if c.Link != nil {
		c.Link.Heard, c.Link.RetryAt = c.Link.Heard.Shifted(t.after.shift), c.Link.RetryAt.Shifted(t.after.shift)
	}
	if c.At.After(t.time) {
		t.after.time = c.At.Time
	}
}

// readHeader returns the header and the place after it. The recording starts with its first change.
func readHeader(file *io.SectionReader) (header, place, error) {
	t := &reader{input: bufio.NewReader(io.NewSectionReader(file, 0, file.Size()))}
	content, err := t.line()
	for err == nil && len(bytes.TrimSpace(content)) == 0 {
		content, err = t.line()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return header{}, place{}, fmt.Errorf("its first line cannot be read: %w", err)
	}
	h, err := parseHeader(content)
	if err != nil {
		return h, place{}, err
	}
	begin, first := t.after, newReader(file, t.after)
	begin.time = first.after.time
	if first.ended {
		begin.time = h.Started.Time
	}
	return h, begin, nil
}

// estimateEnd estimates the end of a recording from its last lines, without reading the rest.
func estimateEnd(file *io.SectionReader, begin place) (end time.Time, cut bool) {
	const tailBytes = 256 << 10
	if begin.offset < file.Size()-tailBytes {
		rest := bufio.NewReader(io.NewSectionReader(file, file.Size()-tailBytes, tailBytes))
		partial, _ := rest.ReadBytes('\n')
		begin.offset = file.Size() - tailBytes + int64(len(partial))
	}
	t := newReader(file, begin)
	for !t.ended {
		t.take()
	}
	return t.time, t.problem != nil
}
