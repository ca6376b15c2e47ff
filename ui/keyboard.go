package ui

import (
	"bytes"
	"os"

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
	tail    []byte // the end of the paste so far, which may be the first part of pasteEnd
}

func (k *keyboard) Read(buffer []byte) (int, error) {
	room := len(buffer)
	if k.pasting != nil {
		room -= len(pasteStart + pasteEnd)
	}
	n, err := k.File.Read(buffer[:room])
	keys, pastes := k.split(buffer[:n])
	if len(keys) > 0 {
		k.send(readMsg{continued: k.full, pastes: pastes})
	}
	k.full = n == room
	return copy(buffer, keys), err
}

func (k *keyboard) split(input []byte) (keys []byte, pastes []paste) {
	if string(input) == "\x03" { // ctrl+c still works when a terminal never ends a paste
		k.pasting, k.tail = nil, nil
	}
	for len(input) > 0 {
		if k.pasting == nil {
			before, after, started := bytes.Cut(input, []byte(pasteStart))
			keys, input = append(keys, before...), after
			if started {
				k.pasting = &paste{}
			}
			continue
		}
		content, after, ended := bytes.Cut(append(k.tail, input...), []byte(pasteEnd))
		input, k.tail = after, nil
		if !ended {
			sure := max(len(content)-len(pasteEnd), 0)
			content, k.tail = content[:sure], content[sure:]
		}
		if k.pasting.size += len(content); k.pasting.size <= editor.MaxBytes {
			k.pasting.text = append(k.pasting.text, content...)
		}
		if ended {
			keys, pastes, k.pasting = append(keys, pasteStart+pasteEnd...), append(pastes, *k.pasting), nil
		}
	}
	return keys, pastes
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
