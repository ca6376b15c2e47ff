package page

import (
	"cmp"
	"context"
	"io"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/export"
	"inflight/internal/rules/transcript"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Detail is the kind of a delegation's details.
var Detail = session.Kind{Name: "a delegation's details", Traits: session.Text | session.OnWork}

// detailPage shows everything about one attempt, live or from history.
type detailPage struct {
	widget.DocumentPager
	s       *session.Session
	known   model.Detail     // the latest seen; it outlasts the fleet's row
	problem error            // why it could not be described
	whole   *wire.Whole      // recalled through the socket
	asked   wire.State       // the state in which it was last asked for
	mine    *session.Spawned // set when this session started it
	feed    *feed            // for what a running command prints, which only the transcript has
}

func openDetail(host session.Host, row model.Delegation) tea.Cmd {
	p := &detailPage{s: host.Session(), mine: host.Session().SpawnedAs(row.Ref)}
	p.known.Delegation, p.known.Standing = row.Delegation, row.Standing
	return host.Push(p)
}

func (p *detailPage) Kind() session.Kind { return Detail }

func (p *detailPage) Follows() wire.Ref {
	if p.known.Admission == 0 {
		return wire.Ref{}
	}
	return p.known.Ref
}

func (p *detailPage) Work() (model.Delegation, string) {
	if p.known.Admission == 0 {
		return p.known.Row(), "the hub has not reported this delegation yet"
	}
	return p.known.Row(), ""
}

func (p *detailPage) Settle(host session.Host) tea.Cmd {
	cmd := p.catchUp()
	if p.known.State != wire.StateRunning || WhyNoTranscript(host) != "" {
		return cmd
	}
	if p.feed == nil {
		p.feed = newFeed(p.s, p.known.Ref, endOnly)
	}
	return tea.Batch(cmd, p.feed.settle())
}

// printing is the output so far of the latest tool call, while that runs.
func (p *detailPage) printing() string {
	if p.feed == nil || p.feed.fold == nil || p.feed.problem != nil || p.known.State != wire.StateRunning {
		return ""
	}
	for _, b := range slices.Backward(p.feed.fold.Blocks) {
		switch output := b.Text(); {
		case b.Call == nil:
		case b.Call.Over(), b.Call.Unfinished:
			return ""
		default:
			return transcript.Readable(output[len(wire.Clip(output, len(output)-maxPrintingBytes)):])
		}
	}
	return ""
}

const maxPrintingBytes = 4 << 10

func (p *detailPage) catchUp() tea.Cmd {
	if p.known.Admission == 0 { // a stock socket told only the id
		row, found := p.s.Fleet.Find(p.known.Ref)
		if !found {
			return nil
		}
		p.known.Ref = row.Ref
	}
	if detail, found := p.s.Detail(p.known.Ref); found && (detail.Loaded || !p.known.Loaded) {
		p.known = detail
	} else if found {
		p.known.Delegation, p.known.Standing = detail.Delegation, detail.Standing
	}
	if p.asked != "" && p.asked.Live() == p.known.State.Live() {
		return nil
	}
	p.asked = cmp.Or(p.known.State, wire.StateLost)
	return tea.Batch(p.describe(), p.recall())
}

// describe is for the error, which following a row does not give.
func (p *detailPage) describe() tea.Cmd {
	if p.known.Loaded {
		return nil
	}
	ref := p.known.Ref
	return p.s.Call(func(ctx context.Context) session.Step {
		detail, err := p.s.Source.Describe(ctx, ref)
		return func(session.Host) tea.Cmd {
			p.problem = err
			if err == nil && !p.known.Loaded {
				p.known.Detail, p.known.Loaded = detail, true
			}
			return nil
		}
	})
}

func (p *detailPage) recall() tea.Cmd {
	if p.mine != nil || p.s.WhyNoWrites() != "" || p.s.Access.Socket != model.SocketOurs {
		return nil
	}
	ref := p.known.Ref
	return p.s.Call(func(ctx context.Context) session.Step {
		whole, err := p.s.Commands.Recall(ctx, ref)
		if err != nil {
			return nil // the excerpts stay, and are labelled as such
		}
		return func(session.Host) tea.Cmd {
			if p.whole == nil || whole.Outcome != nil {
				p.whole = &whole
			}
			return nil
		}
	})
}

// detail is what is known, with whole texts in place of excerpts where they could be had.
func (p *detailPage) detail() model.Detail {
	detail, whole := p.known, p.whole
	if p.mine != nil {
		whole = &p.mine.Whole
	}
	if whole == nil {
		return detail
	}
	if prompt := whole.Request.Prompt; prompt != "" {
		detail.Prompt, detail.PromptBytes = prompt, len(prompt)
	}
	if outcome := whole.Outcome; outcome != nil {
		detail.Result, detail.Error = wire.Text(outcome.Result), cmp.Or(wire.Text(outcome.Error), detail.Error)
		if detail.State.Live() {
			detail.State, detail.Standing = wire.State(outcome.Status), model.Standing{}
		}
	}
	return detail
}

func (p *detailPage) Copies() []Clip {
	detail := p.detail()
	return append(textClips(&detail), nameClips(detail.Ref, jsonClip(detail))...)
}

// Files has the whole detail as JSON, and its row as CSV.
func (p *detailPage) Files() (string, []File) {
	detail := p.detail()
	files := rowFiles([]model.Delegation{detail.Row()}, p.s.Now())
	files[0].Write = func(out io.Writer) error { return export.Lines(out, []model.Detail{detail}) }
	return "delegation", files
}

func (p *detailPage) Draw(_ session.Host, area draw.Area) {
	p.Reset(area.W - 4)
	p.write(&p.Document)
	p.Show(area, draw.Frame{Style: theme.Border, Title: describe.RefTitle(p.known.Ref)})
}

func (p *detailPage) write(d *widget.Document) {
	detail := p.detail()
	if _, found := p.s.Fleet.Delegation(detail.Ref); p.s.Player != nil && !found {
		d.Text(theme.Warn, "It is not in the recording at this point.")
		return
	}
	describe.Detail(p.s, d, &detail, p.printing())
	if p.problem != nil && !detail.Loaded {
		d.Gap()
		d.Text(theme.Warn, "Details could not be read: "+p.problem.Error())
	}
	if p.mine != nil && p.mine.Problem != nil {
		d.Gap()
		d.Text(theme.Warn, "The whole result could not be read: "+p.mine.Problem.Error())
	}
}

// parentRef counts the original of a retry or of a follow-up as a parent.
func parentRef(host session.Host) wire.Ref {
	d, _ := session.SelectedWork(host)
	return cmp.Or(d.Parent, d.RetryOf, d.Follows)
}

// WhyNoParent guards [OpenParent].
func WhyNoParent(host session.Host) string {
	if parentRef(host) == (wire.Ref{}) {
		return "this delegation has no parent"
	}
	return ""
}

// OpenParent opens the parent, or the original of a retry or of a follow-up.
func OpenParent(host session.Host) tea.Cmd { return openRef(host, parentRef(host)) }

// openRef opens an attempt whether or not the fleet still has its row.
func openRef(host session.Host, ref wire.Ref) tea.Cmd {
	row, found := host.Session().Fleet.Delegation(ref)
	if !found {
		row.Ref = ref
	}
	return openDetail(host, row)
}
