// Package recording writes what a dashboard saw to a file of JSON Lines, and plays it back.
//
// A [Recorder] never makes its source's reader wait. Rather than leave a hole, it stops at the first
// change that it cannot write and says why, so a file always holds an unbroken start of the session.
//
// A [Player] gives the recorded changes in their order, at the pace they came. At every position,
// however it was reached, the fleet is as it was live. Its controls never wait, and its memory
// does not follow the size of the file.
package recording

import (
	"bytes"
	"errors"
	"fmt"

	"inflight/model"
	"inflight/model/wire"
)

const (
	formatName    = "inflight-recording"
	formatVersion = 1

	maxLineBytes = 4 * wire.MaxFrameBytes
	// maxLineValues bounds the memory of a decoded line, where two bytes of text can stand for a whole row.
	maxLineValues = 1 << 17
)

// header is the first line.
type header struct {
	Format   string    `json:"format"`
	Version  int       `json:"version"`
	Started  wire.Time `json:"started,omitzero"`
	Inflight string    `json:"inflight,omitzero"` // the release that wrote it
	Redacted bool      `json:"redacted,omitzero"`
}

// line is each line after the first.
type line struct {
	model.Change
	Reset bool `json:"reset,omitzero"` // the dashboard turned to another hub, and began with an empty fleet
	End   bool `json:"end,omitzero"`   // nothing arrived; the recording lasted until now
}

func parseHeader(text []byte) (h header, err error) {
	err = wire.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &h)
	switch {
	case len(text) == 0:
		return h, errors.New("it is empty")
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")), bytes.HasPrefix(bytes.TrimLeft(text, "\x00"), []byte("{\x00")):
		return h, errors.New("it is in UTF-16 or UTF-32; save it as UTF-8, as with iconv -f UTF-16 -t UTF-8")
	case bytes.HasPrefix(text, []byte("\x1f\x8b")):
		return h, errors.New("it is compressed; unpack it with gunzip first")
	case bytes.HasPrefix(text, []byte("SQLite format")):
		return h, errors.New("it is a database, not a recording; read a hub's history with inflight history")
	case err != nil && bytes.Contains(text, []byte(formatName)):
		return h, fmt.Errorf("its first line is cut off or damaged (%w); each line must be one JSON object, ended by LF or CRLF", err)
	case err != nil, h.Format != formatName, h.Version < 1:
		return h, errors.New("it is not a recording; its first line must be the header that inflight --record FILE writes, on one line")
	case h.Version > formatVersion:
		return h, fmt.Errorf("its format %d is newer than format %d, which this inflight plays; upgrade inflight", h.Version, formatVersion)
	}
	return h, nil
}

func parseLine(text []byte) (line, error) {
	var l line
	if err := checkSize(text); err != nil {
		return l, err
	}
	if err := wire.Unmarshal(text, &l); err != nil {
		return l, err
	}
	if l.At.IsZero() {
		return l, errors.New("it has no time")
	}
	if l.Reset {
		l.Restore = model.New()
	}
	return l, nil
}

var errLongLine = fmt.Errorf("it is longer than %d MiB", maxLineBytes>>20)

func checkSize(text []byte) error {
	if len(text) > maxLineBytes {
		return errLongLine
	}
	if len(text) <= maxLineValues {
		return nil
	}
	values, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			values++
		}
	}
	if values > maxLineValues {
		return fmt.Errorf("it holds more than %d values", maxLineValues)
	}
	return nil
}
