package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"inflight/model/wire"
)

const (
	maxLineBytes  = 32 << 20
	maxStrayLines = 8
	writeTimeout  = 10 * time.Second
)

// A shell's start-up file or a wrapper may write terminal escapes, such as a window title, in front of a frame.
var leadingEscapes = regexp.MustCompile(`^(?:\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x00-\x1a ]|\x{FEFF})+`)

// stream carries JSON-RPC over an agent's stdin and stdout, one frame to a line. It implements
// [jsonrpc2.ObjectStream].
type stream struct {
	stdin *os.File
	lines *bufio.Scanner
	// params are those of the frame that was read last, as the agent wrote them. The connection would
	// pass them through a map, which sorts a form's fields, so its handler takes them from here.
	params json.RawMessage

	mu      sync.Mutex
	failure error    // the first, which the connection would report only as being closed
	stray   []string // the last lines that were not frames
}

func newStream(stdin *os.File, stdout io.Reader) *stream {
	s := &stream{stdin: stdin, lines: bufio.NewScanner(stdout)}
	s.lines.Buffer(nil, maxLineBytes)
	return s
}

// ReadObject skips lines that are not frames: an error would close the connection.
func (s *stream) ReadObject(frame any) error {
	for s.lines.Scan() {
		line := s.lines.Bytes()
		if tidy, params := tidyFrame(line); tidy != nil && json.Unmarshal(tidy, frame) == nil {
			s.params = params
			return nil
		}
		s.keepStray(wire.Headline(string(line)))
	}
	if errors.Is(s.lines.Err(), bufio.ErrTooLong) {
		return s.fail(fmt.Errorf("wrote a line of more than %d MiB", maxLineBytes>>20))
	}
	return s.fail(errors.New("closed its output"))
}

// tidyFrame writes a frame again in its strict form, with its params apart, or returns nil for a line
// that is none. A response that was skipped for one member of the wrong type would be waited for until the deadline.
func tidyFrame(line []byte) (tidy []byte, params json.RawMessage) {
	var frame struct {
		ID     json.RawMessage `json:"id,omitempty"`
		Method string          `json:"method,omitempty"`
		Params json.RawMessage `json:"params,omitempty"`
		Result json.RawMessage `json:"result,omitempty"`
		Error  json.RawMessage `json:"error,omitempty"`
	}
	if !bytes.HasPrefix(line, []byte("{")) {
		line = line[len(leadingEscapes.Find(line)):]
	}
	if json.NewDecoder(bytes.NewReader(line)).Decode(&frame) != nil {
		return nil, nil
	}
	if frame.Method != "" {
		frame.Result, frame.Error = nil, nil
		if _, err := strconv.ParseInt(string(frame.ID), 10, 64); err != nil && frame.ID != nil && frame.ID[0] != '"' && string(frame.ID) != "null" {
			return nil, nil
		}
	} else {
		id, err := strconv.ParseFloat(string(bytes.Trim(frame.ID, `"`)), 64) // ours are numbers, and some agents echo them as text
		if err != nil || frame.Result == nil && frame.Error == nil {
			return nil, nil
		}
		frame.ID = strconv.AppendUint(nil, uint64(id), 10)
		if frame.Error != nil && json.Unmarshal(frame.Error, new(*jsonrpc2.Error)) != nil {
			frame.Error, _ = json.Marshal(jsonrpc2.Error{Code: jsonrpc2.CodeInternalError, Message: "an error that is not JSON-RPC's", Data: new(frame.Error)})
		}
	}
	params, frame.Params = frame.Params, nil
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // an error's data is quoted to people
	_ = encoder.Encode(frame)    // every member was read as JSON
	return out.Bytes(), params
}

// WriteObject gives each write a time limit.
func (s *stream) WriteObject(frame any) error {
	line, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	_ = s.stdin.SetWriteDeadline(time.Now().Add(writeTimeout))
	switch _, err := s.stdin.Write(append(line, '\n')); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s.fail(fmt.Errorf("did not read its input for %s", writeTimeout))
	case err != nil:
		return s.fail(errors.New("closed its input"))
	}
	return nil
}

// Close does nothing: the pipes belong to the process.
func (s *stream) Close() error { return nil }

// fail keeps the first failure, and returns it.
func (s *stream) fail(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = err
	}
	return s.failure
}

func (s *stream) keepStray(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != "" {
		s.stray = append(s.stray[max(0, len(s.stray)-maxStrayLines+1):], line)
	}
}

func (s *stream) strayLines() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.stray...)
}
