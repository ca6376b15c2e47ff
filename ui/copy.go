package ui

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/export"
	"inflight/model"
	"inflight/model/wire"
)

// clip is something that can be copied. Its text is the source, never the rendering.
type clip struct {
	what string
	text func() (string, error)
}

func textClip(what, s string) clip { return clip{what, func() (string, error) { return s, nil }} }

func jsonClip[T any](value T) clip {
	return clip{"JSON", func() (string, error) { return export.Marshal(value) }}
}

func nameClips(ref wire.Ref, whole clip) []clip {
	return []clip{textClip("id#admission", ref.Label()), textClip("id", string(ref.ID)), whole}
}

func textClips(detail *model.Detail) (clips []clip) {
	prompt := "prompt"
	if detail.PromptBytes > len(detail.Prompt) {
		prompt = "prompt's excerpt"
	}
	for _, text := range [][2]string{{"result", detail.Result}, {"error", detail.Error}, {prompt, detail.Prompt}, {"output", detail.Output}} {
		if text[1] != "" {
			clips = append(clips, textClip(text[0], text[1]))
		}
	}
	return clips
}

func (s *session) workClips(row model.Delegation, why string) []clip {
	if why != "" {
		return nil
	}
	detail, _ := s.fleet.Detail(row.Ref)
	return slices.Concat(nameClips(row.Ref, jsonClip(row)), textClips(&detail))
}

func (a *app) whyNoCopy() string {
	if len(a.page().copies()) == 0 {
		return "there is nothing here to copy"
	}
	return ""
}

func (a *app) copyFirst() tea.Cmd { return a.copy(a.page().copies()[0]) }

func (a *app) pickCopy() tea.Cmd {
	p := &picker{title: "Copy"}
	for _, c := range a.page().copies() {
		text, _ := c.text() // choosing it reports the error
		p.add(c.what, byteSize(len(text)), false, func(a *app) tea.Cmd { return a.copy(c) })
	}
	return a.open(p)
}

func (a *app) copy(c clip) tea.Cmd {
	text, err := c.text()
	if err != nil {
		return a.fail("Not copied", err)
	}
	sequence, err := a.terminal.clipboard(text)
	if err != nil {
		return a.fail("Not copied", fmt.Errorf("the %s of %w; press %s to save it to a file", c.what, err, a.keys.key("save")))
	}
	if text != wire.Headline(text) || len(text) > 48 {
		text = "the " + c.what + ", " + byteSize(len(text))
	}
	a.succeed("Copied " + text)
	return a.terminal.send(sequence)
}

// saver writes rows that were taken from the screen, and may run off the event loop.
type saver func(out io.Writer, format export.Format, now time.Time) error

type saveable interface {
	save() (name string, write saver)
}

func saveRows[R export.Row](rows []R) saver {
	return func(out io.Writer, format export.Format, now time.Time) error {
		return export.Write(out, format, rows, now)
	}
}

func saveDetail(detail model.Detail) saver {
	return func(out io.Writer, format export.Format, now time.Time) error {
		if format == export.CSV {
			return export.Write(out, format, []model.Delegation{detail.Row()}, now)
		}
		line, err := export.Marshal(detail)
		if err == nil {
			_, err = io.WriteString(out, line+"\n")
		}
		return err
	}
}

func (a *app) canSave() bool {
	_, ok := a.page().(saveable)
	return ok
}

func (a *app) whyNoSave() string {
	if !a.canSave() {
		return "only lists and a delegation's details can be saved"
	}
	return ""
}

func (a *app) pickSave() tea.Cmd {
	name, write := a.page().(saveable).save()
	now := a.session.now()
	stem := filepath.Join(a.opts.saveDir, "inflight-"+name+"-"+a.clock.Now().Local().Format("20060102-150405"))
	p := &picker{title: "Save " + name + " as"}
	for _, format := range []export.Format{export.JSON, export.CSV} {
		p.add(map[export.Format]string{export.JSON: "JSON", export.CSV: "CSV"}[format], "", false, func(*app) tea.Cmd {
			return func() tea.Msg {
				path, err := writeNew(stem, string(format), func(out io.Writer) error { return write(out, format, now) })
				return step(func(a *app) tea.Cmd {
					if err != nil {
						return a.fail("Not saved", err)
					}
					return a.succeed("Saved " + path)
				})
			}
		})
	}
	return a.open(p)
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
