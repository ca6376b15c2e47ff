package ui

import (
	"regexp"
	"strconv"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
)

// presses splits runes that arrived together into the keys that were pressed.
func presses(key tea.KeyMsg) []tea.KeyMsg {
	if key.Type != tea.KeyRunes || len(key.Runes) < 2 {
		return []tea.KeyMsg{key}
	}
	keys := make([]tea.KeyMsg, len(key.Runes))
	for i := range keys {
		keys[i] = tea.KeyMsg{Type: tea.KeyRunes, Runes: key.Runes[i : i+1]}
	}
	return keys
}

const backgroundQuery = "\x1b]11;?\a"

var (
	backgroundSoFar = regexp.MustCompile(`^(1(1(;(r(g(b(a?(:[[:xdigit:]/]{0,19})?)?)?)?)?)?)?)?$`)
	backgroundWhole = regexp.MustCompile(`^11;rgba?:([[:xdigit:]]{1,4})/([[:xdigit:]]{1,4})/([[:xdigit:]]{1,4})`)
)

// backgroundReply picks the answer to backgroundQuery out of the keys, which is how Bubble Tea
// delivers it: alt+], some runes, then BEL or ESC \, cut wherever the reads fell.
type backgroundReply struct {
	open        bool
	afterEscape bool
	body        string
}

// take reports whether key was part of the reply, and the colour once all of it has come.
func (r *backgroundReply) take(key tea.KeyMsg) (taken bool, color *theme.Color) {
	name, afterEscape := key.String(), r.afterEscape
	r.afterEscape = name == "esc"
	switch {
	case name == "alt+]", afterEscape && name == "]":
		r.open, r.body = true, ""
		return true, nil
	case !r.open:
		return false, nil
	case name == "esc" && r.body != "":
		return true, nil
	case name == "ctrl+g", name == `alt+\`, afterEscape && name == `\`:
		r.open = false
		return true, parseBackground(r.body)
	case !afterEscape && backgroundSoFar.MatchString(r.body+name):
		r.body += name
		return true, nil
	}
	r.open = false
	return false, nil
}

func parseBackground(body string) *theme.Color {
	channels := backgroundWhole.FindStringSubmatch(body)
	if channels == nil {
		return nil
	}
	var color theme.Color
	for _, digits := range channels[1:] {
		value, _ := strconv.ParseUint(digits, 16, 16) // the pattern allows only what parses
		color = color<<8 | theme.Color(value*255/(1<<(4*len(digits))-1))
	}
	return &color
}
