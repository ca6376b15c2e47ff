package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model/wire"
)

const (
	maxPrompts      = 100
	maxPromptsBytes = 1 << 20
)

// withPrompt makes prompt the latest, dropping the oldest past the bounds.
func withPrompt(earlier []string, prompt string) []string {
	prompts := append(slices.DeleteFunc(slices.Clone(earlier), func(p string) bool { return p == prompt }), prompt)
	first, size := len(prompts)-1, len(prompt)
	for ; first > 0 && len(prompts)-first < maxPrompts && size+len(prompts[first-1]) <= maxPromptsBytes; first-- {
		size += len(prompts[first-1])
	}
	return prompts[first:]
}

// remember keeps a prompt for recall. Saves happen in order, and finish even if the dashboard quits at once.
func (a *app) remember(prompt string) tea.Cmd {
	if prompt == "" || len(prompt) > wire.MaxPromptBytes {
		return nil
	}
	if a.prompts = withPrompt(a.prompts, prompt); a.opts.SavePrompts == nil {
		return nil
	}
	prompts, before, saved := a.prompts, a.promptsSaved, make(chan struct{})
	a.promptsSaved = saved
	var err error
	a.closing.Go(func() {
		defer close(saved)
		if before != nil {
			<-before
		}
		if a.opts.LoadPrompts != nil { // another dashboard may have added some
			prompts = withPrompt(a.opts.LoadPrompts(), prompt)
		}
		err = a.opts.SavePrompts(prompts)
	})
	return func() tea.Msg {
		if <-saved; err != nil {
			return step(func(a *app) tea.Cmd { return a.fail("The prompt was not saved for recall", err) })
		}
		return nil
	}
}

// written reports whether the prompt is the user's work, rather than empty or a retry's own.
func (f *spawnForm) written() bool {
	return f.prompt.Text() != "" && f.prompt.Text() != f.filled.Prompt
}

// keep puts what was written among the earlier prompts, where it outlasts the form.
func (f *spawnForm) keep(a *app) tea.Cmd {
	hidden := f.keepHidden(a)
	if !f.written() {
		return hidden
	}
	return tea.Batch(hidden, a.remember(f.prompt.Text()))
}

// keepHidden keeps what had been typed before an earlier prompt took its place.
func (f *spawnForm) keepHidden(a *app) tea.Cmd {
	if f.recalled == 0 {
		return nil
	}
	f.recalled = 0
	return a.remember(f.typed)
}

func (f *spawnForm) recall(a *app, older bool) tea.Cmd {
	var kept tea.Cmd
	if f.recalled > 0 && f.prompt.Text() != a.prompts[len(a.prompts)-f.recalled] { // it was edited, and is now what is typed
		kept = f.keepHidden(a)
	}
	if f.recalled == 0 {
		f.typed = f.prompt.Text()
	}
	f.focus = promptField
	at := func(back int) string {
		if back == 0 {
			return f.typed
		}
		return a.prompts[len(a.prompts)-back]
	}
	by := -1
	if older {
		by = 1
	}
	back := f.recalled + by
	if back == 1 && len(a.prompts) > 0 && at(1) == f.typed { // a draft is also the latest prompt
		back += by
	}
	switch {
	case back > len(a.prompts):
		f.problem = "There is no earlier prompt."
	case back >= 0:
		f.recalled = back
		f.prompt.Set(at(back))
	}
	return kept
}
