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

func workClips(s *session.Session, p session.WorkSelector) []Clip {
	row, why := p.Work()
	if why != "" {
		return nil
	}
	detail, _ := s.Fleet.Detail(row.Ref)
	return slices.Concat(nameClips(row.Ref, jsonClip(row)), textClips(&detail))
}

// saver writes rows that were taken from the screen, and may run off the event loop.
type saver func(out io.Writer, format export.Format, now time.Time) error

// File is one form in which a page can be saved. Write runs off the event loop.
type File struct {
	Format, Extension string
	Write             func(io.Writer) error
}

// A page of rows is saved as JSON or CSV. Any other names its own forms.
type (
	rowSaver interface {
		Save() (name string, write saver)
	}
	fileSaver interface {
		Files() (name string, files []File)
	}
)

// Saveable reports whether [Files] has any for a page.
func Saveable(p session.Page) bool {
	switch p.(type) {
	case rowSaver, fileSaver:
		return true
	}
	return false
}

// Files returns what a [Saveable] page is called in a file's name, and its forms.
func Files(p session.Page, now time.Time) (name string, files []File) {
	rows, ok := p.(rowSaver)
	if !ok {
		return p.(fileSaver).Files()
	}
	name, write := rows.Save()
	return name, []File{
		{"JSON", string(export.JSON), func(out io.Writer) error { return write(out, export.JSON, now) }},
		{"CSV", string(export.CSV), func(out io.Writer) error { return write(out, export.CSV, now) }},
	}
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

// Clips returns what can be copied from a page. The first is what the copy key takes.
func Clips(p session.Page) []Clip {
	if copier, ok := p.(interface{ Copies() []Clip }); ok {
		return copier.Copies()
	}
	return nil
}
