package ui

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/ui/internal/session"
)

func (a *app) Edit(text string, done func(edited string, err error)) tea.Cmd {
	file, err := os.CreateTemp("", "inflight-prompt-*.md")
	if err == nil {
		_, err = file.WriteString(text)
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(file.Name())
		}
	}
	if err != nil {
		done("", fmt.Errorf("the editor was not opened: %w", err))
		return nil
	}
	program := cmp.Or(a.terminal.getenv("VISUAL"), a.terminal.getenv("EDITOR"), "vi")
	return a.terminal.exec(exec.Command("sh", "-c", program+` "$1"`, "sh", file.Name()), func(ran error) tea.Msg {
		defer os.Remove(file.Name())
		edited, err := os.ReadFile(file.Name())
		if err = cmp.Or(ran, err); err != nil {
			err = fmt.Errorf("%s: %w; check $EDITOR", program, err)
		}
		return session.Step(func(session.Host) tea.Cmd {
			done(string(edited), err)
			return a.enableMouse()
		})
	})
}
