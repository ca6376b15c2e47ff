package proc

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"inflight/model/wire"
)

const maxPipeBytes = 1 << 20 // the most that a pipe holds; more than that is a descendant's writing

// output is a pipe that ends with the program, and not with the last descendant that inherited it.
type output struct {
	file    *os.File
	drained int
}

// finish turns later reads into ones that do not wait.
func (o *output) finish() { _ = o.file.SetReadDeadline(time.Unix(1, 0)) }

func (o *output) Read(p []byte) (int, error) {
	n, err := o.file.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := o.file.SyscallConn()
	if err == nil && o.drained < maxPipeBytes {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	o.drained += n
	return n, nil
}

func (o *output) Close() error { return o.file.Close() }

// Tail keeps the last [wire.MaxOutputBytes] of a text.
type Tail []byte

// Add appends to the text.
func (t *Tail) Add(text string) {
	const kept = wire.MaxOutputBytes
	*t = append(*t, text[max(0, len(text)-kept):]...)
	if len(*t) > 2*kept {
		*t = append((*t)[:0], (*t)[len(*t)-kept:]...)
	}
}

// String starts at a whole character.
func (t Tail) String() string {
	t = t[max(0, len(t)-wire.MaxOutputBytes):]
	for len(t) > 0 && !utf8.RuneStart(t[0]) {
		t = t[1:]
	}
	return string(t)
}

// ReadText gives a program's output to take as it comes, in pieces of whole characters, until it ends.
func ReadText(output io.Reader, take func(text string)) {
	decoded := unicode.UTF8.NewDecoder().Reader(output)
	buffer := make([]byte, 4096) // the size of the decoder's own, so that nothing that it has decoded is split again
	for {
		n, err := decoded.Read(buffer)
		if n > 0 {
			take(string(buffer[:n]))
		}
		if err != nil {
			return
		}
	}
}

// stderrReader reads a program's stderr all the time, and keeps its end.
type stderrReader struct {
	source   output
	caughtUp chan struct{}
	done     chan struct{}

	mu   sync.Mutex
	kept Tail
}

// readStderr also gives the text to tap, unless that is nil.
func readStderr(file *os.File, tap func(text string)) *stderrReader {
	r := &stderrReader{source: output{file: file}, caughtUp: make(chan struct{}), done: make(chan struct{})}
	take := func(text string) {
		r.mu.Lock()
		r.kept.Add(text)
		r.mu.Unlock()
		if tap != nil {
			tap(text)
		}
	}
	go func() {
		defer close(r.done)
		ReadText(&r.source, take)
		close(r.caughtUp)
		_ = file.SetReadDeadline(time.Time{})
		ReadText(file, take) // descendants must not block either
	}()
	return r
}

// catchUp returns when everything written so far has been kept.
func (r *stderrReader) catchUp() {
	r.source.finish()
	<-r.caughtUp
}

func (r *stderrReader) close() {
	_ = r.source.Close()
	<-r.done
}

func (r *stderrReader) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.TrimSpace(r.kept.String())
}
