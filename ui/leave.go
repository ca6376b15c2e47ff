package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/dialog"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// leave runs then, asking first only if closing the session would end real work.
func (a *app) leave(question, verb string, then func(session.Host) tea.Cmd) tea.Cmd {
	s := a.session
	if s.WorkAtStake() == 0 {
		return then(a)
	}
	return a.Open(&dialog.Confirmation{
		Title: question, Verb: verb, Quits: verb == "quit",
		Write: func(d *widget.Document) {
			d.Text(theme.Plain, "This ends "+text.Plural(s.WorkAtStake(), "running delegation")+".")
			if s.OwnsFleet {
				d.Text(theme.Muted, "The workers run inside this process, and stop with it.")
			} else {
				d.Text(theme.Muted, "Work spawned through this dashboard's own primary ends when that disconnects.")
			}
		},
		Confirm: func(_ session.Host, _ string) tea.Cmd { return then(a) },
	})
}

func (a *app) quit() tea.Cmd {
	return a.leave("Quit?", "quit", func(session.Host) tea.Cmd { return tea.Quit })
}

// interrupt is ctrl+c: quit, and a second time, without asking.
func (a *app) interrupt() tea.Cmd {
	switch d := a.dialog.(type) {
	case *dialog.Confirmation:
		if d.Quits {
			return tea.Quit
		}
	case session.Keeper:
		return tea.Batch(d.PutAside(a), a.quit())
	}
	return a.quit()
}

func (a *app) whyNoContexts() string {
	if len(a.opts.Contexts) == 0 {
		return "there are no contexts to switch to; name your hubs in the dashboard's config file"
	}
	return ""
}

func (a *app) pickContext() tea.Cmd {
	p := &dialog.Picker{Title: "Context"}
	for _, name := range a.opts.Contexts {
		p.Add(name, "", name == a.session.Name, func(session.Host) tea.Cmd {
			if name == a.session.Name {
				return nil
			}
			return a.leave("Switch to "+name+"?", "switch", func(session.Host) tea.Cmd { return a.switchTo(name) })
		})
	}
	return a.Open(p)
}

func (a *app) switchTo(name string) tea.Cmd {
	opened, err := a.opts.Open(name)
	if err != nil {
		return a.Fail("Context "+name+" was not opened", err)
	}
	old := a.session
	a.enter(name, opened)
	a.notices.failure = nil
	closed := make(chan error, 1)
	a.closing.Go(func() { closed <- old.Shut() }) // it may have to drain, and keys must not wait
	return tea.Batch(a.session.Start(), func() tea.Msg {
		if err := <-closed; err != nil {
			return session.Step(func(session.Host) tea.Cmd { return a.Fail("Context "+old.Name+" did not close cleanly", err) })
		}
		return nil
	})
}
