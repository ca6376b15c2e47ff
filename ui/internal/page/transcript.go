package page

import (
	"cmp"
	"io"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/export"
	"inflight/internal/rules/transcript"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/transcriptview"
	"inflight/ui/internal/widget"
)

// reading is what the transcript's page and the diff's have in common.
type reading struct {
	widget.Pager
	s    *session.Session
	row  model.Delegation // the latest seen; it outlasts the fleet's
	feed *feed
}

func newReading(host session.Host, extent extent) reading {
	row, _ := session.SelectedWork(host)
	return reading{s: host.Session(), row: row, feed: newFeed(host.Session(), row.Ref, extent)}
}

// WhyNoTranscript guards [OpenTranscript] and [OpenDiff].
func WhyNoTranscript(host session.Host) string {
	s := host.Session()
	_, why := session.SelectedWork(host)
	switch {
	case s.Player != nil:
		return "a recording holds what an observer saw, and no transcripts"
	case s.Fleet.Link().Stock:
		return "a stock hub keeps no transcripts; inflight hub does"
	case s.Transcripts == nil:
		return "transcripts are for initiators and operators; give --socket with a primary's socket, or --operator"
	}
	return why
}

// OffersTranscript keeps the key out of the footer where it would show nothing.
func OffersTranscript(host session.Host) bool {
	row, _ := session.SelectedWork(host)
	return WhyNoTranscript(host) == "" && !row.Queued
}

// OffersDiff leaves the room in a list's footer to other keys, until there are changes to review.
func OffersDiff(host session.Host) bool {
	row, _ := session.SelectedWork(host)
	return OffersTranscript(host) && (host.Page().Kind().Has(session.Text) || !row.State.Live() && (row.Changes > 0 || row.Branch != ""))
}

func (p *reading) Work() (model.Delegation, string) { return p.row, "" }

func (p *reading) Settle(session.Host) tea.Cmd {
	if row, found := p.s.Fleet.Delegation(p.row.Ref); found {
		p.row = row
	}
	return p.feed.settle()
}

func (p *reading) frame(title string, width int) draw.Frame {
	badge := describe.BadgeOf(p.s, &p.row)
	frame := draw.Frame{
		Style: theme.Border,
		Title: slices.Concat(draw.Styled(theme.Muted, title+"  "), describe.RefTitle(p.row.Ref)),
		Note:  draw.Styled(badge.Style, badge.Label).Add(theme.Muted, text.Prefixed("  ", p.s.Short(p.row.To))),
	}
	const borders, leastSummary = 12, 10
	if room := width - frame.Title.Width() - frame.Note.Width() - borders; room >= leastSummary { // an id alone may say nothing
		frame.Title = frame.Title.Add(theme.Plain, text.Prefixed("  ", widget.Shortened(p.row.Summary, room)))
	}
	if p.feed.problem != nil && p.feed.fold != nil {
		frame.Foot = draw.Styled(theme.Warn, "not up to date: "+wire.Headline(p.feed.problem.Error()))
	}
	return frame
}

// explainNothing says why a transcript has nothing to show, and reports whether that is so.
func (p *reading) explainNothing(inside draw.Area) bool {
	switch f := p.feed; {
	case f.fold != nil && len(f.fold.Blocks) > 0:
		return false
	case f.problem != nil:
		widget.Placeholder(inside, theme.Warn, "The transcript cannot be read", widget.Sentence(f.problem.Error()))
	case !f.whole:
		widget.Placeholder(inside, theme.Muted, "Loading…", "")
	case f.over():
		widget.Placeholder(inside, theme.Muted, "There is no transcript", widget.Sentence(transcript.WhyNone))
	default:
		widget.Placeholder(inside, theme.Muted, "Nothing yet", "It appears here once a worker that sends transcripts has started the work.")
	}
	return true
}

// Transcript is the kind that [OpenTranscript] opens.
var Transcript = session.Kind{Name: "a transcript", Traits: session.Text | session.OnWork}

// transcriptPage shows what a delegation's agent was told, said and did.
type transcriptPage struct {
	reading
	view       transcriptview.View
	shown      *transcript.Fold
	unfolded   bool
	wantsStart bool // the last move was to the top, which may not have been read yet
}

// OpenTranscript opens the selected delegation's transcript at its end.
func OpenTranscript(host session.Host) tea.Cmd {
	p := &transcriptPage{reading: newReading(host, endFirst)}
	p.Content, p.Following, p.Sticky = &p.view, true, true
	return host.Push(p)
}

// ToggleFolds shows all of each tool call and prompt, or only their ends.
func ToggleFolds(host session.Host) tea.Cmd {
	p := host.Page().(*transcriptPage)
	p.unfolded, p.Top = !p.unfolded, widget.Place{Item: p.Top.Item}
	p.view.Show(p.shown, p.unfolded)
	return nil
}

// FollowTranscript pauses the transcript, or goes to its end and follows it.
func FollowTranscript(host session.Host) tea.Cmd {
	p := host.Page().(*transcriptPage)
	p.Following = !p.Following
	return nil
}

func (p *transcriptPage) Kind() session.Kind { return Transcript }

// Search unfolds everything, since a match may be anywhere.
func (p *transcriptPage) Search(query string) {
	p.unfolded = p.unfolded || query != ""
	p.view.Show(p.shown, p.unfolded)
	p.Pager.Search(query)
}

// Settle keeps the reader's place when the whole transcript replaces its end.
func (p *transcriptPage) Settle(host session.Host) tea.Cmd {
	if fold, old := p.feed.fold, p.shown; fold != old {
		if old != nil && p.Top.Item < len(old.Blocks) {
			seq := old.Blocks[p.Top.Item].Seq
			item, same := slices.BinarySearchFunc(fold.Blocks, seq, func(b *transcript.Block, seq wire.Seq) int { return cmp.Compare(b.Seq, seq) })
			p.Top.Item = item
			if !same {
				p.Top = widget.Place{Item: max(item-1, 0)}
			}
			if p.wantsStart {
				p.Top = widget.Place{}
			}
		}
		p.shown = fold
		p.Search(p.Searching())
	}
	return p.reading.Settle(host)
}

func (p *transcriptPage) Move(m widget.Motion) {
	p.wantsStart = m.Ends < 0
	p.Pager.Move(m)
}

func (p *transcriptPage) Draw(host session.Host, area draw.Area) {
	p.view.Now = p.s.Now()
	frame := p.frame("Transcript", area.W)
	switch {
	case frame.Foot != nil, p.shown == nil:
	case !p.feed.whole:
		frame.Foot = draw.Styled(theme.Muted, "loading the earlier part…")
	case p.feed.over():
	case p.Following:
		frame.Foot = draw.Styled(theme.Active, "following")
	default:
		frame.Foot = draw.Styled(theme.Warn, "paused; "+host.Keys().Key("follow-transcript")+" follows")
	}
	p.explainNothing(p.Show(area, frame))
}

func (p *transcriptPage) Copies() []Clip {
	if !p.feed.whole || p.view.Len() == 0 {
		return nil
	}
	clips := []Clip{{"transcript", func() (string, error) { return new(transcript.Printer).Print(p.shown, true), nil }}}
	var message, command, output string
	for _, b := range slices.Backward(p.shown.Blocks) { // the footer asks for each frame, so it stops early
		if b.Kind == transcript.Said && message == "" {
			message = b.Text()
		} else if b.Call != nil && b.Call.Command != "" && command == "" {
			command, output = b.Call.Command, b.Text()
		}
		if message != "" && command != "" {
			break
		}
	}
	for _, last := range [][2]string{{"last message", message}, {"last command", command}, {"last command's output", output}} {
		if strings.TrimSpace(last[1]) != "" {
			clips = append(clips, textClip(last[0], last[1]))
		}
	}
	return append(clips, textClip("id#admission", p.row.Label()))
}

// Files reads the entries afresh, since the page keeps only their fold.
func (p *transcriptPage) Files() (string, []File) {
	ctx, reader := p.s.Ctx, transcript.Reader{Source: p.s.Transcripts, Ref: p.row.Ref}
	return "transcript", []File{
		{"Text", "txt", func(out io.Writer) error {
			var fold transcript.Fold
			if err := reader.Present(ctx, fold.Take); err != nil {
				return err
			}
			_, err := io.WriteString(out, new(transcript.Printer).Print(&fold, true))
			return err
		}},
		{"JSON, an entry a line", "jsonl", func(out io.Writer) error {
			return reader.Present(ctx, func(entries []wire.Entry) error { return export.Lines(out, entries) })
		}},
	}
}
