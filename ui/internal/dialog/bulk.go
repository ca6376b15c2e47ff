package dialog

import (
	"context"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/bulk"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// bulkCancel shows an outcome for each of many cancels. They go on when it is closed.
type bulkCancel struct {
	widget.DocumentPager
	s   *session.Session
	run bulk.Run
}

func startBulk(host session.Host, targets []model.Delegation, reason string) tea.Cmd {
	b := &bulkCancel{s: host.Session()}
	for _, target := range targets {
		b.run.Add(wire.Act{Kind: wire.ActCancel, Ref: target.Ref, Reason: reason}, &target.Delegation)
	}
	b.s.LastBulk = b
	host.Open(b)
	return b.sendDue(host)
}

func (b *bulkCancel) sendDue(host session.Host) tea.Cmd {
	var cmds []tea.Cmd
	for _, item := range b.run.Due() {
		cmds = append(cmds, b.send(item))
	}
	if b.run.Left() == 0 {
		b.report(host)
	}
	return tea.Batch(cmds...)
}

// send checks each act again as its turn comes, since the link may have changed by then.
func (b *bulkCancel) send(item *bulk.Item) tea.Cmd {
	err := b.s.Fleet.CanAct(b.s.Access, item.Act)
	if err == nil {
		b.s.Cancelling[item.Act.Ref] = session.CancelledInBulk
	}
	return b.s.Call(func(ctx context.Context) session.Step {
		var acted wire.Acted
		if err == nil {
			acted, err = b.s.Commands.Act(ctx, item.Act)
		}
		return func(host session.Host) tea.Cmd {
			b.run.Answer(item, acted, session.Unanswered(err))
			if err != nil {
				delete(b.s.Cancelling, item.Act.Ref)
			}
			return b.sendDue(host)
		}
	})
}

func (b *bulkCancel) failures() int { return b.run.Count(bulk.Refused) + b.run.Count(bulk.Unknown) }

func (b *bulkCancel) report(host session.Host) {
	were := " were not cancelled"
	if b.run.Count(bulk.Unknown) > 0 {
		were = " may not have been cancelled"
	}
	if b.failures() > 0 {
		host.Fail(text.Count(b.failures())+" of "+text.Count(len(b.run.Items))+were, fmt.Errorf("press %s for each outcome", host.Keys().Key("status")))
	} else if host.Dialog() != b {
		host.Succeed("The hub accepted " + text.Plural(len(b.run.Items), "cancel") + ".")
	}
}

func (b *bulkCancel) Summary() string {
	return text.Joined(", ", text.Count(b.run.Count(bulk.Accepted))+" accepted", text.Count(b.run.Count(bulk.Refused))+" refused",
		widget.Suffixed(widget.IfAny(b.run.Count(bulk.Unknown)), " unknown"), widget.Suffixed(widget.IfAny(b.run.Left()), " to go"))
}

// writeNear lists the failures first. Only lines near the view are worked out, since there may be thousands.
func (b *bulkCancel) writeNear(d *widget.Document, top, height int) {
	for _, item := range b.run.Items {
		if item.Err != nil {
			label := map[bulk.Outcome]string{bulk.Refused: "✗ refused", bulk.Unknown: "? unknown"}[item.Outcome]
			d.Item(draw.Styled(theme.Bad, draw.Pad(label, 14)), theme.Plain, item.Act.Ref.Label()+": "+item.Err.Error())
		}
	}
	for _, item := range b.run.Items {
		switch at := len(d.Lines); {
		case item.Err != nil:
		case height > 0 && (at < top-height || at > top+2*height):
			d.Line(nil)
		default:
			state, note := b.stateOf(item)
			d.Line(draw.Styled(state.Style, draw.Pad(state.Label, 14)).Add(theme.Plain, item.Act.Ref.Label()).Add(theme.Warn, text.Prefixed("  ", note)))
		}
	}
}

func (b *bulkCancel) stateOf(item *bulk.Item) (state describe.Badge, note string) {
	switch d, listed := b.s.Fleet.Delegation(item.Act.Ref); {
	case item.Outcome == bulk.Unsent:
		return describe.Badge{Style: theme.Muted, Label: "○ to go"}, ""
	case listed:
		return describe.BadgeOf(b.s, &d), text.StoredStop(&d.Delegation)
	case item.Outcome == bulk.Accepted:
		return describe.Cancelled, ""
	}
	return describe.Badge{Style: theme.Muted, Label: "○ sent"}, ""
}

func (b *bulkCancel) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	return ScrollOrClose(&b.DocumentPager, host, press)
}

func (b *bulkCancel) Hints(session.Host) []widget.Hint {
	if b.run.Left() > 0 {
		return []widget.Hint{{Key: "↑↓", Does: "scroll"}, {Key: "esc", Does: "close; the cancels go on"}}
	}
	return []widget.Hint{{Key: "↑↓", Does: "scroll"}, {Key: "esc", Does: "close"}}
}

func (b *bulkCancel) Draw(_ session.Host, body draw.Area) {
	frame := draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, "Cancel "+text.Count(len(b.run.Items))+": "+b.Summary())}
	window := widget.Window(body, 92, len(b.run.Items)+b.failures()+2)
	b.Reset(window.W - 4)
	b.writeNear(&b.Document, b.Top.Line, body.H)
	b.Show(window, frame)
}

func (b *bulkCancel) Write(d *widget.Document) { b.writeNear(d, 0, 0) }
