package ui

import (
	"bytes"
	"os"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/ui/internal/editor"
	"inflight/ui/internal/widget"
)

const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

// readMsg comes before the keys of each read from the terminal. A confirmation waits for one, so
// that keys which arrived together with the one that opened it cannot answer it.
type readMsg struct {
	continued bool    // the last read filled its buffer, so these keys arrived with those
	pastes    []paste // one for each empty paste among the keys
}

// paste is what was on the clipboard. The text stops growing once it is more than any field takes.
type paste struct {
	text []byte
	size int
}

// keyboard is the terminal as Bubble Tea reads it. It gathers each paste itself and leaves an empty
// one in its place, because Bubble Tea copies all of a paste again for every 256 bytes of it.
type keyboard struct {
	*os.File
	send    func(tea.Msg)
	full    bool
	pasting *paste
	tail    []byte // the end of the last read, which may be the first part of pasteStart or of pasteEnd
}

func (k *keyboard) Read(buffer []byte) (int, error) {
	room := len(buffer)
	if k.pasting != nil || len(k.tail) > 0 {
		room -= len(pasteStart + pasteEnd)
	}
	n, err := k.File.Read(buffer[:room])
	keys, pastes := k.split(buffer[:n], n == room)
	if len(keys) > 0 {
		k.send(readMsg{continued: k.full, pastes: pastes})
	}
	k.full = n == room
	return copy(buffer, keys), err
}

// split takes the pastes out of one read. full says that more is probably waiting.
func (k *keyboard) split(input []byte, full bool) (keys []byte, pastes []paste) {
	if string(input) == "\x03" { // ctrl+c still works when a terminal never ends a paste
		k.pasting, k.tail = nil, nil
	}
	input, k.tail = append(k.tail, input...), nil
	for len(input) > 0 {
		if k.pasting == nil {
			before, after, started := bytes.Cut(input, []byte(pasteStart))
			if started {
				k.pasting = &paste{}
			} else {
				before, k.tail = cutUnfinishedStart(before, full || len(pastes) > 0)
			}
			keys, input = append(keys, before...), after
			continue
		}
		content, after, ended := bytes.Cut(input, []byte(pasteEnd))
		input = after
		if !ended {
			sure := max(len(content)-len(pasteEnd), 0)
			content, k.tail = content[:sure], bytes.Clone(content[sure:])
		}
		k.pasting.size += len(content)
		if k.pasting.size <= editor.MaxBytes {
			k.pasting.text = append(k.pasting.text, content...)
		}
		if ended {
			keys, pastes, k.pasting = append(keys, pasteStart+pasteEnd...), append(pastes, *k.pasting), nil
		}
	}
	return keys, pastes
}

// cutUnfinishedStart keeps back the first part of pasteStart from the end of a read, or the paste
// would be taken for keys. Its first two bytes are also esc and alt+[, and wait only if more is expected.
func cutUnfinishedStart(input []byte, expectMore bool) (keys, unfinished []byte) {
	at := bytes.LastIndexByte(input, pasteStart[0])
	if at >= 0 && strings.HasPrefix(pasteStart, string(input[at:])) && (expectMore || len(input)-at > 2) {
		return input[:at], bytes.Clone(input[at:])
	}
	return input, nil
}

// onPaste puts back the text that the keyboard took out.
func (a *app) onPaste(key tea.KeyMsg) tea.Cmd {
	if len(key.Runes) == 0 && len(a.pastes) > 0 {
		next := a.pastes[0]
		a.pastes = a.pastes[1:]
		if next.size > editor.MaxBytes {
			return a.Warn("Not pasted: it has " + widget.ByteSize(next.size) + ", and the most is " + widget.ByteSize(editor.MaxBytes))
		}
		key.Runes = bytes.Runes(next.text)
	}
	return a.onKey(key)
}
