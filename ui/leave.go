package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/theme"
)

// leave runs then, asking first only if closing the session would end real work.
func (a *app) leave(question, verb string, then func(a *app) tea.Cmd) tea.Cmd {
	s := a.session
	if s.workAtStake() == 0 {
		return then(a)
	}
	return a.ask(&confirmation{
		title: question, verb: verb, quits: verb == "quit",
		write: func(d *document) {
			d.text(theme.Plain, "This ends "+text.Plural(s.workAtStake(), "running delegation")+".")
			if s.OwnsFleet {
				d.text(theme.Muted, "The workers run inside this process, and stop with it.")
			} else {
				d.text(theme.Muted, "Work spawned through this dashboard's own primary ends when that disconnects.")
			}
		},
		confirm: func(a *app, _ string) tea.Cmd { return then(a) },
	})
}

func (a *app) quit() tea.Cmd { return a.leave("Quit?", "quit", func(*app) tea.Cmd { return tea.Quit }) }

// interrupt is ctrl+c: quit, and a second time, without asking.
func (a *app) interrupt() tea.Cmd {
	switch d := a.dialog.(type) {
	case *confirmation:
		if d.quits {
			return tea.Quit
		}
	case *spawnForm:
		return tea.Batch(d.putAside(a), a.quit())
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
	p := &picker{title: "Context"}
	for _, name := range a.opts.Contexts {
		p.add(name, "", name == a.session.name, func(a *app) tea.Cmd {
			if name == a.session.name {
				return nil
			}
			return a.leave("Switch to "+name+"?", "switch", func(a *app) tea.Cmd { return a.switchTo(name) })
		})
	}
	return a.open(p)
}

func (a *app) switchTo(name string) tea.Cmd {
	opened, err := a.opts.Open(name)
	if err != nil {
		return a.fail("Context "+name+" was not opened", err)
	}
	old := a.session
	a.session, a.notices.failure = a.newSession(name, opened), nil
	a.showView(old.view)
	closed := make(chan error, 1)
	a.closing.Go(func() { closed <- old.close() }) // it may have to drain, and keys must not wait
	return tea.Batch(a.session.start(), func() tea.Msg {
		if err := <-closed; err != nil {
			return step(func(a *app) tea.Cmd { return a.fail("Context "+old.name+" did not close cleanly", err) })
		}
		return nil
	})
}
