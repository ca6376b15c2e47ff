package dialog

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/ui/internal/session"
)

// written reports whether the prompt is the user's work, rather than empty or a retry's own.
func (f *spawnForm) written() bool {
	return f.prompt.Text() != "" && f.prompt.Text() != f.filled.Prompt
}

// keep puts what was written among the earlier prompts, where it outlasts the form.
func (f *spawnForm) keep(host session.Host) tea.Cmd {
	hidden := f.keepHidden(host)
	if !f.written() {
		return hidden
	}
	return tea.Batch(hidden, host.Prompts().Remember(f.prompt.Text()))
}

// keepHidden keeps what had been typed before an earlier prompt took its place.
func (f *spawnForm) keepHidden(host session.Host) tea.Cmd {
	if f.recalled == 0 {
		return nil
	}
	f.recalled = 0
	return host.Prompts().Remember(f.typed)
}

func (f *spawnForm) recall(host session.Host, older bool) tea.Cmd {
	var kept tea.Cmd
	earlier := host.Prompts().Earlier
	if f.recalled > 0 && f.prompt.Text() != earlier[len(earlier)-f.recalled] { // it was edited, and is now what is typed
		kept = f.keepHidden(host)
		earlier = host.Prompts().Earlier
	}
	if f.recalled == 0 {
		f.typed = f.prompt.Text()
	}
	f.focus = promptField
	at := func(back int) string {
		if back == 0 {
			return f.typed
		}
		return earlier[len(earlier)-back]
	}
	by := -1
	if older {
		by = 1
	}
	back := f.recalled + by
	if back == 1 && len(earlier) > 0 && at(1) == f.typed { // a draft is also the latest prompt
		back += by
	}
	switch {
	case back > len(earlier):
		f.problem = "There is no earlier prompt."
	case back >= 0:
		f.recalled = back
		f.prompt.Set(at(back))
	}
	return kept
}
