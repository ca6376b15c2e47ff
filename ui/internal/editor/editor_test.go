package editor

import (
	"strings"
	"testing"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"pgregory.net/rapid"

	_ "inflight/internal/testkit/seedtest"
	"inflight/ui/internal/draw"
)

func TestKeysEditByGrapheme(t *testing.T) {
	for want, keys := range map[string][]tea.KeyType{
		"one\tword\r\ntwo |":          {tea.KeyBackspace},
		"one\tword\r\ntwo |👨‍👩‍👧‍👦":   {tea.KeyLeft},
		"one\tword|two 👨‍👩‍👧‍👦":       {tea.KeyHome, tea.KeyBackspace},
		"one\t|\r\ntwo 👨‍👩‍👧‍👦":       {tea.KeyUp, tea.KeyEnd, tea.KeyCtrlW},
		"|ne\tword\r\ntwo 👨‍👩‍👧‍👦":    {tea.KeyCtrlHome, tea.KeyDelete},
		"one\tword\r\n|":              {tea.KeyCtrlU},
		"one\tword\r\ntwo 👨‍👩‍👧‍👦\n|": {tea.KeyEnter},
	} {
		var e Editor
		e.Set("one\tword\r\ntwo 👨‍👩‍👧‍👦")
		for _, key := range keys {
			e.Key(tea.KeyMsg{Type: key})
		}
		if e.Insert("|"); e.Text() != want {
			t.Errorf("%v: got %q, want %q", keys, e.Text(), want)
		}
	}
}

func TestTooMuchIsRefusedWhole(t *testing.T) {
	var e Editor
	if !e.Insert("kept") || e.Insert(strings.Repeat("x", MaxBytes)) || e.Text() != "kept" {
		t.Fatalf("holds %d bytes", len(e.Text()))
	}
}

func TestRandomEditsKeepTheTextValid(t *testing.T) {
	keys := rapid.SampledFrom([]tea.KeyType{
		tea.KeyLeft, tea.KeyRight, tea.KeyUp, tea.KeyDown, tea.KeyHome, tea.KeyEnd, tea.KeyPgUp, tea.KeyPgDown,
		tea.KeyBackspace, tea.KeyDelete, tea.KeyCtrlW, tea.KeyCtrlU, tea.KeyCtrlLeft, tea.KeyCtrlRight, tea.KeyEnter,
	})
	rapid.Check(t, func(t *rapid.T) {
		var e Editor
		var canvas draw.Canvas
		t.Repeat(map[string]func(*rapid.T){
			"key": func(t *rapid.T) { e.Key(tea.KeyMsg{Type: keys.Draw(t, "key")}) },
			"type": func(t *rapid.T) {
				e.Insert(rapid.SampledFrom([]string{"some words ", "審查", "\t", "\r", "\n", "\u0301", "\x1b"}).Draw(t, "text"))
			},
			"draw": func(t *rapid.T) {
				e.Draw(canvas.Reset(rapid.IntRange(0, 12).Draw(t, "w"), rapid.IntRange(0, 4).Draw(t, "h")), true)
			},
			"": func(t *rapid.T) {
				if !utf8.ValidString(e.text[:e.caret]) || !utf8.ValidString(e.text[e.caret:]) {
					t.Fatalf("the caret at %d splits %q", e.caret, e.text)
				}
			},
		})
	})
}
