package session

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model/wire"
)

// Past these bounds the oldest prompts are dropped.
const (
	MaxPrompts      = 100
	maxPromptsBytes = 1 << 20
)

// withPrompt makes prompt the latest, dropping the oldest past the bounds.
func withPrompt(earlier []string, prompt string) []string {
	prompts := append(slices.DeleteFunc(slices.Clone(earlier), func(p string) bool { return p == prompt }), prompt)
	first, size := len(prompts)-1, len(prompt)
	for ; first > 0 && len(prompts)-first < MaxPrompts && size+len(prompts[first-1]) <= maxPromptsBytes; first-- {
		size += len(prompts[first-1])
	}
	return prompts[first:]
}

// Prompts are the user's earlier prompts, shared by every session.
type Prompts struct {
	Earlier []string // oldest first
	Load    func() []string
	Save    func([]string) error

	saved chan struct{} // closed when the latest save is over
}

// Remember keeps a prompt for recall. Saves happen in order, off the event loop.
func (p *Prompts) Remember(prompt string) tea.Cmd {
	if prompt == "" || len(prompt) > wire.MaxPromptBytes {
		return nil
	}
	p.Earlier = withPrompt(p.Earlier, prompt)
	if p.Save == nil {
		return nil
	}
	prompts, before, saved := p.Earlier, p.saved, make(chan struct{})
	p.saved = saved
	var err error
	go func() {
		defer close(saved)
		if before != nil {
			<-before
		}
		if p.Load != nil { // another dashboard may have added some
			prompts = withPrompt(p.Load(), prompt)
		}
		err = p.Save(prompts)
	}()
	return func() tea.Msg {
		<-saved
		if err != nil {
			return Step(func(host Host) tea.Cmd { return host.Fail("The prompt was not saved for recall", err) })
		}
		return nil
	}
}

// Flush waits for the saves that are under way.
func (p *Prompts) Flush() {
	if p.saved != nil {
		<-p.saved
	}
}
