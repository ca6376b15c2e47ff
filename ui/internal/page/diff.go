package page

import (
	"io"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/transcript"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/transcriptview"
	"inflight/ui/internal/widget"
)

// Diff is the kind that [OpenDiff] opens.
var Diff = session.Kind{Name: "a diff", Traits: session.Text | session.OnWork}

// diffPage shows what a delegation has changed, and keeps up with it.
type diffPage struct {
	reading
	changes transcript.Changes
	asOf    wire.Seq
}

// OpenDiff opens the selected delegation's diff.
func OpenDiff(host session.Host) tea.Cmd {
	return host.Push(&diffPage{reading: newReading(host, allOfIt)})
}

// HasSeveralFiles reports whether [NextFile] has anywhere to go.
func HasSeveralFiles(host session.Host) bool { return len(host.Page().(*diffPage).changes.Files) > 1 }

// NextFile is the action that goes to the next file (1) or the previous (-1).
func NextFile(direction int) func(session.Host) tea.Cmd {
	return func(host session.Host) tea.Cmd {
		p := host.Page().(*diffPage)
		item := p.Top.Item + direction
		if direction < 0 && p.Top.Piece > 0 {
			item++ // to the start of this one
		}
		p.Top = widget.Place{Item: max(item, 0), Line: min(max(item, 0), 1)} // past the gap above a file's heading
		return nil
	}
}

func (p *diffPage) Kind() session.Kind { return Diff }

func (p *diffPage) Settle(host session.Host) tea.Cmd {
	if fold := p.feed.fold; fold != nil && fold.Changed != p.asOf {
		p.changes, p.asOf, p.Content = fold.Changes(), fold.Changed, nil
		if p.row.Follows != (wire.Ref{}) {
			p.changes.Caveats = append(p.changes.Caveats, "What "+p.row.Follows.Label()+" changed before it is not included.")
		}
		if len(p.changes.Files) > 0 {
			p.Content = transcriptview.NewDiff(p.changes)
		}
	}
	return p.reading.Settle(host)
}

func (p *diffPage) Draw(_ session.Host, area draw.Area) {
	frame := p.frame("Diff", area.W)
	if item := p.Top.Item; frame.Foot == nil && item > 0 && item <= len(p.changes.Files) {
		frame.Foot = draw.Styled(theme.Muted, p.changes.Files[item-1].Path)
	}
	if inside := p.Show(area, frame); !p.explainNothing(inside) && p.Content == nil {
		widget.Placeholder(inside, theme.Muted, p.changes.Nothing(), strings.Join(append([]string{p.changes.Source()}, p.changes.Caveats...), " "))
	}
}

func (p *diffPage) Copies() []Clip {
	var clips []Clip
	if len(p.changes.Files) > 0 {
		clips = append(clips, Clip{"diff", func() (string, error) { return p.changes.Unified(), nil }})
	}
	if p.changes.Branch != "" {
		clips = append(clips, textClip("branch", p.changes.Branch))
	}
	return clips
}

func (p *diffPage) Files() (string, []File) {
	patch := p.changes.Unified()
	return "diff", []File{{"Patch", "patch", func(out io.Writer) error {
		_, err := io.WriteString(out, patch)
		return err
	}}}
}
