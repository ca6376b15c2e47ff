package proc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"
)

const (
	// MaxStderrBytes is how much of the end of stderr is kept.
	MaxStderrBytes = 4096

	maxPipeBytes = 1 << 20 // the most that a pipe holds; more than that is a descendant's writing
)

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

// tail keeps the end of a stream.
type tail struct {
	source   output
	tap      func(text string) // may be nil
	caughtUp chan struct{}
	done     chan struct{}

	mu   sync.Mutex
	kept []byte
}

func follow(file *os.File, tap func(string)) *tail {
	t := &tail{source: output{file: file}, tap: tap, caughtUp: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.copy(&t.source)
		close(t.caughtUp)
		_ = file.SetReadDeadline(time.Time{})
		t.copy(file) // descendants must not block either
	}()
	return t
}

func (t *tail) copy(from io.Reader) {
	buffer := make([]byte, 1024)
	for {
		n, err := from.Read(buffer)
		t.mu.Lock()
		if t.kept = append(t.kept, buffer[:n]...); len(t.kept) > 2*MaxStderrBytes {
			t.kept = append(t.kept[:0], t.kept[len(t.kept)-MaxStderrBytes:]...)
		}
		t.mu.Unlock()
		if n > 0 && t.tap != nil {
			t.tap(string(buffer[:n]))
		}
		if err != nil {
			return
		}
	}
}

// catchUp returns when everything written so far has been kept.
func (t *tail) catchUp() {
	t.source.finish()
	<-t.caughtUp
}

func (t *tail) close() {
	_ = t.source.Close()
	<-t.done
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	end := t.kept[max(0, len(t.kept)-MaxStderrBytes):]
	for i := 0; i < utf8.UTFMax && len(end) > 0 && !utf8.RuneStart(end[0]); i++ {
		end = end[1:]
	}
	return strings.ToValidUTF8(string(bytes.TrimSpace(end)), "?")
}
