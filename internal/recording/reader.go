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
	r := &reader{after: from, input: bufio.NewReaderSize(io.NewSectionReader(file, from.offset, file.Size()-from.offset), 64<<10)}
	r.take()
	return r
}

// due reports whether there is a change ahead that had come by then.
func (r *reader) due(by time.Time) bool { return !r.ended && !r.after.time.After(by) }

// take returns the change ahead, and reads the next.
func (r *reader) take() model.Change {
	taken := r.ahead
	r.place = r.after
	if err := r.read(); err != nil {
		r.ahead, r.after, r.ended = model.Change{}, r.place, true
		if !errors.Is(err, io.EOF) {
			r.problem = err
		}
	}
	return taken
}

func (r *reader) read() error {
	for {
		content, err := r.line()
		last := errors.Is(err, io.EOF)
		switch {
		case err != nil && !last:
			return fmt.Errorf("line %d cannot be read: %w", r.after.lines, err)
		case len(bytes.TrimSpace(content)) > 0:
		case last:
			return io.EOF
		default:
			continue
		}
		l, err := parseLine(content)
		switch {
		case err == nil:
			r.ahead = l.Change
			r.keepOrder()
			if l.End {
				r.ahead = model.Change{} // with its time left in, the model would think it had just heard from the hub
			}
			return nil
		case last:
			return fmt.Errorf("it is cut off in line %d", r.after.lines)
		}
		return fmt.Errorf("line %d is damaged: %s", r.after.lines, text.Line(wire.Clip(err.Error(), wire.MaxLineBytes)))
	}
}

// line returns the next line, valid until the next call.
func (r *reader) line() ([]byte, error) {
	r.after.lines++
	content, err := r.input.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for r.long = append(r.long[:0], content...); errors.Is(err, bufio.ErrBufferFull); {
			if len(r.long) > maxLineBytes {
				return nil, errLongLine
			}
			content, err = r.input.ReadSlice('\n')
			r.long = append(r.long, content...)
		}
		content = r.long
	}
	r.after.offset += int64(len(content))
	return bytes.TrimRight(content, "\r\n"), err
}

func (r *reader) keepOrder() {
	c := &r.ahead
	if back := r.time.Sub(c.At.Add(r.after.shift)); back > clockStep {
		r.after.shift += back
	}
	c.At = c.At.Shifted(r.after.shift)
	if c.Link != nil {
		c.Link.Heard, c.Link.RetryAt = c.Link.Heard.Shifted(r.after.shift), c.Link.RetryAt.Shifted(r.after.shift)
	}
	if c.At.After(r.time) {
		r.after.time = c.At.Time
	}
}

// readHeader returns the header and the place after it. The recording starts with its first change.
func readHeader(file *io.SectionReader) (header, place, error) {
	r := &reader{input: bufio.NewReader(io.NewSectionReader(file, 0, file.Size()))}
	content, err := r.line()
	for err == nil && len(bytes.TrimSpace(content)) == 0 {
		content, err = r.line()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return header{}, place{}, fmt.Errorf("its first line cannot be read: %w", err)
	}
	h, err := parseHeader(content)
	if err != nil {
		return h, place{}, err
	}
	begin, first := r.after, newReader(file, r.after)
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
	r := newReader(file, begin)
	for !r.ended {
		r.take()
	}
	return r.time, r.problem != nil
}
