package ui

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model/wire"
	"inflight/ui/internal/dialog"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

func whyNoCopy(host session.Host) string {
	if len(page.Clips(host.Page())) == 0 {
		return "there is nothing here to copy"
	}
	return ""
}

func (a *app) copyFirst() tea.Cmd { return a.copy(page.Clips(a.Page())[0]) }

func (a *app) pickCopy() tea.Cmd {
	p := &dialog.Picker{Title: "Copy"}
	for _, c := range page.Clips(a.Page()) {
		text, _ := c.Text() // choosing it reports the error
		p.Add(c.What, widget.ByteSize(len(text)), false, func(session.Host) tea.Cmd { return a.copy(c) })
	}
	return a.Open(p)
}

func (a *app) copy(c page.Clip) tea.Cmd {
	text, err := c.Text()
	if err != nil {
		return a.Fail("Not copied", err)
	}
	sequence, err := a.terminal.clipboard(text)
	if err != nil {
		return a.Fail("Not copied", fmt.Errorf("the %s of %w; press %s to save it to a file", c.What, err, a.keys.Key("save")))
	}
	if text != wire.Headline(text) || len(text) > 48 {
		text = "the " + c.What + ", " + widget.ByteSize(len(text))
	}
	// A terminal never says whether it took the text, and tmux by default does not.
	if a.terminal.getenv("TMUX") != "" {
		a.Inform("Sent " + text + " to tmux, which copies it only with set-clipboard on or allow-passthrough on.")
	} else {
		a.Inform("Sent " + text + " to the terminal's clipboard.")
	}
	a.terminal.write(sequence)
	return nil
}

func whyNoSave(host session.Host) string {
	if _, saves := host.Page().(page.Saver); !saves {
		return "only lists and a delegation's details can be saved"
	}
	return ""
}

func (a *app) pickSave() tea.Cmd {
	name, files := a.Page().(page.Saver).Files()
	stem := filepath.Join(a.opts.saveDir, "inflight-"+name+"-"+a.clock.Now().Local().Format("20060102-150405"))
	p := &dialog.Picker{Title: "Save " + name + " as"}
	for _, file := range files {
		p.Add(file.Format, "", false, func(session.Host) tea.Cmd {
			return func() tea.Msg {
				path, err := writeNew(stem, file.Extension, file.Write)
				return session.Step(func(session.Host) tea.Cmd {
					if err != nil {
						return a.Fail("Not saved", err)
					}
					return a.Succeed("Saved " + path)
				})
			}
		})
	}
	return a.Open(p)
}

// writeNew never replaces a file, and leaves none behind when it fails.
func writeNew(stem, extension string, write func(io.Writer) error) (string, error) {
	const maxTries = 100
	path := stem + "." + extension
	for try := 2; ; try++ {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) && try <= maxTries {
			path = stem + "-" + strconv.Itoa(try) + "." + extension
			continue
		}
		if err != nil {
			return "", err
		}
		if err := errors.Join(write(file), file.Close()); err != nil {
			return "", errors.Join(err, os.Remove(path))
		}
		return filepath.Abs(path)
	}
}
