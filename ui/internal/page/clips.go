package page

import (
	"io"
	"slices"
	"time"

	"inflight/internal/export"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/session"
)

// Clip is something that can be copied. Its text is the source, never the rendering.
type Clip struct {
	What string
	Text func() (string, error)
}

func textClip(what, s string) Clip { return Clip{what, func() (string, error) { return s, nil }} }

func jsonClip[T any](value T) Clip {
	return Clip{"JSON", func() (string, error) { return export.Marshal(value) }}
}

func nameClips(ref wire.Ref, whole Clip) []Clip {
	return []Clip{textClip("id#admission", ref.Label()), textClip("id", string(ref.ID)), whole}
}

func textClips(detail *model.Detail) (clips []Clip) {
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

func workClips(s *session.Session) func(model.Delegation) []Clip {
	return func(row model.Delegation) []Clip {
		detail, _ := s.Fleet.Detail(row.Ref)
		return slices.Concat(nameClips(row.Ref, jsonClip(row)), textClips(&detail))
	}
}

// File is one form in which a page can be saved. Write runs off the event loop.
type File struct {
	Format, Extension string
	Write             func(io.Writer) error
}

// Saver is a page that can be saved. name stands for it in a file's name.
type Saver interface {
	Files() (name string, files []File)
}

// rowFiles saves rows that were taken from the screen as JSON or CSV.
func rowFiles[R export.Row](rows []R, now time.Time) []File {
	as := func(name string, format export.Format) File {
		return File{name, string(format), func(out io.Writer) error { return export.Write(out, format, rows, now) }}
	}
	return []File{as("JSON", export.JSON), as("CSV", export.CSV)}
}

type copier interface{ Copies() []Clip }

// Clips returns what can be copied from a page. The first is what the copy key takes.
func Clips(p session.Page) []Clip {
	if c, ok := p.(copier); ok {
		return c.Copies()
	}
	return nil
}
